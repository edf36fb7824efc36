"""What Keras takes from `compat.v1`."""

from typing import Any, Self

from funcgraph._tensorflow.private.scratch_graphs import placeholder, sparse_placeholder
from funcgraph.protos.event_pb2 import SummaryMetadata

__all__ = [
    "Dimension",
    "SummaryMetadata",
    "placeholder",
    "reset_default_graph",
    "sparse_placeholder",
]


class Dimension:
    """For `isinstance`. The sizes in a shape are plain integers."""

    def __new__(cls, value: Any) -> Self:
        raise NotImplementedError("Dimension is out of funcgraph's scope. Use an int, or None.")


def reset_default_graph() -> None:
    """There is no default graph, so nothing is left over."""
