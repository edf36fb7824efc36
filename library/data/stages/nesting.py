"""Stages that make datasets of elements, and elements of datasets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .base import AUTOTUNE, Element, Stage, State, Transform
from .functions import Function
from .parallel import CORES, Prefetch, thread_count
from .sources import Listed


class _Inner:
    """A cursor over the dataset for one element. A checkpoint makes that again from the element."""

    def __init__(self, element: Element, dataset: Stage) -> None:
        self.element = element
        self.cursor = dataset.open()

    def save(self) -> list[Any]:
        return [self.element, self.cursor.save()]

    @staticmethod
    def restored(saved: list[Any] | None, make: Callable[[Element], _Inner]) -> _Inner | None:
        if saved is None:
            return None
        inner = make(saved[0])
        inner.cursor.restore(saved[1])
        return inner


@dataclass(eq=False, repr=False)
class Interleave(Transform):
    """Takes a block from each of several datasets in turn. With one, it is a flat map."""

    function: Function
    cycle_length: int = 1
    block_length: int = 1
    calls: int | None = None

    def __post_init__(self) -> None:
        if self.calls is not None:
            thread_count(self, self.calls)
        if self.cycle_length == AUTOTUNE:
            self.cycle_length = _default_cycle_length(self.calls)
        self.require_positive(cycle_length=self.cycle_length, block_length=self.block_length)

    def start(self) -> None:
        super().start()
        self._cycle: list[_Inner | None] = [None] * self.cycle_length
        self.turn = self.taken = 0
        self.has_input = True

    def next(self) -> Element | None:
        cycle = self._cycle
        while self.has_input or any(cycle):
            if cycle[self.turn] is None or self.calls is not None:
                self._fill()
            inner = cycle[turn := self.turn]
            self.taken += 1
            if inner is None or self.taken == self.block_length:
                self._pass_turn(turn)
            if inner is not None:
                if (element := inner.cursor.next()) is not None:
                    return element
                cycle[turn] = None
                self._pass_turn(turn)
        return None

    def _pass_turn(self, turn: int) -> None:
        self.turn, self.taken = (turn + 1) % self.cycle_length, 0

    def _fill(self) -> None:
        """Open this turn's dataset. To work in parallel, also open those of the turns to come."""
        for ahead in range(1 if self.calls is None else self.cycle_length):
            place = (self.turn + ahead) % self.cycle_length
            if self._cycle[place] is None and self.has_input:
                element = self.source.next()
                self.has_input = element is not None
                self._cycle[place] = None if element is None else self._inner(element)
            if self.calls is not None and (inner := self._cycle[place]):
                inner.cursor.run_ahead()  # type: ignore[attr-defined]

    def _inner(self, element: Element) -> _Inner:
        (dataset,) = self.function(element)
        if self.calls is not None:
            dataset = Prefetch(dataset, 2 * self.block_length, location=self.location)
        return _Inner(element, dataset)

    def save(self) -> State:
        return super().save() | {"cycle": [inner and inner.save() for inner in self._cycle]}

    def restore(self, state: State) -> Interleave:
        super().restore(state)
        self._cycle = [_Inner.restored(saved, self._inner) for saved in state["cycle"]]
        self.cycle_length = len(self._cycle)  # It may have followed another machine's cores.
        return self


def _default_cycle_length(calls: int | None) -> int:
    if calls is None:
        return CORES
    return -(-CORES // 3) if calls == AUTOTUNE else min(calls, CORES)


@dataclass(eq=False, repr=False)
class Window(Transform):
    """Each leaf of the input's structure becomes a dataset. `widths` counts each leaf's values."""

    widths: list[int]
    size: int
    shift: int
    stride: int
    drop_remainder: bool

    def __post_init__(self) -> None:
        self.require_positive(size=self.size, shift=self.shift, stride=self.stride)

    @property
    def span(self) -> int:
        return (self.size - 1) * self.stride + 1

    def cardinality(self) -> int:
        count = self.input.cardinality()
        starts = count - self.span + 1 if self.drop_remainder else count
        return count if count < 0 else len(range(0, starts, self.shift))

    def start(self) -> None:
        super().start()
        self.buffer: list[Element] = []
        self.gap = 0

    def next(self) -> Element | None:
        while len(self.buffer) < self.span and (element := self.source.next()) is not None:
            if self.gap:
                self.gap -= 1
            else:
                self.buffer.append(element)
        if len(self.buffer) < (self.span if self.drop_remainder else 1):
            return None
        rows = self.buffer[:: self.stride]
        self.gap = max(0, self.shift - len(self.buffer))
        del self.buffer[: self.shift]
        windows, first = [], 0
        for width in self.widths:
            part = [row[first : first + width] for row in rows]
            windows.append(Listed(part, location=self.location))
            first += width
        return windows


@dataclass(eq=False, repr=False)
class GroupByWindow(Transform):
    """Gathers the elements of each key. A full group goes to `reduce`, which gives a dataset."""

    key: Function
    reduce: Function
    window_size: Function

    def start(self) -> None:
        super().start()
        # For each key: its value, its window's size, and its elements.
        self._groups: dict[int, list[Any]] = {}
        self._inner: _Inner | None = None

    def next(self) -> Element | None:
        while self._inner is None or (element := self._inner.cursor.next()) is None:
            self._inner = None
            if (group := self._next_group()) is None:
                return None
            self._inner = self._reduced([group[0], Listed(group[2], location=self.location)])
        return element

    def _next_group(self) -> list[Any] | None:
        groups = self._groups
        while (element := self.source.next()) is not None:
            (key,) = self.key(element)
            if (group := groups.get(int(key))) is None:
                size = int(self.window_size([key])[0])
                self.require_positive(window_size=size)
                group = groups[int(key)] = [key, size, []]
            group[2].append(element)
            if len(group[2]) == group[1]:
                return groups.pop(int(key))
        return groups.pop(min(groups)) if groups else None

    def _reduced(self, arguments: Element) -> _Inner:
        return _Inner(arguments, self.reduce(arguments)[0])

    def save(self) -> State:
        groups = [[key, size, list(rows)] for key, size, rows in self._groups.values()]
        return super().save() | {"held": [groups, self._inner and self._inner.save()]}

    def restore(self, state: State) -> GroupByWindow:
        super().restore(state)
        groups, inner = state["held"]
        self._groups = {int(group[0]): group for group in groups}
        self._inner = _Inner.restored(inner, self._reduced)
        return self


@dataclass(eq=False, repr=False)
class GroupByReducer(Transform):
    """One element for each key, in the keys' order, once all of the input has been folded."""

    key: Function
    initial: Function
    reduce: Function
    finalize: Function

    def start(self) -> None:
        super().start()
        self.states: list[Element] | None = None

    def next(self) -> Element | None:
        if self.states is None:
            states: dict[int, Element] = {}
            while (element := self.source.next()) is not None:
                (key,) = self.key(element)
                state = states.get(int(key)) or self.initial([key])
                states[int(key)] = self.reduce([*state, *element])
            self.states = [states[key] for key in sorted(states, reverse=True)]
        return self.finalize(self.states.pop()) if self.states else None
