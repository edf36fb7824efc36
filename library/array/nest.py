"""`fg.nest`. An IndexedSlices or TensorArray is a leaf here, unless `expand_composites` is set."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...executor.composite.indexed_slices import IndexedSlices
from ...tracing.autograph.runtime import converted
from ...tracing.core.tensor_array import TensorArray
from ...tracing.core.traced_list import TracedList
from ...tracing.signature import nest


class _Closed:
    """A composite, in a form that nothing looks into."""

    def __init__(self, composite: Any) -> None:
        self.composite = composite


def _closed(value: Any, expand_composites: bool) -> Any:
    if isinstance(value, TracedList):
        value.refuse()
    if expand_composites or not nest.is_nested(value):
        return value
    if isinstance(value, IndexedSlices | TensorArray):
        return _Closed(value)
    return nest.rebuild(value, {key: _closed(child, False) for key, child in nest.items(value)})


def _opened(leaf: Any) -> Any:
    return leaf.composite if isinstance(leaf, _Closed) else leaf


def is_nested(seq: Any) -> bool:
    """Whether the value is a structure rather than a leaf."""
    return isinstance(seq, TracedList) or (
        nest.is_nested(seq) and not isinstance(seq, IndexedSlices | TensorArray)
    )


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves, in order. Dicts go by sorted key."""
    return list(map(_opened, nest.flatten(_closed(structure, expand_composites))))


def pack_sequence_as(
    structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False
) -> Any:
    """The structure, with the given leaves in place of its own."""
    return nest.pack_sequence_as(_closed(structure, expand_composites), flat_sequence)


def map_structure(func: Callable[..., Any], *structure: Any, **kwargs: bool) -> Any:
    """Apply a function to corresponding leaves. Takes `check_types` and `expand_composites`."""
    expand = kwargs.pop("expand_composites", False)
    func = converted(func)
    closed = [_closed(each, expand) for each in structure]
    return nest.map_structure(lambda *leaves: func(*map(_opened, leaves)), *closed, **kwargs)


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raise ValueError if the forms differ, and TypeError if only the containers' types do."""
    first, second = (_closed(each, expand_composites) for each in (nest1, nest2))
    nest.assert_same_structure(first, second, check_types)
