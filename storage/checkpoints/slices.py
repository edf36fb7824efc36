"""Tensors that are stored in several slices, as partitioned variables are."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...protos.checkpoint_pb2 import TensorSliceProto
from .table import Damage

Box = tuple[slice, ...]

# What the key of every slice starts with, and that of no tensor.
SLICE_MARK = b"\0"
_WHOLE_AXIS = -1
_SLICEABLE = (
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("bfloat16", "float32", "float64", "complex64", "complex128"),
)


def slice_key(name: bytes, part: TensorSliceProto) -> bytes:
    """The key of a slice's entry. Its fields are encoded so that bytes sort as values do."""
    escapes = {0x00: b"\x00\xff", 0xFF: b"\xff\x00"}
    escaped = b"".join(escapes.get(byte, bytes([byte])) for byte in name)
    rank = len(part.extent)
    key = SLICE_MARK + escaped + b"\x00\x01" + (bytes([1, rank]) if rank else b"\0")
    for extent in part.extent:
        key += _ordered(extent.start) + _ordered(_length(extent))
    return key


def _length(extent: TensorSliceProto.Extent) -> int:
    return extent.length if extent.HasField("length") else _WHOLE_AXIS


def _ordered(number: int) -> bytes:
    """Two's complement in as few bytes as leave a leading bit for each, which is flipped."""
    size = max(number, ~number).bit_length() // 7 + 1
    header = (1 << size) - 1 << 7 * size
    return (number % (1 << 8 * size) ^ header).to_bytes(size, "big")


def within(array: NDArray[Any], box: Box) -> NDArray[Any]:
    """A view, even of a scalar."""
    index: Any = (*box, ...)
    view: NDArray[Any] = array[index]
    return view


def box_dims(box: Box) -> tuple[int, ...]:
    return tuple(axis.stop - axis.start for axis in box)


def can_be_cut(array: NDArray[Any]) -> bool:
    """Whether TensorFlow could read its slices, which it cannot for every dtype."""
    return array.size > 1 and array.dtype.name in _SLICEABLE


def cut(array: NDArray[Any], most_bytes: int) -> list[Box]:
    """Boxes that cover an array, each contiguous and of at most so many bytes or one element."""
    dims, room = array.shape, most_bytes // array.itemsize
    steps = [max(room // math.prod(dims[axis + 1 :]), 1) for axis in range(len(dims))]
    axes = (
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(dims, steps, strict=True)
    )
    return list(itertools.product(*axes))


def slice_proto(box: Box) -> TensorSliceProto:
    return TensorSliceProto(extent=[{"start": x.start, "length": x.stop - x.start} for x in box])


def tiling(name: str, dims: Sequence[int], parts: Sequence[TensorSliceProto]) -> list[Box]:
    """Where each slice goes. Together they must cover the tensor exactly once."""
    boxes = [_box(name, dims, part) for part in parts]
    if sum(math.prod(box_dims(box)) for box in boxes) != math.prod(dims) or _overlap(boxes):
        raise Damage(f"the slices of {name!r} do not add up to its shape {list(dims)}")
    return boxes


def _box(name: str, dims: Sequence[int], part: TensorSliceProto) -> Box:
    box = tuple(
        slice(0, size) if _length(x) == _WHOLE_AXIS else slice(x.start, x.start + x.length)
        for x, size in zip(part.extent, dims, strict=False)
    )
    is_inside = all(0 <= x.start <= x.stop <= size for x, size in zip(box, dims, strict=False))
    if len(part.extent) != len(dims) or not is_inside:
        raise Damage(f"a slice of {name!r} lies outside its shape {list(dims)}")
    return box


def _overlap(boxes: Sequence[Box]) -> bool:
    starts = np.array([[axis.start for axis in box] for box in boxes])
    stops = np.array([[axis.stop for axis in box] for box in boxes])
    return any(
        (np.maximum(starts[:i], starts[i]) < np.minimum(stops[:i], stops[i])).all(axis=1).any()
        for i in range(1, len(boxes))
    )
