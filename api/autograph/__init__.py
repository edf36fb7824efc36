"""Control over the conversion of Python's `if`, `while` and `for`."""

from funcgraph.autograph import experimental

__all__ = ["experimental"]
