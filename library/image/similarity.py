"""How alike two images are. Axes before the last three broadcast, and remain in the result."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import float32
from ...graph.shapes import broadcast
from ..core.casts import cast
from .arguments import CHANNELS, HEIGHT, IMAGE_AXES, WIDTH, require, size_along
from .colors import convert_image_dtype

# The weight of each scale in Wang, Simoncelli and Bovik (2003), from the finest.
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)


def _comparable(a: Any, b: Any, max_val: Any) -> list[Tensor]:
    """The images and their range of values, all scaled to float32."""
    a, b = convert_to_tensor(a), convert_to_tensor(b)
    shapes = [x.shape.with_rank_at_least(3) for x in (a, b)]
    claim = "The images must have the same height, width and channels"
    require(shapes[0][HEIGHT:].is_compatible_with(shapes[1][HEIGHT:]), claim, *shapes)
    broadcast(*shapes)
    if not all(shape[HEIGHT:].is_fully_defined() for shape in shapes):
        first, second = emit.Shape(a), emit.Shape(b)
        require(emit.All(first[HEIGHT:] == second[HEIGHT:], 0), claim, first, second)
    return [convert_image_dtype(x, float32) for x in (a, b, cast(max_val, a.dtype))]


def psnr(a: Any, b: Any, max_val: Any, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio in decibels, for pixels whose range is `max_val`."""
    a, b, peak = _comparable(a, b, max_val)
    error = emit.Mean(emit.SquaredDifference(a, b), IMAGE_AXES)
    return emit.Mul(2 * emit.Log(peak) - emit.Log(error), 10 / math.log(10), name=name)


def _as_one_batch(apply: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """Apply a function of 4-D batches to images that have any number of leading axes."""
    if images.shape.rank == 4:
        return apply(images)
    sizes = [size_along(images, axis) for axis in IMAGE_AXES]
    result = apply(emit.Reshape(images, [-1, *sizes]))
    shape = emit.ConcatV2([emit.Shape(images)[:HEIGHT], emit.Shape(result)[1:]], 0)
    return emit.Reshape(result, shape)


def _blurred(images: Tensor, size: int, sigma: float) -> Tensor:
    """The Gaussian mean of each whole window, taken down the rows and then along them."""
    squares = (np.arange(size) - (size - 1) / 2) ** 2
    bell = np.exp((squares.min() - squares) / (2 * sigma**2))
    weights, copies = (bell / bell.sum()).astype(np.float32), size_along(images, CHANNELS)
    for shape in ((size, 1, 1, 1), (1, size, 1, 1)):
        taps = emit.Tile(weights.reshape(shape), [1, 1, copies, 1])
        images = emit.DepthwiseConv2dNative(images, taps, strides=[1] * 4, padding="VALID")
    return images


def _halved(images: Tensor) -> Tensor:
    return emit.AvgPool(images, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")


def _similarities(
    x: Tensor, y: Tensor, peak: Tensor, size: int, sigma: float, k1: Any, k2: Any
) -> tuple[Tensor, Tensor]:
    """For each window and channel, how alike the luminance is, and the contrast and structure."""
    size, sigma = int(size), float(sigma)
    require(size > 0 and sigma != 0, "The filter needs a positive size and a sigma", size, sigma)
    sides = emit.Shape(x)[HEIGHT:CHANNELS]
    claim = "The height and width must be at least `filter_size` at every scale"
    require(emit.All(sides >= size, 0), claim, sides, size)
    mean = functools.partial(_as_one_batch, functools.partial(_blurred, size=size, sigma=sigma))
    mean_x, mean_y = mean(x), mean(y)
    cross, squares = 2 * mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    covariance, variances = 2 * mean(x * y) - cross, mean(x * x + y * y) - squares
    c1, c2 = emit.Square(k1 * peak), emit.Square(k2 * peak)
    return (cross + c1) / (squares + c1), (covariance + c2) / (variances + c2)


def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: Any = 0.01,
    k2: Any = 0.03,
    return_index_map: bool = False,
) -> Tensor:
    """The structural similarity, which is 1 for equal images, or its value in each window."""
    x, y, peak = _comparable(img1, img2, max_val)
    luminance, structure = _similarities(x, y, peak, filter_size, filter_sigma, k1, k2)
    return emit.Mean(luminance * structure, CHANNELS if return_index_map else IMAGE_AXES)


def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Sequence[float] = _SCALE_WEIGHTS,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: Any = 0.01,
    k2: Any = 0.03,
) -> Tensor:
    """The structural similarity over a scale for each power, each half as large as the last."""
    x, y, peak = _comparable(img1, img2, max_val)
    require(len(power_factors) > 0, "`power_factors` must not be empty", power_factors)
    scores = []
    for scale in range(len(power_factors)):
        if scale:
            x, y = _as_one_batch(_halved, x), _as_one_batch(_halved, y)
        luminance, structure = _similarities(x, y, peak, filter_size, filter_sigma, k1, k2)
        is_coarsest = scale == len(power_factors) - 1
        scores.append(
            emit.Mean(luminance * structure if is_coarsest else structure, [HEIGHT, WIDTH])
        )
    weighted = emit.Pow(emit.Relu(emit.Pack(scores, axis=-1)), power_factors)
    return emit.Mean(emit.Prod(weighted, -1), CHANNELS)
