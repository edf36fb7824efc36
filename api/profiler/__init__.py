"""TensorFlow's calls for profiles."""

from funcgraph.profiler import experimental

__all__ = ["experimental"]
