"""Ops that read tensors from bytes, and write them as bytes."""

from __future__ import annotations

import base64
import functools
import re
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from ...graph import dtypes
from ...graph.dtypes import COMPLEXES, FLOATS, INDICES, MOVABLE, SIGNED, DType
from ...graph.errors import InvalidArgumentError, ShapeError
from ...graph.serde.tensors import array_from_proto, array_to_proto
from ...protos.tensor_pb2 import TensorProto
from ..core.base import (
    SCALAR,
    UNKNOWN,
    Array,
    Namespace,
    Shape,
    TensorType,
    register_op,
)
from ..core.sparse_components import VECTOR, OnStrings, check_size
from ..text.strings import EachString, parse_number

_RAW = (*FLOATS, *SIGNED, dtypes.uint8, dtypes.uint16)
_BASE64 = re.compile(rb"([\w-]{4})*([\w-]{2}(==)?|[\w-]{3}=?)?")


class _Reinterpreting(OnStrings):
    out_type: DType
    little_endian: bool = True

    def count(self, length: int) -> int:
        """How many elements a string of this length holds."""
        if length % (size := self.out_type.size):
            name = self.out_type.name
            raise ShapeError(f"the length {length} is not a multiple of {size}, the size of {name}")
        return length // size

    def elements(self, strings: list[bytes], dims: tuple[int, ...], length: int) -> Array:
        raw, dtype = np.frombuffer(b"".join(strings), np.uint8), self.out_type
        dims = (*dims, self.count(length))
        if not self.little_endian:
            raw = raw.reshape(-1, dtype.real_dtype.size)[:, ::-1].flatten()
        return (raw != 0 if dtype.is_bool else raw.view(dtype.numpy)).reshape(dims)


@register_op(
    inputs={"bytes": "string"},
    outputs={"output": "out_type"},
    out_type=(*_RAW, *COMPLEXES, dtypes.bool),
)
class DecodeRaw(_Reinterpreting):
    """Reads each of equally long strings as a vector of numbers."""

    checked = ("bytes",)

    def shape(self, strings: Shape) -> Shape:
        return strings + VECTOR

    def kernel(self, xp: Namespace, strings: Array) -> Array:
        flat = strings.ravel().tolist()
        if len(lengths := sorted(set(map(len, flat)))) > 1:
            raise InvalidArgumentError(
                f"the strings must be equally long, but have {lengths[0]} to {lengths[-1]} bytes"
            )
        return self.elements(flat, strings.shape, sum(lengths))


@register_op(
    inputs={"input_bytes": "string", "fixed_length": "int32"},
    outputs={"output": "out_type"},
    out_type=_RAW,
)
class DecodePaddedRaw(_Reinterpreting):
    """DecodeRaw, once each string is cut or padded with zeros to `fixed_length` bytes."""

    static = ("fixed_length",)

    def shape(self, strings: Shape, length: TensorType) -> Shape:
        if (known := length.scalar()) is not None and known < 1:
            raise ShapeError(f"fixed_length must be positive, but is {known}")
        return strings + Shape([known and self.count(known)])

    def kernel(self, xp: Namespace, strings: Array, fixed_length: Array) -> Array:
        length = fixed_length.item()
        check_size([strings.size, length], 1)
        padded = [string[:length].ljust(length, b"\0") for string in strings.flat]
        return self.elements(padded, strings.shape, length)


@register_op(
    inputs={"records": "string", "record_defaults": "OUT_TYPE"},
    outputs={"output": "OUT_TYPE"},
    OUT_TYPE=(dtypes.float32, dtypes.float64, *INDICES, dtypes.string),
)
class DecodeCSV(OnStrings):
    """A tensor for each column of RFC 4180 records. An empty default marks a required column."""

    OUT_TYPE: tuple[DType, ...]
    field_delim: bytes = b","
    use_quote_delim: bool = True
    na_value: bytes = b""
    select_cols: tuple[int, ...] = ()

    def shape(self, records: Shape, defaults: list[Shape]) -> list[Shape]:
        if len(self.field_delim) != 1:
            raise ShapeError(f"field_delim must be one byte, not {self.field_delim!r}")
        if columns := list(self.select_cols):
            if len(columns) != len(defaults):
                raise ShapeError(
                    f"{len(columns)} columns are selected for {len(defaults)} defaults"
                )
            if columns != sorted(set(columns)) or columns[0] < 0:
                raise ShapeError(f"select_cols must rise from 0 or more, unlike {columns}")
        for default in defaults:
            if (default.with_rank_at_most(1).num_elements() or 0) > 1:
                raise ShapeError(f"a default has one value or none, but one has shape {default}")
        return [records] * len(defaults)

    def kernel(self, xp: Namespace, records: Array, defaults: list[Array]) -> list[Array]:
        rows = list(map(self.fields, records.flat))
        for number, row in enumerate(rows):
            if len(row) != len(defaults):
                raise InvalidArgumentError(
                    f"expected {len(defaults)} fields, but record {number} has {len(row)} "
                    f"with the delimiter {self.field_delim!r}: {records.flat[number][:80]!r}"
                )
        return [
            np.array(self.column(rows, place, default), default.dtype).reshape(records.shape)
            for place, default in enumerate(defaults)
        ]

    @functools.cached_property
    def field(self) -> re.Pattern[bytes]:
        """Matches a quoted or a bare field, and the delimiter after it."""
        delimiter = re.escape(self.field_delim)
        if self.use_quote_delim:
            body = rb'(?:"((?:[^"]|"")*+)"|([^"\r\n%b]*+))' % delimiter
        else:
            body = rb"()([^\r\n%b]*+)" % delimiter
        return re.compile(rb"[\r\n]*+%b(?:%b|\Z)" % (body, delimiter))

    def fields(self, record: bytes) -> list[bytes]:
        found: list[bytes] = []
        position, end = 0, len(record.rstrip(b"\r\n"))
        while position < end and not (self.select_cols and len(found) > self.select_cols[-1]):
            if not (match := self.field.match(record, position)):
                raise InvalidArgumentError(
                    f"field {len(found)} of {record[:200]!r} has a stray quote or line break; "
                    "a record must come without its line's end"
                )
            found.append(match[2] or (match[1] or b"").replace(b'""', b'"'))
            position = match.end()
        if record.endswith(self.field_delim):
            found.append(b"")
        return [found[i] for i in self.select_cols if i < len(found)] if self.select_cols else found

    def column(self, rows: list[list[bytes]], place: int, default: Array) -> list[Any]:
        dtype, values = self.OUT_TYPE[place], []
        for number, row in enumerate(rows):
            if (field := row[place]) and field != self.na_value:
                try:
                    values.append(field if dtype is dtypes.string else parse_number(field, dtype))
                except InvalidArgumentError as error:
                    raise InvalidArgumentError(
                        f"field {place} of record {number}: {error}"
                    ) from None
            elif default.size:
                values.append(default.item())
            else:
                raise InvalidArgumentError(
                    f"record {number} lacks field {place}, which is required"
                )
        return values


@register_op(inputs={"tensor": "T"}, outputs={"serialized": "string"}, T=MOVABLE)
class SerializeTensor(OnStrings):
    """The tensor as a serialized TensorProto."""

    def shape(self, tensor: Shape) -> Shape:
        return SCALAR

    def kernel(self, xp: Namespace, tensor: Array) -> bytes:
        proto = array_to_proto(tensor)
        if self.T.is_plain and not proto.tensor_content:
            # TensorFlow packs even a lone value, and these bytes may be hashed or compared.
            header = {"dtype": proto.dtype, "tensor_shape": proto.tensor_shape}
            proto = TensorProto(**header, tensor_content=tensor.tobytes())  # type: ignore[arg-type]
        return proto.SerializeToString()


@register_op(inputs={"serialized": "string"}, outputs={"output": "out_type"}, out_type=MOVABLE)
class ParseTensor(OnStrings):
    """The tensor in a serialized TensorProto, which must have this dtype."""

    out_type: DType

    checked = ("serialized",)

    def shape(self, serialized: Shape) -> Shape:
        serialized.with_rank(0)
        return UNKNOWN

    def kernel(self, xp: Namespace, serialized: Array) -> Array:
        try:
            tensor = array_from_proto(TensorProto.FromString(serialized.item()))
        except DecodeError:
            raise InvalidArgumentError("the string is not a serialized TensorProto") from None
        if (dtype := dtypes.as_dtype(tensor.dtype)) is not self.out_type:
            raise InvalidArgumentError(f"the tensor is {dtype.name}, not {self.out_type.name}")
        if 0 in tensor.strides:
            check_size(tensor.shape, tensor.itemsize)
        return tensor


@register_op(inputs={"input": "string"}, outputs={"output": "string"})
class EncodeBase64(EachString):
    """Each string in the web-safe Base64 alphabet."""

    pad: bool = False

    def convert(self, element: bytes) -> bytes:
        encoded = base64.urlsafe_b64encode(element)
        return encoded if self.pad else encoded.rstrip(b"=")


@register_op(inputs={"input": "string"}, outputs={"output": "string"})
class DecodeBase64(EachString):
    """Decodes web-safe Base64, with or without padding."""

    def convert(self, element: bytes) -> bytes:
        if not _BASE64.fullmatch(element):
            raise InvalidArgumentError(f"{element[:40]!r} is not web-safe Base64")
        return base64.urlsafe_b64decode(element + b"==")
