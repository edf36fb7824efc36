"""Tensors and composite values as NumPy's, and the first difference between two such values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...executor.composite.indexed_slices import IndexedSlices
from ...executor.core.context import convert_to_tensor
from ...executor.core.conversion import has_tensor_protocol
from ...executor.core.operators import Operand
from ...graph import dtypes
from ...graph.shapes import Shape
from ...tracing.signature import nest

Array = NDArray[Any]
# Says for each element of two arrays of one shape whether they agree.
Agreement = Callable[[Array, Array], Any]

_SHOWN = 5


class SparseTensorValue(NamedTuple):
    indices: Array
    values: Array
    dense_shape: Array


class IndexedSlicesValue(NamedTuple):
    values: Array
    indices: Array
    dense_shape: Array | None


class RaggedTensorValue:
    """The arrays of a ragged tensor."""

    def __init__(self, values: Any, row_splits: Array) -> None:
        self.values, self.row_splits, self.dtype = values, row_splits, values.dtype
        self.flat_values: Array = getattr(values, "flat_values", values)
        self.nested_row_splits = (row_splits, *getattr(values, "nested_row_splits", ()))
        self.ragged_rank = len(self.nested_row_splits)
        self.shape = (len(row_splits) - 1, None, *values.shape[1:])

    def to_list(self) -> list[Any]:
        rows = self.values.to_list() if is_ragged(self.values) else self.values.tolist()
        return [rows[a:b] for a, b in zip(self.row_splits, self.row_splits[1:], strict=False)]

    def __repr__(self) -> str:
        return f"<RaggedTensorValue {self.to_list()}>"


def is_ragged(value: Any) -> bool:
    return hasattr(value, "row_splits") and hasattr(value, "to_list")


def evaluate(structure: Any) -> Any:
    """The structure with NumPy's values for its tensors. Functions in it are called first."""
    return nest.map_structure(
        lambda leaf: evaluate(leaf()) if callable(leaf) else _value_of(leaf),
        structure,
        expand=False,
    )


def _value_of(leaf: Any) -> Any:
    if not nest.is_composite(leaf):
        is_dense = isinstance(leaf, Operand) or has_tensor_protocol(leaf)
        return convert_to_tensor(leaf).numpy() if is_dense else leaf
    if is_ragged(leaf):
        return RaggedTensorValue(_value_of(leaf.values), _value_of(leaf.row_splits))
    kind = IndexedSlicesValue if isinstance(leaf, IndexedSlices) else SparseTensorValue
    if all(hasattr(leaf, field) for field in kind._fields):
        return kind(*(_value_of(getattr(leaf, field)) for field in kind._fields))
    return {key: evaluate(part) for key, part in nest.items(leaf)}


def as_array(value: Any) -> Array:
    """One array for a tensor, shape or nested list. Text becomes bytes, as in a tensor."""
    plain = _plain(value)
    array = np.asarray(plain)
    if array.dtype.kind in "SUO":
        # NumPy's own string types would turn numbers into text, and drop trailing zero bytes.
        array = np.array(plain, object)
        np.frompyfunc(lambda x: x.encode() if isinstance(x, str) else x, 1, 1)(array, out=array)
    return array


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.as_list() if isinstance(value, Shape) else _value_of(value)


def as_numbers(value: Any) -> Array:
    """`as_array`, in a dtype that NumPy can compute with."""
    array = as_array(value)
    return array.astype(np.float32) if array.dtype == dtypes.bfloat16.numpy else array


def equal(a: Array, b: Array) -> Any:
    return (a == b) | ((a != a) & (b != b))


def close(rtol: Any, atol: Any) -> Agreement:
    def agree(a: Array, b: Array) -> Any:
        if not a.size:
            return True
        if object in (a.dtype, b.dtype):
            raise TypeError(f"Only numbers can be close, but got {a!r:.60} and {b!r:.60}.")
        with np.errstate(all="ignore"):
            return np.isclose(a, b, rtol, atol, equal_nan=True)

    return agree


def difference(a: Any, b: Any, agree: Agreement, path: str = "") -> str | None:
    """Where two arrays, or structures of them, first disagree, and how. None if nowhere."""
    a, b, where = _value_of(a), _value_of(b), f"a{path} and b{path}"
    if is_ragged(a) or is_ragged(b):
        ranks = [getattr(x, "ragged_rank", 0) for x in (a, b) if not isinstance(x, list | tuple)]
        if len(set(ranks)) > 1:
            return f"{where} have the ragged ranks {ranks[0]} and {ranks[1]}."
        a, b = (x.to_list() if is_ragged(x) else x for x in (a, b))
    if all(isinstance(x, Mapping) or hasattr(x, "_asdict") for x in (a, b)):
        a, b = (x if isinstance(x, Mapping) else x._asdict() for x in (a, b))
        if set(a) != set(b):
            return f"{where} have the keys {list(a)} and {list(b)}."
        pairs = [(key, a[key], b[key]) for key in a if not (a[key] is b[key] is None)]
    elif isinstance(a, Mapping) or isinstance(b, Mapping):
        raise ValueError(f"Cannot compare {where}, since only one of them is a dict.")
    elif _is_array_like(a) and _is_array_like(b):
        return _difference_of_arrays(as_numbers(a), as_numbers(b), agree, where)
    elif (lengths := (_length(a), _length(b)))[0] != lengths[1]:
        return f"{where} have the lengths {lengths[0]} and {lengths[1]}."
    else:
        pairs = list(zip(range(len(a)), a, b, strict=True))
    found = (difference(x, y, agree, f"{path}[{key!r}]") for key, x, y in pairs)
    return next(filter(None, found), None)


def _length(value: Any) -> int | None:
    return len(value) if isinstance(value, list | tuple) or np.ndim(value) else None


def _is_array_like(value: Any) -> bool:
    """Whether it is a scalar, or has rows of equal lengths with scalars at the bottom."""
    if isinstance(value, np.ndarray) and (value.dtype != object or not value.ndim):
        return True
    try:
        array = as_array(value)
    except ValueError:
        return False
    nested = (Mapping, list, np.ndarray, RaggedTensorValue)
    return array.dtype != object or not any(isinstance(x, nested) for x in array.flat)


def _difference_of_arrays(a: Array, b: Array, agree: Agreement, where: str) -> str | None:
    if a.shape != b.shape:
        return f"Shape mismatch: {where} have the shapes {a.shape} and {b.shape}."
    wrong = np.argwhere(np.logical_not(agree(a, b))).tolist()
    if not wrong:
        return None
    lines = [f"  at {i}: {a.item(*i)!r} and {b.item(*i)!r}" for i in wrong[:_SHOWN]]
    return "\n".join([f"{where} differ in {len(wrong)} of {a.size} elements:", *lines])
