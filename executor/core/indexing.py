"""Turns Python subscripts into ops."""

from __future__ import annotations

import functools
import itertools
import numbers
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import DType
from .conversion import has_tensor_protocol
from .op_functions import emit
from .thread_state import thread

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def subscript(tensor: Any, key: Any) -> Any:
    if type(key) is int:
        bounds, masks = _for_index(key)
    else:
        if hasattr(type(key), "__tf_tensor__"):
            key = emit.Identity(key)
        if _is_mask(key):
            return boolean_mask(tensor, key)
        bounds, masks = slice_arguments(key)
    return thread.context.execute("StridedSlice", (tensor, *bounds), masks, None, "strided_slice")[
        0
    ]


def boolean_mask(tensor: Any, mask: Any) -> Any:
    """The entries of the leading axes for which the mask is true."""
    mask = emit.Identity(mask)
    if not mask.shape.rank:
        raise ValueError(f"A mask must have a known rank of at least 1, not shape {mask.shape}.")
    tensor.shape[: mask.shape.rank].assert_is_compatible_with(mask.shape)
    # As in TensorFlow, the Reshape makes the gradient dense.
    return emit.GatherNd(emit.Reshape(tensor, emit.Shape(tensor)), emit.Where(mask))


def slice_arguments(key: Any) -> tuple[list[Any], dict[str, int]]:
    """StridedSlice's `begin`, `end` and `strides`, and those of its masks that are not 0."""
    rows: list[tuple[Any, Any, Any]] = []
    masks = dict.fromkeys(_MASKS, 0)
    for position, part in enumerate(key if isinstance(key, tuple | list) else (key,)):
        bit = 1 << position
        if part is None or part is Ellipsis:
            masks["new_axis_mask" if part is None else "ellipsis_mask"] |= bit
            rows.append((0, 0, 1))
        elif isinstance(part, slice):
            masks["begin_mask"] |= bit * (part.start is None)
            masks["end_mask"] |= bit * (part.stop is None)
            given = zip((part.start, part.stop, part.step), (0, 0, 1), strict=True)
            start, stop, step = (default if x is None else _index(x) for x, default in given)
            rows.append((start, stop, step))
        else:
            masks["shrink_axis_mask"] |= bit
            index = _index(part)
            rows.append((index, index + 1, 1))
    masks = {name: mask for name, mask in masks.items() if mask}
    entries = list(itertools.chain(*rows))
    columns = entries[::3], entries[1::3], entries[2::3]
    if {int}.issuperset(map(type, entries)):
        is_wide = not -(2**31) <= min(entries, default=0) <= max(entries, default=0) < 2**31
        if entries and not is_wide:
            return list(columns), masks
        return list(np.array(columns, np.int64 if is_wide else np.int32)), masks
    dtype = dtypes.int64 if any(map(_needs_64_bits, entries)) else dtypes.int32
    return [_vector(column, dtype) for column in columns], masks


_for_index = functools.lru_cache(maxsize=256)(slice_arguments)


def _is_mask(key: Any) -> bool:
    dtype = getattr(key, "dtype", None)
    return dtype is dtypes.bool or (isinstance(key, np.ndarray) and dtype == np.bool_)


def _index(value: Any) -> Any:
    """A Python integer, or an integer tensor that may be a scalar."""
    if type(value) is int:
        return value
    if has_tensor_protocol(value):
        value = emit.Identity(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, DType) and dtype.is_integer and not value.shape.rank:
        return value
    raise TypeError(
        "An index must be an integer, a slice, `...`, `None`, a scalar integer tensor or a "
        f"boolean mask, but got {value!r}. To index with an array, use fg.gather."
    )


def _needs_64_bits(entry: Any) -> bool:
    return not -(2**31) <= entry < 2**31 if isinstance(entry, int) else entry.dtype.size == 8


def _vector(entries: list[Any], dtype: DType) -> Any:
    if all(isinstance(entry, int) for entry in entries):
        return np.array(entries, dtype.numpy)
    cast = [
        entry if isinstance(entry, int) or entry.dtype is dtype else emit.Cast(entry, DstT=dtype)
        for entry in entries
    ]
    return emit.Pack(cast, T=dtype)
