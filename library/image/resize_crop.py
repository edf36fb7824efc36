"""Resizing and cropping images."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import float32, int32


class ResizeMethod:
    """The methods that `resize` knows."""

    AREA = "area"
    BICUBIC = "bicubic"
    BILINEAR = "bilinear"
    GAUSSIAN = "gaussian"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    MITCHELLCUBIC = "mitchellcubic"
    NEAREST_NEIGHBOR = "nearest"


_METHODS = [method for name, method in vars(ResizeMethod).items() if name.isupper()]
# For the methods that have an op of their own: it, and the filter that antialiases in its place.
_INTERPOLATIONS = {
    "bilinear": ("ResizeBilinear", "triangle"),
    "bicubic": ("ResizeBicubic", "keyscubic"),
}


def as_size(size: Any) -> Tensor:
    """A height and a width, as an int32 vector."""
    tensor = convert_to_tensor(size, dtype_hint=int32)
    if tensor.dtype is not int32 or not tensor.shape.is_compatible_with([2]):
        raise ValueError(f"`size` must be an int32 height and width, not {tensor.type}.")
    return tensor


def _stretch(images: Tensor, size: Tensor) -> Tensor:
    return emit.Cast(size, DstT=float32) / emit.Cast(emit.Shape(images)[1:3], DstT=float32)


def _resize_batch(images: Tensor, size: Tensor, method: str, antialias: bool) -> Tensor:
    if method == "nearest":
        return emit.ResizeNearestNeighbor(images, size, half_pixel_centers=True)
    if method == "area":
        return emit.ResizeArea(images, size)
    op_name, kernel = _INTERPOLATIONS.get(method, (None, method))
    if op_name and not antialias:
        resized: Tensor = getattr(emit, op_name)(images, size, half_pixel_centers=True)
        return resized
    return emit.ScaleAndTranslate(
        images, size, _stretch(images, size), [0.0, 0.0], kernel_type=kernel, antialias=antialias
    )


@dispatchable
def resize(
    images: Any,
    size: Any,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resample an image, or a batch of them, to [height, width] or to fit within that.

    The result is float32, except that the method "nearest" keeps the dtype.
    """
    images = convert_to_tensor(images)
    if images.shape.rank not in (3, 4):
        raise ValueError(f"`images` must have 3 or 4 axes, but has shape {images.shape}.")
    if method not in _METHODS:
        raise ValueError(f"`method` must be one of {_METHODS}, not {method!r}.")
    size = as_size(size)
    batch = images if images.shape.rank == 4 else images[None]
    if preserve_aspect_ratio:
        scaled = emit.Min(_stretch(batch, size), 0) * emit.Cast(
            emit.Shape(batch)[1:3], DstT=float32
        )
        size = emit.Cast(emit.Round(scaled), DstT=int32)
    resized = _resize_batch(batch, size, method, antialias)
    return emit.Identity(resized if batch is images else resized[0], name=name)


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Resample each [y1, x1, y2, x2] box, in fractions of the image at its index, to one size."""
    attrs = {"method": method, "extrapolation_value": extrapolation_value}
    return emit.CropAndResize(image, boxes, box_indices, crop_size, name=name, **attrs)


def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
) -> Tensor:
    """A window from each image, with "uniform", "gaussian" or "zero" noise where the image ends."""
    attrs = {"centered": centered, "normalized": normalized, "uniform_noise": False, "noise": noise}
    return emit.ExtractGlimpseV2(input, size, offsets, name=name, **attrs)


def extract_patches(
    images: Any, sizes: Any, strides: Any, rates: Any, padding: str, name: str | None = None
) -> Tensor:
    """Each window of each image, flattened into the channels."""
    return emit.ExtractImagePatches(
        images, ksizes=sizes, strides=strides, rates=rates, padding=padding, name=name
    )
