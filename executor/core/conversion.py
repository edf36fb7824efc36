"""Python and NumPy values as arrays, by TensorFlow's dtype rules."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...graph import dtypes
from ...graph.dtypes import DType, as_dtype
from ...graph.shapes import Shape
from .thread_state import thread

_PYTHON_VALUES = (bool, int, float, complex, str, bytes, list, tuple, range)
# No cast of a smaller number overflows, so none needs NumPy's warnings turned off.
_LARGEST_HALF = 65504
# XLA uses a buffer in place if its address is a multiple of this, and otherwise copies it.
ALIGNMENT = 64
# NumPy has no arrays of more axes.
MAX_RANK = 64


def has_tensor_protocol(value: Any) -> bool:
    """Whether the value says which tensor it stands for, as Keras's variables do."""
    return hasattr(type(value), "__tf_tensor__")


def call_tensor_protocol(value: Any, dtype: DType | None) -> Any:
    """Call its `__tf_tensor__`. A trace follows that step by step."""
    if (recorder := thread.recorder) is None:
        return value.__tf_tensor__(dtype, None)
    return recorder.special(value, "__tf_tensor__")(dtype, None)


def to_array(value: Any, dtype: DType | None = None) -> NDArray[Any]:
    """A new array that nothing else refers to.

    Arrays keep their dtype, or are cast to the one asked for. Python numbers default to 32 bits,
    and take any dtype that is at least as general: bool, then integer, float and complex.
    """
    kind = type(value)
    if (kind is float or kind is int) and dtype is not None and dtype.is_floating:
        if -_LARGEST_HALF < value < _LARGEST_HALF:
            return np.array(float(value), dtype.numpy)
        return _cast(np.array(float(value)), dtype)
    if kind is int and (dtype is None or dtype is dtypes.int32) and abs(value) < 2**31:
        return np.array(value, np.int32)
    if (
        (kind is list or kind is tuple)
        and (dtype or dtypes.int32) is dtypes.int32
        and _are_int32(value)
    ):
        return np.array(value, np.int32)
    if kind is np.ndarray and dtype is not None and value.dtype == dtype.numpy and dtype.is_plain:
        return value.copy()  # type: ignore[no-any-return]
    if isinstance(value, Shape):
        if not value.is_fully_defined():
            raise ValueError(f"The partly known shape {value} cannot be a tensor; use fg.shape.")
        value, dtype = value.as_list(), dtype or dtypes.int32
    if isinstance(value, np.generic) or not isinstance(value, _PYTHON_VALUES):
        array = _from_array_like(value)
        natural = as_dtype(array.dtype)
        fits = dtype is None or dtype is natural or (dtype.is_plain and natural.is_plain)
    else:
        array, natural = _from_python(value)
        fits = dtype is None or not array.size or _may_become(natural, dtype)
    if not fits or dtype in (dtypes.resource, dtypes.variant):
        raise TypeError(f"Cannot convert {reprlib.repr(value)} to a tensor of dtype {dtype!r}.")
    return _cast(array, dtype or natural)


def _are_int32(values: Sequence[Any]) -> bool:
    return set(map(type, values)) == {int} and min(values) >= -(2**31) and max(values) < 2**31


def _cast(array: NDArray[Any], dtype: DType) -> NDArray[Any]:
    if array.dtype.kind == "c" and not dtype.is_complex:
        array = array.real
    with np.errstate(all="ignore"):
        return array.astype(dtype.numpy, order="C")


def _generality(dtype: DType) -> int:
    return 0 if dtype.is_bool else 1 if dtype.is_integer else 2 if dtype.is_floating else 3


def _may_become(natural: DType, wanted: DType) -> bool:
    if natural.is_plain and wanted.is_plain:
        return _generality(natural) <= _generality(wanted)
    return natural is wanted


def _from_array_like(value: Any) -> NDArray[Any]:
    if has_tensor_protocol(value):
        value = call_tensor_protocol(value, None)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        value = np.from_dlpack(value)
    array = np.asarray(value)
    if array.dtype.kind not in "OSUT":
        return array
    if not all(isinstance(element, str | bytes) for element in array.flat):
        raise ValueError(
            f"Cannot convert {reprlib.repr(value)}, of type {type(value).__name__}, to a tensor."
        )
    return _as_strings(array)


def _as_strings(array: NDArray[Any]) -> NDArray[Any]:
    encoded = [x.encode() if isinstance(x, str) else bytes(x) for x in array.flat]
    return np.array(encoded, object).reshape(array.shape)


def _from_python(value: Any) -> tuple[NDArray[Any], DType]:
    """The value at full precision, and the dtype it has if none is asked for."""
    kinds: set[Any] = set()
    _collect_kinds(value, kinds)
    try:
        array = np.array(value, object if dtypes.string in kinds else None)
    except ValueError:
        raise ValueError(
            f"Cannot convert {reprlib.repr(value)} to a tensor: its rows differ in length."
        ) from None
    if dtypes.string in kinds:
        if len(kinds) > 1:
            raise ValueError(f"Cannot convert {reprlib.repr(value)}: it mixes text and numbers.")
        return _from_array_like(array), dtypes.string
    if array.dtype == object:
        raise ValueError(f"Cannot convert {reprlib.repr(value)}: an integer exceeds 64 bits.")
    stated = [kind for kind in kinds if isinstance(kind, DType)]
    if len(kinds) == len(stated) == 1:
        return array, stated[0]
    if array.dtype.kind == "i":
        fits = not array.size or -(2**31) <= array.min() <= array.max() < 2**31
        return array, dtypes.int32 if fits else dtypes.int64
    if array.dtype.kind == "f" and dtypes.float64 not in stated:
        return array, dtypes.float32
    return array, as_dtype(array.dtype)


def _collect_kinds(value: Any, kinds: set[Any]) -> None:
    """Add the Python number types, and the dtypes of arrays, found in nested sequences."""
    if isinstance(value, list | tuple | range | Shape):
        present = set(map(type, value))
        if present <= {bool, int, float, complex}:
            kinds |= present
        else:
            for element in value:
                _collect_kinds(element, kinds)
    elif isinstance(value, str | bytes):
        kinds.add(dtypes.string)
    elif isinstance(value, int | float | complex) and not isinstance(value, np.generic):
        kinds.add(type(value))
    else:
        dtype = as_dtype(_from_array_like(value).dtype)
        # In a list, NumPy's integer scalars count as Python's do.
        kinds.add(int if isinstance(value, np.int64) else dtype)


def aligned_empty(dims: Sequence[int], dtype: DType) -> NDArray[Any]:
    if not dtype.is_plain:
        return np.empty(dims, object)
    size = math.prod(dims) * dtype.size
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size].view(dtype.numpy).reshape(dims)
