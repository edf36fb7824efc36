"""The checksum inside a saved_model.pb of ours, which covers every byte of the file.

It is kept in extra values of `saved_model_schema_version`. Of several values for one field, a
protobuf parser keeps the last. So other readers see an ordinary model, and a tool that edits the
model and writes it again leaves the checksum behind, where damage does not.
"""

from __future__ import annotations

from ...graph.errors import DataLossError
from ...graph.util.checksums import crc32c
from ...protos.saved_model_pb2 import SavedModel

SCHEMA_VERSION = 1


def _field(value: int) -> bytes:
    return SavedModel(saved_model_schema_version=value).SerializeToString()


# It is at both ends, so that no damage in one place can disguise the file as another writer's.
_MARK = _field(int.from_bytes(b"funcgrph", "little"))
_END = _MARK + _field(SCHEMA_VERSION)


def _trailer(covered: bytes) -> bytes:
    return _field(1 << 32 | crc32c(covered)) + _END  # The high bit fixes its length.


def with_checksum(model: bytes) -> bytes:
    """The contents of the file for a serialized SavedModel."""
    covered = _MARK + model
    return covered + _trailer(covered)


def verify_checksum(data: bytes, file: str) -> None:
    """Data that never had a checksum passes."""
    if data.startswith(_MARK) or data.endswith(_END):
        covered = data[: -len(_trailer(b""))]
        if not data.endswith(_trailer(covered)):
            raise DataLossError(f"{file} is truncated or damaged: its checksum does not match.")
