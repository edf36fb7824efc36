"""How lists enter and leave an executable: as the arrays of their rows, and their lengths."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...graph.ir import Node
from ...ops.core.namespace import Array, Namespace, NeedsHost
from ...ops.lists.compiled_value import Rows, StackedList, map_rows
from ...ops.lists.packed_value import PackedList, on_host


def layout_key(value: Any) -> Any:
    """What code that is compiled for this variant takes for granted."""
    return (value.layout.outline, value.rows is None) if type(value) is PackedList else None


def _leaves(rows: Rows) -> list[Array]:
    found: list[Array] = []
    map_rows(found.append, rows)
    return found


def arrays_of(argument: PackedList) -> list[Array]:
    return [*_leaves(argument.rows), np.array(argument.length, np.int32)]


def entering(xp: Namespace, argument: PackedList, tracers: Iterator[Array]) -> StackedList:
    """The list that `arrays_of` took apart."""

    def adopted(layout: StackedList) -> StackedList:
        return replace(layout, xp=xp, inner=layout.inner and adopted(layout.inner))

    layout = adopted(argument.layout)
    rows, length = map_rows(lambda _: next(tracers), argument.rows), next(tracers)
    return replace(layout, rows=rows, length=length if layout.length is None else layout.length)


def leaving(result: StackedList, source: Node) -> tuple[PackedList, list[Array]]:
    """A list's form, which `filled` takes, and its arrays."""
    layout: StackedList | None = result
    while layout:
        if layout.is_hollow:
            raise NeedsHost("it returns every version of a list", source)
        layout = layout.inner
    rows = result.flushed().rows
    form = PackedList(on_host(result.layout), map_rows(lambda _: True, rows), 0)
    return form, [*_leaves(rows), result.xp.asarray(result.length, np.int32)]


def filled(form: PackedList, arrays: Iterator[Array]) -> PackedList:
    rows = map_rows(lambda _: np.asarray(next(arrays)), form.rows)
    return PackedList(form.layout, rows, int(np.asarray(next(arrays))))
