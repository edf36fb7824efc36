"""Lists in compiled code, where all elements have one shape and are the rows of one array."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import DType
from ..core.base import UNKNOWN, Array, Namespace, NeedsHost, Shape, TensorType

MAX_DEFERRED_WRITES = 4
# A list of unknown length has room for so many bytes at least, which take next to no time to
# clear. It is less for a list that is made in each iteration of a loop.
LEAST_BYTES = 1 << 18
LEAST_BYTES_IN_LOOP = 1 << 11
PLENTY_OF_ROWS = 1 << 10
USUAL_ROW_BYTES = 1 << 14

# An array. For a list of lists a pair: their `Rows`, or None if they have none, and their lengths.
Rows = Any


def map_rows(function: Callable[..., Any], *rows: Rows) -> Rows:
    if isinstance(rows[0], tuple):
        return tuple(map_rows(function, *parts) for parts in zip(*rows, strict=True))
    return None if rows[0] is None else function(*rows)


@dataclass(frozen=True, eq=False)
class StackedList:
    """Its value is `rows`, or zeros if that is None, after each of `writes` in turn.

    Deferring writes keeps an iteration's cost at one row rather than all of them, in two ways.
    The gradient of a read is a list with one write and no rows. And XLA copies an array that is
    read and then written, which a loop avoids by leaving each write to the next iteration.

    Without rows and writes, it serves as the layout of such lists.
    """

    xp: Namespace
    dtype: DType
    # Fully known from the first write on. The host goes by the shape that the list was made for.
    element_shape: Shape
    stated: Shape
    # An int, or a tracer once a loop or a branch has pushed or popped.
    length: Any
    # The number of rows, and how many at the end are sure to be unused.
    room: int
    spare: int = 0
    # If the number of rows is a guess, the reservation to enlarge when it proves too small.
    site: Hashable | None = None
    # In a loop's body: which loop variable it came from, and how much longer it is than that.
    origin: tuple[object, int] | None = None
    rows: Rows = None
    writes: tuple[tuple[Array, Rows], ...] = ()
    # Whether the rows past its end may be other than zeros.
    was_cut: bool = False
    # If its elements are the lengths of lists, a bound on them.
    greatest: int | None = None
    # For a list of lists, the layout of its elements.
    inner: StackedList | None = None
    # A loop's gradient may save each version of a list that the loop carries, but seldom needs
    # more than its length. So as an element such a list is hollow: it has no rows.
    is_carried: bool = False
    is_hollow: bool = False

    shape = ()

    @staticmethod
    def blank(xp: Namespace, dtype: DType, element_shape: Shape, length: int) -> StackedList:
        if not dtype.is_plain and dtype is not dtypes.variant:
            raise NeedsHost(f"it makes a list of {dtype.name} tensors")
        return StackedList(xp, dtype, element_shape, element_shape, length, room=length)

    @property
    def declared(self) -> TensorType:
        return TensorType(self.dtype, UNKNOWN)

    @property
    def layout(self) -> StackedList:
        length = self.length if isinstance(self.length, int) else None
        return replace(self, rows=None, writes=(), length=length)

    @property
    def outline(self) -> tuple[Any, ...]:
        """What code that was lowered for its layout takes for granted."""
        flags = self.was_cut, self.is_hollow, self.site is None, self.greatest
        shapes = self.element_shape.dims, self.stated.dims
        return self.dtype, shapes, self.length, self.room, flags, self.inner and self.inner.outline

    @property
    def can_have_rows(self) -> bool:
        is_known = self.element_shape.is_fully_defined() if self.dtype.is_plain else self.inner
        return bool(is_known) and not self.is_hollow

    @property
    def row_bytes(self) -> int | None:
        if not self.can_have_rows:
            return None
        if self.inner:
            return 4 + self.inner.room * (self.inner.row_bytes or 0)
        return math.prod(self.element_shape.sizes()) * self.dtype.size

    def fixed_length(self) -> int:
        if not isinstance(self.length, int):
            raise NeedsHost("the length of a list depends on a computed value")
        return self.length

    def shaped(self, stated: Any) -> StackedList:
        if not self.element_shape.is_compatible_with(stated):
            raise NeedsHost("the elements of a list differ in shape")
        return replace(self, element_shape=self.element_shape.merge_with(stated))

    def joined(self, other: StackedList) -> StackedList:
        """A layout that the lists of both layouts fit."""
        if self.dtype is not other.dtype:
            raise NeedsHost("it chooses between unlike lists")
        inners = [x.inner for x in (self, other) if x.inner]
        return replace(
            self.shaped(other.element_shape),
            stated=self.stated.most_specific_compatible_shape(other.stated),
            length=self.length if self.length == other.length else None,
            room=max(self.room, other.room),
            spare=min(self.spare, other.spare),
            site=self.site or other.site,
            origin=self.origin if self.origin == other.origin else None,
            was_cut=self.was_cut or other.was_cut,
            greatest=_greater(self.greatest, other.greatest),
            inner=functools.reduce(StackedList.joined, inners) if inners else None,
            is_carried=self.is_carried or other.is_carried,
            is_hollow=self.is_hollow or other.is_hollow,
        )

    def holding(self, inner: StackedList | None) -> StackedList:
        """The same list of lists, with its elements in a layout that they fit."""
        wider = replace(self, inner=inner)
        if not self.inner or not inner or self.inner.outline == inner.outline:
            return wider
        writes = tuple((index, wider._padded(row)) for index, row in self.writes)
        return replace(wider, rows=self.rows and wider._padded(self.rows, self.room), writes=writes)

    def _padded(self, rows: Rows, *leading: int) -> Rows:
        def padded(given: Rows, zeros: Rows) -> Rows:
            if given is None or zeros is None:
                return zeros
            if isinstance(zeros, tuple):
                return tuple(map(padded, given, zeros))
            if given.shape == zeros.shape:
                return given
            return self.xp.lax.dynamic_update_slice(zeros, given, [0] * zeros.ndim)

        return padded(rows, self._zeros(*leading))

    def _zeros(self, *leading: int) -> Rows:
        if not self.can_have_rows:
            raise NeedsHost("it needs elements of a list that compiled code does not have")
        if inner := self.inner:
            rows = inner._zeros(*leading, inner.room) if inner.can_have_rows else None
            return rows, self.xp.zeros(leading, np.int32)
        return self.xp.zeros((*leading, *self.element_shape.sizes()), self.dtype.numpy)

    def with_rows(self, room: int = 0) -> StackedList:
        """The same list with at least this many rows, and its writes still deferred."""
        room, rows = max(room, self.room), self.rows
        if rows is None:
            rows = self._zeros(room)
        elif room > self.room:
            more = self._zeros(room - self.room)
            rows = map_rows(lambda *parts: self.xp.concatenate(parts), rows, more)
        return replace(self, rows=rows, room=room)

    def with_room(self, room: int) -> StackedList:
        if self.rows is None:
            return replace(self, room=max(room, self.room))
        return self.with_rows(room)

    def array(self) -> Rows:
        rows, update = self.with_rows().rows, self.xp.lax.dynamic_update_index_in_dim
        # An index that is out of range has been reported, and XLA clamps it.
        for index, row in self.writes if self.room else ():
            rows = map_rows(
                lambda x, new, at=index: update(x, new, at, 0, allow_negative_indices=False),
                rows,
                row,
            )
        return rows

    def flushed(self) -> StackedList:
        return replace(self, rows=self.array(), writes=()) if self.writes else self

    def row(self, index: Array) -> Rows:
        xp = self.xp
        if self.rows is None or not self.room:
            row = self._zeros()
        else:
            pick = xp.lax.dynamic_index_in_dim
            row = map_rows(
                lambda x: pick(x, index, keepdims=False, allow_negative_indices=False), self.rows
            )
        for at, written in self.writes:
            row = map_rows(lambda new, old, at=at: xp.where(index == at, new, old), written, row)
        return row

    def get(self, index: Array) -> Any:
        row = self.row(index)
        if inner := self.inner:
            return replace(
                inner, rows=row[0], length=row[1] if inner.length is None else inner.length
            )
        is_length = self.greatest is not None and self.dtype is dtypes.int32
        return self.xp.reservations.bounded(row, self.greatest) if is_length else row

    def put(self, index: Array, element: Any) -> StackedList:
        if not isinstance(element, StackedList):
            greatest = _greater(self.greatest, self.xp.reservations.bound_on(element))
            return replace(self.shaped(element.shape), greatest=greatest).with_row(index, element)
        inner = replace(element.layout, spare=0, site=None, origin=None, is_carried=False)
        if element.is_carried:
            inner = replace(inner, is_hollow=True, inner=None)
        wider = self.holding(self.inner.joined(inner) if self.inner else inner)
        rows = element.array() if inner.can_have_rows else None
        length = self.xp.asarray(element.length, np.int32)
        return wider.with_row(index, wider._padded((rows, length)))

    def with_row(self, index: Array, row: Rows) -> StackedList:
        before = self.flushed() if len(self.writes) >= MAX_DEFERRED_WRITES else self
        write = (self.xp.asarray(index, "int32"), row)
        return before if self.is_hollow else replace(before, writes=(*before.writes, write))

    def pushed(self, element: Any) -> StackedList:
        if self.spare:
            roomy = replace(self, spare=self.spare - 1)
        elif self.site is None:
            roomy = self.with_room(self.room + 1)
        else:
            roomy = self
            self.xp.reservations.require([self.lengthened(1)], is_final=False)
        return roomy.put(self.length, element).lengthened(1)

    def stretched(self, length: Array, is_final: bool) -> StackedList:
        """The list with zeros added up to a length that is known only at run time."""
        if self.was_cut:
            raise NeedsHost("it lengthens a list that was cut short")
        longer = replace(self, length=self.xp.maximum(self.length, length), origin=None, spare=0)
        if self.is_hollow:
            return longer
        if self.site is None:
            site, room = self.xp.reservations.reserve(self.row_bytes)
            longer = replace(longer.with_room(room), site=site)
        self.xp.reservations.require([longer], is_final)
        return longer

    def lengthened(self, change: int) -> StackedList:
        origin = self.origin and (self.origin[0], self.origin[1] + change)
        was_cut = self.was_cut or change < 0
        return replace(self, length=self.length + change, origin=origin, was_cut=was_cut)

    @staticmethod
    def combined(function: Callable[..., Array], lists: Sequence[StackedList]) -> StackedList:
        """What `map_leaves` does for lists on the host."""
        total = next((x for x in lists if isinstance(x.length, int)), lists[0])
        layout = functools.reduce(StackedList.joined, [x.layout for x in lists])
        if layout.is_hollow:
            raise NeedsHost("it needs elements of a list that compiled code does not have")

        def common(first: Array, *others: Array) -> Array:
            for other in others:
                total.xp.reservations.assume(first == other, "it adds lists of unknown lengths")
            return first

        def apply(*rows: Rows) -> Rows:
            if isinstance(rows[0], tuple):
                values, lengths = zip(*rows, strict=True)
                return apply(*values), common(*lengths)
            return None if rows[0] is None else function(*rows)

        common(total.length, *(x.length for x in lists if x.length is not total.length))
        terms = [x.shaped(layout.element_shape).holding(layout.inner) for x in lists]
        terms = [x.flushed() for x in terms] if layout.inner else terms
        full = [x for x in terms if x.rows is not None]
        # They are equally long, so the room of any will do.
        room = max(x.room for x in full) if full else min(x.room for x in terms)
        rows = apply(*(x.with_rows(room).rows for x in full)) if full else None
        total = replace(layout, length=total.length, origin=total.origin, rows=rows, room=room)
        total = replace(total, spare=0, site=None, greatest=None)
        for index, _ in (write for x in terms for write in x.writes):
            total = total.with_row(index, function(*(x.row(index) for x in terms)))
        return total


def _greater(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else max(a, b)


def least_room(row_bytes: int | None, is_in_loop: bool = False) -> int:
    budget = LEAST_BYTES_IN_LOOP if is_in_loop else LEAST_BYTES
    return min(round_up(budget // (row_bytes or USUAL_ROW_BYTES)), PLENTY_OF_ROWS) or 1


def round_up(count: int) -> int:
    """The next power of two. Compiled code holds lists in so many rows, whatever their length."""
    return 1 << (count - 1).bit_length() if count > 0 else 0
