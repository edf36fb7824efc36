"""Helpers for text, paths, sizes and dates that `tf.compat` has gathered."""

from __future__ import annotations

import codecs
import contextlib
import datetime
import numbers
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...graph.shapes import Shape
from .settings import read_setting, write_setting

bytes_or_text_types = (bytes, str)
integral_types = (numbers.Integral, np.integer)
real_types = (numbers.Real, np.integer, np.floating)
complex_types = (numbers.Complex, np.number)

# That of the TensorFlow release whose ops these are.
_HORIZON = (2026, 1, 16)


def as_bytes(bytes_or_text: Any, encoding: str = "utf-8") -> bytes:
    """Text encoded, or the bytes of a buffer."""
    codecs.lookup(encoding)
    if isinstance(bytes_or_text, str):
        return bytes_or_text.encode(encoding)
    try:
        return bytes(memoryview(bytes_or_text))
    except TypeError:
        raise TypeError(f"Expected bytes or text, but got {bytes_or_text!r}.") from None


def as_text(bytes_or_text: bytes | str, encoding: str = "utf-8") -> str:
    """Bytes decoded, or text as it is."""
    codecs.lookup(encoding)
    if not isinstance(bytes_or_text, bytes_or_text_types):
        raise TypeError(f"Expected bytes or text, but got {bytes_or_text!r}.")
    return as_str_any(bytes_or_text, encoding)


def as_str_any(value: Any, encoding: str = "utf-8") -> str:
    """Bytes decoded, or `str` of anything else."""
    return value.decode(encoding) if isinstance(value, bytes) else str(value)


def path_to_str(path: Any) -> Any:
    """A path object as text, and anything else as it is."""
    return as_str_any(os.fspath(path)) if isinstance(path, os.PathLike) else path


def dimension_value(dimension: int | None) -> int | None:
    """The size itself, since a shape holds plain integers and None."""
    return dimension


def dimension_at_index(shape: Shape, index: int) -> int | None:
    """The size of one axis, or None if it or the rank is unknown."""
    return None if shape.rank is None else shape[index]


def forward_compatible(year: int, month: int, day: int) -> bool:
    """Whether the date is before the horizon, so that ops that were new then may be used."""
    return bool((year, month, day) < read_setting("horizon", _HORIZON))


@contextlib.contextmanager
def forward_compatibility_horizon(year: int, month: int, day: int) -> Iterator[None]:
    """Move the horizon of `forward_compatible` for a `with` block."""
    date, before = datetime.date(year, month, day), read_setting("horizon", _HORIZON)
    write_setting("horizon", (date.year, date.month, date.day))
    try:
        yield
    finally:
        write_setting("horizon", before)
