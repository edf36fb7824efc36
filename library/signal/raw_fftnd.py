"""The top-level N-D Fourier transforms, which take their ops' own arguments."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import as_dtype
from . import fftnd as transforms


def _of_dtype(result: Tensor, dtype: Any, attr: str) -> Tensor:
    if result.dtype is not as_dtype(dtype):
        raise TypeError(
            f"For this input, `{attr}` must be {result.dtype.name}, not {as_dtype(dtype).name}."
        )
    return result


def fftnd(input: Any, fft_length: Any, axes: Any, name: str | None = None) -> Tensor:
    """`signal.fftnd`, with no defaults."""
    return transforms.fftnd(input, fft_length, axes, name=name)


def ifftnd(input: Any, fft_length: Any, axes: Any, name: str | None = None) -> Tensor:
    """`signal.ifftnd`, with no defaults."""
    return transforms.ifftnd(input, fft_length, axes, name=name)


def rfftnd(
    input: Any,
    fft_length: Any,
    axes: Any,
    Tcomplex: Any = dtypes.complex64,
    name: str | None = None,
) -> Tensor:
    """`signal.rfftnd`, with the result's dtype stated."""
    x = convert_to_tensor(input, dtype_hint=as_dtype(Tcomplex).real_dtype)
    return _of_dtype(transforms.rfftnd(x, fft_length, axes, name=name), Tcomplex, "Tcomplex")


def irfftnd(
    input: Any, fft_length: Any, axes: Any, Treal: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """`signal.irfftnd`, with the result's dtype stated."""
    return _of_dtype(transforms.irfftnd(input, fft_length, axes, name=name), Treal, "Treal")
