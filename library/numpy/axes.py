"""Axes and sizes, as Python numbers wherever those are known."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...graph.shapes import normalize_axis
from ...ops.core.operands import as_int32, known_value, size_along
from .promotion import as_indices, asarray


def known_rank(x: Tensor) -> int:
    if x.shape.rank is None:
        raise ValueError(
            "This NumPy function needs the rank of its argument. State it with fg.ensure_shape, "
            "in which any size may be None."
        )
    return x.shape.rank


def sizes_of(x: Tensor) -> list[Any]:
    """Each size as a number, or else as an int32 tensor."""
    return [size_along(emit, x, axis) for axis in range(known_rank(x))]


def as_shape(shape: Any) -> Tensor:
    """A vector of sizes, for one size or several."""
    sizes = as_indices(shape)
    return sizes if sizes.shape.rank == 1 else emit.Reshape(sizes, [-1])


def as_count(value: Any) -> Any:
    """An integer as a number, or else as an int32 tensor."""
    if isinstance(value, Operand):
        if (known := known_value(tensor := as_indices(value))) is None:
            return as_int32(emit, tensor)
        value = known
    return operator.index(value)


def axes_of(x: Tensor, axes: Any) -> list[int]:
    """One axis or several, counted from the front."""
    if (known := known_value(as_indices(axes))) is None:
        raise ValueError("This NumPy function needs axes that are known while tracing.")
    found = [normalize_axis(axis, known_rank(x)) for axis in np.ravel(known).tolist()]
    if len(set(found)) < len(found):
        raise ValueError(f"The axes {axes} name one axis twice.")
    return found


def along(a: Any, axis: Any) -> tuple[Tensor, int]:
    """The tensor and one axis of it. None stands for the only axis of the flattened tensor."""
    x = asarray(a)
    if axis is None or x.shape.rank == 0:
        x, axis = emit.Reshape(x, [-1]), axis or 0
    (axis,) = [operator.index(axis)] if x.shape.rank is None else axes_of(x, axis)
    return x, axis


def sliced(x: Tensor, axis: int, start: Any, stop: Any) -> Tensor:
    """`x[start:stop]`, along any axis."""
    part, whole = slice(start, stop), (slice(None),)
    return x[(*whole * axis, part) if axis >= 0 else (..., part, *whole * (-1 - axis))]
