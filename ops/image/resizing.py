"""Ops that resample images, which are [batch, height, width, channels].

Each axis is resampled on its own. Positions are worked out in float32, as in TensorFlow, since
their rounding decides which pixels are read.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import FLOATS, REALS
from ...graph.errors import ShapeError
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
)
from ..core.batching import over_examples
from ..core.elementwise import widen

_TO_SIZE = {"images": "T", "size": "int32"}
_TO_ORIGINAL = {"grads": "float32", "original_image": "T"}
_PLACEMENT = {"scale": "float32", "translation": "float32"}
_RESIZED = {"resized_images": "float32"}
_OUTPUT = {"output": "T"}

# Bicubic weights are tabulated in TensorFlow, at this many steps between two pixels.
_CUBIC_STEPS = 1024

# The source pixels of each new one, and their weights: two arrays of [taps, new size].
Taps = tuple[Array, Array]


def _resample(xp: Namespace, x: Array, axes: Sequence[Taps]) -> Array:
    for axis, (sources, weights) in enumerate(axes, 1):
        weights = weights.astype(x.dtype).reshape(*weights.shape, *[1] * (3 - axis))
        # Without its unused taps, a resize to the same size leaves infinities as they are.
        used = [tap for tap, row in enumerate(weights) if row.any()] or [0]
        x = sum(x.take(sources[tap], axis, mode="clip") * weights[tap] for tap in used)
    return x


def _spread(xp: Namespace, y: Array, axes: Sequence[Taps], sizes: Sequence[int]) -> Array:
    """The transpose of `_resample`."""
    for axis, (sources, weights) in enumerate(axes, 1):
        y = xp.moveaxis(y, axis, 0)
        shares = y * weights.astype(y.dtype)[..., None, None, None]
        blank = xp.zeros((sizes[axis - 1], *y.shape[1:]), y.dtype)
        y = xp.moveaxis(xp.scatter(blank, sources, shares, "add"), 0, axis)
    return y


def _resized_shape(images: Shape, size: Shape) -> Shape:
    batch, height, width, channels = images.with_rank(4)
    if 0 in (height, width, *size.with_rank(2)):
        raise ShapeError(f"cannot resize {images} to {size}: heights and widths must be positive")
    return Shape([batch, *size.with_rank(2), channels])


def _original_shape(grads: Shape, original: Shape) -> Shape:
    return _resized_shape(grads, original.with_rank(4)[1:3]).merge_with(original)


def _size_of(emit: Builder, images: GradValue) -> GradValue:
    size = images.shape[1:3]
    return size.as_list() if size.is_fully_defined() else emit.Shape(images)[1:3]


def _normalized(weights: Array) -> Array:
    totals = weights.sum(0)
    return weights / np.where(totals == 0, 1, totals)


class _Resampling(Op):
    align_corners: bool = False

    def scale(self, old: int, new: int) -> Array:
        shared = self.align_corners and new > 1
        return np.float32(old - shared) / np.float32(new - shared)

    def taps(self, old: int, new: int) -> Taps:
        raise NotImplementedError

    def both_axes(self, old: Sequence[int], new: Sequence[int]) -> list[Taps]:
        return list(map(self.taps, old, new))

    def check_attrs(self) -> None:
        if self.align_corners and self.attrs.get("half_pixel_centers"):
            raise ShapeError("align_corners and half_pixel_centers exclude each other")


class _Interpolating(_Resampling):
    half_pixel_centers: bool = False

    # The name of the forward op. That of its gradient adds "Grad".
    family: ClassVar[str]

    def sibling(self, emit: Builder, suffix: str, *inputs: GradValue) -> GradValue:
        grid = {name: self.attrs[name] for name in ("align_corners", "half_pixel_centers")}
        return getattr(emit, self.family + suffix)(*inputs, **grid)

    def places(self, old: int, new: int) -> Array:
        """Where the new pixels lie among the old ones."""
        half = 0.5 * self.half_pixel_centers
        return (np.arange(new, dtype=np.float32) + half) * self.scale(old, new) - half


class _Linear(_Interpolating):
    family = "ResizeBilinear"

    def taps(self, old: int, new: int) -> Taps:
        places = self.places(old, new)
        sources = np.stack([np.floor(places), np.ceil(places)]).astype(np.intp)
        return sources.clip(0, old - 1), np.stack([1 - places % 1, places % 1])


def _keys_cubic(distance: Array, a: float = -0.5) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.select([distance < 1, distance < 2], [near, far])


class _Cubic(_Interpolating):
    family = "ResizeBicubic"

    def taps(self, old: int, new: int) -> Taps:
        places, offsets = self.places(old, new), np.arange(-1, 3)[:, None]
        sources = np.floor(places).astype(np.intp) + offsets
        distances = abs(np.rint(places % 1 * _CUBIC_STEPS) / _CUBIC_STEPS - offsets)
        inside = sources.clip(0, old - 1)
        if self.half_pixel_centers:
            return inside, _normalized(_keys_cubic(distances) * (inside == sources))
        return inside, _keys_cubic(distances, -0.75)


class _Nearest(_Interpolating):
    family = "ResizeNearestNeighbor"

    def taps(self, old: int, new: int) -> Taps:
        pixels = np.arange(new, dtype=np.float32) + 0.5 * self.half_pixel_centers
        places = (pixels * self.scale(old, new)).astype(np.float64) + 0.5 * self.align_corners
        return np.minimum(places.astype(np.intp), old - 1)[None], np.ones((1, new))


class _ToSize(_Resampling):
    static = ("size",)
    batch = over_examples(0)

    def shape(self, images: Shape, size: TensorType) -> Shape:
        self.check_attrs()
        return _resized_shape(images, size.as_shape())

    def kernel(self, xp: Namespace, images: Array, size: Array) -> Array:
        axes = self.both_axes(images.shape[1:3], size.tolist())
        return _resample(xp, images.astype(np.float32), axes)


class _Smooth(_Interpolating, _ToSize):
    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.sibling(emit, "Grad", upstream, node.inputs[0])]


class _SmoothGrad(_Interpolating):
    batch = over_examples(0, 1)

    def shape(self, grads: Shape, original: Shape) -> Shape:
        self.check_attrs()
        return _original_shape(grads, original)

    def kernel(self, xp: Namespace, grads: Array, original: Array) -> Array:
        sizes = original.shape[1:3]
        return _spread(xp, grads, self.both_axes(sizes, grads.shape[1:3]), sizes)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.sibling(emit, "", upstream, _size_of(emit, node.inputs[0]))]


@register_op(inputs=_TO_SIZE, outputs=_RESIZED, T=REALS)
class ResizeBilinear(_Linear, _Smooth):
    """Interpolates between the four nearest pixels."""


@register_op(inputs=_TO_ORIGINAL, outputs=_OUTPUT, T=FLOATS)
class ResizeBilinearGrad(_Linear, _SmoothGrad):
    """The transpose of ResizeBilinear."""


@register_op(inputs=_TO_SIZE, outputs=_RESIZED, T=REALS)
class ResizeBicubic(_Cubic, _Smooth):
    """Interpolates between the sixteen nearest pixels."""


@register_op(inputs=_TO_ORIGINAL, outputs=_OUTPUT, T=FLOATS)
class ResizeBicubicGrad(_Cubic, _SmoothGrad):
    """The transpose of ResizeBicubic."""


@register_op(inputs=_TO_SIZE, outputs={"resized_images": "T"}, T=REALS)
class ResizeNearestNeighbor(_Nearest, _ToSize):
    """Copies the nearest pixel."""

    def kernel(self, xp: Namespace, images: Array, size: Array) -> Array:
        (rows, _), (columns, _) = self.both_axes(images.shape[1:3], size.tolist())
        return images[:, rows[0]][:, :, columns[0]]

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.sibling(emit, "Grad", upstream, _size_of(emit, node.inputs[0]))]


@register_op(inputs={"grads": "T", "size": "int32"}, outputs=_OUTPUT, T=REALS)
class ResizeNearestNeighborGrad(_Nearest, _ToSize):
    """The transpose of ResizeNearestNeighbor, for original images of this size."""

    def kernel(self, xp: Namespace, grads: Array, size: Array) -> Array:
        sizes = size.tolist()
        return _spread(xp, widen(grads), self.both_axes(sizes, grads.shape[1:3]), sizes)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.sibling(emit, "", upstream, _size_of(emit, node.inputs[0]))]


@register_op(inputs=_TO_SIZE, outputs=_RESIZED, T=REALS)
class ResizeArea(_ToSize):
    """Averages the pixels that each new one covers. As in TensorFlow, it has no gradient."""

    def taps(self, old: int, new: int) -> Taps:
        scale = self.scale(old, new)
        edges = np.arange(new + 1, dtype=np.float32) * scale
        sources = edges[:-1].astype(np.intp) + np.arange(int(scale) + 2)[:, None]
        covered = np.minimum(sources + 1, edges[1:]) - np.maximum(sources, edges[:-1])
        return sources.clip(0, old - 1), covered.clip(0) / scale


def _lanczos(radius: int) -> tuple[float, Callable[[Array], Array]]:
    return radius, lambda d: np.sinc(d) * np.sinc(d / radius) * (d <= radius)


def _mitchell_cubic(d: Array) -> Array:
    near, far = (7 / 6 * d - 2) * d**2 + 8 / 9, ((-7 / 18 * d + 2) * d - 10 / 3) * d + 16 / 9
    return np.select([d < 1, d < 2], [near, far])


# Each filter's radius, and its weight as a function of the distance.
_FILTERS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    "lanczos1": _lanczos(1),
    "lanczos3": _lanczos(3),
    "lanczos5": _lanczos(5),
    "gaussian": (1.5, lambda d: np.exp(-2 * d**2) * (d < 1.5)),
    "box": (1, lambda d: np.select([d < 0.5, d == 0.5], [1.0, 0.5])),
    "triangle": (1, lambda d: np.maximum(1 - d, 0)),
    "keyscubic": (2, _keys_cubic),
    "mitchellcubic": (2, _mitchell_cubic),
}


class _Filtering(Op):
    kernel_type: str = "lanczos3"
    antialias: bool = True

    static = ("size", "scale", "translation")

    def check_placement(self, scale: TensorType, translation: TensorType) -> None:
        if self.kernel_type.lower() not in _FILTERS:
            raise ShapeError(f"kernel_type {self.kernel_type!r} is not one of {list(_FILTERS)}")
        scale.shape.assert_is_compatible_with([2])
        translation.shape.assert_is_compatible_with([2])
        if scale.value is not None and not (scale.value > 0).all():
            raise ShapeError(f"the scales must be positive, but are {scale.value}")

    def taps(self, old: int, new: int, scale: Array, translation: Array) -> Taps:
        radius, weigh = _FILTERS[self.kernel_type.lower()]
        step = 1 / scale
        stretch = max(step, np.float32(1)) if self.antialias else np.float32(1)
        places = (np.arange(new, dtype=np.float32) + 0.5) * step - translation * step
        first = np.ceil(places - radius * stretch - 0.5).clip(0, old - 1).astype(np.intp)
        sources = first + np.arange(int(min(2 * np.ceil(radius * stretch) + 1, old)))[:, None]
        weights = weigh(abs((sources.astype(np.float32) + 0.5 - places) * (1 / stretch)))
        is_inside = (sources < old) & (places >= 0) & (places <= old)
        return sources.clip(0, old - 1), _normalized(weights * is_inside)

    def sibling(self, emit: Builder, name: str, node: Applied, *inputs: GradValue) -> GradValue:
        attrs = {"kernel_type": self.kernel_type, "antialias": self.antialias}
        return getattr(emit, name)(*inputs, *node.inputs[2:], **attrs)


@register_op(inputs={**_TO_SIZE, **_PLACEMENT}, outputs=_RESIZED, T=REALS)
class ScaleAndTranslate(_Filtering):
    """Resamples with a filter, which `antialias` widens when the image shrinks."""

    batch = over_examples(0)

    def shape(self, images: Shape, size: TensorType, *placement: TensorType) -> Shape:
        self.check_placement(*placement)
        return _resized_shape(images, size.as_shape())

    def kernel(self, xp: Namespace, images: Array, size: Array, *placement: Array) -> Array:
        axes = list(map(self.taps, images.shape[1:3], size.tolist(), *placement))
        return _resample(xp, images.astype(np.float32), axes)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        images = emit.Cast(node.inputs[0], DstT=dtypes.float32)
        spread = self.sibling(emit, "ScaleAndTranslateGrad", node, upstream, images)
        return [emit.Cast(spread, DstT=self.T)]


@register_op(
    inputs={"grads": "T", "original_image": "T", **_PLACEMENT}, outputs=_OUTPUT, T=[dtypes.float32]
)
class ScaleAndTranslateGrad(_Filtering):
    """The transpose of ScaleAndTranslate."""

    batch = over_examples(0, 1)

    def shape(self, grads: Shape, original: Shape, *placement: TensorType) -> Shape:
        self.check_placement(*placement)
        return _original_shape(grads, original)

    def kernel(self, xp: Namespace, grads: Array, original: Array, *placement: Array) -> Array:
        sizes = original.shape[1:3]
        return _spread(xp, grads, list(map(self.taps, sizes, grads.shape[1:3], *placement)), sizes)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        size = _size_of(emit, node.inputs[0])
        return [self.sibling(emit, "ScaleAndTranslate", node, upstream, size)]
