"""The top-level names of sparse tensors."""

from funcgraph.library.sparse.sets import edit_distance
from funcgraph.library.sparse.tensor import SparseTensor, SparseTensorSpec

__all__ = ["SparseTensor", "SparseTensorSpec", "edit_distance"]
