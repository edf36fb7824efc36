"""Jacobians by backpropagation and by finite differences, for a test to compare."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...executor.core.context import convert_to_tensor
from ...executor.core.tensor import Tensor
from ...graph.dtypes import INEXACT, as_dtype
from ...tracing.autodiff.tape import GradientTape

Array = NDArray[Any]

# A power of two, so that adding it is exact as often as it can be.
_DELTA = 2.0**-10


def compute_gradient(
    f: Callable[..., Any], x: Sequence[Any], delta: float | None = None
) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """The Jacobians of `f(*x)` for each argument: by gradients, and by central differences.

    Each has a row for each element of the result, and a column for each of the argument. A complex
    element counts as two real ones.
    """
    if not isinstance(x, list | tuple):
        raise ValueError(f"x must be a list of the function's arguments, not {x!r}.")
    inputs = [convert_to_tensor(convert_to_tensor(value).numpy()) for value in x]
    with GradientTape(persistent=True) as tape:
        tape.watch(_inexact(inputs))
        (output,) = _inexact([convert_to_tensor(f(*inputs))])
    seed = np.zeros(output.shape.sizes(), output.dtype.numpy)
    rows = _reals(seed).size
    exact = [np.zeros((rows, real.size), real.dtype) for real in map(_reals, map(np.array, inputs))]
    for row in range(rows):
        _reals(seed)[row] = 1
        found = tape.gradient(output, inputs, convert_to_tensor(seed))
        _reals(seed)[row] = 0
        for jacobian, gradient in zip(exact, found, strict=True):
            if gradient is not None:
                jacobian[row] = _reals(np.array(convert_to_tensor(gradient)))
    step = _DELTA if delta is None else delta
    estimated = [_differences(f, inputs, index, rows, step) for index in range(len(inputs))]
    return tuple(exact), tuple(estimated)


def _inexact(tensors: list[Tensor]) -> list[Tensor]:
    for tensor in tensors:
        if tensor.dtype not in INEXACT:
            raise TypeError(f"A Jacobian needs float or complex tensors, not {tensor.dtype.name}.")
    return tensors


def _reals(array: Array) -> Array:
    """A flat view, with the real and imaginary parts side by side."""
    return array.reshape(-1).view(as_dtype(array.dtype).real_dtype.numpy)


def _differences(
    f: Callable[..., Any], inputs: list[Tensor], index: int, rows: int, step: float
) -> Array:
    def moved_by(offset: float, column: int) -> Array:
        moved = np.array(inputs[index])
        _reals(moved)[column] += offset
        output = f(*inputs[:index], convert_to_tensor(moved), *inputs[index + 1 :])
        return _reals(np.array(convert_to_tensor(output)))

    reals = _reals(np.array(inputs[index]))
    jacobian = np.zeros((rows, reals.size), reals.dtype)
    for column in range(reals.size):
        jacobian[:, column] = (moved_by(step, column) - moved_by(-step, column)) / (2 * step)
    return jacobian
