"""Ops that read the fields of any protocol buffer into tensors, and write them back."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from ...graph import dtypes
from ...graph.dtypes import DType, float32, float64, int32, int64, string, uint32, uint64
from ...graph.errors import DataLossError, InvalidArgumentError, ShapeError, UnimplementedError
from ...graph.util.collector import collector_paused
from ...graph.util.files import read_bytes
from ..core.base import Array, Effect, Namespace, Shape, register_op
from ..core.file_access import FileOp
from ..core.sparse_components import VECTOR, OnStrings, blank, concatenated, filled
from .descriptors import WireField, described_type, find_field, flat_view, local_type

_LOCAL, _INLINE = b"local://", b"bytes://"
# The dtypes that can hold each kind of field.
_DTYPES: dict[int, tuple[DType, ...]] = {
    Field.CPPTYPE_BOOL: (dtypes.bool,),
    Field.CPPTYPE_DOUBLE: (float64,),
    Field.CPPTYPE_ENUM: (int32,),
    Field.CPPTYPE_FLOAT: (float32, float64),
    Field.CPPTYPE_INT32: (int32, int64),
    Field.CPPTYPE_INT64: (int64,),
    Field.CPPTYPE_MESSAGE: (string,),
    Field.CPPTYPE_STRING: (string,),
    Field.CPPTYPE_UINT32: (uint32, uint64),
    Field.CPPTYPE_UINT64: (uint64,),
}


def _on_wire(field: Any) -> WireField:
    return WireField(field.number, field.type, field.is_packed)


def _padding(field: Any, dtype: DType) -> Array:
    if field.is_repeated and field.enum_type:
        return np.array(field.enum_type.values[0].number, dtype.numpy)
    if field.is_repeated or field.message_type:
        return blank(dtype.numpy)
    default = field.default_value
    return np.array(default.encode() if isinstance(default, str) else default, dtype.numpy)


class _OnMessages(FileOp, OnStrings):
    """`descriptor_source` may be a file, so these run where files may be read."""

    message_type: str
    field_names: tuple[str, ...]
    descriptor_source: bytes = _LOCAL

    effect = Effect.READS

    def check_count(self, count: int) -> None:
        if len(self.field_names) != count:
            raise ShapeError(f"there are {len(self.field_names)} field names for {count} tensors")
        if len(set(self.field_names)) < count:
            raise ShapeError(f"a field is named twice in {list(self.field_names)}")

    def descriptor(self) -> Any:
        if (source := self.descriptor_source) in (b"", _LOCAL):
            return local_type(self.message_type)
        if source.startswith(_INLINE):
            return described_type(self.message_type, source.removeprefix(_INLINE))
        self.check_may_read(source)
        return described_type(self.message_type, read_bytes(source, "descriptor_source"))

    def fields(self, descriptor: Any, given: Sequence[DType]) -> list[Any]:
        fields = [find_field(descriptor, name) for name in self.field_names]
        for field, dtype in zip(fields, given, strict=True):
            if field.type == Field.TYPE_GROUP:
                raise UnimplementedError(f"{field.name!r} is a group, and those are not supported")
            if dtype not in (allowed := _DTYPES[field.cpp_type]):
                names = " or ".join(each.name for each in allowed)
                raise InvalidArgumentError(f"the field {field.name!r} is {names}, not {dtype.name}")
        return fields


@register_op(inputs={"bytes": "string"}, outputs={"sizes": "int32", "values": "output_types"})
class DecodeProtoV2(_OnMessages):
    """How many values each field has in each message, and those values, padded to at least one."""

    output_types: tuple[DType, ...]
    message_format: str = "binary"
    sanitize: bool = False

    checked = ("bytes",)

    def shape(self, messages: Shape) -> list[Shape]:
        self.check_count(count := len(self.output_types))
        if self.message_format not in ("binary", "text"):
            raise ShapeError(f'message_format is "binary" or "text", not {self.message_format!r}')
        return [messages + Shape([count]), *[messages + VECTOR] * count]

    @collector_paused()
    def kernel(self, xp: Namespace, messages: Array) -> list[Array]:
        descriptor = self.descriptor()
        fields = self.fields(descriptor, self.output_types)
        # Of a field that is not repeated, the last value counts.
        wanted = [(_on_wire(field).name, 0 if field.is_repeated else -1) for field in fields]
        parsed = [
            [getattr(message, name)[start:] for name, start in wanted]
            for message in self.parse(messages, descriptor, flat_view(*map(_on_wire, fields)))
        ]
        sizes, columns = np.zeros((len(parsed), len(fields)), np.int32), []
        for place, (field, dtype) in enumerate(zip(fields, self.output_types, strict=True)):
            values, lengths = concatenated([row[place] for row in parsed], dtype.numpy)
            width = int(lengths.max(initial=1))
            column = filled((len(parsed), width), _padding(field, dtype))
            column[np.arange(width) < lengths[:, None]] = values
            sizes[:, place] = lengths
            columns.append(column)
        return [x.reshape(*messages.shape, x.shape[1]) for x in (sizes, *columns)]

    def parse(self, messages: Array, descriptor: Any, view: Any) -> Iterator[Any]:
        """One at a time, since each message holds a block of memory of its own."""
        text_format = importlib.import_module("google.protobuf.text_format")
        whole = GetMessageClass(descriptor)
        for index, data in enumerate(messages.flat):
            try:
                if self.message_format == "text":
                    data = text_format.Parse(data, whole()).SerializePartialToString()
                elif self.sanitize:
                    data = whole.FromString(data).SerializePartialToString()
                yield view.FromString(data)
            except (DecodeError, text_format.ParseError, RecursionError, ValueError) as error:
                raise DataLossError(
                    f"string {index} is not a {self.message_format} {self.message_type}: {error}"
                ) from None


@register_op(inputs={"sizes": "int32", "values": "Tinput_types"}, outputs={"bytes": "string"})
class EncodeProto(_OnMessages):
    """Messages in which each field has the first `sizes[..., i]` values of `values[i]`."""

    Tinput_types: tuple[DType, ...]

    checked = ("sizes",)

    def shape(self, sizes: Shape, values: list[Shape]) -> Shape:
        self.check_count(len(values))
        batch = sizes.with_rank_at_least(1)[:-1]
        for shape in values:
            batch = batch.merge_with(shape.with_rank_at_least(1)[:-1])
        sizes.merge_with(batch + Shape([len(values)]))
        return batch

    @collector_paused()
    def kernel(self, xp: Namespace, sizes: Array, values: list[Array]) -> Array:
        fields = list(map(_on_wire, self.fields(self.descriptor(), self.Tinput_types)))
        view, counts = flat_view(*fields), sizes.reshape(-1, len(fields))
        messages = [view() for _ in counts]
        for name, field, column, count in zip(
            self.field_names, fields, values, counts.T, strict=True
        ):
            width = column.shape[-1]
            if (wrong := count[(count < 0) | (count > width)]).size:
                raise InvalidArgumentError(f"the size of {name!r} is {wrong[0]}, of {width} values")
            rows = column.reshape(len(messages), width).tolist()
            try:
                for message, row, size in zip(messages, rows, count.tolist(), strict=True):
                    getattr(message, field.name).extend(row[:size])
            except ValueError as error:
                raise InvalidArgumentError(f"a value does not fit {name!r}: {error}") from None
        return np.array([x.SerializeToString() for x in messages], object).reshape(sizes.shape[:-1])
