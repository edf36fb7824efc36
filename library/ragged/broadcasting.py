"""Broadcasting among ragged and dense tensors, and the elementwise functions that rest on it.

An axis of size 1 is stretched only if it is uniform. A ragged axis must match as it is.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...executor.core.dispatch import overrides_elementwise
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import DType
from ...tracing.autograph.runtime import converted
from ...tracing.signature import nest
from ..core.tensors import is_tensor
from .partition import RowPartition
from .rows import as_tensor_or_ragged, count_rows, flat_values_of, partitions_of, splits_dtype
from .sizes import Size, arange, known_rank, require, splits_of, static, tensor_of
from .tensor import RaggedTensor


@dataclasses.dataclass
class _Operand:
    """What is left of an operand below the axes that are done."""

    rest: Any
    # For each row of the result, the row of `rest` that it comes from. None if they are the same.
    picks: Tensor | None

    def picked(self, rows: Tensor) -> Tensor:
        return rows if self.picks is None else emit.GatherV2(rows, self.picks, 0)


def _common_size(sizes: Sequence[Size], dtype: DType) -> Size:
    def both(a: Size, b: Size) -> Size:
        if static(a) == 1 or static(b) == 1:
            return b if static(a) == 1 else a
        require((a == b) | (a == 1) | (b == 1), "Cannot broadcast the sizes", a, "and", b)
        known = static(a) if static(b) is None else static(b)
        return emit.SelectV2(a == 1, tensor_of(b, dtype), a) if known is None else known

    return functools.reduce(both, sizes)


def _is_kept(size: Size, common: Size) -> bool:
    return size is common or static(size) not in (None, 1) or static(common) == 1


def _broadcast_axis(operands: list[_Operand], nrows: Size, dtype: DType) -> RowPartition:
    """The result's next partition. The operands move on by one axis."""
    own = [operand.rest._row_partition for operand in operands]
    pairs = list(zip(operands, own, strict=True))
    ragged = [
        mine if x.picks is None else RowPartition(splits_of(x.picked(mine.row_lengths())))
        for x, mine in pairs
        if not mine.is_uniform()
    ]
    if ragged:
        result, common = ragged[0], None
        for other in ragged[1:]:
            result._require_same(other)
    else:
        common = _common_size([mine._length for mine in own], dtype)
        result = RowPartition._uniform(common, nrows, dtype)
    rowids = functools.cache(result.value_rowids)
    for operand, mine in pairs:
        length = mine._length
        if ragged and length is not None and static(length) != 1:
            lengths = result.row_lengths()
            claim = "Cannot broadcast the size", length, "to rows of the lengths", lengths
            require((lengths == length) | (length == 1), *claim)
        is_kept = length is None or _is_kept(length, common)
        if operand.picks is not None or not is_kept:
            picks = emit.GatherV2(operand.picked(mine.row_starts()), rowids(), 0)
            if is_kept or static(length) != 1:
                offsets = result.offsets_in_rows()
                picks += offsets if is_kept else offsets * tensor_of(length != 1, dtype)
            operand.picks = picks
        operand.rest = operand.rest.values
    return result


def _with_rank(x: Any, rank: int, dtype: DType) -> Any:
    for _ in range(rank - len(x.shape)):
        if isinstance(x, RaggedTensor):
            x = x._nested(x, RowPartition._uniform(count_rows(x, dtype), 1, dtype))
        else:
            x = emit.ExpandDims(x, 0)
    return x


def _rank(x: Any) -> int:
    return 0 if np.isscalar(x) else known_rank(x.shape, "an operand")


def aligned(values: Sequence[Any]) -> tuple[list[RowPartition], list[Any]]:
    """The partitions of the broadcast result, and dense operands that give its flat values."""
    dtype = splits_dtype(*values)
    ragged = [x for x in values if isinstance(x, RaggedTensor)]
    hint = next(x.dtype for x in reversed(values) if is_tensor(x))
    # A Python scalar is left to the dense function, which knows whose dtype it is to take.
    values = [x if np.isscalar(x) else as_tensor_or_ragged(x, hint) for x in values]
    if all(x is ragged[0] or np.isscalar(x) or x.shape.rank == 0 for x in values):
        return list(partitions_of(ragged[0])), list(map(flat_values_of, values))
    rank = max(map(_rank, values))
    inner_rank = min(_rank(x) - x.ragged_rank - 1 for x in ragged)
    depth = rank - inner_rank - 1
    # The others lie within the dense axes, where ordinary broadcasting does the work.
    involved = [position for position, x in enumerate(values) if _rank(x) > inner_rank]
    deep = [
        RaggedTensor._deepened(_with_rank(values[i], rank, dtype), depth, dtype) for i in involved
    ]
    counts = [count_rows(x, dtype) for x in deep]
    nrows = _common_size(counts, dtype)
    operands = [
        _Operand(x, None if _is_kept(n, nrows) else arange(nrows, dtype) * tensor_of(n != 1, dtype))
        for x, n in zip(deep, counts, strict=True)
    ]
    partitions = []
    for _ in range(depth):
        partitions.append(last := _broadcast_axis(operands, nrows, dtype))
        nrows = last.nvals() if last.static_nvals is None else last.static_nvals
    for position, operand in zip(involved, operands, strict=True):
        values[position] = operand.picked(operand.rest)
    return partitions, values


def elementwise(apply: Callable[..., Any], *operands: Any) -> Any:
    """A dense elementwise function, applied to operands of which some are ragged."""
    partitions, values = aligned(operands)
    return RaggedTensor._nested(apply(*values), *partitions)


@overrides_elementwise(RaggedTensor)
def _unary(apply: Callable[..., Any], x: RaggedTensor) -> RaggedTensor:
    return x.with_flat_values(apply(x.flat_values))


overrides_elementwise(RaggedTensor, Any)(elementwise)
overrides_elementwise(Any, RaggedTensor)(elementwise)


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`op` of the flat values of the ragged arguments, which must have the same partitions."""
    leaves = nest.flatten((args, kwargs), expand=False)
    ragged = [x for x in leaves if isinstance(x, RaggedTensor)]
    if not ragged:
        return converted(op)(*args, **kwargs)
    splits_dtype(*ragged)
    if len({x.ragged_rank for x in ragged}) > 1:
        raise ValueError("The ragged arguments must have the same ragged_rank.")
    first = ragged[0]
    for other in ragged[1:]:
        first.flat_values.shape[:1].assert_is_compatible_with(other.flat_values.shape[:1])
        for mine, theirs in zip(partitions_of(first), partitions_of(other), strict=True):
            mine._require_same(theirs)
    args, kwargs = nest.fill((args, kwargs), map(flat_values_of, leaves), expand=False)
    return first.with_flat_values(converted(op)(*args, **kwargs))
