"""The functions that give or take a DynamicRaggedShape."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...executor.core.dispatch import overrides
from ...executor.core.op_functions import emit
from ...graph import dtypes
from ..array import creation, shaping
from .broadcasting import aligned
from .rows import as_tensor_or_ragged, flat_values_of, partitions_of, splits_dtype
from .shape import DynamicRaggedShape
from .sizes import known_rank
from .tensor import RaggedTensor


@overrides(shaping.shape, {"input": RaggedTensor})
def _shape(input: RaggedTensor, out_type: Any = None) -> DynamicRaggedShape:
    return DynamicRaggedShape.from_tensor(input, out_type or dtypes.int32)


def _override_maker(make: Callable[..., Any], parameter: str) -> None:
    @overrides(make, {parameter: DynamicRaggedShape})
    def ragged(shape: DynamicRaggedShape, *rest: Any, **options: Any) -> Any:
        values = make(shape.inner_shape, *rest, **options)
        return RaggedTensor._nested(values, *shape.row_partitions)


_override_maker(creation.zeros, "shape")
_override_maker(creation.ones, "shape")
_override_maker(creation.fill, "dims")


def _as_shape(shape: Any) -> DynamicRaggedShape:
    return shape if isinstance(shape, DynamicRaggedShape) else DynamicRaggedShape([], shape)


@overrides(shaping.reshape, {"tensor": RaggedTensor}, {"shape": DynamicRaggedShape})
def _reshape(tensor: Any, shape: Any) -> Any:
    if not isinstance(shape, DynamicRaggedShape):
        return shaping.reshape(tensor.flat_values, shape)
    values = emit.Reshape(flat_values_of(tensor), shape.inner_shape)
    return RaggedTensor._nested(values, *shape.row_partitions)


@overrides(shaping.broadcast_to, {"input": RaggedTensor}, {"shape": DynamicRaggedShape})
def _broadcast_to(input: Any, shape: Any) -> Any:
    x, shape = as_tensor_or_ragged(input), _as_shape(shape)
    if not (shape.row_partitions or isinstance(x, RaggedTensor)):
        return shaping.broadcast_to(x, shape.inner_shape)
    if known_rank(x.shape, "the input") > shape._known_rank:
        raise ValueError(f"Cannot broadcast the shape {x.shape} to the lower rank {shape.rank}.")
    dtype = splits_dtype(x) if isinstance(x, RaggedTensor) else shape.dtype
    target = shape.with_dtype(dtype)._filled(False)
    partitions, (values, _) = aligned([x, target])
    # The input may be stretched, but the shape may not.
    deep = RaggedTensor._deepened(target, len(partitions), dtype)
    for found, wanted in zip(partitions, partitions_of(deep), strict=True):
        found._require_same(wanted)
    values = emit.BroadcastTo(values, emit.Shape(deep.flat_values))
    return RaggedTensor._nested(emit.Reshape(values, shape.inner_shape), *partitions_of(target))


@overrides(
    shaping.broadcast_dynamic_shape,
    {"shape_x": DynamicRaggedShape},
    {"shape_y": DynamicRaggedShape},
)
def _broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> DynamicRaggedShape:
    shapes = _as_shape(shape_x), _as_shape(shape_y)
    ragged = [shape for shape in shapes if shape.row_partitions] or shapes
    dtype = dtypes.int32 if {x.dtype for x in ragged} == {dtypes.int32} else dtypes.int64
    x, y = (shape.with_dtype(dtype)._filled(False) for shape in shapes)
    return DynamicRaggedShape.from_tensor(x | y, dtype)
