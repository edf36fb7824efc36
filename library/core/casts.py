"""Changing dtypes, and the parts of complex numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...executor.composite.indexed_slices import IndexedSlices, map_values
from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import binary_elementwise, dispatchable, unary_elementwise
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import DType, as_dtype
from .tensors import unwrapped

COMPLEX_OF = {dtypes.float32: dtypes.complex64, dtypes.float64: dtypes.complex128}


@unary_elementwise
def cast(x: Any, dtype: Any, name: str | None = None) -> Tensor:
    """x in another dtype. Floats become integers by rounding towards zero."""
    if isinstance(x, IndexedSlices):
        return map_values(lambda values: cast(values, dtype, name), x)
    tensor, dtype = convert_to_tensor(x), as_dtype(dtype)
    return tensor if tensor.dtype is dtype else emit.Cast(tensor, DstT=dtype, name=name)


@unary_elementwise
def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Tensor:
    """`cast`, with values that the dtype cannot hold moved to the nearest that it can."""
    value, dtype = convert_to_tensor(value), as_dtype(dtype)
    if value.dtype.is_complex and dtype.is_complex:
        parts = [saturate_cast(part(value), dtype.real_dtype) for part in (real, imag)]
        return complex(parts[0], parts[1], name)
    value, target = real(value), dtype.real_dtype
    low, high = _nearest_inside(value.dtype, target.min), _nearest_inside(value.dtype, target.max)
    return cast(emit.Maximum(emit.Minimum(value, high), low), dtype, name)


def _nearest_inside(dtype: DType, bound: Any) -> Any:
    """The value of this dtype that is closest to the bound without passing it."""
    exact = bound if isinstance(bound, int) else float(bound)
    if dtype.is_integer:
        return np.array(max(dtype.min, min(dtype.max, math.trunc(exact))), dtype.numpy)
    nearest = np.array(max(float(dtype.min), min(float(dtype.max), float(exact))), dtype.numpy)
    is_beyond = abs(float(nearest)) > abs(exact)
    return np.nextafter(nearest, np.zeros_like(nearest)) if is_beyond else nearest


@dispatchable
def bitcast(input: Any, type: Any, name: str | None = None) -> Tensor:
    """The same bytes as another dtype. A change of element size adds or removes a last axis."""
    return emit.Bitcast(input, type=type, name=name)


@binary_elementwise
def complex(real: Any, imag: Any, name: str | None = None) -> Tensor:
    """The complex numbers with these parts, which are both float32 or both float64."""
    real, imag = unwrapped(real), unwrapped(imag)
    hint = next((part.dtype for part in (real, imag) if isinstance(part, Operand)), None)
    real, imag = convert_to_tensor(real, dtype_hint=hint), convert_to_tensor(imag, dtype_hint=hint)
    if real.dtype is not imag.dtype or real.dtype not in COMPLEX_OF:
        raise TypeError(
            "The parts of a complex number must both be float32 or both float64, "
            f"not {real.dtype.name} and {imag.dtype.name}."
        )
    return emit.Complex(real, imag, Tout=COMPLEX_OF[real.dtype], name=name)


@unary_elementwise
def real(input: Any, name: str | None = None) -> Tensor:
    """The real part."""
    x = _numeric(input)
    return emit.Real(x, Tout=x.dtype.real_dtype, name=name) if x.dtype.is_complex else x


@unary_elementwise
def imag(input: Any, name: str | None = None) -> Tensor:
    """The imaginary part, which is zero for real numbers."""
    x = convert_to_tensor(input)
    if x.dtype.is_complex:
        return emit.Imag(x, Tout=x.dtype.real_dtype, name=name)
    return emit.ZerosLike(x, name=name)


@unary_elementwise
def angle(input: Any, name: str | None = None) -> Tensor:
    """The argument, from -pi to pi. For real numbers it is 0 or pi."""
    x = convert_to_tensor(input)
    if x.dtype.is_complex:
        return emit.Angle(x, Tout=x.dtype.real_dtype, name=name)
    return emit.SelectV2(x < 0, math.pi, emit.ZerosLike(x), name=name)


@unary_elementwise
def conj(x: Any, name: str | None = None) -> Tensor:
    """The complex conjugate."""
    tensor = _numeric(x)
    return emit.Conj(tensor, name=name) if tensor.dtype.is_complex else tensor


def _numeric(value: Any) -> Tensor:
    tensor = convert_to_tensor(value)
    if not tensor.dtype.is_numeric:
        raise TypeError(f"Expected a tensor of numbers, but got a {tensor.dtype.name} one.")
    return tensor
