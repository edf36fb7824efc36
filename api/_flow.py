"""The top-level names for lists, loops over rows, callbacks and custom gradients."""

from funcgraph.library.control.map_scan import case, foldl, foldr, map_fn, scan, vectorized_map
from funcgraph.library.control.printing import print
from funcgraph.library.control.py_function import numpy_function, py_function
from funcgraph.tracing.autodiff.custom_gradient import custom_gradient
from funcgraph.tracing.core.tensor_array import TensorArray, TensorArraySpec

__all__ = [
    "TensorArray",
    "TensorArraySpec",
    "case",
    "custom_gradient",
    "foldl",
    "foldr",
    "map_fn",
    "numpy_function",
    "print",
    "py_function",
    "scan",
    "vectorized_map",
]
