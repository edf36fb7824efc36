"""Spreading out the window of any sliding operation."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import int32
from ...tracing.autograph.runtime import converted
from ..array.space_to_batch import required_space_to_batch_paddings
from ..core.tensors import get_static_value


def _margins(padding: Any, rates: Tensor, filter_shape: Any, first_axis: int) -> Any:
    """What `padding` adds before and after each spatial axis, for the window once it is spread."""
    count = len(rates)
    if not isinstance(padding, str) and np.shape(padding) == (count + 2, 2):
        return np.array(padding, np.int32)[first_axis : first_axis + count]
    if padding not in ("SAME", "VALID"):
        raise ValueError(
            f"`padding` must be 'SAME', 'VALID' or two widths for every axis, not {padding!r}."
        )
    if padding == "VALID":
        return None
    if filter_shape is None:
        raise ValueError("The padding 'SAME' needs a `filter_shape`.")
    reach = (emit.Cast(filter_shape, DstT=int32)[:count] - 1) * rates
    return emit.Pack([reach // 2, reach - reach // 2], axis=1)


def with_space_to_batch(
    input: Any,
    dilation_rate: Any,
    padding: Any,
    op: Any,
    filter_shape: Any = None,
    spatial_dims: Any = None,
    data_format: str | None = None,
) -> Any:
    """`op(input, number of spatial axes, padding)`, as if its window's elements were spread out."""
    x, rates = convert_to_tensor(input), convert_to_tensor(dilation_rate, int32)
    if (count := rates.shape.with_rank(1)[0]) is None:
        raise ValueError("The length of `dilation_rate` must be known.")
    first_axis = 2 if (data_format or "").startswith("NC") else 1
    axes = list(range(first_axis, first_axis + count) if spatial_dims is None else spatial_dims)
    if len(axes) != count or axes != sorted(set(axes)) or min(axes, default=0) < 1:
        raise ValueError(f"`spatial_dims` must be {count} increasing axes above 0, not {axes}.")
    x.shape.with_rank_at_least(axes[-1] + 1)
    if (known := get_static_value(rates)) is not None:
        if known.min() < 1:
            raise ValueError(f"`dilation_rate` must be positive, but is {known}.")
        if known.max() == 1:
            return converted(op)(x, count, padding)
    margins, sizes = _margins(padding, rates, filter_shape, first_axis), emit.Shape(x)
    widths, crops = required_space_to_batch_paddings([sizes[axis] for axis in axes], rates, margins)

    def for_every_axis(spatial: Tensor, other: Any) -> Tensor:
        return emit.Pack(
            [
                spatial[axes.index(axis)] if axis in axes else other
                for axis in range(1, axes[-1] + 1)
            ]
        )

    blocks = for_every_axis(rates, 1)
    batched = emit.SpaceToBatchND(x, blocks, for_every_axis(widths, [0, 0]))
    result = converted(op)(batched, count, "VALID")
    return emit.BatchToSpaceND(result, blocks, for_every_axis(crops, [0, 0]))
