"""Lets an op that is given Python numbers or NumPy arrays have a plan too."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

_INT32 = range(-(2**31), 2**31)
_ONLY_INTS = frozenset([int]).issuperset
# So many integers may be a shape or a slice's bounds, and an integer this small may be an axis.
_FEW = 8
_AXES = range(-_FEW, _FEW)
# Begins the key of a value that is itself in the key.
_FIXED = object()


def key_of(value: Any) -> Hashable | None:
    """All that decides the dtype and shape of the tensor that the value becomes, if that is cheap.

    An integer that needs 64 bits would decide it by its value. A value that may decide the shape of
    a result is part of its key.
    """
    kind: Any = type(value)
    if kind is float or kind is bool:
        return kind
    if kind is int:
        return (_FIXED, kind, value) if value in _AXES else kind if value in _INT32 else None
    if kind is list or kind is tuple:
        if not _ONLY_INTS(map(type, value)):
            return None
        if len(value) <= _FEW:
            return _FIXED, *value
        return (list, len(value)) if all(map(_INT32.__contains__, value)) else None
    if kind is np.ndarray and not value.dtype.hasobject:
        return kind, value.dtype, value.shape
    return None


def is_fixed(value: Any) -> bool:
    """Whether all values with this one's key are equal to it."""
    key = key_of(value)
    return type(key) is tuple and key[0] is _FIXED
