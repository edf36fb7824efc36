"""The fields of an extension type: what an annotation allows, and how a value is made to fit it."""

from __future__ import annotations

import collections.abc
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...executor.composite.type_spec import TypeSpec
from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.tensor import Tensor
from ...graph.dtypes import DType, as_dtype
from ...graph.shapes import Shape

_SCALARS = (bool, int, float, str, bytes, types.NoneType)
_UNIONS = (typing.Union, types.UnionType)
_CONVERSIONS: dict[Any, Any] = {Tensor: convert_to_tensor, Shape: Shape, DType: as_dtype}


class FrozenDict(Mapping[Any, Any]):
    """What a field holds for a mapping."""

    def __init__(self, entries: Any = ()) -> None:
        self._entries = dict(entries)

    def __getitem__(self, key: Any) -> Any:
        return self._entries[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"ImmutableDict({self._entries!r})"


def _has_tensors(kind: Any) -> bool:
    return kind is Tensor or (type(kind) is not types.GenericAlias and _is_composite(kind))


def _is_composite(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Composite)


def check_annotation(kind: Any, label: str) -> None:
    """Refuse a type whose values could change, or could not be stored."""
    if typing.get_origin(kind) in (tuple, collections.abc.Mapping, *_UNIONS):
        for part in typing.get_args(kind):
            if part is not Ellipsis:
                check_annotation(part, label)
        return
    is_forward = isinstance(kind, str | typing.ForwardRef)
    if not (is_forward or kind is None or kind in (*_SCALARS, Shape, DType) or _has_tensors(kind)):
        raise TypeError(
            f"The field {label} cannot be a {kind!r}. A field is a tensor, a composite value, a "
            "number, a string, a dtype, a shape, or a Tuple, Mapping or Union of these."
        )


def fitted(value: Any, kind: Any, label: str, is_spec: bool) -> Any:
    """The value as a field of this type holds it. A spec has specs in place of tensors."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in _UNIONS:
        return _fitted_to_any(value, parts, label, is_spec)
    if origin is tuple and isinstance(value, Sequence) and not isinstance(value, str | bytes):
        parts = parts[:1] * len(value) if parts[1:] == (...,) else parts
        if len(parts) == len(value):
            rows = enumerate(zip(value, parts, strict=True))
            return tuple(fitted(x, part, f"{label}[{i}]", is_spec) for i, (x, part) in rows)
    elif origin is collections.abc.Mapping and isinstance(value, Mapping):
        keys = [fitted(key, parts[0], f"a key of {label}", is_spec) for key in value]
        values = [fitted(x, parts[1], f"{label}[{key!r}]", is_spec) for key, x in value.items()]
        return FrozenDict(zip(keys, values, strict=True))
    elif is_spec and _has_tensors(kind):
        if isinstance(value, TypeSpec) and issubclass(value.value_type, kind):
            return value
    elif kind in _CONVERSIONS:
        try:
            return _CONVERSIONS[kind](value)
        except (TypeError, ValueError) as error:
            raise _misfit(value, [kind], label, is_spec) from error
    elif origin is None and isinstance(value, kind or types.NoneType):
        return value
    raise _misfit(value, [kind], label, is_spec)


def _fitted_to_any(value: Any, kinds: Sequence[Any], label: str, is_spec: bool) -> Any:
    """The first type that takes it, where None counts as itself and not as an unknown shape."""
    if value is None and types.NoneType in kinds:
        return None
    for kind in kinds:
        try:
            return fitted(value, kind, label, is_spec)
        except TypeError:
            continue
    raise _misfit(value, kinds, label, is_spec)


def _misfit(value: Any, kinds: Sequence[Any], label: str, is_spec: bool) -> TypeError:
    names = [x.__name__ if type(x) is type else repr(x) for x in kinds]
    is_described = is_spec and any(map(_has_tensors, kinds))
    wanted = ("the spec of a " if is_described else "a ") + " or ".join(names)
    return TypeError(f"{label} must be {wanted}, but is {value!r:.80}.")
