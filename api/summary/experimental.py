"""The default step, and what new kinds of summary are built from."""

from funcgraph.library.summary.state import get_step, set_step
from funcgraph.library.summary.writing import summary_scope, write_raw_pb

__all__ = ["get_step", "set_step", "summary_scope", "write_raw_pb"]
