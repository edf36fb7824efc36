"""Types for annotations."""

from funcgraph.types import experimental

__all__ = ["experimental"]
