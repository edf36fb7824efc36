"""Ops on the colors of images, whose last axis is the channels. A hue is a fraction of a turn."""

from __future__ import annotations

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import FLOATS, DType
from ...graph.errors import ShapeError
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    NoGradient,
    Op,
    Shape,
    register_op,
)
from ..core.batching import leading
from ..core.elementwise import widen
from ..core.shape_rules import require_rank

_IMAGES = {"images": "T"}
_OUTPUT = {"output": "T"}
_ADJUSTABLE = (dtypes.float16, dtypes.float32)


def _hue(xp: Namespace, rgb: Array) -> Array:
    red, green, blue = xp.split(rgb, 3, -1)
    value, spread = rgb.max(-1, keepdims=True), xp.ptp(rgb, -1, keepdims=True)
    sixths = xp.select(
        [spread == 0, red == value, green == value],
        [xp.zeros_like(red), (green - blue) / spread, (blue - red) / spread + 2],
        (red - green) / spread + 4,
    )
    return xp.where(sixths < 0, sixths + 6, sixths) / 6


def _saturation(xp: Namespace, rgb: Array) -> Array:
    value = rgb.max(-1, keepdims=True)
    return xp.where(value > 0, xp.ptp(rgb, -1, keepdims=True) / value, 0)


def _colored(xp: Namespace, hue: Array, value: Array, spread: Array) -> Array:
    """The color of this hue whose channels range from `value` down by `spread`."""
    sixths = hue * 6
    pure = xp.concatenate([abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)], -1)
    return value - spread * (1 - xp.clip(pure, 0, 1))


class _OfColors(Op):
    T: DType = dtypes.float32

    batch = leading(0)

    def shape(self, images: Shape, *amounts: Shape) -> Shape:
        require_rank(0, *amounts)
        if images.with_rank_at_least(3 if amounts else 1)[-1] not in (None, 3):
            raise ShapeError(f"the images must have 3 channels, but have shape {images}")
        return images[:-1] + Shape([3])


@register_op(inputs=_IMAGES, outputs=_OUTPUT, T=FLOATS)
class RGBToHSV(_OfColors):
    """Red, green and blue as hue, saturation and value."""

    def kernel(self, xp: Namespace, images: Array) -> Array:
        rgb = widen(images)
        return xp.concatenate([_hue(xp, rgb), _saturation(xp, rgb), rgb.max(-1, keepdims=True)], -1)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        (rgb,) = node.inputs
        for_hue, for_saturation, for_value = (upstream[..., i : i + 1] for i in range(3))
        one, zero = np.array([1, 0], self.T.numpy)
        is_max = emit.OneHot(emit.ArgMax(rgb, -1), 3, one, zero)
        is_min = emit.OneHot(emit.ArgMin(rgb, -1), 3, one, zero)
        value, least = node.outputs[0][..., 2:], emit.Min(rgb, -1, keep_dims=True)
        spread = value - least
        # The hue follows the channel after the largest, less the one before it.
        signs = emit.Roll(is_max, 1, -1) - emit.Roll(is_max, -1, -1)
        offset = emit.DivNoNan(emit.Sum(signs * rgb, -1, keep_dims=True), spread)
        hue = emit.DivNoNan(signs - offset * (is_max - is_min), 6 * spread)
        saturation = emit.DivNoNan(is_max * least - is_min * value, value * emit.Relu(value))
        return [for_hue * hue + for_saturation * saturation + for_value * is_max]


@register_op(inputs=_IMAGES, outputs=_OUTPUT, T=FLOATS)
class HSVToRGB(_OfColors, NoGradient):
    """Hue, saturation and value as red, green and blue."""

    def kernel(self, xp: Namespace, images: Array) -> Array:
        hue, saturation, value = xp.split(widen(images), 3, -1)
        return _colored(xp, hue, value, saturation * value)


@register_op(inputs={**_IMAGES, "delta": "float32"}, outputs=_OUTPUT, T=_ADJUSTABLE)
class AdjustHue(_OfColors):
    """Turns the hue of RGB images by `delta`."""

    def kernel(self, xp: Namespace, images: Array, delta: Array) -> Array:
        rgb = widen(images)
        value, spread = rgb.max(-1, keepdims=True), xp.ptp(rgb, -1, keepdims=True)
        return _colored(xp, (_hue(xp, rgb) + delta) % 1, value, spread)


@register_op(inputs={**_IMAGES, "scale": "float32"}, outputs=_OUTPUT, T=_ADJUSTABLE)
class AdjustSaturation(_OfColors):
    """Multiplies the saturation of RGB images by `scale`, keeping it in [0, 1]."""

    def kernel(self, xp: Namespace, images: Array, scale: Array) -> Array:
        rgb = widen(images)
        value, saturation = rgb.max(-1, keepdims=True), xp.clip(_saturation(xp, rgb) * scale, 0, 1)
        return _colored(xp, _hue(xp, rgb), value, saturation * value)


@register_op(inputs={**_IMAGES, "contrast_factor": "float32"}, outputs=_OUTPUT, T=_ADJUSTABLE)
class AdjustContrastv2(Op):
    """Multiplies each pixel's distance from its channel's mean over the image."""

    T: DType = dtypes.float32

    batch = leading(0)

    def shape(self, images: Shape, factor: Shape) -> Shape:
        factor.with_rank(0)
        return images.with_rank_at_least(3)

    def kernel(self, xp: Namespace, images: Array, factor: Array) -> Array:
        if not images.size:
            return images
        mean = images.mean((-3, -2), np.float64, keepdims=True).astype(np.float32)
        return (widen(images) - mean) * factor + mean

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        images, factor = node.inputs
        distances = images - emit.Mean(images, [-3, -2], keep_dims=True)
        for_factor = emit.Sum(emit.Reshape(upstream * distances, [-1]), 0)
        return [emit.AdjustContrastv2(upstream, factor), emit.Cast(for_factor, DstT=factor.dtype)]
