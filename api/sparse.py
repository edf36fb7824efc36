"""Sparse tensors."""

from funcgraph.library.sparse.conversion import from_dense, to_dense
from funcgraph.library.sparse.tensor import SparseTensor

__all__ = ["SparseTensor", "from_dense", "to_dense"]
