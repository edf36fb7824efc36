"""Lists on the host whose elements are the rows of one array, as compiled code takes them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...graph.dtypes import DType
from ..core.base import Array, Namespace, Shape
from .compiled_value import Rows, StackedList, least_room, map_rows, round_up
from .value import TensorList

_HOST = Namespace()


class PackedList(TensorList):
    """It gets a tree of its elements only if an op asks for that. Without rows, all are unset."""

    __slots__ = ("layout", "rows")

    def __init__(self, layout: StackedList, rows: Rows, length: int) -> None:
        self.dtype, self.element_shape = layout.dtype, layout.stated
        self.length, self.capacity = length, -1
        self.layout, self.rows = layout, rows

    @staticmethod
    def of_rows(dtype: DType, rows: Array, stated: Shape) -> PackedList:
        layout = StackedList(_HOST, dtype, Shape(rows.shape[1:]), stated, None, len(rows))
        return PackedList(layout, rows, len(rows))

    def __getattr__(self, name: str) -> Any:
        if name != "tree":
            raise AttributeError(name)
        self.tree = None if self.rows is None else TensorList.of(self.dtype, self.elements()).tree
        return self.tree

    def get(self, index: int) -> Any:
        if self.rows is None or index >= self.length:
            return None
        row = map_rows(lambda x: x[index, ...], self.rows)
        return PackedList(self.layout.inner, row[0], int(row[1])) if self.layout.inner else row

    def elements(self) -> list[Array | None]:
        return list(map(self.get, range(self.length)))


def on_host(layout: StackedList) -> StackedList:
    """A layout that keeps nothing of a compilation alive."""
    inner = layout.inner and on_host(layout.inner)
    return replace(layout, xp=_HOST, inner=inner, spare=0, site=None, origin=None)


def packed(value: Any) -> Any:
    """A list in a form that many lengths share. Any other variant, or an uneven list, as it is."""
    if type(value) is TensorList and value.capacity < 0:
        value = _stacked(value)
    if type(value) is not PackedList:
        return value
    layout, rows = value.layout, value.rows
    room = max(round_up(layout.room), least_room(layout.row_bytes))
    if layout.length is not None or room == layout.room:
        return value
    wider = replace(layout, rows=rows).with_room(room)
    return PackedList(wider.layout, wider.rows, value.length)


def _stacked(source: TensorList) -> TensorList:
    dtype, stated, length = source.dtype, source.element_shape, source.length
    if source.tree is None and (dtype.is_plain or dtype.name == "variant"):
        layout = StackedList(_HOST, dtype, stated, stated, None if length else 0, length)
        return PackedList(replace(layout, greatest=0), None, length)
    elements = source.elements() if dtype.is_plain else []
    if len(shapes := {x.shape for x in elements if x is not None}) != 1:
        return source
    rows = np.zeros((length, *shapes.pop()), dtype.numpy)
    for index, element in enumerate(elements):
        if element is not None:
            rows[index] = element
    return PackedList.of_rows(dtype, rows, stated)
