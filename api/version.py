"""The versions of funcgraph, of its compiler, and of the graphs that it writes."""

import importlib.metadata as _metadata

from funcgraph import __version__
from funcgraph.graph.serde.to_proto import PRODUCER_VERSION as _PRODUCER_VERSION

VERSION = __version__
GIT_VERSION = f"v{VERSION}"
COMPILER_VERSION = f"XLA of jaxlib {_metadata.version('jaxlib')}"
GRAPH_DEF_VERSION = _PRODUCER_VERSION
GRAPH_DEF_VERSION_MIN_CONSUMER = 0
GRAPH_DEF_VERSION_MIN_PRODUCER = 0

__all__ = [
    "COMPILER_VERSION",
    "GIT_VERSION",
    "GRAPH_DEF_VERSION",
    "GRAPH_DEF_VERSION_MIN_CONSUMER",
    "GRAPH_DEF_VERSION_MIN_PRODUCER",
    "VERSION",
]
