import gzip
import zlib

import cramjam
import numpy as np
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from support.samples import Sample, text, texts

# A field of each type but groups, by the dtype that holds it. Its number is that of its type.
DTYPES = {
    "double": "float64",
    "float": "float32",
    "int64": "int64",
    "uint64": "uint64",
    "int32": "int64",
    "fixed64": "uint64",
    "fixed32": "uint32",
    "bool": "bool",
    "string": "string",
    "message": "string",
    "bytes": "string",
    "uint32": "uint64",
    "enum": "int32",
    "sfixed32": "int32",
    "sfixed64": "int64",
    "sint32": "int32",
    "sint64": "int64",
}
FILES = FileDescriptorSet()
FILE = FILES.file.add(name="all.proto")
FILE.enum_type.add(
    name="Size", value=[{"name": "SMALL", "number": 4}, {"name": "BIG", "number": 5}]
)
for name, label in [("One", Field.LABEL_OPTIONAL), ("Many", Field.LABEL_REPEATED)]:
    fields = FILE.message_type.add(name=name).field
    for kind in DTYPES:
        number = Field.Type.Value(f"TYPE_{kind.upper()}")
        inner = {"message": ".One", "enum": ".Size"}.get(kind)
        fields.add(name=kind, number=number, type=number, label=label, type_name=inner)
FILE.message_type[0].field[0].default_value = "2.5"
FILE.message_type[0].field[8].default_value = "none"
FILE.message_type[1].field[2].options.packed = True
SOURCE = {"descriptor_source": b"bytes://" + FILES.SerializeToString()}
ALL = {"field_names": list(DTYPES), **SOURCE}
VALUES = [
    texts(b"", b"\x18\1", b"\x18\2", b"\x18\3").reshape(2, 2)
    if dtype == "string"
    else np.array([[0, 5], [4, 3 if dtype[0] == "u" else -3]], dtype)
    for dtype in DTYPES.values()
]
WORDS = b"some words " * 50
MESSAGES = texts(b"\x18\0\x18\x07\x4a\1a\x5a\0\x88\1\3\x15\0\0\x80?", b"", b"\x1a\2\1\2\xf8\7\1")
FEATURES = '{"b": {"int64List": {"value": [1, "-2"]}}, "a": {"float_list": {"value": [0.5]}}, '
FEATURES += '"c": {"bytesList": {"value": ["+/8=", ""]}}, "d": {}, "e": {"floatList": {}}}'


def decode(messages, message_type, field_names=DTYPES, types=None, **attrs):
    types = [np.dtype(x.replace("string", "O")) for x in types or DTYPES.values()]
    attrs = {"message_type": message_type, "field_names": list(field_names), **SOURCE, **attrs}
    return Sample("DecodeProtoV2", messages, output_types=types, gradients=0, **attrs)


def encode(sizes, message_type, **attrs):
    sizes = np.int32([[size] * len(DTYPES) for size in sizes])
    return Sample("EncodeProto", sizes, VALUES, message_type=message_type, gradients=0, **attrs)


def decompress(kind, *strings, **options):
    return Sample("DecodeCompressed", texts(*strings), compression_type=kind, **options)


SAMPLES = [
    decompress("", WORDS),
    decompress("GZIP", gzip.compress(WORDS) * 2, b""),
    decompress("ZLIB", zlib.compress(WORDS), zlib.compress(b"")),
    decompress("ZSTD", bytes(cramjam.zstd.compress(WORDS))),
    decompress("GZIP", zlib.compress(WORDS), fails=True),
    decompress("gzip", WORDS, fails=True),
    Sample("DecodeJSONExample", texts("{}", '{"features": {}}')),
    Sample("DecodeJSONExample", text('{"features": {"feature": ' + FEATURES + "}}")),
    Sample("DecodeJSONExample", text('{"feature": {}}'), fails=True),
    Sample("DecodeJSONExample", text("[]"), fails=True),
    Sample(
        "DecodeJSONExample",
        text('{"features": {"feature": {"a": {"bytesList": {"value": ["a b!cd"]}}}}}'),
        fails=True,
    ),
    decode(MESSAGES, "Many"),
    decode(MESSAGES[:2].reshape(2, 1), "One"),
    decode(MESSAGES[:2], "One", sanitize=True),
    decode(text("enum: BIG message { bool: true } sint64: -4"), "One", message_format="text"),
    decode(text(b"\x0a\2\1\2"), "tensorflow.Int64List", ["value"], ["int64"], descriptor_source=""),
    decode(text(b"\xff"), "One", fails=True),
    decode(MESSAGES, "None", fails=True),
    decode(MESSAGES, "One", ["absent"], ["int64"], fails=True),
    decode(MESSAGES, "One", ["int64"], ["int32"], fails=True),
    encode([2, 0], "Many", **ALL),
    encode([1, 2], "Many", **ALL),
    encode([1, 1], "One", **ALL),
    encode([3, 1], "Many", **ALL, fails=True),
]
