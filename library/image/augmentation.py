"""Random changes to images, which with equal seeds are TensorFlow's.

A stateless function takes a seed of two integers, and its result depends on nothing else.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import unary_elementwise
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import int32
from ..random.basic import pick_seeds, stateless_uniform, uniform
from .arguments import HEIGHT, WIDTH, as_images, require, static_if_known
from .codecs import adjust_jpeg_quality
from .colors import adjust_brightness, adjust_contrast, adjust_hue, adjust_saturation

# `uniform` or `stateless_uniform`, with its seed.
Draw = Callable[..., Tensor]


def _stateful(seed: int | None) -> Draw:
    return functools.partial(uniform, seed=seed)


def _stateless(seed: Any) -> Draw:
    return functools.partial(stateless_uniform, seed=seed)


def _flip(image: Any, axis: int, draw: Draw) -> Tensor:
    image = as_images(image)
    coins = draw(emit.Shape(image)[:HEIGHT])[..., None, None, None]
    # TensorFlow flips a single image for a low draw, but those of a batch for a high one.
    is_flipped = emit.SelectV2(emit.Rank(image) == 3, coins < 0.5, coins > 0.5)
    flipped = emit.SelectV2(is_flipped, emit.ReverseV2(image, [axis]), image)
    return emit.EnsureShape(flipped, shape=image.shape)


def random_flip_left_right(image: Any, seed: int | None = None) -> Tensor:
    """Reverse the columns of each image with a chance of one half."""
    return _flip(image, WIDTH, _stateful(seed))


def stateless_random_flip_left_right(image: Any, seed: Any) -> Tensor:
    """`random_flip_left_right`, as a pure function of the seed."""
    return _flip(image, WIDTH, _stateless(seed))


def random_flip_up_down(image: Any, seed: int | None = None) -> Tensor:
    """Reverse the rows of each image with a chance of one half."""
    return _flip(image, HEIGHT, _stateful(seed))


def stateless_random_flip_up_down(image: Any, seed: Any) -> Tensor:
    """`random_flip_up_down`, as a pure function of the seed."""
    return _flip(image, HEIGHT, _stateless(seed))


def _crop(value: Any, size: Any, draw: Draw, name: str | None) -> Tensor:
    value, size = convert_to_tensor(value), convert_to_tensor(size, int32)
    shape = emit.Shape(value)
    require(emit.All(size <= shape, 0), "`size` must fit in the value's shape", size, shape)
    offset = draw(emit.Shape(shape), maxval=int32.max, dtype=int32) % (shape - size + 1)
    return emit.Slice(value, offset, size, name=name)


def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """A block from a random place in the tensor. `size` has an element for every axis."""
    return _crop(value, size, _stateful(seed), name)


def stateless_random_crop(value: Any, size: Any, seed: Any, name: str | None = None) -> Tensor:
    """`random_crop`, as a pure function of the seed."""
    return _crop(value, size, _stateless(seed), name)


def _delta(max_delta: Any, draw: Draw) -> Tensor:
    require(static_if_known(max_delta) >= 0, "`max_delta` must not be negative", max_delta)
    return draw([], minval=-max_delta, maxval=max_delta)


@unary_elementwise
def random_brightness(image: Any, max_delta: Any, seed: int | None = None) -> Tensor:
    """`adjust_brightness` by one amount in [-max_delta, max_delta)."""
    return adjust_brightness(image, _delta(max_delta, _stateful(seed)))


@unary_elementwise
def stateless_random_brightness(image: Any, max_delta: Any, seed: Any) -> Tensor:
    """`random_brightness`, as a pure function of the seed."""
    return adjust_brightness(image, _delta(max_delta, _stateless(seed)))


def _hue_delta(max_delta: Any, draw: Draw) -> Tensor:
    require(static_if_known(max_delta) <= 0.5, "`max_delta` must be at most 0.5", max_delta)
    return _delta(max_delta, draw)


def random_hue(image: Any, max_delta: Any, seed: int | None = None) -> Tensor:
    """`adjust_hue` by one amount in [-max_delta, max_delta)."""
    return adjust_hue(image, _hue_delta(max_delta, _stateful(seed)))


def stateless_random_hue(image: Any, max_delta: Any, seed: Any) -> Tensor:
    """`random_hue`, as a pure function of the seed."""
    return adjust_hue(image, _hue_delta(max_delta, _stateless(seed)))


def _factor(lower: Any, upper: Any, draw: Draw) -> Tensor:
    low, high = static_if_known(lower), static_if_known(upper)
    require(low >= 0, "`lower` must not be negative", lower)
    require(low < high, "`lower` must be less than `upper`", lower, upper)
    return draw([], minval=lower, maxval=upper)


def random_contrast(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Tensor:
    """`adjust_contrast` by one factor in [lower, upper)."""
    return adjust_contrast(image, _factor(lower, upper, _stateful(seed)))


def stateless_random_contrast(image: Any, lower: Any, upper: Any, seed: Any) -> Tensor:
    """`random_contrast`, as a pure function of the seed."""
    return adjust_contrast(image, _factor(lower, upper, _stateless(seed)))


def random_saturation(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Tensor:
    """`adjust_saturation` by one factor in [lower, upper)."""
    return adjust_saturation(image, _factor(lower, upper, _stateful(seed)))


def stateless_random_saturation(image: Any, lower: Any, upper: Any, seed: Any = None) -> Tensor:
    """`random_saturation`, as a pure function of the seed."""
    return adjust_saturation(image, _factor(lower, upper, _stateless(seed)))


def _quality(least: Any, most: Any, draw: Draw) -> Tensor:
    low, high = static_if_known(least), static_if_known(most)
    claim = "`min_jpeg_quality` and `max_jpeg_quality` must be in [0, 100], and in rising order"
    for holds in (low >= 0, low < high, high <= 100):
        require(holds, claim, least, most)
    return draw([], minval=least, maxval=most, dtype=int32)


def random_jpeg_quality(
    image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: int | None = None
) -> Tensor:
    """`adjust_jpeg_quality` to a quality in [min_jpeg_quality, max_jpeg_quality)."""
    quality = _quality(min_jpeg_quality, max_jpeg_quality, _stateful(seed))
    return adjust_jpeg_quality(image, quality)


def stateless_random_jpeg_quality(
    image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: Any
) -> Tensor:
    """`random_jpeg_quality`, as a pure function of the seed."""
    quality = _quality(min_jpeg_quality, max_jpeg_quality, _stateless(seed))
    return adjust_jpeg_quality(image, quality)


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = 0,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """A random crop that covers enough of one of the boxes, or else the whole image.

    Returns `begin` and `size` for `slice`, and `bboxes` for `draw_bounding_boxes`.
    With a seed of 0 the crops are unpredictable, whatever the global seed.
    """
    seed, seed2 = pick_seeds(seed) if seed else (0, 0)
    return emit.SampleDistortedBoundingBoxV2(
        image_size,
        bounding_boxes,
        min_object_covered,
        seed=seed,
        seed2=seed2,
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        name=name,
    )


def stateless_sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: Any,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """`sample_distorted_bounding_box`, as a pure function of the seed."""
    ranges = {"aspect_ratio_range": aspect_ratio_range, "area_range": area_range}
    return emit.StatelessSampleDistortedBoundingBox(
        image_size,
        bounding_boxes,
        min_object_covered,
        seed,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        name=name,
        **ranges,
    )
