"""Nested lists, tuples, dicts, named tuples and dataclasses, and the leaves within them.

A composite value is a structure of its components, and so is its spec, unless `expand` is False.
"""

from __future__ import annotations

import collections
import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping, MappingView
from typing import Any

import numpy as np

from ...executor.composite.type_spec import TypeSpec
from ...executor.core.composite import Composite
from ...executor.core.operators import Operand
from ...executor.core.thread_state import thread

Path = tuple[Any, ...]


class Leaf:
    """Subclasses are never looked into, even if they are dataclasses."""

    __slots__ = ()


class Disassembled:
    """A composite as a spec and its parts, which may be other things than tensors."""

    __slots__ = ("components", "spec")

    def __init__(self, spec: TypeSpec, components: Any) -> None:
        self.spec = spec
        self.components = components

    def __repr__(self) -> str:
        return repr(self.spec)


_CONTAINERS = (list, tuple, Mapping, MappingView, collections.deque)
_COMPOSITES = (Composite, Disassembled, TypeSpec)


def is_composite(value: Any) -> bool:
    """Whether it is a composite value, or stands for one."""
    return issubclass(type(value), _COMPOSITES) and not getattr(type(value), "_is_dense", False)


def spec_of(composite: Any) -> TypeSpec:
    if isinstance(composite, TypeSpec):
        return composite
    return composite.spec if isinstance(composite, Disassembled) else composite._type_spec


def _components(composite: Any) -> Any:
    if isinstance(composite, Disassembled):
        return composite.components
    if isinstance(composite, TypeSpec):
        return composite._component_specs
    return composite._type_spec._to_components(composite)


def is_nested(seq: Any, expand: bool = True) -> bool:
    """Whether the value is a structure rather than a leaf."""
    if isinstance(seq, _CONTAINERS):
        return True
    if issubclass(type(seq), _COMPOSITES):
        return expand and is_composite(seq)
    return hasattr(type(seq), "__dataclass_fields__") and not isinstance(seq, Leaf)


def keys_in_order(mapping: Mapping[Any, Any]) -> tuple[Any, ...]:
    """Sorted if they can be, so that the order of a dict never matters."""
    try:
        return tuple(sorted(mapping))
    except TypeError:
        return tuple(mapping)


def items(structure: Any) -> list[tuple[Any, Any]]:
    """The keys and children of one level."""
    if isinstance(structure, Mapping):
        return [(key, structure[key]) for key in keys_in_order(structure)]
    if isinstance(structure, _COMPOSITES):
        parts = _components(structure)
        return items(parts) if is_nested(parts, expand=False) else [("component", parts)]
    if dataclasses.is_dataclass(structure):
        names = [field.name for field in dataclasses.fields(structure)]
        # What __post_init__ adds may be a tensor too.
        names += [name for name in getattr(structure, "__dict__", ()) if name not in names]
        return [(name, getattr(structure, name)) for name in names if hasattr(structure, name)]
    if hasattr(structure, "_fields"):
        return list(zip(structure._fields, structure, strict=True))
    return list(enumerate(structure))


def rebuild(structure: Any, children: dict[Any, Any]) -> Any:
    """A new structure like this one. A trace is told that it is new.

    A composite, or its spec, gives a value if the children are tensors, and else a Disassembled.
    """
    rebuilt = _rebuilt(structure, children)
    if (recorder := thread.recorder) is not None:
        recorder.made(rebuilt)
    return rebuilt


def _rebuilt(structure: Any, children: dict[Any, Any]) -> Any:
    kind = type(structure)
    if isinstance(structure, Mapping):
        ordered = {key: children[key] for key in structure}
        if isinstance(structure, collections.defaultdict):
            return kind(structure.default_factory, ordered)
        return kind(ordered)
    if isinstance(structure, _COMPOSITES):
        parts = _with_children(structure, children)
        if not all(isinstance(x, Operand | np.ndarray | np.generic) for x in flatten(parts)):
            return Disassembled(spec_of(structure), parts)
        if isinstance(structure, Composite):
            return structure._with_components(parts)
        return spec_of(structure)._from_components(parts)
    if dataclasses.is_dataclass(structure):
        rebuilt = copy.copy(structure)
        for name, child in children.items():
            object.__setattr__(rebuilt, name, child)
        return rebuilt
    if hasattr(structure, "_fields"):
        return kind._make(children.values())
    return (list if isinstance(structure, MappingView) else kind)(children.values())


def _with_children(composite: Any, children: dict[Any, Any]) -> Any:
    parts = _components(composite)
    return _rebuilt(parts, children) if is_nested(parts, expand=False) else children["component"]


def disassembled(structure: Any, leaves: Iterator[Any]) -> Any:
    """`fill`, but each composite keeps its spec, however much more its new leaves would say."""
    if not is_nested(structure):
        return next(leaves)
    children = {key: disassembled(child, leaves) for key, child in items(structure)}
    if is_composite(structure):
        return Disassembled(spec_of(structure), _with_children(structure, children))
    return rebuild(structure, children)


def with_specs(structure: Any) -> Any:
    """The structure as users are shown it: with its spec for each Disassembled."""
    leaves = flatten(structure, expand=False)
    return fill(structure, (x.spec if type(x) is Disassembled else x for x in leaves), expand=False)


def leaves_with_paths(
    structure: Any, path: Path = (), expand: bool = True
) -> Iterator[tuple[Path, Any]]:
    if not is_nested(structure, expand):
        yield path, structure
        return
    for key, child in items(structure):
        yield from leaves_with_paths(child, (*path, key), expand)


def flatten(structure: Any, expand: bool = True) -> list[Any]:
    """The leaves, in order."""
    return [leaf for _, leaf in leaves_with_paths(structure, (), expand)]


def fill(structure: Any, leaves: Iterator[Any], expand: bool = True) -> Any:
    """The structure, with the next of `leaves` in place of each of its own."""
    if not is_nested(structure, expand):
        return next(leaves)
    return rebuild(structure, {key: fill(x, leaves, expand) for key, x in items(structure)})


def map_structure(
    func: Callable[..., Any], *structure: Any, check_types: bool = True, expand: bool = True
) -> Any:
    """Apply a function to corresponding leaves of structures that have the same form."""
    if not structure:
        raise ValueError("map_structure needs at least one structure.")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand)
    rows = zip(*(flatten(each, expand) for each in structure), strict=True)
    return fill(structure[0], iter([func(*row) for row in rows]), expand)


def assert_same_structure(
    a: Any, b: Any, check_types: bool = True, expand: bool = True, path: Path = ()
) -> None:
    """Raise ValueError if the forms differ, and TypeError if only the containers' types do."""

    def mismatch(detail: str) -> str:
        return f"The two structures differ{f' at {path_text(path)}' if path else ''}: {detail}."

    kinds = f"one is a {type(a).__name__} and the other a {type(b).__name__}"
    if is_nested(a, expand) != is_nested(b, expand):
        raise ValueError(mismatch(kinds))
    if not is_nested(a, expand):
        return
    are_dicts = isinstance(a, Mapping) and isinstance(b, Mapping)
    if is_composite(a) != is_composite(b):
        raise ValueError(mismatch(kinds))
    if is_composite(a):
        if spec_of(a).most_specific_common_supertype([spec_of(b)]) is None:
            raise ValueError(mismatch(f"one is a {spec_of(a)} and the other a {spec_of(b)}"))
    elif check_types and type(a).__name__ != type(b).__name__ and not are_dicts:
        raise TypeError(mismatch(kinds))
    first, second = dict(items(a)), dict(items(b))
    if len(first) != len(second):
        raise ValueError(mismatch(f"one has {len(first)} entries and the other {len(second)}"))
    if are_dicts and list(first) != list(second):
        raise ValueError(mismatch(f"one has the keys {list(first)} and the other {list(second)}"))
    for key, child, other in zip(first, first.values(), second.values(), strict=True):
        assert_same_structure(child, other, check_types, expand, (*path, key))


def flatten_up_to(shallow: Any, deep: Any, owner: str, expand: bool = True) -> list[Any]:
    """The parts of `deep` that stand where `shallow` has its leaves."""
    if not is_nested(shallow, expand):
        return [deep]
    if is_composite(shallow):
        deep_spec = spec_of(deep) if is_composite(deep) else None
        if not spec_of(shallow)._accepts(deep_spec):
            raise TypeError(f"{owner}() needs a {shallow!r}, but got {deep_spec or deep!r:.200}.")
    wanted = items(shallow)
    given = items(deep) if is_nested(deep, is_composite(shallow)) else None
    are_dicts = isinstance(shallow, Mapping) or isinstance(deep, Mapping)
    if (
        given is None
        or len(given) != len(wanted)
        or (are_dicts and dict(given).keys() != dict(wanted).keys())
    ):
        raise TypeError(
            f"{owner}() needs a {type(shallow).__name__} with the entries "
            f"{[key for key, _ in wanted]}, but got {deep!r:.200}."
        )
    pairs = zip(wanted, given, strict=True)
    return [part for (_, a), (_, b) in pairs for part in flatten_up_to(a, b, owner, expand)]


def path_text(path: Path) -> str:
    return "".join(f"[{key!r}]" for key in path)
