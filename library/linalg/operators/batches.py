"""Shapes and broadcasting for stacks of vectors and matrices, whose sizes may be unknown."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from ....executor.core.op_functions import emit
from ....executor.core.tensor import Tensor
from ....ops.core.operands import size_along
from ..matrices import as_rows, matrix_transpose
from ..solvers import solve


def size(x: Any, axis: int) -> Any:
    """A size of a tensor, or of an operator's matrices: a number if it is known."""
    if x.shape[axis] is None and hasattr(x, "shape_tensor"):
        return x.domain_dimension_tensor() if axis == -1 else x.range_dimension_tensor()
    return size_along(emit, x, axis)


def leading_sizes(x: Tensor, rank: int) -> Tensor:
    """The shape without its last `rank` sizes."""
    return emit.Shape(x)[: -rank or None]


def common_batch(batches: Iterable[Tensor]) -> Tensor:
    return functools.reduce(emit.BroadcastArgs, batches)


def with_batch(x: Tensor, batch: Tensor, rank: int) -> Tensor:
    """`x` with all but its last `rank` axes broadcast to `batch`."""
    return emit.BroadcastTo(
        x, emit.ConcatV2([batch, *([size(x, i)] for i in range(-rank, 0))], 0) if rank else batch
    )


def broadcast_batches(parts: Sequence[Tensor], rank: int) -> list[Tensor]:
    """The parts, with all but their last `rank` axes broadcast against each other."""
    shapes = [x.shape[:-rank] for x in parts]
    if all(shape.is_fully_defined() and shape == shapes[0] for shape in shapes):
        return list(parts)
    batch = common_batch(leading_sizes(x, rank) for x in parts)
    return [with_batch(x, batch, rank) for x in parts]


def joined(parts: Sequence[Tensor], axis: int, rank: int) -> Tensor:
    """Concatenates vectors or matrices whose batch shapes broadcast."""
    return emit.ConcatV2(broadcast_batches(parts, rank), axis) if parts[1:] else parts[0]


def reshape_last(x: Tensor, rank: int, sizes: Sequence[Any]) -> Tensor:
    """`x` with its last `rank` axes reshaped."""
    return emit.Reshape(x, emit.ConcatV2([leading_sizes(x, rank), list(sizes)], 0))


def solve_broadcasting(matrix: Tensor, rhs: Tensor, adjoint: bool = False) -> Tensor:
    """`solve`, where the batch shapes broadcast."""
    if matrix.shape.rank != 2 or rhs.shape.rank == 2:
        matrix, rhs = broadcast_batches([matrix, rhs], 2)
        return solve(matrix, rhs, adjoint)
    # A lone matrix is factored once, for the columns of the whole batch.
    rows = matrix_transpose(rhs)
    solved = matrix_transpose(solve(matrix, matrix_transpose(as_rows(rows)), adjoint))
    return matrix_transpose(emit.Reshape(solved, emit.Shape(rows)))
