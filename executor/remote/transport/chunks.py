"""Values as sequences of chunks, so that no size is too large for a message."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ....graph import dtypes
from ....graph.dtypes import DType
from ....graph.errors import DataLossError, InvalidArgumentError
from ....graph.serde.from_proto import parse
from ....graph.serde.tensors import (
    array_from_proto,
    array_to_proto,
    dtype_from_proto,
    dtype_to_proto,
    shape_from_proto,
    shape_to_proto,
)
from ....graph.shapes import Shape
from ....ops.control.optionals import OptionalValue, dtype_of, holding
from ....ops.lists.value import TensorList
from ....ops.lists.variants import UNSET, EncodedRagged, VariantArray, of_elements
from ....protos.tensor_pb2 import TensorProto
from ....protos.worker_pb2 import Chunk
from ...core.conversion import MAX_RANK, aligned_empty

# protobuf and gRPC copy each chunk several times. Uploads were quickest at this size.
CHUNK_BYTES = 1 << 18
# The type names of the variants that are not lists. A list's is its elements' dtype.
_RAGGED, _ARRAY, _OPTIONAL = "ragged", "array", "optional"


def to_chunks(dtype: DType, value: Any) -> Iterator[dict[str, Any]]:
    """The fields of each Chunk. A value that cannot travel is refused now, not when iterating."""
    if dtype.is_plain:
        data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    else:
        data = np.frombuffer(_to_proto(dtype, value).SerializeToString(), np.uint8)
    header = {"dtype": dtype_to_proto(dtype), "dims": value.shape, "total_bytes": data.size}
    return (
        {"header": None if start else header, "data": data[start : start + CHUNK_BYTES].tobytes()}
        for start in range(0, data.size or 1, CHUNK_BYTES)
    )


def from_chunks(chunks: Iterable[Chunk]) -> Any:
    assembler = None
    for chunk in chunks:
        assembler = assembler or Assembler(chunk.header)
        if assembler.add(chunk.data):
            return assembler.value()
    raise DataLossError("Only part of a tensor arrived.")


def _to_proto(dtype: DType, value: Any) -> TensorProto:
    if dtype is dtypes.resource:
        raise InvalidArgumentError("A variable's handle cannot leave the task that holds it.")
    if dtype is not dtypes.variant:
        return array_to_proto(np.asarray(value))
    if isinstance(value, EncodedRagged):
        arrays = () if value.values is None else (value.values, *value.splits)
        stored = {"type_name": _RAGGED, "tensors": map(array_to_proto, arrays)}
        return TensorProto(dtype=dtype_to_proto(dtype), variant_val=[stored])
    if isinstance(value, OptionalValue):
        stored = {"type_name": _OPTIONAL, "tensors": [_to_proto(dtype_of(x), x) for x in value]}
        return TensorProto(dtype=dtype_to_proto(dtype), variant_val=[stored])
    if isinstance(value, VariantArray):
        stored = {
            "type_name": _ARRAY,
            "tensors": [_to_proto(dtype, x) for x in value.elements.flat],
        }
        shape = shape_to_proto(Shape(value.shape))
        return TensorProto(dtype=dtype_to_proto(dtype), tensor_shape=shape, variant_val=[stored])
    # A list's own proto has its elements' shape, and an element that is not set has no dtype.
    shape = shape_to_proto(value.element_shape)
    proto = TensorProto(dtype=dtype_to_proto(dtype), tensor_shape=shape)
    proto.variant_val.add(
        type_name=value.dtype.name,
        metadata=str(value.capacity).encode(),
        tensors=[
            TensorProto() if x is None else _to_proto(value.dtype, x) for x in value.elements()
        ],
    )
    return proto


def _from_proto(proto: TensorProto, dtype: DType) -> Any:
    if dtype_from_proto(proto.dtype) is not dtype:
        raise InvalidArgumentError(f"A tensor that was announced as {dtype.name} is not.")
    if dtype is dtypes.string and len(proto.string_val) != _count(proto):
        raise InvalidArgumentError("A string tensor does not have as many elements as its shape.")
    if dtype is not dtypes.variant:
        return array_from_proto(proto)
    try:
        (stored,) = proto.variant_val
        if stored.type_name == _RAGGED:
            arrays = tuple(map(_array, stored.tensors))
            return EncodedRagged(arrays[0], arrays[1:]) if arrays else UNSET
        if stored.type_name == _OPTIONAL:
            is_variant = [dtype_from_proto(x.dtype) is dtype for x in stored.tensors]
            pairs = zip(stored.tensors, is_variant, strict=True)
            return holding([_from_proto(x, dtype) if nested else _array(x) for x, nested in pairs])
        if stored.type_name == _ARRAY:
            dims = shape_from_proto(proto.tensor_shape).sizes()
            return of_elements([_from_proto(x, dtype) for x in stored.tensors], dims)
        element, capacity = dtypes.as_dtype(stored.type_name), int(stored.metadata)
    except (TypeError, ValueError):
        raise InvalidArgumentError(
            "A variant tensor holds no list, ragged tensor or optional."
        ) from None
    elements = [_from_proto(x, element) if x.dtype else None for x in stored.tensors]
    whole = TensorList.of(element, elements, shape_from_proto(proto.tensor_shape))
    return TensorList(element, whole.element_shape, whole.length, capacity, whole.tree)


def _array(proto: TensorProto) -> Any:
    if (dtype := dtype_from_proto(proto.dtype)) not in dtypes.MOVABLE:
        raise InvalidArgumentError(f"A variant tensor cannot hold a {dtype.name} tensor.")
    return _from_proto(proto, dtype)


def _count(proto: TensorProto) -> int:
    return math.prod(dim.size for dim in proto.tensor_shape.dim)


class Assembler:
    """Puts one value together again. Nothing is allocated before the first `add`."""

    def __init__(self, header: Chunk.Header) -> None:
        self.dtype = dtype_from_proto(header.dtype)
        self.total_bytes = header.total_bytes
        self._dims = tuple(header.dims)
        self._filled = 0
        self._data: Any = None
        is_shape = len(self._dims) <= MAX_RANK and min(self._dims, default=0) >= 0
        if not is_shape or (
            self.dtype.is_plain and math.prod(self._dims) * self.dtype.size != self.total_bytes
        ):
            raise InvalidArgumentError(
                f"A {self.dtype.name} tensor of shape {list(self._dims)[:MAX_RANK]} "
                f"cannot have {self.total_bytes} bytes."
            )

    def add(self, data: bytes) -> bool:
        """Take the next chunk's data, and say whether the value is now whole."""
        start, self._filled = self._filled, self._filled + len(data)
        if self._filled > self.total_bytes:
            raise InvalidArgumentError("A tensor has more data than its header announced.")
        if len(data) == self.total_bytes:
            self._data = np.frombuffer(data, np.uint8)
            return True
        if self._data is None:
            self._data = aligned_empty([self.total_bytes], dtypes.uint8)
        self._data[start : self._filled] = np.frombuffer(data, np.uint8)
        return self._filled == self.total_bytes

    def value(self) -> Any:
        if self.dtype.is_plain:
            return self._data.view(self.dtype.numpy).reshape(self._dims)
        return _from_proto(parse(TensorProto, self._data.tobytes()), self.dtype)
