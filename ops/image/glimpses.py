"""The op that cuts a window from each image, which may reach beyond it."""

from __future__ import annotations

import numpy as np

from ...graph.errors import ShapeError
from ...graph.shapes import merge_dims
from ..core.base import Array, Effect, Namespace, Op, Shape, TensorType, register_op


@register_op(
    inputs={"input": "float32", "size": "int32", "offsets": "float32"},
    outputs={"glimpse": "float32"},
)
class ExtractGlimpseV2(Op):
    """A window of each image at its offset, with noise or zeros where the image ends."""

    centered: bool = True
    normalized: bool = True
    uniform_noise: bool = True
    noise: str = "uniform"

    static = ("size",)
    host_only = "its noise has no seed"
    # So that a backward pass is given the noise that was drawn, and does not draw it again.
    effect = Effect.READS

    def shape(self, images: Shape, size: TensorType, offsets: Shape) -> Shape:
        if self.noise not in ("", "uniform", "gaussian", "zero"):
            raise ShapeError(f"noise must be 'uniform', 'gaussian' or 'zero', not {self.noise!r}")
        if self.uniform_noise and self.noise not in ("", "uniform"):
            raise ShapeError(f"uniform_noise contradicts noise={self.noise!r}")
        batch, height, width, channels = images.with_rank(4)
        if 0 in (height, width):
            raise ShapeError(f"the images must have pixels, but have shape {images}")
        count = offsets.merge_with([None, 2])[0]
        batch = merge_dims(batch, count, "the numbers of images and of offsets")
        return Shape([batch, *size.as_shape().with_rank(2), channels])

    def corners(self, offsets: Array, sides: Array, size: Array) -> Array:
        """Each window's top left pixel. Only with both flags does an offset name its middle."""
        places = offsets * sides if self.normalized else offsets
        if self.centered and self.normalized:
            places = places / 2 + sides / 2 - size.astype(np.float32) / 2
        elif self.centered:
            places = places + sides / 2
        return places.astype(np.int64)

    def background(self, images: Array, dims: tuple[int, ...]) -> Array:
        """Uniform noise spans an image's values. Gaussian noise is fitted to each channel."""
        if self.noise == "zero":
            return np.float32(0)
        is_uniform, draw = self.uniform_noise or self.noise == "uniform", np.random.default_rng()
        over = {"axis": (1, 2, 3) if is_uniform else (1, 2), "keepdims": True}
        low, high = images.min(**over), images.max(**over)
        if is_uniform:
            return low + (high - low) * draw.random(dims, np.float32)
        spread = images.std(**over) * draw.standard_normal(dims, np.float32)
        return (images.mean(**over) + spread).clip(low, high)

    def kernel(self, xp: Namespace, images: Array, size: Array, offsets: Array) -> Array:
        batch, height, width, channels = images.shape
        top, left = self.corners(offsets, np.array([height, width], np.float32), size).T
        rows = top[:, None, None] + np.arange(size[0])[:, None]
        columns = left[:, None, None] + np.arange(size[1])
        nearest = rows.clip(0, height - 1), columns.clip(0, width - 1)
        windows = images[np.arange(batch)[:, None, None], *nearest]
        is_inside = ((rows == nearest[0]) & (columns == nearest[1]))[..., None]
        if is_inside.all() or not channels:
            return windows
        return np.where(is_inside, windows, self.background(images, windows.shape))
