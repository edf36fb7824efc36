"""Stages that stack elements, and take stacks apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....graph.errors import DataLossError
from ....ops.core.base import Array
from ....ops.lists.variants import boxed, unboxed
from .base import UNKNOWN, Element, Transform
from .functions import rows_at
from .sources import row_count


@dataclass(eq=False, repr=False)
class Batch(Transform):
    size: int
    drop_remainder: bool

    def __post_init__(self) -> None:
        self.require_positive(batch_size=self.size)

    def cardinality(self) -> int:
        count = self.input.cardinality()
        if count < 0:
            return count
        return count // self.size if self.drop_remainder else -(-count // self.size)

    def next(self) -> Element | None:
        rows, take = [], self.source.next
        for _ in range(self.size):
            if (element := take()) is None:
                break
            rows.append(element)
        if not rows or (self.drop_remainder and len(rows) < self.size):
            return None
        return self.combined(rows)

    def combined(self, rows: Sequence[Element]) -> Element:
        return [self.stacked(*column) for column in enumerate(zip(*rows, strict=True))]

    def stacked(self, component: int, values: Sequence[Array]) -> Array:
        first = values[0]
        for place, value in enumerate(values):
            if value.shape != first.shape:
                raise self.error(
                    f"Cannot batch tensors with different shapes in component {component}: the "
                    f"first has shape {list(first.shape)}, and element {place} has "
                    f"{list(value.shape)}. Use padded_batch or ragged_batch."
                )
        if not isinstance(first, np.ndarray):
            return unboxed(np.stack(list(map(boxed, values))))
        return np.stack(values) if first.dtype == object else np.array(values, first.dtype)


@dataclass(eq=False, repr=False)
class PaddedBatch(Batch):
    """Each component has a vector of sizes, where -1 asks for the batch's largest, and a filler."""

    shapes: Sequence[Array]
    fillers: Sequence[Array]

    def stacked(self, component: int, values: Sequence[Array]) -> Array:
        sizes = _padded_sizes(self, values, self.shapes[component])
        batch: Array = np.full((len(values), *sizes), self.fillers[component], values[0].dtype)
        for place, value in enumerate(values):
            batch[(place, *map(slice, value.shape), ...)] = value
        return batch


@dataclass(eq=False, repr=False)
class SparseBatch(Batch):
    """Gives the indices, values and dense shape of a sparse tensor that has every entry."""

    row_shape: Array

    def combined(self, rows: Sequence[Element]) -> Element:
        values = [row[0] for row in rows]
        sizes = _padded_sizes(self, values, self.row_shape)
        places = [np.argwhere(np.ones((1, *value.shape), bool)) for value in values]
        indices = np.concatenate(places).astype(np.int64)
        indices[:, 0] = np.repeat(np.arange(len(values)), [value.size for value in values])
        flat = np.concatenate([value.ravel() for value in values])
        return [indices, flat, np.array([len(values), *sizes], np.int64)]


def _padded_sizes(stage: Batch, values: Sequence[Array], wanted: Array) -> Array:
    if (ranks := {value.ndim for value in values}) != {len(wanted)}:
        raise stage.error(f"Cannot pad tensors of rank {sorted(ranks)} to {wanted.tolist()}.")
    largest = np.array([value.shape for value in values], np.int64).max(0)
    sizes = np.where(wanted < 0, largest, wanted)
    if (largest > sizes).any():
        problem = f"Cannot pad to {sizes.tolist()}, since the tensors reach {largest.tolist()}."
        raise stage.error(problem, DataLossError)
    return sizes


@dataclass(eq=False, repr=False)
class Unbatch(Transform):
    # The size of every batch, if that is known.
    size: int | None = None

    def cardinality(self) -> int:
        count = self.input.cardinality()
        return count if count < 0 else UNKNOWN if self.size is None else count * self.size

    def start(self) -> None:
        super().start()
        self.batch: Element = ()
        self.position = self.rows = 0

    def has_rows(self) -> bool:
        while self.position == self.rows:
            if (batch := self.source.next()) is None:
                return False
            self.rows, self.batch, self.position = row_count(self, batch), batch, 0
        return True

    def next(self) -> Element | None:
        if not self.has_rows():
            return None
        self.position += 1
        return rows_at(self.batch, (self.position - 1, ...))


@dataclass(eq=False, repr=False)
class Rebatch(Transform):
    """Batches whose sizes go round a list, from batches of any size."""

    sizes: Sequence[int]
    drop_remainder: bool

    def __post_init__(self) -> None:
        self.require_positive(batch_size=max(self.sizes, default=0))
        if min(self.sizes) < 0:
            raise self.error(f"Batch sizes must not be negative, unlike {list(self.sizes)}.")

    def start(self) -> None:
        self.rows = Unbatch(self.input, location=self.location).open()
        self.turn = 0

    def next(self) -> Element | None:
        rows = self.rows
        parts: list[Element] = []
        assert isinstance(rows, Unbatch)
        missing = self.sizes[self.turn]
        self.turn = (self.turn + 1) % len(self.sizes)
        while (missing or not parts) and rows.has_rows():
            count = min(missing, rows.rows - rows.position)
            parts.append(rows_at(rows.batch, slice(rows.position, rows.position + count)))
            rows.position, missing = rows.position + count, missing - count
        if not parts or (missing and self.drop_remainder):
            return None
        try:
            return list(map(_joined, zip(*parts, strict=True)))
        except ValueError as error:
            raise self.error(f"Cannot join batches whose rows differ in shape: {error}") from None


def _joined(parts: Sequence[Array]) -> Array:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return unboxed(np.concatenate(list(map(boxed, parts))))
