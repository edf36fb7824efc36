"""Iterative solvers."""

from funcgraph.library.linalg.iterative import conjugate_gradient

__all__ = ["conjugate_gradient"]
