"""The top-level names of ragged tensors."""

from funcgraph.library.ragged.flat_functions import (
    ragged_fill_empty_rows,
    ragged_fill_empty_rows_grad,
)
from funcgraph.library.ragged.tensor import RaggedTensor, RaggedTensorSpec

__all__ = [
    "RaggedTensor",
    "RaggedTensorSpec",
    "ragged_fill_empty_rows",
    "ragged_fill_empty_rows_grad",
]
