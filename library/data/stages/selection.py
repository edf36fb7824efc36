"""Stages that pass on some of their input's elements, or all of them again."""

from __future__ import annotations

import logging
from dataclasses import dataclass

from ....executor.core.cancellation import stop_if_cancelled
from ....graph.errors import CancelledError, FailedPreconditionError, OpError
from .base import INFINITE, UNKNOWN, Element, State, Transform


@dataclass(eq=False, repr=False)
class _Counting(Transform):
    count: int

    def start(self) -> None:
        super().start()
        self.done = 0


class Take(_Counting):
    """The first `count` elements, or all if that is negative."""

    def cardinality(self) -> int:
        available = self.input.cardinality()
        if available == UNKNOWN or self.count < 0:
            return available
        return self.count if available == INFINITE else min(available, self.count)

    def next(self) -> Element | None:
        if self.done == self.count:
            self.source = None  # type: ignore[assignment]  # This ends its threads.
            return None
        element = self.source.next()
        self.done += 1
        return element


class Skip(_Counting):
    """All but the first `count` elements, or none if that is negative."""

    def cardinality(self) -> int:
        available = self.input.cardinality()
        if available < 0:
            return available
        return 0 if self.count < 0 else max(0, available - self.count)

    def next(self) -> Element | None:
        while self.done < self.count and self.source.next() is not None:
            self.done += 1
        return None if self.count < 0 else self.source.next()


@dataclass(eq=False, repr=False)
class Repeat(_Counting):
    """The input `count` times, or for ever if that is negative.

    TensorFlow opens the input once more than it reads it, unless it has fused the repeat with a
    shuffle. That uses up seeds, and so decides the order of later passes.
    """

    follows_shuffle: bool = False

    def cardinality(self) -> int:
        each = self.input.cardinality()
        if each == 0 or self.count == 0:
            return 0
        return INFINITE if self.count < 0 else each if each < 0 else each * self.count

    def next(self) -> Element | None:
        is_new = False
        while self.done != self.count:
            if (element := self.source.next()) is not None:
                return element
            if is_new and self.count < 0:
                break
            self.done, is_new = self.done + 1, True
            if self.done != self.count or not self.follows_shuffle:
                self.source = self.input.open()
        return None


@dataclass(eq=False, repr=False)
class Shard(_Counting):
    """Every `count`th element, from the one at `index` on."""

    index: int

    def __post_init__(self) -> None:
        self.require_positive(num_shards=self.count)
        if not 0 <= self.index < self.count:
            raise self.error(f"index must be in [0, {self.count}), but is {self.index}.")

    def cardinality(self) -> int:
        available = self.input.cardinality()
        return available if available < 0 else len(range(self.index, available, self.count))

    def next(self) -> Element | None:
        while (element := self.source.next()) is not None:
            self.done += 1
            if (self.done - 1) % self.count == self.index:
                break
        return element


class AssertCardinality(_Counting):
    def cardinality(self) -> int:
        return self.count

    def next(self) -> Element | None:
        element = self.source.next()
        self.done += element is not None
        if self.done != self.count if element is None else 0 <= self.count < self.done:
            stated = "infinitely many" if self.count == INFINITE else self.count
            found = f"only {self.done}" if element is None else "more"
            raise self.error(
                f"The dataset was stated to have {stated} elements, but has {found}.",
                FailedPreconditionError,
            )
        return element


class Unique(Transform):
    """The first of each value, for elements of one tensor."""

    def start(self) -> None:
        super().start()
        self.seen: list[Element] = []
        self._keys: set[object] = set()

    def next(self) -> Element | None:
        while (element := self.source.next()) is not None:
            if (key := _key_of(element)) not in self._keys:
                self._keys.add(key)
                self.seen.append(element)
                break
            stop_if_cancelled()
        return element

    def restore(self, state: State) -> Unique:
        self._keys = set(map(_key_of, super().restore(state).seen))
        return self


def _key_of(element: Element) -> object:
    return element[0].shape, *element[0].ravel().tolist()


@dataclass(eq=False, repr=False)
class IgnoreErrors(Transform):
    log_warning: bool

    def next(self) -> Element | None:
        while True:
            try:
                return self.source.next()
            except CancelledError:
                raise
            except OpError as error:
                if self.log_warning:
                    logging.getLogger("funcgraph").warning("An element is left out: %s", error)
            stop_if_cancelled()
