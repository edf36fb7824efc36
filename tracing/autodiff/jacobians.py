"""Jacobians: the backward pass, batched over a seed for each element of the target."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...ops.core.batching import as_size
from ..batching.mapping import tabulate
from .backprop import Tape, active_tapes, note_recomputed
from .cotangents import Gradient, dense, or_zeros, present, shape_of_gradient, spread
from .result_gradients import gradients


def chunk_size(parallel_iterations: int | None, is_batched: bool) -> int | None:
    """How many backward passes to batch, if the user has said."""
    if parallel_iterations is not None and operator.index(parallel_iterations) < 1:
        raise ValueError(f"parallel_iterations must be positive, not {parallel_iterations}.")
    return (parallel_iterations and operator.index(parallel_iterations)) if is_batched else 1


def _unit(index: Tensor, sizes: Tensor, dtype: dtypes.DType) -> Tensor:
    """Zeros of these sizes, with a one at this position in flat order."""
    is_chosen = emit.Equal(emit.Range(0, emit.Prod(sizes, 0), 1), index)
    return emit.Reshape(emit.Cast(is_chosen, DstT=dtype), sizes)


def full(
    tape: Tape, target: Tensor, sources: Sequence[Tensor], fill: bool, chunk_size: int | None = None
) -> list[Gradient]:
    sizes = emit.Shape(target)

    def row(index: Tensor) -> list[Gradient]:
        found = gradients(tape, [target], [_unit(index, sizes, target.dtype)], sources)
        return list(map(or_zeros, found, sources) if fill else map(dense, found))

    found = _backward_passes(row, tape, target, emit.Size(target), chunk_size)
    return [
        None
        if rows is None
        else emit.Reshape(rows, emit.ConcatV2([sizes, shape_of_gradient(source)], 0))
        for rows, source in zip(found, sources, strict=True)
    ]


def per_example(tape: Tape, target: Tensor, source: Tensor, chunk_size: int | None) -> Tensor:
    held = source.type.content or source.type
    batches = [shape.with_rank_at_least(2)[:1] for shape in (target.shape, held.shape)]
    if not batches[0].is_compatible_with(batches[1]):
        raise ValueError(
            f"The target and the source must share their first axis, but have shapes "
            f"{target.shape} and {held.shape}."
        )
    sizes, source_sizes = emit.Shape(target), shape_of_gradient(source)
    if None in (batch[0] for batch in batches):
        message = "The target and the source must share their first axis"
        emit.Assert(sizes[0] == source_sizes[0], [message, sizes[0], source_sizes[0]])
    example = sizes[1:]

    def row(index: Tensor) -> list[Gradient]:
        seed = emit.BroadcastTo(_unit(index, example, target.dtype), sizes)
        return [or_zeros(gradients(tape, [target], [seed], [source])[0], source)]

    count = emit.Prod(example, 0)
    (rows,) = _backward_passes(row, tape, target, count, chunk_size)
    rows = emit.Reshape(rows, [count, sizes[0], emit.Prod(source_sizes[1:], 0)])
    return emit.Reshape(
        emit.Transpose(rows, [1, 0, 2]), emit.ConcatV2([sizes, source_sizes[1:]], 0)
    )


def _backward_passes(
    row: Callable[[Tensor], list[Gradient]],
    tape: Tape,
    target: Tensor,
    count: Tensor,
    chunk_size: int | None,
) -> list[Gradient]:
    """The stacked gradients that `row` gives for each index below `count`."""

    def flat(index: Sequence[Tensor]) -> tuple[Any, list[Tensor]]:
        found = row(*index)
        return present(found), [x for x in found if x is not None]

    if tape.has_callbacks:  # Python is called for each row anyway.
        chunk_size = 1
    flags, stacks = tabulate(flat, as_size(count), as_size(emit.Size(target)), chunk_size)
    for record in tape.leading_to([target]) if active_tapes() else ():
        if record.op is not None and record.op.functions:
            note_recomputed(record.outputs, stacks)
    return spread(stacks, flags)
