"""Stages with several inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .base import INFINITE, UNKNOWN, Cursors, Element, Stage


@dataclass(eq=False, repr=False)
class _Combining(Stage):
    inputs: Sequence[Stage]

    def cardinalities(self) -> list[int]:
        return [stage.cardinality() for stage in self.inputs]

    def start(self) -> None:
        self.sources = Cursors(stage.open() for stage in self.inputs)

    def end(self) -> None:
        """Let go of the inputs, which ends their threads."""
        self.sources = Cursors([None] * len(self.inputs))


class Zip(_Combining):
    def cardinality(self) -> int:
        counts = self.cardinalities()
        return UNKNOWN if UNKNOWN in counts else min(set(counts) - {INFINITE}, default=INFINITE)

    def next(self) -> Element | None:
        values, failure = [], None
        for source in self.sources:
            try:
                element = source and source.next()
            except Exception as error:  # The others move on too, so that they stay in step.
                failure = failure or error
                continue
            if element is None:
                self.end()
                return None
            values += element
        if failure is not None:
            raise failure
        return values


class Concatenate(_Combining):
    def cardinality(self) -> int:
        counts = self.cardinalities()
        return INFINITE if INFINITE in counts else UNKNOWN if UNKNOWN in counts else sum(counts)

    def start(self) -> None:
        super().start()
        self.turn = 0

    def next(self) -> Element | None:
        while self.turn < len(self.sources):
            if (element := self.sources[self.turn].next()) is not None:
                return element  # type: ignore[no-any-return]
            self.sources[self.turn] = None
            self.turn += 1
        return None


def concatenated(stages: Sequence[Stage]) -> Stage:
    """One flat stage, so that concatenating in a loop does not nest ever deeper."""
    groups = (x.inputs if isinstance(x, Concatenate) else [x] for x in stages)
    return Concatenate([stage for group in groups for stage in group])


@dataclass(eq=False, repr=False)
class Choose(_Combining):
    """Each element of `selector` says which of the inputs gives the next."""

    selector: Stage
    stop_on_empty: bool

    def cardinality(self) -> int:
        return INFINITE if INFINITE in self.cardinalities() else UNKNOWN

    def start(self) -> None:
        self.choices = self.selector.open()
        super().start()

    def next(self) -> Element | None:
        while any(self.sources) and (choice := self.choices.next()) is not None:
            if not 0 <= (place := int(choice[0])) < len(self.inputs):
                raise self.error(f"The choice {place} is not in [0, {len(self.inputs)}).")
            if (source := self.sources[place]) and (element := source.next()) is not None:
                return element  # type: ignore[no-any-return]
            self.sources[place] = None
            if self.stop_on_empty:
                break
        self.end()
        return None
