"""Ops that read or write part of a variable.

An assignment may have changed a variable's shape, so kernels compare shapes again.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ...graph.dtypes import INDICES, MOVABLE, NUMERIC, REALS, DType
from ...graph.errors import ShapeError
from ...graph.op import NoBatchingRule
from ...graph.shapes import broadcast
from ..array.gather import Gathers, ungather
from ..array.scatter import ScattersNd
from ..array.slicing import BOUNDS
from ..array.strided_slice import Strided, write_window
from ..core.base import (
    Applied,
    Array,
    Builder,
    Effect,
    Gradients,
    GradValue,
    Namespace,
    Op,
    Shape,
    TensorType,
    register_op,
)
from ..core.batching import Batch
from ..core.namespace import Combine
from ..core.operands import rank_of
from ..math.division import divide
from .variables import Handle, read, variable_shape


@register_op(
    inputs={"resource": "resource", "indices": "Tindices"},
    outputs={"output": "dtype"},
    dtype=MOVABLE,
    Tindices=INDICES,
)
class ResourceGather(Gathers):
    """The variable's slices at these indices, along its first axis after the batch axes."""

    validate_indices: bool = True  # Indices are checked either way.
    dtype: DType
    effect = Effect.READS

    def _shape(self, params: Shape, indices: Shape) -> Shape:
        axis = None if indices.rank is None else self.batch_rank(indices.rank)
        return self.gathered_shape(params, indices, axis)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        declared = variable_shape(inputs[0], self.dtype)
        return [TensorType(self.dtype, self._shape(declared, inputs[1].shape))]

    def check(self, xp: Namespace, variable: Handle, indices: Array) -> None:
        held = read(variable, self.dtype)
        if self.batch_dims or not held.ndim:  # The declared shape may have said less.
            self._shape(Shape(held.shape), Shape(indices.shape))
        self.check_indices(xp, held, indices, self.batch_rank(indices.ndim))

    def kernel(self, xp: Namespace, variable: Handle, indices: Array) -> Array:
        return self.gathered(xp, _held(xp, variable), indices, self.batch_rank(indices.ndim))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        handle, indices = node.inputs
        batch = self.batch_dims and self.batch_rank(rank_of(emit, indices))
        params = emit.ReadVariableOp(handle, dtype=self.dtype)
        return [ungather(emit, upstream, params, indices, batch, batch)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        if self.batch_dims:
            raise NoBatchingRule("it has batch axes of its own")
        return node.again(*node.inputs)


def _held(xp: Namespace, variable: Handle, dtype: DType | None = None) -> Array:
    # Compiled code may have left the value in one of XLA's buffers.
    return xp.asarray(read(variable, dtype))


class _RowScatter(Op):
    """Combines a row of `updates`, or one scalar, into the variable at each index."""

    dtype: DType
    combine: ClassVar[Combine]
    effect = Effect.WRITES
    checked: tuple[str, ...] = ("indices",)

    def _check_shapes(self, held: Shape, indices: Shape, updates: Shape) -> None:
        expected = indices + held.with_rank_at_least(1)[1:]
        if updates.rank and not updates.is_compatible_with(expected):
            raise ShapeError(f"the updates must be a scalar or of shape {expected}, not {updates}")

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        self._check_shapes(variable_shape(inputs[0], self.dtype), inputs[1].shape, inputs[2].shape)
        return []

    def check(self, xp: Namespace, variable: Handle, indices: Array, updates: Array) -> None:
        held = read(variable, self.dtype)
        self._check_shapes(Shape(held.shape), Shape(indices.shape), Shape(updates.shape))
        xp.require_in_range(indices, held.shape[0])

    def kernel(self, xp: Namespace, variable: Handle, indices: Array, updates: Array) -> None:
        held = _held(xp, variable)
        if indices.size and held.size:
            rows = xp.broadcast_to(updates, (*indices.shape, *held.shape[1:]))
            rows = rows.reshape(indices.size, *held.shape[1:])
            variable.value = self.combined(xp, held, indices.ravel(), rows)

    def combined(self, xp: Namespace, held: Array, indices: Array, rows: Array) -> Array:
        return xp.scatter(held, indices, rows, self.combine)


_ROW_INPUTS = {"resource": "resource", "indices": "Tindices", "updates": "dtype"}


@register_op(inputs=_ROW_INPUTS, outputs={}, dtype=NUMERIC, Tindices=INDICES)
class ResourceScatterDiv(_RowScatter):
    """Divides the variable's rows by the updates. Integers round toward zero."""

    checked = ("indices", "updates")

    def check(self, xp: Namespace, variable: Handle, indices: Array, updates: Array) -> None:
        super().check(xp, variable, indices, updates)
        xp.require((updates != 0).all(), lambda: "updates must not contain 0")

    def combined(self, xp: Namespace, held: Array, indices: Array, rows: Array) -> Array:
        # One row at a time: the product of a repeated index's divisors could overflow.
        if xp.compiled:

            def step(i: Array, x: Array) -> Array:
                return x.at[indices[i]].set(xp.lax.div(x[indices[i]], rows[i]))

            return xp.lax.fori_loop(0, len(rows), step, held)
        result = held.copy()
        for index, row in zip(indices, rows, strict=True):
            result[index] = divide(xp, result[index], row)
        return result


class _NdScatter(ScattersNd):
    use_locking: bool = True  # Every write is atomic.
    effect = Effect.WRITES

    def _check_shapes(self, held: Shape, indices: Shape, updates: Shape) -> None:
        self.check_updates(held, indices + [1] * (indices.rank == 1), updates)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        self._check_shapes(variable_shape(inputs[0], self.T), inputs[1].shape, inputs[2].shape)
        return []

    def kernel(self, xp: Namespace, variable: Handle, indices: Array, updates: Array) -> None:
        held = _held(xp, variable, self.T)
        self._check_shapes(Shape(held.shape), Shape(indices.shape), Shape(updates.shape))
        variable.value = self.scattered(xp, held, _as_rows(indices), updates)

    def check(self, xp: Namespace, variable: Handle, indices: Array, updates: Array) -> None:
        dims = read(variable, self.T).shape
        self._check_shapes(Shape(dims), Shape(indices.shape), Shape(updates.shape))
        self.check_rows(xp, dims, _as_rows(indices))


def _as_rows(indices: Array) -> Array:
    """A vector of indices counts as one coordinate for each update."""
    return indices[:, None] if indices.ndim == 1 else indices


def _register_scatters(suffix: str, combine: Combine, allowed: Sequence[DType], doc: str) -> None:
    members = {"combine": combine, "__doc__": doc}
    by_row = register_op(inputs=_ROW_INPUTS, outputs={}, dtype=allowed, Tindices=INDICES)
    by_row(type(f"ResourceScatter{suffix}", (_RowScatter,), members))
    if combine != "multiply":  # TensorFlow has no such op.
        inputs = {"ref": "resource", "indices": "Tindices", "updates": "T"}
        by_coordinates = register_op(inputs=inputs, outputs={}, T=allowed, Tindices=INDICES)
        by_coordinates(type(f"ResourceScatterNd{suffix}", (_NdScatter,), members))


_register_scatters("Update", "set", MOVABLE, "Replaces the variable's slices at the indices.")
_register_scatters("Add", "add", NUMERIC, "Adds to the variable's slices at the indices.")
_register_scatters("Sub", "subtract", NUMERIC, "Subtracts from the slices at the indices.")
_register_scatters("Mul", "multiply", NUMERIC, "Multiplies the variable's slices at the indices.")
_register_scatters("Min", "min", REALS, "Lowers the slices at the indices to the updates.")
_register_scatters("Max", "max", REALS, "Raises the slices at the indices to the updates.")


@register_op(
    inputs={"ref": "resource", **BOUNDS, "value": "T"}, outputs={}, T=MOVABLE, Index=INDICES
)
class ResourceStridedSliceAssign(Strided):
    """Broadcasts a value into the part of the variable that the subscripts select."""

    effect = Effect.WRITES

    def __init__(self, attrs: dict[str, Any]) -> None:
        super().__init__(attrs)
        self.checked = ("begin",) if self.shrink_axis_mask else ()

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        part = self.sliced_shape(variable_shape(inputs[0], self.T), *inputs[1:4])
        _check_fits(inputs[4].shape, part)
        return []

    def kernel(
        self, xp: Namespace, variable: Handle, begin: Array, end: Array, step: Array, value: Array
    ) -> None:
        held = _held(xp, variable, self.T)
        spans, sizes = self.window(xp, held.shape, (begin, end, step))
        _check_fits(Shape(value.shape), Shape(sizes))
        value = xp.broadcast_to(value, sizes)
        if xp.compiled:
            variable.value = write_window(xp, held, spans, value)
        else:
            variable.value = xp.scatter(held, self.key(begin, end, step), value)


def _check_fits(value: Shape, part: Shape) -> None:
    if not broadcast(value, part).is_compatible_with(part):
        raise ShapeError(f"cannot assign a value of shape {value} to a slice of shape {part}")
