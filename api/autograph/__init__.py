"""Control over the conversion of Python's `if`, `while` and `for`."""

from funcgraph.autograph import experimental
from funcgraph.tracing.autograph.inspection import set_verbosity, to_code, to_graph

__all__ = ["experimental", "set_verbosity", "to_code", "to_graph"]
