"""Stages that make elements from numbers, tensors and generators."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....executor.core import thread_state
from ....graph.device_names import ANYWHERE
from ....graph.dtypes import DType, int64
from ....graph.error_context import at_line
from ....graph.errors import OpError, UnimplementedError
from ....graph.locations import Location
from ....ops.core.base import Array
from ...control.py_function import as_status
from .base import INFINITE, Element, Stage, State
from .functions import RowLookup
from .mapping import Map


@dataclass(eq=False, repr=False)
class Range(Stage):
    first: int
    stop: int
    step: int = 1
    dtype: DType = int64

    def __post_init__(self) -> None:
        if self.step == 0:
            raise self.error("The step of a range must not be zero.")

    def cardinality(self) -> int:
        if self.stop == (int64.max if self.step > 0 else int64.min):
            return INFINITE  # So `enumerate` leaves a cardinality as it is.
        return max(0, -((self.first - self.stop) // self.step))

    def start(self) -> None:
        self.value = self.first

    def next(self) -> Element | None:
        value = self.value
        if value >= self.stop if self.step > 0 else value <= self.stop:
            return None
        self.value += self.step
        array = np.array(value, np.int64)
        return (array if self.dtype is int64 else array.astype(self.dtype.numpy),)


@dataclass(eq=False, repr=False)
class Listed(Stage):
    """Elements that are in memory."""

    elements: Sequence[Element]

    def cardinality(self) -> int:
        return len(self.elements)

    def start(self) -> None:
        self.position = 0

    def next(self) -> Element | None:
        if self.position >= len(self.elements):
            return None
        self.position += 1
        return self.elements[self.position - 1]


def row_count(stage: Stage, columns: Sequence[Array]) -> int:
    """The size of the first axis, which all must have."""
    sizes = [x.shape[0] if x.shape else None for x in columns]
    if None in sizes or len(set(sizes)) != 1:
        shapes = ", ".join(str(list(x.shape)) for x in columns)
        raise stage.error(f"The tensors need a first axis of one size, but have shapes {shapes}.")
    return sizes[0] or 0


def slices(columns: Sequence[Array]) -> Stage:
    """As a map over indices, which later stages can shuffle and batch before any row is read."""
    return Map(Range(0, row_count(Stage(), columns)), RowLookup(columns))


@dataclass(eq=False, repr=False)
class Generated(Stage):
    """What a Python generator yields."""

    generator: Callable[..., Iterable[Any]]
    arguments: Sequence[Array]
    encode: Callable[[Any], Element]
    context: Any

    def start(self) -> None:
        self._items: Iterator[Any] | None = None

    def next(self) -> Element | None:
        outside = {"context": self.context, "interceptors": (), "device": ANYWHERE}
        restore = thread_state.change(**outside, recorder=None)
        try:
            with as_status():
                if self._items is None:
                    self._items = iter(())  # It stays so if the call fails.
                    self._items = iter(self.generator(*(x.copy()[()] for x in self.arguments)))
                item = next(self._items, self)
                return None if item is self else self.encode(item)
        except OpError as error:
            raise at_line(error, self._line_of(error.__cause__)) from error.__cause__
        finally:
            restore()

    def _line_of(self, error: BaseException | None) -> Location | None:
        """The generator's line that an error came through, or else the stage's."""
        for frame, line in traceback.walk_tb(error.__traceback__ if error else None):
            if not str(frame.f_globals.get("__name__")).startswith(("funcgraph.", "contextlib")):
                return Location(frame.f_code.co_filename, line, frame.f_code.co_name)
        return self.location

    def save(self) -> State:
        raise self.error(
            "Cannot save an iterator that reads a Python generator, whose state is hidden. Save "
            "the number of elements taken, and use `skip`.",
            UnimplementedError,
        )
