"""The hashes in fingerprint.pb, by which serving tools tell one model from another."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import farmhash
import numpy as np
from google.protobuf.message import DecodeError, Message

from ....graph.calls import CALL_OPS
from ....graph.errors import DataLossError
from ....graph.serde.to_proto import serialize
from ....graph.util.files import AnyPath, local_path
from ....graph.util.varints import varint
from ....ops.text.hashing import combine_hashes, hashes
from ....protos.graph_pb2 import AttrValue, GraphDef
from ....protos.saved_model_pb2 import FingerprintDef, SavedModel
from ....protos.tensor_pb2 import DT_STRING

FINGERPRINT_FILE = "fingerprint.pb"
# TensorFlow's number for this way of hashing.
_PRODUCER = 4


@dataclass(frozen=True)
class Fingerprint:
    """Hashes of a SavedModel's file, and of each of its parts."""

    saved_model_checksum: int | None = None
    graph_def_program_hash: int | None = None
    signature_def_hash: int | None = None
    saved_object_graph_hash: int | None = None
    checkpoint_hash: int | None = None
    version: int | None = None

    @classmethod
    def from_proto(cls, proto: FingerprintDef) -> Fingerprint:
        """From the message in fingerprint.pb."""
        return cls(
            proto.saved_model_checksum,
            proto.graph_def_program_hash,
            proto.signature_def_hash,
            proto.saved_object_graph_hash,
            proto.checkpoint_hash,
            proto.version.producer,
        )

    def singleprint(self) -> str:
        """The hashes of the parts, as one string that identifies the model."""
        program = self.graph_def_program_hash, self.signature_def_hash, self.saved_object_graph_hash
        return "/".join(map(str, (*program, self.checkpoint_hash)))


def read_fingerprint(export_dir: AnyPath) -> Fingerprint:
    """The one that was saved with the model in this folder."""
    path = os.path.join(local_path(export_dir), FINGERPRINT_FILE)
    with open(path, "rb") as file:  # TensorFlow raises Python's FileNotFoundError here too.
        try:
            return Fingerprint.from_proto(FingerprintDef.FromString(file.read()))
        except DecodeError:
            raise DataLossError(f"{path} is damaged.") from None


def fingerprint(model: SavedModel, checkpoint_index: bytes) -> FingerprintDef:
    """It has no `uuid`, which is random, so that equal models are equal files."""
    (meta_graph,) = model.meta_graphs
    signatures, functions = meta_graph.signature_def, meta_graph.object_graph_def.concrete_functions
    in_order = sorted(functions, key=lambda name: int(name.removeprefix(_unnumbered(name))))
    return FingerprintDef(
        saved_model_checksum=farmhash.fingerprint64(_canonical(model)),
        graph_def_program_hash=farmhash.fingerprint64(_canonical(_program(meta_graph.graph_def))),
        signature_def_hash=_hash_of_entries((key, signatures[key]) for key in sorted(signatures)),
        saved_object_graph_hash=_hash_of_entries((_unnumbered(x), functions[x]) for x in in_order),
        checkpoint_hash=farmhash.fingerprint64(checkpoint_index),
        version={"producer": _PRODUCER},
    )


def _unnumbered(function_name: str) -> str:
    return function_name.rstrip("0123456789")


def _program(graph: GraphDef) -> GraphDef:
    """The session's nodes, less what varies between exports of one program."""
    program = GraphDef(node=graph.node, library={}, versions={})
    for node in program.node:
        if node.op in CALL_OPS:
            node.attr["f"].func.name = _unnumbered(node.attr["f"].func.name)
        elif node.op == "Const" and node.attr["dtype"].type == DT_STRING:
            node.attr["value"].Clear()
    return program


def _hash_of_entries(entries: Iterable[tuple[str, Message]]) -> int:
    parts = [part for name, message in entries for part in (name.encode(), _canonical(message))]
    words = hashes(np.array(parts, object)).reshape(-1, 1)
    return int(functools.reduce(combine_hashes, words, np.zeros(1, np.uint64))[0])


def _canonical(message: Message) -> bytes:
    """The bytes that C++ would write. Python's deterministic order of a map's keys is another."""
    if isinstance(message, AttrValue):  # Ours hold no maps.
        return serialize(message)
    parts = []
    for field, value in message.ListFields():
        if field.message_type is None:
            parts.append(serialize(type(message)(**{field.name: value})))
        elif isinstance(value, Mapping):
            entries = (_field(1, key) + _field(2, value[key]) for key in sorted(value))
            parts += [_field(field.number, entry) for entry in entries]
        else:
            items = [value] if isinstance(value, Message) else value
            parts += [_field(field.number, item) for item in items]
    return b"".join(parts)


def _field(number: int, value: Message | bytes | str | int) -> bytes:
    match value:
        case int():
            return varint(number << 3) + varint(value)
        case bytes():
            return varint(number << 3 | 2) + varint(len(value)) + value
    return _field(number, value.encode() if isinstance(value, str) else _canonical(value))
