"""Ops that draw the outlines of boxes on images."""

from __future__ import annotations

import numpy as np

from ...graph.dtypes import DType, float16, float32
from ...graph.errors import ShapeError
from ...graph.shapes import merge_dims
from ..core.base import UNKNOWN, Array, Namespace, NoGradient, Op, Shape, register_op

_INPUTS = {"images": "T", "boxes": "float32"}
_OUTPUT = {"output": "T"}
# TensorFlow's choice among HTML's basic colors, in halves of full intensity, and opaque.
_PALETTE = "220", "002", "200", "020", "101", "110", "100", "001", "022", "202"


def _default_colors(channels: int) -> Array:
    if channels == 1:
        return np.ones((1, 1))
    return np.array([[*map(int, color), 2] for color in _PALETTE]) / 2


def _outline(image: Array, box: list[int], color: Array) -> None:
    """Paint the parts of the four edges that lie in the image."""
    top, left, bottom, right = box
    if top > bottom or left > right:
        return

    def span(first: int, last: int) -> slice:
        return slice(max(first, 0), max(last + 1, 0))

    for row in (top, bottom):
        image[span(row, row), span(left, right)] = color
    for column in (left, right):
        image[span(top, bottom), span(column, column)] = color


class _Drawing(Op):
    T: DType = float32

    host_only = "it paints boxes one over another"

    def shape(self, images: Shape, boxes: Shape, colors: Shape = UNKNOWN) -> Shape:
        batch, _, _, channels = images.with_rank(4)
        merge_dims(batch, boxes.merge_with([None, None, 4])[0], "the batch sizes")
        if channels not in (None, 1, 3, 4):
            raise ShapeError(f"the images must have 1, 3 or 4 channels, but have {channels}")
        if (given := colors.with_rank(2)[1]) is not None and given < (channels or 0):
            raise ShapeError(f"the colors have {given} channels, but the images have {channels}")
        return images.with_rank(4)

    def kernel(self, xp: Namespace, images: Array, boxes: Array, colors: Array = ()) -> Array:
        _, height, width, channels = images.shape
        colors = colors if len(colors) else _default_colors(channels)
        corners = (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64)
        painted = images.copy()
        for image, its_boxes in zip(painted, corners.tolist(), strict=True):
            for index, box in enumerate(its_boxes):
                _outline(image, box, colors[index % len(colors), :channels])
        return painted


@register_op(inputs=_INPUTS, outputs=_OUTPUT, T=(float16, float32))
class DrawBoundingBoxes(_Drawing, NoGradient):
    """Outlines boxes, on which 0 and 1 are the first and last pixels, in ten colors by turns."""


@register_op(inputs={**_INPUTS, "colors": "float32"}, outputs=_OUTPUT, T=(float16, float32))
class DrawBoundingBoxesV2(_Drawing):
    """DrawBoundingBoxes in given colors."""
