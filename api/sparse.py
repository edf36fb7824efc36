"""Sparse tensors."""

from funcgraph.library.sparse.conversion import eye, from_dense, to_dense, to_indicator
from funcgraph.library.sparse.counts import bincount
from funcgraph.library.sparse.crosses import cross, cross_hashed
from funcgraph.library.sparse.entries import fill_empty_rows, map_values, mask, retain
from funcgraph.library.sparse.layout import (
    concat,
    expand_dims,
    reorder,
    reset_shape,
    reshape,
    slice,
    split,
    transpose,
)
from funcgraph.library.sparse.math import (
    add,
    maximum,
    minimum,
    reduce_max,
    reduce_sum,
    sampled_addmm,
    segment_mean,
    segment_sqrt_n,
    segment_sum,
    softmax,
    sparse_dense_matmul,
)
from funcgraph.library.sparse.tensor import SparseTensor

__all__ = [
    "SparseTensor",
    "add",
    "bincount",
    "concat",
    "cross",
    "cross_hashed",
    "expand_dims",
    "eye",
    "fill_empty_rows",
    "from_dense",
    "map_values",
    "mask",
    "maximum",
    "minimum",
    "reduce_max",
    "reduce_sum",
    "reorder",
    "reset_shape",
    "reshape",
    "retain",
    "sampled_addmm",
    "segment_mean",
    "segment_sqrt_n",
    "segment_sum",
    "slice",
    "softmax",
    "sparse_dense_matmul",
    "split",
    "to_dense",
    "to_indicator",
    "transpose",
]
