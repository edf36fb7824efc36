"""Ops on datasets and iterators.

A dataset is a variant that describes stages, and `open()` gives a cursor over it. An iterator is
held like a variable: its handle leads to a cell, whose value is one `IteratorState`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    OutOfRangeError,
)
from ...graph.registry import bind
from ..control.callbacks import PyFunc
from ..control.optionals import holding
from ..core.base import (
    SCALAR,
    Array,
    Effect,
    Namespace,
    NoGradient,
    Op,
    Shape,
    TensorType,
    register_op,
)
from ..state.variables import Handle


class IteratorState:
    """The dataset that an iterator goes through, and how far it has got."""

    dataset: Any = None
    cursor: Any = None

    def next(self) -> Sequence[Array] | None:
        if self.cursor is None:
            raise FailedPreconditionError("the iterator has no dataset")
        return self.cursor.next()  # type: ignore[no-any-return]


def state_in(cell: Handle) -> IteratorState:
    state = cell.value.item() if cell.dtype is dtypes.variant else None
    if not isinstance(state, IteratorState):
        raise InvalidArgumentError(f"the resource {cell.name!r} is not an iterator")
    return state


class OnDatasets(Op):
    """Stages may call Python and read files, so they stay in the process that built them."""

    effect = Effect.WRITES
    host_only = "it works on a dataset"
    client_only = True


@register_op(inputs={"input": "Tin"}, outputs={"output": "Tout"})
class DatasetCall(OnDatasets, PyFunc):
    """Builds or consumes a dataset, through a function of funcgraph's own."""

    output_shapes: tuple[Shape, ...]

    checked = ()  # type: ignore[assignment]

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return list(map(TensorType, self.Tout, self.output_shapes))


class _OnElements(OnDatasets, NoGradient):
    output_types: tuple[DType, ...]
    output_shapes: tuple[Shape, ...]


@register_op(inputs={}, outputs={"handle": "resource"})
class AnonymousIteratorV3(_OnElements):
    """A new iterator, which lives as long as its handle."""

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType(dtypes.resource, SCALAR, content=TensorType(dtypes.variant, SCALAR))]

    def kernel(self, xp: Namespace) -> Handle:
        holder = {"debug_name": "Iterator", "dtype": dtypes.variant, "shape": SCALAR}
        handle = xp.variable_handle(bind("VarHandleOp", [], holder))
        handle.cell().value = np.full((), IteratorState(), object)
        return handle


@register_op(inputs={"dataset": "variant", "iterator": "resource"}, outputs={})
class MakeIterator(OnDatasets, NoGradient):
    """Puts an iterator at the start of a dataset."""

    def kernel(self, xp: Namespace, dataset: Any, iterator: Handle) -> None:
        if not hasattr(dataset, "open"):
            raise InvalidArgumentError("the variant tensor is not a dataset")
        state = state_in(iterator)
        state.dataset, state.cursor = dataset, dataset.open()


@register_op(inputs={"iterator": "resource"}, outputs={"components": "output_types"})
class IteratorGetNext(_OnElements):
    """The tensors of the next element. At the end it fails with OUT_OF_RANGE."""

    def shape(self, iterator: Shape) -> list[Shape]:
        return list(self.output_shapes)

    def kernel(self, xp: Namespace, iterator: Handle) -> Sequence[Array]:
        if (element := state_in(iterator).next()) is None:
            raise OutOfRangeError("End of sequence")
        return element


@register_op(inputs={"iterator": "resource"}, outputs={"optional": "variant"})
class IteratorGetNextAsOptional(_OnElements):
    """An optional that holds the next element, or nothing at the end."""

    def shape(self, iterator: Shape) -> Shape:
        return SCALAR

    def kernel(self, xp: Namespace, iterator: Handle) -> Array:
        return holding(list(state_in(iterator).next() or ()))
