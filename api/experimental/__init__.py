"""What TensorFlow keeps under `experimental`."""

from funcgraph.experimental import dlpack

__all__ = ["dlpack"]
