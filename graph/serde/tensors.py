"""Arrays, shapes and dtypes to and from their protos."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...protos.tensor_pb2 import DataType, TensorProto, TensorShapeProto
from .. import dtypes
from ..dtypes import DType, as_dtype
from ..errors import InvalidArgumentError, UnimplementedError
from ..shapes import UNKNOWN, Shape
from ..util.varints import decode_varints, varint

# A few listed values may stand for a large tensor, but for none larger than a proto could hold.
MAX_PADDED_BYTES = 2**31

# For each dtype, the repeated field that holds it and the NumPy type of that field's entries.
_FIELDS: dict[DType, tuple[str, Any]] = {
    **dict.fromkeys(dtypes.INTEGERS, ("int_val", np.int32)),
    dtypes.int64: ("int64_val", np.int64),
    dtypes.uint32: ("uint32_val", np.uint32),
    dtypes.uint64: ("uint64_val", np.uint64),
    dtypes.float16: ("half_val", np.int32),
    dtypes.bfloat16: ("half_val", np.int32),
    dtypes.float32: ("float_val", np.float32),
    dtypes.float64: ("double_val", np.float64),
    dtypes.complex64: ("scomplex_val", np.float32),
    dtypes.complex128: ("dcomplex_val", np.float64),
    dtypes.bool: ("bool_val", np.bool_),
    dtypes.string: ("string_val", object),
}


def dtype_from_proto(number: int) -> DType:
    try:
        return as_dtype(number)
    except TypeError:
        if number and number in DataType.values():
            raise UnimplementedError(f"dtype {DataType.Name(number)} is not supported") from None
        raise InvalidArgumentError(f"{number} is not the number of a dtype") from None


def without_ref(number: int) -> int:
    """TensorFlow 1 adds 100 to the dtype of a tensor that can be assigned to."""
    return number % 100


def dtype_to_proto(dtype: DType) -> Any:
    return dtype.as_datatype_enum


def shape_to_proto(shape: Shape) -> TensorShapeProto:
    if shape.dims is None:
        return TensorShapeProto(unknown_rank=True)
    return TensorShapeProto(dim=[{"size": -1 if size is None else size} for size in shape.dims])


def shape_from_proto(proto: TensorShapeProto) -> Shape:
    sizes = [dim.size for dim in proto.dim]
    if any(size < -1 for size in sizes):
        raise InvalidArgumentError(f"shape {sizes} has a size below -1")
    return UNKNOWN if proto.unknown_rank else Shape(None if size == -1 else size for size in sizes)


def array_to_proto(array: NDArray[Any]) -> TensorProto:
    dtype = as_dtype(array.dtype)
    proto = TensorProto(
        dtype=dtype_to_proto(dtype), tensor_shape=shape_to_proto(Shape(array.shape))
    )
    if dtype is dtypes.string:
        proto.string_val.extend(array.flat)
    elif array.size == 1 and _FIELDS[dtype][0] != "half_val" and not dtype.is_complex:
        # Readable in a text dump, which matters most for scalars.
        getattr(proto, _FIELDS[dtype][0]).append(array.item())
    else:
        proto.tensor_content = array.tobytes()
    return proto


def array_to_packed_proto(array: NDArray[Any]) -> TensorProto:
    """A proto with all its data in `tensor_content`. Strings come after all of their lengths."""
    if array.dtype.hasobject:
        content = b"".join([*map(varint, map(len, array.flat)), *array.flat])
    else:
        content = array.tobytes()
    dtype, shape = dtype_to_proto(as_dtype(array.dtype)), shape_to_proto(Shape(array.shape))
    return TensorProto(dtype=dtype, tensor_shape=shape, tensor_content=content)


def _unpacked_strings(content: bytes, count: int) -> NDArray[Any]:
    lengths, first = decode_varints(content, 0, count)
    bounds = list(itertools.accumulate(lengths, initial=first))
    if bounds[-1] != len(content):
        raise ValueError
    return np.fromiter((content[a:b] for a, b in itertools.pairwise(bounds)), object)


def array_from_proto(proto: TensorProto) -> NDArray[Any]:
    """A read-only array. One that repeats a single value takes no memory, whatever its shape."""
    dtype, shape = dtype_from_proto(proto.dtype), shape_from_proto(proto.tensor_shape)
    if dtype not in _FIELDS or not shape.is_fully_defined():
        raise InvalidArgumentError(f"a tensor cannot have dtype {dtype.name} and shape {shape}")
    dims = [dim.size for dim in proto.tensor_shape.dim]
    count = math.prod(dims)
    try:
        if proto.tensor_content and dtype.is_plain:
            return np.frombuffer(proto.tensor_content, dtype.numpy).reshape(dims)
        if proto.tensor_content:
            return _unpacked_strings(proto.tensor_content, count).reshape(dims)
        listed = _listed_values(proto, dtype)
        if listed.size == 1 and count != 1:
            return np.broadcast_to(listed[0:1].reshape(()), dims)
        if count > listed.size and count * dtype.size > MAX_PADDED_BYTES:
            raise MemoryError
        return np.pad(listed, (0, count - listed.size), mode="edge").reshape(dims)
    except (ValueError, MemoryError, OverflowError, TypeError):
        raise InvalidArgumentError(
            f"the data of a {dtype.name} tensor does not fit its shape {dims}"
        ) from None


def _listed_values(proto: TensorProto, dtype: DType) -> NDArray[Any]:
    field, entry_type = _FIELDS[dtype]
    values = np.array(list(getattr(proto, field)), entry_type)
    if not values.size:
        return np.full(1, b"" if dtype is dtypes.string else 0, dtype.numpy)
    if field == "half_val":
        return values.astype(np.uint16).view(dtype.numpy)
    return values.view(dtype.numpy) if dtype.is_complex else values.astype(dtype.numpy)
