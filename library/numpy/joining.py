"""Joining arrays, and splitting one."""

from __future__ import annotations

import itertools
import numbers
from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ..array import shaping
from .axes import along, known_rank, sliced
from .promotion import asarray, promote
from .shaping import atleast_1d, atleast_2d, atleast_3d, moveaxis, ravel


def _parts(arrays: Any) -> list[Tensor]:
    if not (parts := promote(*arrays)):
        raise ValueError("There must be at least one array to join.")
    return parts


def concatenate(arys: Any, axis: Any = 0) -> Tensor:
    """The arrays end to end along an axis, or flattened if that is None."""
    parts = _parts(arys)
    if axis is None:
        parts = list(map(ravel, parts))
    return shaping.concat(parts, along(parts[0], axis)[1])


def append(arr: Any, values: Any, axis: Any = None) -> Tensor:
    """The array with the values after it."""
    return concatenate([arr, values], axis)


def stack(arrays: Any, axis: int = 0) -> Tensor:
    """Arrays of one shape, joined along a new axis."""
    if isinstance(arrays, list | tuple):
        return shaping.stack(_parts(arrays), axis)
    return moveaxis(arrays, 0, axis)


def _horizontal_axis(x: Tensor) -> int:
    return int(known_rank(x) > 1)


def hstack(tup: Any) -> Tensor:
    """The arrays side by side."""
    parts = _parts(map(atleast_1d, tup))
    return concatenate(parts, _horizontal_axis(parts[0]))


def vstack(tup: Any) -> Tensor:
    """The arrays one below the other. A vector is a row."""
    return concatenate(map(atleast_2d, tup), 0)


def dstack(tup: Any) -> Tensor:
    """The arrays joined along the third axis."""
    return concatenate(map(atleast_3d, tup), 2)


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """A number of equal parts, or the parts between some indices."""
    x, axis = along(ary, axis)
    if not isinstance(indices_or_sections, numbers.Integral):
        edges = [None, *indices_or_sections, None]
        return [sliced(x, axis, start, stop) for start, stop in itertools.pairwise(edges)]
    count = int(indices_or_sections)
    if count < 1 or (x.shape[axis] or 0) % count:
        raise ValueError(f"An axis of size {x.shape[axis]} has no {count} equal parts.")
    return list(emit.several.Split(axis, x, num_split=count))


def hsplit(ary: Any, indices_or_sections: Any) -> list[Tensor]:
    """`split`, into parts that lie side by side."""
    return split(ary, indices_or_sections, _horizontal_axis(asarray(ary)))


def vsplit(ary: Any, indices_or_sections: Any) -> list[Tensor]:
    """`split`, along the first axis."""
    return split(ary, indices_or_sections, 0)


def dsplit(ary: Any, indices_or_sections: Any) -> list[Tensor]:
    """`split`, along the third axis."""
    return split(ary, indices_or_sections, 2)
