"""Files."""

from funcgraph.io import gfile

__all__ = ["gfile"]
