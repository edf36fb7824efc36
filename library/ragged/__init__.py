"""Ragged tensors. Importing any part of this package registers all that they override."""

from . import (  # noqa: F401
    broadcasting,
    flat_functions,
    gathering,
    images,
    matmul,
    printing,
    reductions,
    shape_functions,
    shaping,
)
