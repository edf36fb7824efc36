"""Resizing a ragged batch of images to one size."""

from __future__ import annotations

from typing import Any

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.dispatch import overrides
from ...executor.core.tensor import Tensor
from ...graph.dtypes import float32
from ..control.map_scan import map_fn
from ..image import resize_crop
from ..image.resize_crop import ResizeMethod
from .tensor import RaggedTensor


@overrides(resize_crop.resize, {"images": RaggedTensor})
def resize(
    images: RaggedTensor,
    size: Any,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
) -> Tensor:
    """Each image resized on its own, as one dense batch."""
    if images.shape.rank != 4:
        raise ValueError(f"Ragged `images` must have 4 axes, but have shape {images.shape}.")
    size = resize_crop.as_size(size)

    def resized(image: Any) -> Tensor:
        dense = image.to_tensor() if isinstance(image, RaggedTensor) else image
        return resize_crop.resize(dense, size, method, preserve_aspect_ratio, antialias)

    dtype = images.dtype if method == ResizeMethod.NEAREST_NEIGHBOR else float32
    spec = TensorSpec(size.type.as_shape().with_rank(2) + images.shape[3:], dtype)
    batch: Tensor = map_fn(resized, images, fn_output_signature=spec)
    return batch
