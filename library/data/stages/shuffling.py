"""Stages that draw random numbers. Equal seeds give TensorFlow's draws."""

from __future__ import annotations

import secrets
from dataclasses import dataclass

import numpy as np

from ....graph.util.forking import new_lock
from ....ops.core.namespace import QUIET_NUMPY, Namespace
from ....ops.random.philox import Philox
from .base import INFINITE, UNKNOWN, Described, Element, OneForOne, Stage

# How many words are drawn at a time. A block of Philox has four.
_CHUNK = 2048
_NUMPY = Namespace()


def _words(seeds: tuple[int, ...], first_block: int, count: int) -> list[int]:
    key, high = (np.array(seed % 2**64, np.uint64) for seed in seeds)
    position = Philox(_NUMPY, key, np.array(first_block, np.uint64), high)
    return QUIET_NUMPY.copy().run(position.words, count).tolist()  # type: ignore[no-any-return]


class Seeds(Described):
    """Gives each pass over a dataset its seeds. All the dataset's cursors share one."""

    def __init__(self, seeds: tuple[int, ...], vary: bool) -> None:
        self.seeds = seeds if any(seeds) else (secrets.randbits(64), secrets.randbits(64))
        self.passes = 0
        self.description = seeds, vary
        self._vary = vary
        self._lock = new_lock()

    def for_next_pass(self) -> tuple[int, ...]:
        if not self._vary:
            return self.seeds
        with self._lock:
            block, half = divmod(self.passes, 2)
            self.passes += 1
        return tuple(_words(self.seeds, block, 4)[2 * half : 2 * half + 2])


class _Drawing(Stage):
    seeds: Seeds

    def start(self) -> None:
        super().start()
        self.key = self.seeds.for_next_pass()
        self.drawn = 0
        self._chunk: list[int] = []

    def draw(self) -> int:
        """The next 32 random bits."""
        place = self.drawn % _CHUNK
        if not place or not self._chunk:
            self._chunk = _words(self.key, (self.drawn - place) // 4, _CHUNK)
        self.drawn += 1
        return self._chunk[place]


@dataclass(eq=False, repr=False)
class RandomIntegers(_Drawing):
    seeds: Seeds

    def cardinality(self) -> int:
        return INFINITE

    def next(self) -> Element:
        return (np.array(self.draw(), np.int64),)


@dataclass(eq=False, repr=False)
class Shuffle(_Drawing, OneForOne):
    """Picks each element at random from a buffer. The size UNKNOWN stands for all of the input."""

    size: int
    seeds: Seeds

    def __post_init__(self) -> None:
        if self.size != UNKNOWN:
            self.require_positive(buffer_size=self.size)

    def start(self) -> None:
        super().start()
        # The elements before `first` are gone. They are cut off only now and then.
        self.buffer: list[Element | None] = []
        self.first = 0
        self.is_filling = True

    def next(self) -> Element | None:
        buffer, first = self.buffer, self.first
        while self.is_filling and len(buffer) - first != self.size:
            if (element := self.source.next()) is None:
                self.is_filling = False
            else:
                buffer.append(element)
        if not (count := len(buffer) - first):
            return None
        place = first + self.draw() % count
        element, buffer[place] = buffer[place], buffer[first]
        buffer[first] = None
        self.first += 1
        if first > count:
            del buffer[: first + 1]
            self.first = 0
        return element
