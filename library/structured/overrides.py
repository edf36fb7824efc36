"""The ordinary functions that take a structured tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import overrides
from ...executor.core.op_functions import emit
from ...graph.dtypes import float32, int32
from ...graph.shapes import normalize_axis
from ..array import creation, indexing, shaping
from ..random import basic
from .tensor import StructuredTensor, rearranged

_INPUT = {"input": StructuredTensor}


@overrides(shaping.shape, _INPUT)
def _shape(input: StructuredTensor, out_type: Any = None) -> Any:
    return input._ragged_shape.with_dtype(out_type or int32)


@overrides(shaping.size, _INPUT)
def _size(input: StructuredTensor, out_type: Any = None) -> Any:
    return emit.Prod(_shape(input, out_type).inner_shape, 0)


@overrides(shaping.rank, _INPUT)
def _rank(input: StructuredTensor) -> Any:
    return convert_to_tensor(input.rank)


@overrides(creation.zeros_like, _INPUT)
def _zeros_like(
    input: StructuredTensor, dtype: Any = None, name: Any = None, layout: Any = None
) -> Any:
    return creation.zeros_like(input._ragged_shape._filled(False), dtype or float32, name, layout)


@overrides(creation.ones_like, _INPUT)
def _ones_like(
    input: StructuredTensor, dtype: Any = None, name: Any = None, layout: Any = None
) -> Any:
    return creation.ones_like(_zeros_like(input, dtype, name, layout))


@overrides(shaping.expand_dims, _INPUT)
def _expand_dims(input: StructuredTensor, axis: int) -> StructuredTensor:
    place = normalize_axis(axis, input.rank + 1)
    return rearranged(lambda x: shaping.expand_dims(x, place), input)


@overrides(shaping.concat, {"values": list[StructuredTensor]})
def _concat(values: Sequence[StructuredTensor], axis: int) -> StructuredTensor:
    place = normalize_axis(axis, values[0].rank)
    return rearranged(lambda *parts: shaping.concat(parts, place), *values)


@overrides(indexing.gather, {"params": StructuredTensor})
def _gather(
    params: StructuredTensor,
    indices: Any,
    validate_indices: Any = None,
    axis: int | None = None,
    batch_dims: int = 0,
) -> StructuredTensor:
    place = normalize_axis(batch_dims if axis is None else axis, params.rank)
    return rearranged(lambda x: indexing.gather(x, indices, None, place, batch_dims), params)


@overrides(basic.shuffle, {"value": StructuredTensor})
def _shuffle(value: StructuredTensor, seed: int | None = None) -> StructuredTensor:
    value.shape.with_rank_at_least(1)
    return _gather(value, basic.shuffle(creation.range(value.nrows()), seed))
