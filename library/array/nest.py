"""`fg.nest`. A composite value is a leaf here, unless `expand_composites` is set."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...tracing.autograph.runtime import converted
from ...tracing.core.traced_list import TracedList
from ...tracing.signature import nest


def is_nested(seq: Any) -> bool:
    """Whether the value is a structure rather than a leaf."""
    return isinstance(seq, TracedList) or nest.is_nested(seq, expand=False)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves, in order. Dicts go by sorted key."""
    return _of_fixed_number(nest.flatten(structure, expand_composites))


def _of_fixed_number(leaves: list[Any]) -> list[Any]:
    for leaf in leaves:
        if isinstance(leaf, TracedList):
            leaf.refuse()
    return leaves


def pack_sequence_as(
    structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False
) -> Any:
    """The structure, with the given leaves in place of its own."""
    if not nest.is_nested(flat_sequence):
        raise TypeError(f"flat_sequence must be a sequence, not {type(flat_sequence).__name__}.")
    if (count := len(flatten(structure, expand_composites))) != len(flat_sequence):
        raise ValueError(f"The structure has {count} leaves, but {len(flat_sequence)} were given.")
    return nest.fill(structure, iter(flat_sequence), expand_composites)


def map_structure(func: Callable[..., Any], *structure: Any, **kwargs: bool) -> Any:
    """Apply a function to corresponding leaves. Takes `check_types` and `expand_composites`."""
    expand = kwargs.pop("expand_composites", False)
    _of_fixed_number(nest.flatten(structure, expand=False))
    return nest.map_structure(converted(func), *structure, expand=expand, **kwargs)


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raise ValueError if the forms differ, and TypeError if only the containers' types do."""
    _of_fixed_number(nest.flatten((nest1, nest2), expand=False))
    nest.assert_same_structure(nest1, nest2, check_types, expand_composites)
