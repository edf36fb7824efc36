"""Flips, turns, crops and pads of an image, or of a batch of them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import float32, float64, int32
from ...tracing.autograph.cond_while import switch_case
from ..core.casts import cast
from ..core.tensors import get_static_value, is_tensor
from .arguments import (
    HEIGHT,
    WIDTH,
    as_images,
    as_ranked_images,
    require,
    size_along,
    static_if_known,
)
from .resize_crop import ResizeMethod, resize

# A height and a width, or a row and a column. Each is a Python integer or a tensor.
Pair = Sequence[Any]


def flip_left_right(image: Any) -> Tensor:
    """The image with its columns in reverse order."""
    return emit.ReverseV2(as_images(image), [WIDTH])


def flip_up_down(image: Any) -> Tensor:
    """The image with its rows in reverse order."""
    return emit.ReverseV2(as_images(image), [HEIGHT])


def _transposed(image: Tensor) -> Tensor:
    if image.shape.rank is not None:
        return emit.Transpose(image, [1, 0, 2] if image.shape.rank == 3 else [0, 2, 1, 3])
    axes = emit.Range(0, emit.Rank(image), 1)
    swapped = emit.AddV2(axes[HEIGHT:], [1, -1, 0])
    return emit.Transpose(image, emit.ConcatV2([axes[:HEIGHT], swapped], 0))


def transpose(image: Any, name: str | None = None) -> Tensor:
    """The image with its rows as columns."""
    return emit.Identity(_transposed(as_images(image)), name=name)


def _turned(image: Tensor, quarters: int) -> Tensor:
    flipped = emit.ReverseV2(image, [[WIDTH], [HEIGHT, WIDTH], [HEIGHT]][quarters - 1])
    return _transposed(flipped) if quarters % 2 else flipped


def rot90(image: Any, k: Any = 1, name: str | None = None) -> Tensor:
    """The image after `k` quarter turns counterclockwise."""
    image, k = as_images(image), convert_to_tensor(k, int32)
    k.shape.assert_has_rank(0)
    turns = [lambda: image, *(functools.partial(_turned, image, count) for count in (1, 2, 3))]
    known = get_static_value(k)
    turned = switch_case(k % 4, turns) if known is None else turns[known % 4]()
    return emit.Identity(turned, name=name)


def _sides(image: Tensor) -> Pair:
    return size_along(image, HEIGHT), size_along(image, WIDTH)


def _per_axis(image: Tensor, pair: Pair, others: Any) -> list[Any]:
    return [*[others] * (len(image.shape) - 3), *pair, others]


def _at_least_zero(x: Any) -> Any:
    return emit.Maximum(x, 0) if is_tensor(x) else max(x, 0)


def _require_positive(target: Pair) -> None:
    for side, size in zip(("height", "width"), target, strict=True):
        require(size > 0, f"`target_{side}` must be positive", size)


def _require_inside(offset: Pair, inner: Pair, outer: Pair, claim: str) -> None:
    for side, start, size, room in zip(("height", "width"), offset, inner, outer, strict=True):
        require(start >= 0, f"`offset_{side}` must not be negative", start)
        require(start + size <= room, claim.format(side), start + size, room)


def _cropped(image: Tensor, offset: Pair, size: Pair) -> Tensor:
    return emit.Slice(image, _per_axis(image, offset, 0), _per_axis(image, size, -1))


def _padded(image: Tensor, offset: Pair, size: Pair) -> Tensor:
    axes = zip(offset, _sides(image), size, strict=True)
    margins = [[start, outer - start - inner] for start, inner, outer in axes]
    padded = emit.Pad(image, _per_axis(image, margins, [0, 0]))
    if padded.shape[HEIGHT:-1].is_fully_defined():
        return padded
    # The margins depend on sizes that are unknown, but their sums with those do not.
    return emit.EnsureShape(padded, shape=_per_axis(image, [*map(get_static_value, size)], None))


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The part of the image that has the target size, and its top left corner at the offset."""
    image = as_ranked_images(image)
    offset, target = (offset_height, offset_width), (target_height, target_width)
    _require_positive(target)
    claim = "`offset_{0}` plus `target_{0}` must be at most the image's {0}"
    _require_inside(offset, target, _sides(image), claim)
    return _cropped(image, offset, target)


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """Zeros of the target size, with the image's top left corner at the offset."""
    image = as_ranked_images(image)
    offset, target = (offset_height, offset_width), (target_height, target_width)
    claim = "`offset_{0}` plus the image's {0} must be at most `target_{0}`"
    _require_inside(offset, _sides(image), target, claim)
    return _padded(image, offset, target)


def central_crop(image: Any, central_fraction: Any) -> Tensor:
    """The middle of the image, with about this fraction of its height and of its width."""
    images, fraction = as_ranked_images(image), static_if_known(central_fraction)
    require((fraction > 0) & (fraction <= 1), "`central_fraction` must be in (0, 1]", fraction)
    if not is_tensor(fraction) and fraction == 1:
        return images

    def margin(side: Any) -> Any:
        if not (is_tensor(side) or is_tensor(fraction)):
            return int((side - side * fraction) / 2)
        length = cast(side, float64)
        return cast((length - length * cast(fraction, float64)) / 2, int32)

    height, width = _sides(images)
    top, left = margin(height), margin(width)
    return _cropped(images, (top, left), (height - 2 * top, width - 2 * left))


def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    """The image centered in the target size: cropped where it is larger, and else amid zeros."""
    image, target = as_ranked_images(image), (target_height, target_width)
    _require_positive(target)
    start, kept, offset = [], [], []
    for side, size in zip(_sides(image), target, strict=True):
        excess = _at_least_zero(side - size)
        start.append(excess // 2)
        kept.append(side - excess)
        offset.append(_at_least_zero(size - side) // 2)
    return _padded(_cropped(image, start, kept), offset, target)


def resize_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: str = ResizeMethod.BILINEAR,
    antialias: bool = False,
) -> Tensor:
    """The image resized to fit the target size without distortion, and centered amid zeros."""
    image, target = as_ranked_images(image), (target_height, target_width)
    _require_positive(target)
    sides = cast(emit.Shape(image)[HEIGHT:-1], float32)
    room = emit.Pack([cast(size, float32) for size in target])
    fitted = sides / emit.Max(sides / room, 0)
    resized = resize(image, cast(fitted, int32), method, antialias=antialias)
    offset = emit.several.Unpack(cast((room - fitted) / 2, int32), num=2)
    return _padded(resized, offset, target)
