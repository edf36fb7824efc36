"""Lets a library step into the making of variables, and the conversion of its own classes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...executor.eager.variable import Variable
from ...executor.eager.variable_creation import Creator, open_scopes
from ...graph.dtypes import DType
from ...tracing.autograph.runtime import converted
from ...tracing.guards.user_code import is_immutable_class

_CONVERTED_ALREADY = (int, float, np.ndarray, np.generic, Tensor)


@contextlib.contextmanager
def variable_creator_scope(variable_creator: Creator) -> Iterator[None]:
    """In a `with` block, `Variable(...)` gives `variable_creator(next_creator, **arguments)`.

    `next_creator(**arguments)` goes on to the enclosing scope's creator, and at last makes one.
    """

    def create(next_creator: Creator, /, **arguments: Any) -> Any:
        return converted(variable_creator)(next_creator, **arguments)

    outer = open_scopes.creators
    open_scopes.creators = (*outer, create)
    try:
        yield
    finally:
        open_scopes.creators = outer


class _Conversion(NamedTuple):
    priority: int
    kinds: tuple[type, ...]
    function: Callable[..., Any]


_conversions: list[_Conversion] = []


def register_tensor_conversion_function(
    base_type: type | tuple[type, ...], conversion_func: Callable[..., Any], priority: int = 100
) -> None:
    """Convert objects of a class with `conversion_func(value, dtype, name, as_ref)`.

    Lower priorities are tried first, until one does not return NotImplemented. The class is given
    a `__tf_tensor__` method that does so, unless it has its own, which then wins.
    """
    kinds = base_type if isinstance(base_type, tuple) else (base_type,)
    for kind in kinds:
        if not isinstance(kind, type):
            raise TypeError(f"base_type must be a class or a tuple of classes, not {base_type!r}.")
        if issubclass(kind, _CONVERTED_ALREADY) or kind is Variable or is_immutable_class(kind):
            raise TypeError(
                f"The conversion of {kind.__name__} cannot be changed. Wrap such values in a "
                "class of your own, and register that."
            )
    if not callable(conversion_func):
        raise TypeError(f"conversion_func must be callable, not {conversion_func!r}.")
    _conversions.append(_Conversion(priority, kinds, conversion_func))
    _conversions.sort(key=lambda conversion: conversion.priority)
    for kind in kinds:
        if issubclass(kind, Operand):  # A subclass of Variable is read, and not converted.
            kind.as_tensor = _convert  # type: ignore[assignment]
        elif not hasattr(kind, "__tf_tensor__"):
            kind.__tf_tensor__ = _convert  # type: ignore[attr-defined]


def _convert(value: Any, dtype: DType | None = None, name: str | None = None) -> Operand:
    for _, kinds, function in _conversions:
        if not isinstance(value, kinds):
            continue
        result = converted(function)(value, dtype=dtype, name=name, as_ref=False)
        if result is NotImplemented:
            continue
        if not isinstance(result, Operand) or (dtype is not None and result.dtype is not dtype):
            wanted = "a tensor" if dtype is None else f"a {dtype.name} tensor"
            raise RuntimeError(
                f"The conversion function for {type(value).__name__} must return {wanted}, but "
                f"returned {result!r:.80}."
            )
        return convert_to_tensor(result) if isinstance(value, Operand) else result
    raise TypeError(f"No conversion function takes this {type(value).__name__}.")
