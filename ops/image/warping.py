"""Ops that sample images at computed places: crops of boxes, and projective transforms."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from ...graph.dtypes import FLOATS, REALS, DType, float64
from ...graph.errors import OutOfRangeError, ShapeError
from ...graph.shapes import merge_dims
from ..core.base import (
    SCALAR,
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
from ..core.strict_float32 import product, quotient, round_half_away
from ..math.casts import whole_part

_BOXES = {"boxes": "float32", "box_ind": "int32"}


def _corners(xp: Namespace, y: Array, x: Array, nearest: bool) -> Iterator[tuple[Array, ...]]:
    """The row, the column and the weight of each pixel that a place is interpolated from."""

    def taps(place: Array) -> list[tuple[Array, Array]]:
        if nearest:
            return [(round_half_away(xp, place), xp.ones_like(place))]
        low = xp.floor(place)
        return [(low, 1 - (place - low)), (xp.ceil(place), place - low)]

    for (row, row_weight), (column, column_weight) in itertools.product(taps(y), taps(x)):
        yield row, column, (row_weight * column_weight)[..., None]


def _whole(*places: Array) -> list[Array]:
    return [place.astype(np.int32) for place in places]


class _Cropping(Op):
    """A box is [y1, x1, y2, x2], where 0 and 1 are the centers of the first and last pixels."""

    method: Literal["bilinear", "nearest"] = "bilinear"

    checked = ("boxes", "box_ind")

    def crops_shape(self, image: Shape, boxes: Shape, owners: Shape, size: Shape) -> Shape:
        _, *sides, channels = image.with_rank(4)
        if 0 in (*sides, *size.with_rank(2)):
            raise ShapeError(f"cannot crop {image} to {size}: heights and widths must be positive")
        count = boxes.merge_with([None, 4])[0]
        count = merge_dims(count, owners.with_rank(1)[0], "the numbers of boxes and of indices")
        return Shape([count, *size.with_rank(2), channels])

    def check_boxes(self, xp: Namespace, boxes: Array, owners: Array, batch: int) -> None:
        xp.require(xp.isfinite(boxes).all(), lambda: "the boxes must be finite")
        message = f"box_ind has values outside [0, {batch})"
        xp.require(((owners >= 0) & (owners < batch)).all(), message.format, error=OutOfRangeError)

    def places(self, xp: Namespace, boxes: Array, image: Any, crops: Any) -> tuple[Array, ...]:
        """The rows and the columns to sample, and where both lie in the image."""

        def along(start: Array, stop: Array, size: int, count: int) -> tuple[Array, Array]:
            if count == 1:
                places = product(xp, 0.5 * (start + stop), size - 1)
            else:
                step = quotient(xp, product(xp, stop - start, size - 1), count - 1)
                places = product(xp, start, size - 1) + product(xp, np.arange(count), step)
            is_inside = (places >= 0) & (places <= size - 1)
            return xp.where(is_inside, places, 0), is_inside

        y, has_row = along(boxes[:, 0:1], boxes[:, 2:3], image[1], crops[1])
        x, has_column = along(boxes[:, 1:2], boxes[:, 3:4], image[2], crops[2])
        return y[:, :, None], x[:, None], (has_row[:, :, None] & has_column[:, None])[..., None]


@register_op(
    inputs={"image": "T", **_BOXES, "crop_size": "int32"}, outputs={"crops": "float32"}, T=REALS
)
class CropAndResize(_Cropping):
    """Resamples each box, from the image that `box_ind` names, to one size."""

    extrapolation_value: float = 0.0

    static = ("crop_size",)

    def shape(self, image: Shape, boxes: Shape, owners: Shape, size: TensorType) -> Shape:
        return self.crops_shape(image, boxes, owners, size.as_shape())

    def check(self, xp: Namespace, image: Array, boxes: Array, owners: Array, size: Array) -> None:
        self.check_boxes(xp, boxes, owners, len(image))

    def kernel(
        self, xp: Namespace, image: Array, boxes: Array, owners: Array, size: Array
    ) -> Array:
        dims = (owners.size, *size.tolist(), image.shape[3])
        if not (owners.size and image.size):
            return xp.zeros(dims, np.float32)
        y, x, is_inside = self.places(xp, boxes, image.shape, dims)
        crops = sum(
            image[owners[:, None, None], *_whole(row, column)].astype(np.float32) * weight
            for row, column, weight in _corners(xp, y, x, self.method == "nearest")
        )
        return xp.where(is_inside, crops, np.float32(self.extrapolation_value))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        image, boxes, owners, _ = node.inputs
        for_image = None
        if node.needs[0] and self.T.is_floating:
            for_image = emit.CropAndResizeGradImage(
                upstream, boxes, owners, shape_of(emit, image), T=self.T, method=self.method
            )
        if not node.needs[1]:
            return [for_image]
        # As in TensorFlow, boxes get the bilinear gradient whatever the method.
        return [for_image, emit.CropAndResizeGradBoxes(upstream, image, boxes, owners)]


@register_op(
    inputs={"grads": "float32", **_BOXES, "image_size": "int32"}, outputs={"output": "T"}, T=FLOATS
)
class CropAndResizeGradImage(_Cropping):
    """The transpose of CropAndResize for its images."""

    static = ("image_size",)

    def shape(self, grads: Shape, boxes: Shape, owners: Shape, size: TensorType) -> Shape:
        image = size.as_shape().with_rank(4)
        self.crops_shape(image, boxes, owners, grads.with_rank(4)[1:3]).merge_with(grads)
        return image

    def check(self, xp: Namespace, grads: Array, boxes: Array, owners: Array, size: Array) -> None:
        self.check_boxes(xp, boxes, owners, int(size[0]))

    def kernel(
        self, xp: Namespace, grads: Array, boxes: Array, owners: Array, size: Array
    ) -> Array:
        total = xp.zeros(size.tolist(), np.float64 if self.T is float64 else np.float32)
        if not (grads.size and total.size):
            return total
        y, x, is_inside = self.places(xp, boxes, total.shape, grads.shape)
        for row, column, weight in _corners(xp, y, x, self.method == "nearest"):
            pixels = (owners[:, None, None], *_whole(row, column))
            shares = xp.where(is_inside, grads * weight, 0).astype(total.dtype)
            total = xp.scatter(total, pixels, shares, "add")
        return total

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        grads, boxes, owners, _ = node.inputs
        if node.needs[1]:
            raise LookupError("No second derivative is defined for the boxes of CropAndResize.")
        sizes = shape_of(emit, grads)[1:3]
        return [emit.CropAndResize(upstream, boxes, owners, sizes, method=self.method)]


@register_op(
    inputs={"grads": "float32", "image": "T", **_BOXES}, outputs={"output": "float32"}, T=REALS
)
class CropAndResizeGradBoxes(_Cropping):
    """The gradient of CropAndResize for its boxes."""

    method: Literal["bilinear"] = "bilinear"

    def shape(self, grads: Shape, image: Shape, boxes: Shape, owners: Shape) -> Shape:
        crops = self.crops_shape(image, boxes, owners, grads.with_rank(4)[1:3])
        return Shape([crops.merge_with(grads)[0], 4])

    def check(self, xp: Namespace, grads: Array, image: Array, boxes: Array, owners: Array) -> None:
        self.check_boxes(xp, boxes, owners, len(image))

    def kernel(
        self, xp: Namespace, grads: Array, image: Array, boxes: Array, owners: Array
    ) -> Array:
        if not (grads.size and image.size):
            return xp.zeros((len(grads), 4), np.float32)
        y, x, is_inside = self.places(xp, boxes, image.shape, grads.shape)
        top_left, top_right, bottom_left, bottom_right = (
            image[owners[:, None, None], *_whole(row, column)].astype(np.float32)
            for row, column, _ in _corners(xp, y, x, nearest=False)
        )
        down, across = (y % 1)[..., None], (x % 1)[..., None]
        slope_y = (1 - across) * (bottom_left - top_left) + across * (bottom_right - top_right)
        slope_x = (1 - down) * (top_right - top_left) + down * (bottom_right - bottom_left)

        def to_edges(slope: Array, axis: int) -> Array:
            count = grads.shape[axis]
            share = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
            edges = np.stack([1 - share, share], 1) * (image.shape[axis] - 1)
            return xp.where(is_inside, slope * grads, 0).sum((3 - axis, 3)) @ np.float32(edges)

        return xp.stack([to_edges(slope_y, 1), to_edges(slope_x, 2)], -1).reshape(-1, 4)


_TRANSFORMED = {"images": "dtype", "transforms": "float32", "output_shape": "int32"}
_FILL_MODES = ("CONSTANT", "NEAREST", "REFLECT", "WRAP")


@register_op(inputs=_TRANSFORMED, outputs={"transformed_images": "dtype"}, dtype=REALS)
class ImageProjectiveTransformV2(Op):
    """Warps images. A transform holds 8 entries of the 3 x 3 matrix from new places to old."""

    dtype: DType
    interpolation: str
    fill_mode: str = "CONSTANT"

    static = ("output_shape",)

    def shape(self, x: Shape, transforms: Shape, size: TensorType, fill: Shape = SCALAR) -> Shape:
        if self.interpolation not in ("NEAREST", "BILINEAR"):
            raise ShapeError(f"interpolation is NEAREST or BILINEAR, not {self.interpolation!r}")
        if self.fill_mode not in _FILL_MODES:
            raise ShapeError(f"fill_mode must be one of {_FILL_MODES}, not {self.fill_mode!r}")
        fill.with_rank(0)
        batch, _, _, channels = x.with_rank(4)
        if (count := transforms.merge_with([None, 8])[0]) != 1:
            merge_dims(batch, count, "the numbers of images and of transforms")
        if 0 in (sides := size.as_shape().with_rank(2)):
            raise ShapeError(f"the output's height and width must be positive, not {sides}")
        return Shape([batch, *sides, channels])

    def folded(self, xp: Namespace, place: Array, size: int) -> Array:
        """A place outside the image moved into it, unless the fill is constant."""
        if self.fill_mode == "CONSTANT":
            return place
        if self.fill_mode == "REFLECT":
            turn = xp.fmod(place, 2 * size)
            mirrored = xp.where(turn < -size, turn + 2 * size, -turn - 1)
            place = xp.where(place < 0, mirrored, xp.where(turn < size, turn, 2 * size - turn - 1))
        elif self.fill_mode == "WRAP" and size > 1:
            turns = xp.trunc(quotient(xp, place, size - 1)) - (place < 0)
            place = xp.where(place == size - 1, place, place - size * turns)
        return xp.clip(place, 0, size - 1)

    def _as_pixels(self, xp: Namespace, x: Array) -> Array:
        dtype = self.output_dtypes[0]
        return (whole_part(xp, x, dtype) if dtype.is_integer else x).astype(dtype.numpy)

    def kernel(
        self, xp: Namespace, images: Array, transforms: Array, size: Array, fill: Array = 0.0
    ) -> Array:
        batch, height, width, channels = images.shape
        fill = self._as_pixels(xp, xp.asarray(fill))
        if not images.size:
            return xp.full((batch, *size.tolist(), channels), fill)
        rows, columns = np.ogrid[: size[0], : size[1]]
        entries = [*transforms.T[..., None, None], 1]
        x, y, depth = (
            product(xp, a, columns) + product(xp, b, rows) + c
            for a, b, c in (entries[:3], entries[3:6], entries[6:])
        )
        y = self.folded(xp, quotient(xp, y, depth), height)
        x = self.folded(xp, quotient(xp, x, depth), width)

        def pixels(row: Array, column: Array) -> Array:
            is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            at = _whole(xp.where(is_inside, row, 0), xp.where(is_inside, column, 0))
            found = images[np.arange(batch)[:, None, None], *at]
            return xp.where(is_inside[..., None], found, fill)

        corners = list(_corners(xp, y, x, self.interpolation == "NEAREST"))
        if len(corners) == 1:
            warped = pixels(*corners[0][:2])
        else:
            a, b, c, d = (pixels(row, column).astype(np.float32) for row, column, _ in corners)
            warped = self._as_pixels(xp, _blend(xp, _blend(xp, a, b, x), _blend(xp, c, d, x), y))
        return xp.where((depth == 0)[..., None], fill, warped)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        # TensorFlow's estimate: the gradient warped back, which is not the true transpose.
        images, transforms = node.inputs[:2]
        matrices = emit.Reshape(emit.PadV2(transforms, [[0, 0], [0, 1]], 1.0), [-1, 3, 3])
        inverse = emit.Reshape(emit.MatrixInverse(matrices), [-1, 9])
        warped = emit.ImageProjectiveTransformV3(
            upstream,
            inverse[:, :8] / inverse[:, 8:],
            shape_of(emit, images)[1:3],
            0.0,
            interpolation=self.interpolation,
            fill_mode=self.fill_mode,
        )
        return [warped]


def _blend(xp: Namespace, low: Array, high: Array, place: Array) -> Array:
    # Integer images are truncated afterwards, so the last bit shows.
    place = place[..., None]
    floor = xp.floor(place)
    return product(xp, floor + 1 - place, low) + product(xp, place - floor, high)


@register_op(
    inputs={**_TRANSFORMED, "fill_value": "float32"},
    outputs={"transformed_images": "dtype"},
    dtype=REALS,
)
class ImageProjectiveTransformV3(ImageProjectiveTransformV2):
    """ImageProjectiveTransformV2 with a value for the places outside the image."""
