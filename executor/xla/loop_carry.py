"""How values cross the edge of a compiled branch or loop, where XLA needs fixed shapes.

What a list will hold is found out by lowering the code that writes to it. So lowering starts from
the lists as they are, and starts again whenever one turns out to need a wider layout.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn, TypeVar

import numpy as np

from ...graph.ir import Graph, Node
from ...graph.op import Role
from ...ops.core.namespace import Array, Namespace, NeedsHost
from ...ops.lists.compiled_value import StackedList
from ...ops.lists.items import TensorListPushBack
from .trip_count import Trips

# A loop that may stop early should not pay for a distant bound. Past the first of these sizes a
# guess is better, and past the second the host is.
SMALL_RESERVATION = 1 << 20
MAX_RESERVED_BYTES = 1 << 28

Result = TypeVar("Result")
# For a list, its rows, its deferred writes, and its length unless the layout fixes that.
Packed = Any


class _Widened(Exception):
    def __init__(self, layouts: Layouts) -> None:
        self.layouts = layouts


class Layouts:
    """For each position that holds a list, a list without data that every value there fits."""

    def __init__(self, xp: Namespace) -> None:
        self._xp = xp
        self._layouts: dict[int, StackedList] = {}
        # For each list that has rows, how many deferred writes cross with them.
        self._writes: dict[int, int] = {}

    def settle(self, attempt: Callable[[], Result]) -> Result:
        """Repeat an attempt at lowering until no `pack` in it has had to widen a layout."""
        while True:
            try:
                return attempt()
            except _Widened as widened:
                if widened.layouts is not self:
                    raise

    def start_over(self) -> NoReturn:
        raise _Widened(self)

    def pack(self, values: Sequence[Any]) -> list[Packed]:
        lists = [pair for pair in enumerate(values) if isinstance(pair[1], StackedList)]
        widened = [self._widen(*pair) for pair in lists]
        if any(widened):
            self.start_over()
        return [self._packed(*pair) for pair in enumerate(values)]

    def unpack(self, packed: Sequence[Packed]) -> list[Any]:
        values = list(packed)
        for position, layout in self._layouts.items():
            rows, writes, length = packed[position]
            length = layout.length if length is None else length
            values[position] = replace(layout, rows=rows, writes=writes, length=length)
        return values

    def _packed(self, position: int, value: Any) -> Packed:
        xp = self._xp
        if not isinstance(value, StackedList):
            if not isinstance(getattr(value, "dtype", None), np.dtype) or value.dtype == object:
                raise NeedsHost("it chooses between values that are not numeric")
            return xp.asarray(value)
        layout = self._layouts[position]
        length = xp.asarray(value.length, np.int32) if layout.length is None else None
        if position not in self._writes or layout.is_hollow:
            return None, (), length
        value = value.shaped(layout.element_shape).holding(layout.inner).with_rows(layout.room)
        while len(value.writes) < self._writes[position]:
            value = value.with_row(0, value.row(0))
        return value.rows, value.writes, length

    def _widen(self, position: int, value: StackedList) -> bool:
        """Make the layout fit this value too. Returns whether what was lowered so far is void."""
        new = value.layout
        old, old_writes = self._layouts.get(position), self._writes.get(position)
        if value.rows is not None or value.writes:
            self._writes[position] = max(old_writes or 0, len(value.writes))
        self._layouts[position] = new = new if old is None else self._joined(position, old, new)
        writes = self._writes.get(position)
        return old is not None and (old.outline, old_writes) != (new.outline, writes)

    def _joined(self, position: int, old: StackedList, new: StackedList) -> StackedList:
        return old.joined(new)


class LoopLayouts(Layouts):
    """A list that an iteration makes longer gets room for as many iterations as there can be.

    If there is no near bound on those, the room is a guess. `moving` has each position's place
    among the inputs of the loop.
    """

    def __init__(
        self, xp: Namespace, loop: Node, moving: Sequence[int], trips: Trips | None
    ) -> None:
        super().__init__(xp)
        self._loop = loop
        self._moving = moving
        self._trips = trips
        # For each list, how many rows an iteration may need, and how many it is sure to gain.
        self._growth: dict[int, int] = {}
        self._gain: dict[int, int | None] = {}
        # Lists that the loop never reads. It may overrun them, and so count the rows they need.
        self._checked_at_end: list[int] = []

    def unpack_for_iteration(self, packed: Sequence[Packed]) -> list[Any]:
        values = self.unpack(packed)
        for position in self._layouts:
            spare, origin = self._growth.get(position, 0), ((self, position), 0)
            flushed = values[position].flushed()
            values[position] = replace(flushed, spare=spare, origin=origin, is_carried=True)
        return values

    def unpack_at_end(self, packed: Sequence[Packed], initial: Sequence[Any]) -> list[Any]:
        """A list that gains steadily in a counted loop ends with a length that is known now."""
        values = self.unpack(packed)
        for position, gain in self._gain.items():
            start = initial[position]
            end = replace(values[position], origin=None, spare=0, is_carried=start.is_carried)
            trips = self._trips if gain and isinstance(start.length, int) else None
            if gain and trips and trips.is_exact:
                end = replace(end, length=start.length + gain * trips.most)
            values[position] = end
        if self._checked_at_end:
            self._xp.reservations.require([values[i] for i in self._checked_at_end], is_final=True)
        return values

    def _joined(self, position: int, old: StackedList, new: StackedList) -> StackedList:
        joined = super()._joined(position, old, new)
        source, gain = new.origin or (None, 0)
        self._gain[position] = gain if source == (self, position) else None
        if new.room <= old.room or (new.site and not old.site):
            return joined
        if position in self._growth or old.site:
            raise NeedsHost("a list grows by an unknown amount")
        growth, reservations = new.room - old.room, self._xp.reservations
        if trips := self._trips:
            room = old.room + growth * max(trips.most, 1)
            limit = SMALL_RESERVATION if reservations.can_guess else MAX_RESERVED_BYTES
            if trips.is_exact or room * (joined.row_bytes or 0) <= limit:
                self._growth[position] = growth
                return replace(joined, room=room)
        if not reservations.can_guess:
            raise NeedsHost("a list grows in a loop whose length depends on a computed value")
        site, room = reservations.reserve(joined.row_bytes, (self._loop, position))
        if all(_only_appends(x, self._moving[position]) for x in self._loop.op.functions):
            self._growth[position] = growth
            self._checked_at_end.append(position)
        return replace(joined, room=max(room, new.room), site=site)


def _only_appends(graph: Graph, position: int) -> bool:
    """Whether nothing comes of this parameter but a longer list in the same position."""
    versions = {graph.parameters[position]}
    for node in graph.nodes:
        if not versions.isdisjoint(node.inputs):
            appends = isinstance(node.op, TensorListPushBack) and node.inputs[1] not in versions
            if not appends and node.op.ir_role is not Role.IDENTITY:
                return False
            versions.update(node.outputs)
    return all(i == position for i, value in enumerate(graph.outputs) if value in versions)


def shapes_of(packed: Sequence[Packed | Array]) -> tuple[Any, ...]:
    """The shapes of the arrays. Those of lists always agree, since they follow one layout."""
    return tuple(getattr(value, "shape", None) for value in packed)
