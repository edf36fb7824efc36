"""The op that turns examples in JSON into serialized ones."""

from __future__ import annotations

import importlib
import json
import re
from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field

from ...graph.errors import InvalidArgumentError
from ...protos.example_pb2 import Example
from ..core.base import register_op
from ..text.strings import EachString
from .descriptors import WireField, flat_view

_BASE64 = re.compile(r"[\w+/-]*=*", re.ASCII)


def _message(*fields: tuple[int, Any], kind: int = Field.TYPE_BYTES) -> bytes:
    """A serialized message with these values under each field number."""
    view = flat_view(*(WireField(number, kind) for number, _ in fields))
    named = {WireField(number).name: values for number, values in fields}
    return bytes(view(**named).SerializeToString())


def _feature(feature: Any) -> bytes:
    """TensorFlow does not pack the numbers here, and programs may compare the bytes."""
    if not feature.ListFields():
        return b""
    [(field, held)] = feature.ListFields()
    values = _message((1, held.value), kind=field.message_type.fields[0].type)
    return _message((field.number, [values]))


def _check_base64(feature: dict[str, Any]) -> None:
    """The protobuf library would skip the characters that are not Base64."""
    held = feature.get("bytesList") or feature.get("bytes_list") or {}
    for text in held.get("value") or ():
        if not _BASE64.fullmatch(text):
            raise ValueError(f"bytes must be in Base64, unlike {text[:40]!r}")


@register_op(inputs={"json_examples": "string"}, outputs={"binary_examples": "string"})
class DecodeJSONExample(EachString):
    """Each Example in the standard JSON mapping, serialized with its features in the same order."""

    def convert(self, element: bytes) -> bytes:
        json_format = importlib.import_module("google.protobuf.json_format")
        try:
            example, written = json_format.Parse(element, Example()), json.loads(element)
            if written.get("features") is None:
                return b""
            entries = []
            for key, feature in (written["features"].get("feature") or {}).items():
                _check_base64(feature)
                value = _feature(example.features.feature[key])
                entries.append(_message((1, [key.encode()]), (2, [value])))
        except (json_format.ParseError, AttributeError, ValueError) as error:
            raise InvalidArgumentError(
                f"{element[:40]!r} is not an Example in JSON: {error}"
            ) from None
        return _message((1, [_message((1, entries))]))
