"""Ops that pick a random crop of an image by rejection sampling.

Words are drawn in TensorFlow's order and rounded as there, so that equal seeds give equal crops.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES
from ...graph.errors import InvalidArgumentError, ShapeError
from ..core.base import Array, Namespace, NoGradient, Shape, register_op
from ..random.basic import Stateful
from ..random.philox import Philox

_INPUTS = {"image_size": "T", "bounding_boxes": "float32", "min_object_covered": "float32"}
_OUTPUTS = {"begin": "T", "size": "T", "bboxes": "float32"}
_SIZES = (dtypes.uint8, dtypes.int8, dtypes.int16, *INDICES)
_FLOAT_STEPS = 2**23

# Top, left, bottom and right, in pixels.
Crop = tuple[int, int, int, int]


def _words(source: Philox) -> Iterator[int]:
    for blocks in itertools.count(0, 16):
        yield from source.skip(np.uint64(blocks)).words(64).tolist()


def _place(
    words: Iterator[int], height: int, width: int, areas: Array, ratio: Array
) -> Crop | None:
    """A random crop with an area within the bounds, and a width of `ratio` times its height."""

    def columns(rows: int) -> int:
        return round(float(np.float32(rows) * ratio))

    fewest, most = (round(float(np.sqrt(area / ratio))) for area in areas)
    if columns(most) > width:
        most = int((width + 0.5 - 1e-7) / float(ratio))
        most -= columns(most) > width
    most = min(most, height)
    rows = fewest + next(words) % (most - fewest + 1) if fewest < most else most
    # Rounding may have left the area just outside its bounds.
    rows += bool(rows * columns(rows) < areas[0])
    rows -= bool(rows * columns(rows) > areas[1])
    across = columns(rows)
    if not (0 < rows <= height and 0 < across <= width and areas[0] <= rows * across <= areas[1]):
        return None
    top, left = (next(words) % room if room else 0 for room in (height - rows, width - across))
    return top, left, top + rows, left + across


def _covers(crop: Crop, objects: Array, share: Array) -> bool:
    """Whether the crop holds this share of any object that has pixels."""
    low, high = objects[:, :2], objects[:, 2:]
    inside = (np.minimum(high, crop[2:]) - np.maximum(low, crop[:2])).clip(0).prod(1)
    areas = (high - low).prod(1).astype(np.float32)
    return bool(((areas >= 1) & (inside.astype(np.float32) / areas >= share)).any())


class _CropSampling(NoGradient):
    aspect_ratio_range: tuple[float, ...] = (0.75, 1.33)
    area_range: tuple[float, ...] = (0.05, 1.0)
    max_attempts: int = 100
    use_image_if_no_bounding_boxes: bool = False

    host_only = "it draws crops for as long as their values say"

    def shape(self, size: Shape, boxes: Shape, share: Shape, *seed: Shape) -> list[Shape]:
        for given, wanted in zip(
            (size, boxes, share, *seed), ([3], [None, None, 4], [], [2]), strict=False
        ):
            given.assert_is_compatible_with(wanted)
        ratios, areas = self.aspect_ratio_range, self.area_range
        if len(ratios) != 2 or min(ratios) <= 0:
            raise ShapeError(f"aspect_ratio_range must be two positive numbers, not {ratios}")
        if len(areas) != 2 or min(areas) <= 0 or max(areas) > 1:
            raise ShapeError(f"area_range must be two numbers in (0, 1], not {areas}")
        if self.max_attempts <= 0:
            raise ShapeError(f"max_attempts must be positive, but is {self.max_attempts}")
        return [Shape([3]), Shape([3]), Shape([1, 1, 4])]

    def objects(self, boxes: Array, height: int, width: int) -> Array:
        """The boxes in pixels."""
        if not ((boxes >= 0) & (boxes <= 1)).all():
            raise InvalidArgumentError("the boxes' coordinates must be in [0, 1]")
        if boxes.size:
            return (boxes.reshape(-1, 4) * np.array([height, width] * 2, np.float32)).astype(
                np.int64
            )
        if not self.use_image_if_no_bounding_boxes:
            raise InvalidArgumentError("there are no boxes; set use_image_if_no_bounding_boxes")
        return np.array([[0, 0, height, width]])

    def candidates(self, source: Philox, height: int, width: int) -> Iterator[Crop | None]:
        words, (narrowest, widest) = _words(source), np.array(self.aspect_ratio_range, np.float32)
        areas = np.array(self.area_range, np.float32) * width * height
        for _ in range(self.max_attempts):
            fraction = np.float32(next(words) % _FLOAT_STEPS / _FLOAT_STEPS)
            yield _place(words, height, width, areas, fraction * (widest - narrowest) + narrowest)

    def sample(self, source: Philox, size: Array, boxes: Array, share: Array) -> list[Array]:
        height, width, _ = size.tolist()
        if not (0 <= min(height, width) <= max(height, width) < dtypes.int32.max):
            raise InvalidArgumentError(f"no image has the size {size}")
        if not share >= 0:
            raise InvalidArgumentError(f"min_object_covered must not be negative, but is {share}")
        objects = self.objects(boxes, height, width)
        crops = filter(None, self.candidates(source, height, width))
        crop = next((x for x in crops if _covers(x, objects, share)), (0, 0, height, width))
        top, left, bottom, right = crop
        bounds = np.array([[top, left, 0], [bottom - top, right - left, -1]]).astype(size.dtype)
        return [*bounds, np.array([[crop]], np.float32) / np.array([height, width] * 2, np.float32)]


@register_op(inputs=_INPUTS, outputs=_OUTPUTS, T=_SIZES)
class SampleDistortedBoundingBoxV2(_CropSampling, Stateful):
    """The first random crop that covers enough of one of the boxes, or else the whole image."""

    def kernel(self, xp: Namespace, size: Array, boxes: Array, share: Array) -> list[Array]:
        # An attempt takes at most the four words of one block.
        return self.sample(self.reserve(xp, self.max_attempts), size, boxes, share)


@register_op(inputs={**_INPUTS, "seed": "Tseed"}, outputs=_OUTPUTS, T=_SIZES, Tseed=INDICES)
class StatelessSampleDistortedBoundingBox(_CropSampling):
    """SampleDistortedBoundingBoxV2, from a given seed."""

    def kernel(
        self, xp: Namespace, size: Array, boxes: Array, share: Array, seed: Array
    ) -> list[Array]:
        return self.sample(Philox.from_seed(xp, seed), size, boxes, share)
