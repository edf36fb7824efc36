"""Differences between neighboring pixels."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from .arguments import IMAGE_AXES, require


def _as_batch(images: Any) -> Tensor:
    tensor = convert_to_tensor(images)
    if tensor.shape.rank is None:
        return emit.EnsureShape(tensor, shape=[None] * 4)
    claim = "The images must have the shape [batch, height, width, channels]"
    require(tensor.shape.rank == 4, claim, tensor.shape)
    return tensor


def _differences(images: Tensor) -> tuple[Tensor, Tensor]:
    return images[..., 1:, :, :] - images[..., :-1, :, :], images[..., 1:, :] - images[..., :-1, :]


def image_gradients(image: Any) -> tuple[Tensor, Tensor]:
    """For a batch, the change to the pixel below and to the one on the right; 0 at the border."""
    down, across = _differences(_as_batch(image))
    return (
        emit.Pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]),
        emit.Pad(across, [[0, 0], [0, 0], [0, 1], [0, 0]]),
    )


def total_variation(images: Any, name: str | None = None) -> Tensor:
    """For each image, the sum of the absolute differences between neighboring pixels."""
    images = convert_to_tensor(images)
    require(images.shape.rank in (None, 3, 4), "Images must have 3 or 4 axes", images.shape)
    down, across = (emit.Sum(abs(change), IMAGE_AXES) for change in _differences(images))
    return emit.AddV2(down, across, name=name)


def sobel_edges(image: Any) -> Tensor:
    """For a batch, the vertical and horizontal Sobel filter's results, along a new last axis."""
    images = _as_batch(image)
    if not images.dtype.is_floating:
        raise TypeError(f"`sobel_edges` needs floats, not {images.dtype.name}. Cast the images.")
    x = emit.MirrorPad(images, [[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT")
    # Each filter is a central difference along one axis, and a blur along the other.
    down, across = x[:, 2:] - x[:, :-2], x[:, :, 2:] - x[:, :, :-2]
    vertical = down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]
    horizontal = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    return emit.Pack([vertical, horizontal], axis=-1)
