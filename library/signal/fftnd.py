"""Fourier transforms over any axes, as NumPy defines them.

Each is a series of 1-D transforms, since TensorFlow's ops for them do not run on a CPU.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.shapes import normalize_axis
from ...ops.core.operands import swapped_with_last
from ..core.tensors import get_static_value
from .fft import fft, ifft, irfft, rfft
from .lengths import Length, as_length, at_least_zero, fitted_to, length_of

# The power of the number of points that divides the forward transform, and multiplies the inverse.
_NORMS = {None: 0, "backward": 0, "ortho": 0.5, "forward": 1}

# An axis, and the length of the signal along it.
_Steps = list[tuple[int, Length]]


def _steps(x: Tensor, fft_length: Any, axes: Any) -> _Steps:
    if (rank := x.shape.rank) is None:
        raise ValueError("An N-D Fourier transform needs an input of known rank.")
    lengths = None if fft_length is None else convert_to_tensor(fft_length, dtypes.int32)
    if axes is None:
        axes = range(-rank if lengths is None else -len(lengths), 0)
    elif (axes := get_static_value(convert_to_tensor(axes, dtypes.int32))) is None:
        raise ValueError("`axes` must be known while tracing.")
    chosen = [normalize_axis(int(axis), rank) for axis in axes]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"`axes` must be one or more distinct axes, not {chosen}.")
    if lengths is None:
        return [(axis, length_of(x, axis)) for axis in chosen]
    lengths.shape.assert_is_compatible_with([len(chosen)])
    return [(axis, as_length(lengths[place])) for place, axis in enumerate(chosen)]


def _along(x: Tensor, axis: int, transform: Callable[..., Tensor], *arguments: Any) -> Tensor:
    result = transform(swapped_with_last(emit, x, axis), *arguments)
    restored: Tensor = swapped_with_last(emit, result, axis)
    return restored


def _along_each(x: Tensor, steps: _Steps, transform: Callable[[Tensor], Tensor]) -> Tensor:
    for axis, length in steps:
        x = _along(x, axis, lambda rows, size: transform(fitted_to(rows, size)), length)
    return x


def _normalized(x: Tensor, steps: _Steps, norm: str | None, sign: int, name: str | None) -> Tensor:
    if norm not in _NORMS:
        raise ValueError(f"`norm` must be one of {list(_NORMS)}, not {norm!r}.")
    if _NORMS[norm]:
        points = emit.Prod(emit.Cast([length for _, length in steps], DstT=dtypes.float64), 0)
        x *= emit.Cast(points ** (sign * _NORMS[norm]), DstT=x.dtype)
    return emit.Identity(x, name=name)


def fftnd(
    input_tensor: Any,
    fft_length: Any = None,
    axes: Any = None,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The Fourier transform over `axes`, by default all, each cut or padded to its `fft_length`."""
    x = convert_to_tensor(input_tensor, dtype_hint=dtypes.complex64)
    steps = _steps(x, fft_length, axes)
    return _normalized(_along_each(x, steps, fft), steps, norm, -1, name)


def ifftnd(
    input_tensor: Any,
    fft_length: Any = None,
    axes: Any = None,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The inverse of `fftnd`."""
    x = convert_to_tensor(input_tensor, dtype_hint=dtypes.complex64)
    steps = _steps(x, fft_length, axes)
    return _normalized(_along_each(x, steps, ifft), steps, norm, 1, name)


def rfftnd(
    input_tensor: Any,
    fft_length: Any = None,
    axes: Any = None,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The unique half of `fftnd` for a real signal. The last of `axes` is halved."""
    x = convert_to_tensor(input_tensor, dtype_hint=dtypes.float32)
    *others, (axis, length) = steps = _steps(x, fft_length, axes)
    spectrum = _along_each(_along(x, axis, rfft, [length]), others, fft)
    return _normalized(spectrum, steps, norm, -1, name)


def irfftnd(
    input_tensor: Any,
    fft_length: Any = None,
    axes: Any = None,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The inverse of `rfftnd`. The last of `axes` has an even length by default."""
    x = convert_to_tensor(input_tensor, dtype_hint=dtypes.complex64)
    *others, (axis, length) = _steps(x, fft_length, axes)
    if fft_length is None:
        length = at_least_zero(2 * (length - 1))
    signal = _along(_along_each(x, others, ifft), axis, irfft, [length])
    return _normalized(signal, [*others, (axis, length)], norm, 1, name)
