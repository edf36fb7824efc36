"""Discrete Fourier transforms over the last one, two or three axes."""

from __future__ import annotations

from typing import Any, ClassVar

from ...graph import dtypes
from ...graph.dtypes import COMPLEXES, DType
from ...graph.errors import DTypeError, ShapeError
from ...graph.shapes import Dim
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Op,
    Shape,
    TensorType,
    register_op,
    shape_of,
)
from ..core.batching import leading


class _Transform(Op):
    Tcomplex: DType = dtypes.complex64

    rank: ClassVar[int]

    batch = leading(0)

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(range(-self.rank, 0))

    def inverse(self, emit: Builder, *inputs: GradValue) -> GradValue:
        name = self.name[1:] if self.name.startswith("I") else f"I{self.name}"
        return getattr(emit, name)(*inputs, **self.attrs)

    def points(self, emit: Builder, signal: GradValue) -> GradValue:
        """How many elements of a signal each transform covers."""
        count = signal.shape[-self.rank :].num_elements()
        if count is None:
            return emit.Cast(emit.Prod(emit.Shape(signal)[-self.rank :], 0), DstT=self.Tcomplex)
        return count


class _Complex(_Transform):
    def shape(self, x: Shape) -> Shape:
        return x.with_rank_at_least(self.rank)


class _Forward(_Complex):
    def kernel(self, xp: Namespace, x: Array) -> Array:
        return xp.fft.fftn(x, axes=self.axes) if x.size else x

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.inverse(emit, upstream) * self.points(emit, upstream)]


class _Inverse(_Complex):
    def kernel(self, xp: Namespace, x: Array) -> Array:
        return xp.fft.ifftn(x, axes=self.axes) if x.size else x

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.inverse(emit, upstream) / self.points(emit, upstream)]


def _halved(lengths: list[Dim]) -> list[Dim]:
    """The shape of a real signal's spectrum, of which the other half is a mirror image."""
    return [*lengths[:-1], lengths[-1] and lengths[-1] // 2 + 1]


class _Real(_Transform):
    Treal: DType = dtypes.float32

    static = ("fft_length",)

    def sizes(self, lengths: list[Dim]) -> tuple[list[Dim], list[Dim]]:
        """The sizes that are read from the input, and those of the result."""
        raise NotImplementedError

    def shape(self, x: Shape, fft_length: TensorType) -> Shape:
        if self.Tcomplex.real_dtype is not self.Treal:
            raise DTypeError(f"{self.Treal.name} does not go with {self.Tcomplex.name}")
        fft_length.shape.assert_is_compatible_with([self.rank])
        needed, result = self.sizes(fft_length.as_shape().with_rank(self.rank).as_list())
        inner = x.with_rank_at_least(self.rank)[-self.rank :].with_rank(self.rank)
        if any(size and need and size < need for size, need in zip(inner, needed, strict=True)):
            raise ShapeError(f"the last sizes of the input must be at least {needed}, not {inner}")
        return x[: -self.rank] + result

    def transform(self, xp: Namespace, function: Any, x: Array, fft_length: Array) -> Array:
        lengths = fft_length.tolist()
        if not x.size or 0 in lengths:
            dims = (*x.shape[: -self.rank], *self.sizes(lengths)[1])
            return xp.zeros(dims, self.output_dtypes[0].numpy)
        return function(x, lengths, self.axes)

    def multiplicity(self, emit: Builder, fft_length: GradValue) -> GradValue:
        """How often each bin of the half spectrum occurs in the whole one."""
        length = fft_length[-1]
        bins = emit.Range(0, emit.Minimum(length // 2 + 1, length), 1)
        is_mirrored = emit.LogicalAnd(bins > 0, 2 * bins < length)
        return emit.Cast(emit.Cast(is_mirrored, DstT=dtypes.int32) + 1, DstT=self.Tcomplex)

    def uncropped(self, emit: Builder, gradient: GradValue, x: GradValue) -> GradValue:
        """The gradient, with zeros for the elements that the transform did not read."""
        if x.shape.is_fully_defined() and x.shape == gradient.shape:
            return gradient
        sizes = shape_of(emit, x)
        missing = emit.Maximum(emit.Sub(sizes, emit.Shape(gradient)), 0)
        padded = emit.Pad(gradient, emit.Pack([emit.ZerosLike(missing), missing], axis=1))
        # An empty input is not padded, but cropped.
        return emit.Slice(padded, emit.ZerosLike(missing), sizes)


class _FromReal(_Real):
    def sizes(self, lengths: list[Dim]) -> tuple[list[Dim], list[Dim]]:
        return lengths, _halved(lengths)

    def kernel(self, xp: Namespace, x: Array, fft_length: Array) -> Array:
        return self.transform(xp, xp.fft.rfftn, x, fft_length)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x, lengths = node.inputs
        weights = emit.Cast(emit.Prod(lengths, 0), DstT=self.Tcomplex)
        weights /= self.multiplicity(emit, lengths)
        return [self.uncropped(emit, self.inverse(emit, upstream * weights, lengths), x)]


class _ToReal(_Real):
    def sizes(self, lengths: list[Dim]) -> tuple[list[Dim], list[Dim]]:
        return _halved(lengths), lengths

    def kernel(self, xp: Namespace, x: Array, fft_length: Array) -> Array:
        return self.transform(xp, xp.fft.irfftn, x, fft_length)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x, lengths = node.inputs
        weights = self.multiplicity(emit, lengths) / self.points(emit, upstream)
        return [self.uncropped(emit, self.inverse(emit, upstream, lengths) * weights, x)]


def _register(name: str, base: type[_Transform], source: str, result: str, doc: str) -> None:
    inputs = {"input": source}
    allowed: dict[str, Any] = {"Tcomplex": COMPLEXES}
    if issubclass(base, _Real):
        inputs["fft_length"] = "int32"
        allowed["Treal"] = (dtypes.float32, dtypes.float64)
    for rank, suffix in enumerate(["", "2D", "3D"], 1):
        definition = type(name + suffix, (base,), {"rank": rank, "__doc__": doc.format(rank)})
        register_op(inputs=inputs, outputs={"output": result}, **allowed)(definition)


_register("FFT", _Forward, "Tcomplex", "Tcomplex", "The {}-D Fourier transform.")
_register("IFFT", _Inverse, "Tcomplex", "Tcomplex", "The inverse {}-D Fourier transform.")
_register("RFFT", _FromReal, "Treal", "Tcomplex", "Half the {}-D spectrum of a real signal.")
_register("IRFFT", _ToReal, "Tcomplex", "Treal", "The real {}-D signal with this half spectrum.")
