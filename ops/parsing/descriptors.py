"""Finds the types of protocol buffers, and makes flat views of their fields.

A flat view is a message type whose fields are all repeated, with bytes for text and for inner
messages. So the protobuf library counts and keeps each value on the wire, even a zero.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import pkgutil
from typing import Any, NamedTuple

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError

from ... import protos
from ...graph.errors import InvalidArgumentError

_FLAT_TYPES = {
    Field.TYPE_STRING: Field.TYPE_BYTES,
    Field.TYPE_MESSAGE: Field.TYPE_BYTES,
    Field.TYPE_ENUM: Field.TYPE_INT32,
}


class WireField(NamedTuple):
    number: int
    type: int = Field.TYPE_BYTES
    is_packed: bool = False

    @property
    def name(self) -> str:
        """What the field is called in a flat view."""
        return f"field_{self.number}"


def _descriptor_protos() -> Any:
    return importlib.import_module("google.protobuf.descriptor_pb2")


@functools.lru_cache(256)
def flat_view(*fields: WireField) -> Any:
    """The class of messages with just these fields."""
    file = _descriptor_protos().FileDescriptorProto(name="flat.proto")
    message = file.message_type.add(name="Flat")
    for field in fields:
        message.field.add(
            name=field.name,
            number=field.number,
            type=_FLAT_TYPES.get(field.type, field.type),
            label=Field.LABEL_REPEATED,
            options={"packed": field.is_packed},
        )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Flat"))


@functools.cache
def _import_own_protos() -> None:
    for module in pkgutil.iter_modules(protos.__path__):
        importlib.import_module(f"{protos.__name__}.{module.name}")


def local_type(name: str) -> Any:
    """The descriptor of a type that was imported. TensorFlow's names stand for our messages."""
    _import_own_protos()
    for candidate in (name.replace("tensorflow.", "funcgraph.", 1), name):
        with contextlib.suppress(KeyError):
            return descriptor_pool.Default().FindMessageTypeByName(candidate)
    raise InvalidArgumentError(
        f"the message type {name!r} is unknown. Import its module, or pass a descriptor_source"
    )


@functools.lru_cache(16)
def described_type(name: str, file_descriptor_set: bytes) -> Any:
    """The descriptor of a type in a serialized FileDescriptorSet."""
    pool = descriptor_pool.DescriptorPool()
    try:
        for file in _descriptor_protos().FileDescriptorSet.FromString(file_descriptor_set).file:
            pool.Add(file)
        return pool.FindMessageTypeByName(name)
    except (DecodeError, TypeError) as error:
        raise InvalidArgumentError(
            f"descriptor_source is not a FileDescriptorSet with all its imports: {error}"
        ) from None
    except KeyError:
        raise InvalidArgumentError(f"descriptor_source has no message type {name!r}") from None


def find_field(message_type: Any, name: str) -> Any:
    """A field by its name, or an extension by its full name."""
    extensions = message_type.file.pool.FindAllExtensions(message_type)
    fields = {**message_type.fields_by_name, **{x.full_name: x for x in extensions}}
    if name not in fields:
        raise InvalidArgumentError(
            f"{message_type.name} has no field {name!r}; it has {', '.join(fields)}"
        )
    return fields[name]
