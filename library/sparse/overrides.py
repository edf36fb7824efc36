"""The ordinary functions that take a SparseTensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import overrides
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...graph.dtypes import int32, int64
from ..array import shaping
from ..control import printing
from ..core import asserts
from ..core.casts import cast
from ..math import elementwise, segments
from .entries import check_counting, sparse_weights
from .tensor import SparseTensor, components

_FIRST: Any = {0: SparseTensor}
# Those that TensorFlow applies to the stored values alone.
_ON_VALUES = (
    *("abs", "asin", "asinh", "atan", "atanh", "bessel_i0e", "bessel_i1e", "erf"),
    *("negative", "sign", "sin", "sqrt", "square", "tan", "tanh"),
)


def _apply_to_values(api: Callable[..., Tensor]) -> None:
    @overrides(api, _FIRST)
    def apply(x: SparseTensor, *args: Any, **kwargs: Any) -> SparseTensor:
        return x.with_values(api(x.values, *args, **kwargs))


def _check_the_shape(api: Callable[..., None]) -> None:
    @overrides(api, _FIRST)
    def check(x: SparseTensor, *args: Any, **kwargs: Any) -> None:
        # A broadcast scalar has the shape, and takes no memory.
        api(emit.BroadcastTo(False, x.dense_shape), *args, **kwargs)


_check_the_shape(asserts.assert_rank_in)
_check_the_shape(asserts.assert_rank_at_least)
for _api in (cast, *(getattr(elementwise, name) for name in _ON_VALUES)):
    _apply_to_values(_api)


@overrides(elementwise.multiply, {"x": Operand, "y": SparseTensor})
def _multiply(x: Operand, y: SparseTensor) -> SparseTensor:
    return y * x


@overrides(shaping.shape, _FIRST)
def _shape(input: SparseTensor, out_type: Any = None) -> Tensor:
    return cast(input.dense_shape, out_type or int32)


@overrides(shaping.size, _FIRST)
def _size(input: SparseTensor, out_type: Any = None) -> Tensor:
    return cast(emit.Prod(input.dense_shape, 0), out_type or int32)


@overrides(shaping.rank, _FIRST)
def _rank(input: SparseTensor) -> Tensor:
    return emit.Size(input.dense_shape)


@overrides(segments.bincount, _FIRST)
def _bincount(
    arr: SparseTensor,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    check_counting(weights, axis, binary_output)
    values = arr.values if arr.dtype is int64 else cast(arr.values, int32)
    weights = sparse_weights(arr, weights)
    totals = segments.bincount(values, weights, minlength, maxlength, dtype, name, 0, binary_output)
    if axis != -1:
        return totals
    size = emit.Size(totals, out_type=values.dtype)
    weights = convert_to_tensor([], dtype) if weights is None else weights
    return emit.SparseBincount(
        arr.indices, values, arr.dense_shape, size, weights, binary_output=binary_output
    )


class _Shown(NamedTuple):
    indices: Any
    values: Any
    shape: Any

    def __repr__(self) -> str:
        return "'SparseTensor(indices={}, values={}, shape={})'".format(*self)


@overrides(printing.printable, {"value": SparseTensor})
def _printable(value: SparseTensor, summarize: int | None) -> _Shown:
    return _Shown(*components(value))
