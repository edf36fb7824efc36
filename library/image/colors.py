"""The colors of images. Floats range over [0, 1], and integers from 0 to their dtype's maximum."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import unary_elementwise
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import REALS, as_dtype, float16, float32
from ..core.casts import cast, saturate_cast
from ..core.tensors import get_static_value
from ..linalg.matmul import tensordot
from .arguments import CHANNELS, HEIGHT, IMAGE_AXES, as_images, require, size_along

# Each row gives one new channel in terms of the old ones. The digits are TensorFlow's.
_RGB_TO_GRAY = [[0.2989, 0.587, 0.114]]
_LUMA = [0.299, 0.587, 0.114]
_RGB_TO_YIQ = [_LUMA, [0.59590059, -0.27455667, -0.32134392], [0.2115, -0.52273617, 0.31119955]]
_RGB_TO_YUV = [
    _LUMA,
    [-0.14714119, -0.28886916, 0.43601035],
    [0.61497538, -0.51496512, -0.10001026],
]
_YIQ_TO_RGB = [
    [1, 0.95598634, 0.6208248],
    [1, -0.27201283, -0.64720424],
    [1, -1.10674021, 1.70423049],
]
_YUV_TO_RGB = [[1, 0, 1.13988303], [1, -0.394642334, -0.58062185], [1, 2.03206185, 0]]


@unary_elementwise
def convert_image_dtype(
    image: Any, dtype: Any, saturate: bool = False, name: str | None = None
) -> Tensor:
    """The image in another dtype, scaled to its range, and with `saturate` clipped to it."""
    image, dtype = convert_to_tensor(image), as_dtype(dtype)
    if dtype not in REALS:
        raise AttributeError(f"`dtype` must be a float or an integer type, not {dtype.name}.")
    source, convert = image.dtype, saturate_cast if saturate else cast
    if source not in REALS:
        raise AttributeError(f"The image must hold floats or integers, not {source.name}.")
    if source is dtype:
        return emit.Identity(image, name=name)
    if source.is_integer and dtype.is_integer:
        if source.max > dtype.max:
            return convert(image // ((source.max + 1) // (dtype.max + 1)), dtype, name)
        return emit.Mul(convert(image, dtype), (dtype.max + 1) // (source.max + 1), name=name)
    if source.is_integer:
        return emit.Mul(cast(image, dtype), 1 / source.max, name=name)
    if dtype.is_integer:
        return convert(image * (dtype.max + 0.5), dtype, name)
    return cast(image, dtype, name)


def _adjusted(op: Callable[..., Tensor], image: Any, amount: Any, name: str | None) -> Tensor:
    image = convert_to_tensor(image)
    floats = image if image.dtype is float16 else convert_image_dtype(image, float32)
    return convert_image_dtype(op(floats, amount), image.dtype, saturate=True, name=name)


@unary_elementwise
def adjust_brightness(image: Any, delta: Any) -> Tensor:
    """Add `delta`, a fraction of the full range, to every value."""
    return _adjusted(lambda x, amount: x + cast(amount, x.dtype), image, delta, None)


@unary_elementwise
def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Tensor:
    """`gain * image ** gamma`, with the values taken as fractions of the full range."""
    require(gamma >= 0, "`gamma` must not be negative", gamma)
    return _adjusted(lambda x, power: gain * x**power, image, gamma, None)


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    """Multiply each pixel's distance from its channel's mean over the image."""
    return _adjusted(emit.AdjustContrastv2, images, contrast_factor, None)


def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Tensor:
    """Turn the hue of RGB images by `delta`, a fraction of a full turn in [-1, 1]."""
    if (known := get_static_value(delta)) is not None and np.any(np.abs(known) > 1):
        raise ValueError(f"`delta` must be in [-1, 1], but is {known}.")
    return _adjusted(emit.AdjustHue, image, delta, name)


def adjust_saturation(image: Any, saturation_factor: Any, name: str | None = None) -> Tensor:
    """Multiply the saturation of RGB images, keeping it in [0, 1]."""
    return _adjusted(emit.AdjustSaturation, image, saturation_factor, name)


def rgb_to_hsv(images: Any, name: str | None = None) -> Tensor:
    """Red, green and blue as hue, saturation and value."""
    return emit.RGBToHSV(images, name=name)


def hsv_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """Hue, saturation and value as red, green and blue."""
    return emit.HSVToRGB(images, name=name)


def _mixed(images: Any, rows: list[list[float]]) -> Tensor:
    tensor = convert_to_tensor(images)
    if not (tensor.dtype.is_floating or tensor.dtype.is_complex):
        raise TypeError(
            f"The images must hold floats, not {tensor.dtype.name}. Use `convert_image_dtype`."
        )
    tensor.shape.with_rank_at_least(1)
    return tensordot(tensor, np.array(rows, tensor.dtype.numpy).T, 1)


def rgb_to_grayscale(images: Any, name: str | None = None) -> Tensor:
    """The luma of red, green and blue, as one channel of the same dtype."""
    images = convert_to_tensor(images)
    gray = _mixed(convert_image_dtype(images, float32), _RGB_TO_GRAY)
    return convert_image_dtype(gray, images.dtype, name=name)


def grayscale_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """Three copies of the only channel."""
    images = convert_to_tensor(images)
    images.shape.with_rank_at_least(2)
    channels = size_along(images, CHANNELS)
    require(channels == 1, "A grayscale image must have 1 channel", channels)
    rgb = emit.ConcatV2([images] * 3, CHANNELS, name=name)
    return emit.EnsureShape(rgb, shape=images.shape[:CHANNELS].concatenate([3]))


def rgb_to_yiq(images: Any) -> Tensor:
    """Red, green and blue as luma and NTSC's two chroma channels."""
    return _mixed(images, _RGB_TO_YIQ)


def yiq_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yiq`."""
    return _mixed(images, _YIQ_TO_RGB)


def rgb_to_yuv(images: Any) -> Tensor:
    """Red, green and blue as luma and PAL's two chroma channels."""
    return _mixed(images, _RGB_TO_YUV)


def yuv_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yuv`."""
    return _mixed(images, _YUV_TO_RGB)


def per_image_standardization(image: Any) -> Tensor:
    """Each image as float32, with a mean of 0 and, unless it is almost flat, a variance of 1."""
    images = cast(as_images(image, is_any_batch=True), float32)
    centered = images - emit.Mean(images, IMAGE_AXES, keep_dims=True)
    variance = emit.Mean(emit.Square(centered), IMAGE_AXES, keep_dims=True)
    floor = 1 / cast(emit.Prod(emit.Shape(images)[HEIGHT:], 0), float32)
    # With the root taken last, a flat image has a finite gradient.
    return centered / emit.Sqrt(emit.Maximum(variance, floor))
