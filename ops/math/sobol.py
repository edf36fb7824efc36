"""The Sobol sequence."""

from __future__ import annotations

import importlib

from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.errors import ShapeError
from ..core.base import Array, Namespace, NoGradient, Shape, TensorType, register_op
from ..core.shape_rules import sole_element

_MAX_DIM = 21200


@register_op(
    inputs={"dim": "int32", "num_results": "int32", "skip": "int32"},
    outputs={"samples": "dtype"},
    dtype=(dtypes.float32, dtypes.float64),
)
class SobolSample(NoGradient):
    """Points that fill the unit cube evenly. The first of the sequence, the origin, is left out."""

    dtype: DType = dtypes.float32

    static = ("dim", "num_results", "skip")
    host_only = "it is computed by SciPy"

    def shape(self, *inputs: TensorType) -> Shape:
        dim, count, skip = map(sole_element, inputs, self.static)
        if dim is not None and not 1 <= dim <= _MAX_DIM:
            raise ShapeError(f"dim must be from 1 to {_MAX_DIM}, but is {dim}")
        if count is not None and count < 1:
            raise ShapeError(f"num_results must be at least 1, but is {count}")
        if skip is not None and not 0 <= skip < dtypes.int32.max - (count or 0):
            raise ShapeError(f"skip must be at least 0 and below 2^31 - 1 - num_results: {skip}")
        return Shape([count, dim])

    def kernel(self, xp: Namespace, dim: Array, count: Array, skip: Array) -> Array:
        qmc = importlib.import_module("scipy.stats.qmc")
        sequence = qmc.Sobol(dim.item(), scramble=False, bits=32)
        return sequence.fast_forward(skip.item() + 1).random(count.item())
