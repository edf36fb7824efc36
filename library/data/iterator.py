"""Iterators over datasets."""

from __future__ import annotations

import functools
import weakref
from typing import Any, Self

import numpy as np

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.composite.type_spec import TypeSpec
from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...executor.eager.context import current_context
from ...graph import dtypes
from ...graph.errors import OperatorNotAllowedInGraphError, OutOfRangeError
from ...graph.locations import user_location
from ...graph.types import TensorType
from ...ops.control.optionals import holding
from ...ops.data.iterators import state_in
from ...tracing.core.context import executing_eagerly
from ...tracing.function.module import Trackable
from ..extension.optional import Optional, OptionalSpec
from .elements import Layout, as_tensors, map_leaves
from .stages import encoding
from .stages.base import Element

# Python cannot see the end of a dataset in a trace, so `list(dataset)` would go on for ever.
MAX_UNROLLED_ELEMENTS = 2000
_OPTIONAL = TensorSpec([], dtypes.variant)
_unrolled: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()


class Position(Trackable):
    """The state of an iterator, which a checkpoint holds as one string."""

    def __init__(self, handle: Tensor, layout: Layout) -> None:
        self._handle, self._layout = handle, layout

    def _cell(self) -> Any:
        if (context := current_context()).is_async:
            context.sync()
        return self._handle.as_eager().host_value().cell()

    def advance(self) -> Element | None:
        with (cell := self._cell()).lock:
            return state_in(cell).next()

    def _types(self) -> str:
        return ", ".join(str(TensorType(x.dtype, x.shape)) for x in self._layout.flat_specs)

    def serialize(self) -> bytes:
        with (cell := self._cell()).lock:
            state = state_in(cell)
            return encoding.saved_position(state.dataset, state.cursor, self._types())

    def deserialize(self, string_value: bytes) -> None:
        with (cell := self._cell()).lock:
            state = state_in(cell)
            state.cursor = encoding.restored_cursor(state.dataset, string_value, self._types())


class _Fetched(Optional):
    """An element that eager code has asked for, which eager code can open without an op."""

    def __init__(self, layout: Layout, element: Element | None) -> None:
        self._layout, self._element, self._spec = layout, element, layout.spec

    @functools.cached_property
    def _handle(self) -> Tensor:  # type: ignore[override]
        return as_tensors([_OPTIONAL], [holding(list(self._element or ()))])[0]

    def has_value(self, name: str | None = None) -> Tensor:
        if not executing_eagerly():
            return super().has_value(name)
        return thread.context.constant(np.array(bool(self._element)), thread.device)

    def get_value(self, name: str | None = None) -> Any:
        layout = self._layout
        if not self._element or self._spec is not layout.spec or not executing_eagerly():
            return super().get_value(name)
        return layout.decode(as_tensors(layout.flat_specs, self._element))


class Iterator(Composite, Trackable):
    """A position in a dataset, which `iter(dataset)` gives. A checkpoint can hold one."""

    _is_stream = True
    _handle: Tensor
    _layout: Layout
    _position: Position

    def __init__(self) -> None:
        raise TypeError("Get an iterator with iter(dataset).")

    @property
    def element_spec(self) -> Any:
        """The structure of specs that each element has."""
        return self._layout.spec

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        """The next element. At the end, eager code gets StopIteration."""
        if not executing_eagerly():
            self._count_unrolled()
            return self.get_next()
        if (element := self._position.advance()) is None:
            raise StopIteration
        return self._layout.decode(as_tensors(self._layout.flat_specs, element))

    next = __next__

    def get_next(self) -> Any:
        """The next element. At the end, OutOfRangeError is raised when this runs."""
        if not executing_eagerly():
            attrs = self._layout.attrs
            return self._layout.decode(emit.several.IteratorGetNext(self._handle, **attrs))
        try:
            return self.__next__()
        except StopIteration:
            raise OutOfRangeError(f"End of sequence\n  at {user_location()}") from None

    def get_next_as_optional(self) -> Optional:
        """An Optional with the next element, or with nothing at the end."""
        if executing_eagerly():
            return _Fetched(self._layout, self._position.advance())
        handle = emit.IteratorGetNextAsOptional(self._handle, **self._layout.attrs)
        return OptionalSpec(self.element_spec)._from_components([handle])

    def _count_unrolled(self) -> None:
        count = _unrolled[thread.context] = _unrolled.get(thread.context, 0) + 1
        if count > MAX_UNROLLED_ELEMENTS:
            raise OperatorNotAllowedInGraphError(
                "While tracing, Python cannot tell where a dataset ends. Go through it with a "
                f"`for` statement in converted code, or with `reduce`.\n  at {user_location()}"
            )

    @property
    def _type_spec(self) -> IteratorSpec:
        return IteratorSpec(self.element_spec)

    def __repr__(self) -> str:
        return f"<fg.data.Iterator element_spec={self.element_spec!r}>"


def iterator_over(dataset: Tensor, element_spec: Any) -> Iterator:
    handle = emit.AnonymousIteratorV3(**Layout(element_spec).attrs)
    emit.several.MakeIterator(dataset, handle)
    return IteratorSpec(element_spec)._from_components([handle])


class IteratorSpec(TypeSpec):
    """Describes an Iterator by the specs of its elements."""

    def __init__(self, element_spec: Any) -> None:
        self._element_spec = element_spec

    @staticmethod
    def from_value(value: Iterator) -> IteratorSpec:
        """The spec of an iterator."""
        return IteratorSpec(value.element_spec)

    @property
    def value_type(self) -> type:
        return Iterator

    def _serialize(self) -> tuple[Any, ...]:
        return (self._element_spec,)

    @property
    def _component_specs(self) -> list[TensorSpec]:
        return [TensorSpec([], dtypes.resource)]

    def _to_components(self, value: Iterator) -> list[Tensor]:
        return [value._handle]

    def _from_components(self, components: list[Tensor]) -> Iterator:
        iterator = object.__new__(Iterator)
        iterator._handle, iterator._layout = components[0], Layout(self._element_spec)
        iterator._position = Position(iterator._handle, iterator._layout)
        return iterator


class NumpyIterator(Trackable):
    """Goes through a dataset's elements with NumPy arrays in place of tensors."""

    def __init__(self, dataset: Any) -> None:
        self._iterator: Iterator = iter(dataset)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return map_leaves(_as_numpy, next(self._iterator))

    def next(self) -> Any:
        """The next element."""
        return self.__next__()

    def save(self) -> Tensor:
        """Its position, as a string for `restore`."""
        return convert_to_tensor(self._iterator._position.serialize())

    def restore(self, state: Any) -> None:
        """Go back, or on, to where an iterator over the same pipeline was saved."""
        self._iterator._position.deserialize(convert_to_tensor(state, dtypes.string).numpy())


def _as_numpy(value: Any) -> Any:
    return value.numpy() if hasattr(value, "numpy") else value
