"""Circulant and Toeplitz operators, which multiply by way of the Fourier transform."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ....executor.core.context import convert_to_tensor
from ....executor.core.op_functions import emit
from ....executor.core.tensor import Tensor
from ....graph import dtypes
from ....graph.dtypes import as_dtype
from ....graph.shapes import Shape
from ...core.asserts import assert_less
from ...core.casts import cast, conj, imag
from .. import matrices
from .batches import (
    joined,
    reshape_last,
    size,
)
from .shaped import require_fit
from .structured import (
    Measure,
    Normal,
    Structured,
    argument,
    kept,
)

_TRANSFORMS = {1: (emit.FFT, emit.IFFT), 2: (emit.FFT2D, emit.IFFT2D), 3: (emit.FFT3D, emit.IFFT3D)}


def _as_complex(x: Any, *others: Any) -> Tensor:
    """`x` as complex numbers that are wide enough for it and the others."""
    is_wide = any(each.dtype.real_dtype is dtypes.float64 for each in (x, *others))
    return cast(x, dtypes.complex128 if is_wide else dtypes.complex64)


class Circulant(Normal):
    """Circular convolution along `block_depth` axes. With a real dtype, it keeps the real part."""

    block_depth: ClassVar[int]
    spectrum = argument("spectrum")

    def __init__(
        self,
        spectrum: Any,
        input_output_dtype: Any = dtypes.complex64,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = True,
        name: str | None = None,
    ) -> None:
        self._spectrum = kept(spectrum, "spectrum", self.block_depth)
        self._input_output_dtype = dtype = as_dtype(input_output_dtype)
        super().__init__(
            dtype, None, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )
        self._imply(is_square=True, is_self_adjoint=not self._spectrum.dtype.is_complex)

    @property
    def _event_ranks(self) -> dict[str, int]:  # type: ignore[override]
        return {"_spectrum": self.block_depth}

    @property
    def block_shape(self) -> Shape:
        """The sizes of the axes that are transformed."""
        return Shape(self._spectrum.shape[-self.block_depth :])

    def block_shape_tensor(self) -> Tensor:
        """`block_shape` as an int32 vector."""
        return convert_to_tensor(self._block_sizes(size))

    def _block_sizes(self, size: Measure) -> list[Any]:
        return [size(self._spectrum, axis) for axis in range(-self.block_depth, 0)]

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        count = math.prod(self._block_sizes(size))
        return count, count

    def convolution_kernel(self, name: str = "convolution_kernel") -> Tensor:
        """The inverse Fourier transform of the spectrum."""
        return cast(self._complex_kernel(), self.dtype, name)

    def _complex_kernel(self) -> Tensor:
        return _TRANSFORMS[self.block_depth][1](_as_complex(self._spectrum, self))

    def assert_hermitian_spectrum(self, name: str = "assert_hermitian_spectrum") -> None:
        """Raise InvalidArgumentError unless the kernel is real, up to rounding."""
        error = abs(imag(self._complex_kernel()))
        rounding = float(np.finfo(self.dtype.real_dtype.numpy).eps)
        limit = rounding * cast(self.domain_dimension_tensor(), error.dtype)
        assert_less(error, limit, "The spectrum is not Hermitian.", name=name)

    def _filtered(self, combine: Callable[..., Tensor], x: Tensor, adjoint: bool) -> Tensor:
        """`x` with the transform of each column and the spectrum combined."""
        depth, (forward, backward) = self.block_depth, _TRANSFORMS[self.block_depth]
        spectrum = emit.ExpandDims(_as_complex(self._spectrum, x), -depth - 1)
        signals = matrices.matrix_transpose(_as_complex(x, spectrum))
        signals = reshape_last(signals, 1, self._block_sizes(size))
        signals = backward(combine(forward(signals), conj(spectrum) if adjoint else spectrum))
        rows = reshape_last(signals, depth, [size(self, -1)])
        return cast(matrices.matrix_transpose(rows), self.dtype)

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._filtered(emit.Mul, x, adjoint)

    def _apply_inverse(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._filtered(emit.RealDiv, x, adjoint)

    def _eigvals(self) -> Tensor:
        return reshape_last(self._spectrum, self.block_depth, [size(self, -1)])

    def _diag_part(self) -> Tensor:
        return self._filled(emit.Mean(self._eigvals(), -1, keep_dims=True), size(self, -1))


class LinearOperatorCirculant(Circulant):
    """Circular convolution with the kernel whose Fourier transform is `spectrum`."""

    block_depth = 1


class LinearOperatorCirculant2D(Circulant):
    """`LinearOperatorCirculant` for vectors that are flattened images."""

    block_depth = 2


class LinearOperatorCirculant3D(Circulant):
    """`LinearOperatorCirculant` for vectors that are flattened volumes."""

    block_depth = 3


CIRCULANTS = {
    1: LinearOperatorCirculant,
    2: LinearOperatorCirculant2D,
    3: LinearOperatorCirculant3D,
}


class LinearOperatorToeplitz(Structured):
    """The square matrix with constant diagonals, and this first column and row.

    The corner is `col[0]`, so `row[0]` is never read.
    """

    _event_ranks: ClassVar = {"_col": 1, "_row": 1}
    col, row = argument("col"), argument("row")

    def __init__(
        self,
        col: Any,
        row: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorToeplitz",
    ) -> None:
        self._col, self._row = kept(col, "col", 1), kept(row, "row", 1)
        super().__init__(
            self._row.dtype,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )
        self._imply(is_square=True)
        require_fit(self, -1, self._col.shape, -1)

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return size(self._col, -1), size(self._row, -1)

    def _kernel(self) -> Tensor:
        """The first column of a circulant of twice the size, which has this one as its corner."""
        gap = emit.ZerosLike(self._col[..., :1])
        return joined([self._col, gap, self._row[..., :0:-1]], -1, rank=1)

    def _apply(self, x: Tensor, adjoint: bool) -> Any:
        circulant = LinearOperatorCirculant(emit.FFT(_as_complex(self._kernel())), self.dtype)
        product = circulant.matmul(emit.ConcatV2([x, emit.ZerosLike(x)], -2), adjoint)
        return product[..., : size(self, -1), :]

    def _to_dense(self) -> Tensor:
        kernel, steps = self._kernel(), emit.Range(0, size(self, -1), 1)
        return emit.GatherV2(kernel, (steps[:, None] - steps) % size(kernel, -1), -1)

    def _diag_part(self) -> Tensor:
        return self._filled(self._col[..., :1], size(self, -1))
