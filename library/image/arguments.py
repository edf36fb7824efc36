"""What the image functions ask of their arguments. An image is the last three axes of a tensor."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ..core.tensors import get_static_value, is_tensor

HEIGHT, WIDTH, CHANNELS = IMAGE_AXES = -3, -2, -1


def require(holds: Any, claim: str, *given: Any) -> None:
    """Raise ValueError for a false Python value, and InvalidArgumentError for a false tensor."""
    if not is_tensor(holds):
        if not holds:
            raise ValueError(f"{claim}, but got {' and '.join(map(str, given))}.")
    elif not get_static_value(holds):
        emit.several.Assert(holds, [f"{claim}, but got", *given], summarize=8)


def static_if_known(x: Any) -> Any:
    """The value if it is known without running anything, and else the tensor."""
    value = get_static_value(x)
    return x if value is None else value


def size_along(images: Tensor, axis: int) -> Any:
    """A Python integer if the size is known, and else a tensor."""
    size = images.shape[axis]
    return emit.Shape(images)[axis] if size is None else size


def as_images(images: Any, is_any_batch: bool = False) -> Tensor:
    """The tensor, checked to be one image or a batch, which `is_any_batch` lets have many axes."""
    tensor = convert_to_tensor(images)
    is_static = tensor.shape[HEIGHT:].is_fully_defined()
    shape = emit.Shape(tensor) if tensor.shape.rank is None else tensor.shape
    rank: Any = emit.Rank(tensor) if tensor.shape.rank is None else tensor.shape.rank
    if is_any_batch:
        require(rank >= 3, "Images must have at least 3 axes", shape)
    else:
        require((rank >= 3) & (rank <= 4), "Images must have 3 or 4 axes", shape)
    claim = "An image's height, width and channels must be positive"
    require(0 not in (tensor.shape[HEIGHT:].dims or ()), claim, shape)
    if not is_static:
        sizes = emit.Shape(tensor)
        require(emit.All(sizes[HEIGHT:] > 0, 0), claim, sizes)
    return tensor


def as_ranked_images(images: Any) -> Tensor:
    """`as_images`, where a tensor of unknown rank is taken for one image, as in TensorFlow."""
    tensor = convert_to_tensor(images)
    if tensor.shape.rank is None:
        tensor = emit.EnsureShape(tensor, shape=[None] * 3)
    return as_images(tensor)
