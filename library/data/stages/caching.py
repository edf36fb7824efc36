"""Keeps the elements of a first pass, and gives those on later passes."""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from dataclasses import dataclass

from ....graph.error_context import at_line
from ....graph.errors import FailedPreconditionError, OpError
from .base import Described, Element, OneForOne, Stage, State

# Is sent each element, and then None to keep them all. If it is dropped before, it keeps nothing.
Writer = Generator[None, Element | None, None]


class Store(Described):
    """Where elements are kept. All the cursors of a dataset share one."""

    def contents(self) -> Stage | None:
        """The elements, once a pass has been completed."""
        raise NotImplementedError

    def writer(self) -> Writer:
        raise NotImplementedError


def send(writer: Writer, element: Element | None) -> None:
    with contextlib.suppress(StopIteration):
        writer.send(element)


@dataclass(eq=False, repr=False)
class Cache(OneForOne):
    store: Store

    def start(self) -> None:
        contents = self.store.contents()
        self.is_reading = contents is not None
        self.source = (contents or self.input).open()
        self._missing = self.input.cardinality()
        self._writer = None if self.is_reading else self.store.writer()
        self._has_begun = False

    def next(self) -> Element | None:
        element = self.source.next()
        if self._writer is not None:
            self._keep(element)
        return element

    def _keep(self, element: Element | None) -> None:
        """The last element ends the pass, if it is known to be that: few consumers ask again."""
        writer, self._writer = self._writer, None
        assert writer is not None
        self._missing -= 1
        try:
            if not self._has_begun:
                self._has_begun = True
                next(writer)
            send(writer, element)
            if element is not None and self._missing == 0:
                send(writer, None)
            elif element is not None:
                self._writer = writer
        except OpError as error:
            raise at_line(error, self.location) from None

    def restore(self, state: State) -> Cache:
        """What an interrupted pass had written is gone, so the next whole pass writes it all."""
        self._writer = None
        if not state.get("is_reading"):
            self.source = self.input.open() if self.is_reading else self.source
        elif not self.is_reading:
            raise self.error(
                "The iterator was saved while it read a cache's files, which are gone.",
                FailedPreconditionError,
            )
        return super().restore(state)


class Memory(Described):
    """The elements of a dataset, once a pass has been completed."""

    elements: list[Element] | None = None


@dataclass(eq=False, repr=False)
class MemoryCache(OneForOne):
    """A checkpoint holds the elements too, since its input may not give the same again."""

    memory: Memory

    def start(self) -> None:
        complete = self.memory.elements
        self.source = self.input.open() if complete is None else None  # type: ignore[assignment]
        self.elements = [] if complete is None else complete
        self.position = 0
        self._count = self.input.cardinality()

    def next(self) -> Element | None:
        if self.source is None:
            self.position += 1
            return self.elements[self.position - 1] if self.position <= len(self.elements) else None
        if (element := self.source.next()) is not None:
            self.elements.append(element)
            self.position += 1
        # Few consumers ask for more than they know there is.
        if element is None or self.position == self._count:
            self.memory.elements = self.elements
        return element

    def restore(self, state: State) -> MemoryCache:
        if state.get("source") is not None and self.source is None:
            self.source = self.input.open()
        super().restore(state)
        if self.source is None or self.position == self._count:
            self.memory.elements = self.elements
        return self
