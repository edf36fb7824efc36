"""Decompression that takes no more memory than its caller allows."""

from __future__ import annotations

import importlib
import io
import zlib
from typing import Any, BinaryIO

import numpy as np

from ...graph.errors import DataLossError, ResourceExhaustedError, ShapeError
from ...graph.serde.tensors import MAX_PADDED_BYTES
from ..core.base import Array, Namespace, Shape, register_op
from ..core.sparse_components import OnStrings

# What zlib adds to its `wbits` to mean each kind of wrapper.
WRAPPERS = {"ZLIB": 0, "GZIP": 16}
CHUNK_SIZE = 1 << 20
_FLUSHED = b"\0\0\xff\xff"  # How compressed data ends while its writer is flushed but open.
_MAX_ZSTD_EXPANSION = 1 << 15  # A block of 4 bytes can stand for 128 KiB.


class Damage(Exception):
    """What is wrong with some bytes. Whoever knows where they are makes it a DataLossError."""


class Inflated(io.RawIOBase):
    """The contents of a "GZIP" or "ZLIB" stream, or of several that were joined."""

    def __init__(self, file: BinaryIO, kind: str) -> None:
        self._file, self._kind = file, kind
        self._stream: zlib._Decompress | None = None
        self._pending = self._tail = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def read(self, size: int = -1) -> bytes:
        if size <= 0:
            return self.readall() if size else b""
        while True:
            if not self._pending:
                self._pending = self._file.read(io.DEFAULT_BUFFER_SIZE)
                self._tail = (self._tail + self._pending)[-len(_FLUSHED) :]
            at_end = not self._pending
            if at_end and not self._stream:
                return b""
            if data := self._inflate(size):
                return data
            if at_end:
                if self._stream and self._tail != _FLUSHED:
                    raise Damage(f"the {self._kind} data is cut short")
                return b""

    def _inflate(self, limit: int) -> bytes:
        stream = self._stream or zlib.decompressobj(zlib.MAX_WBITS + WRAPPERS[self._kind])
        try:
            data = stream.decompress(self._pending, limit)
        except zlib.error as error:
            raise Damage(f"it is not valid {self._kind} data ({error})") from None
        self._stream = None if stream.eof else stream
        self._pending = stream.unused_data if stream.eof else stream.unconsumed_tail
        return data


def _too_large() -> ResourceExhaustedError:
    return ResourceExhaustedError(f"the strings expand to more than {MAX_PADDED_BYTES} bytes")


def _from_deflate(data: bytes, kind: str, limit: int) -> bytes:
    stream, result = Inflated(io.BytesIO(data), kind), io.BytesIO()
    while result.write(stream.read(CHUNK_SIZE)):
        if result.tell() > limit:
            raise _too_large()
    return result.getvalue()


def _from_zstd(data: bytes, limit: int) -> bytes:
    cramjam = importlib.import_module("cramjam")
    # Only the pages that are written take memory.
    buffer = np.empty(min(limit, len(data) * _MAX_ZSTD_EXPANSION), np.uint8)
    try:
        return buffer[: cramjam.zstd.decompress_into(data, buffer)].tobytes()
    except cramjam.DecompressionError as error:
        if "whole buffer" in str(error):
            raise _too_large() from None
        raise Damage(f"it is not valid ZSTD data ({error})") from None


@register_op(inputs={"bytes": "string"}, outputs={"output": "string"})
class DecodeCompressed(OnStrings):
    """Each string, decompressed. Together they may not expand beyond 2 GiB."""

    compression_type: str = ""

    checked = ("bytes",)

    def shape(self, strings: Shape) -> Shape:
        if self.compression_type not in ("", "ZSTD", *WRAPPERS):
            raise ShapeError(
                'compression_type must be "GZIP", "ZLIB", "ZSTD" or "", '
                f"not {self.compression_type!r}"
            )
        return strings

    def kernel(self, xp: Namespace, strings: Array) -> Array:
        if not (kind := self.compression_type):
            return strings
        results: list[bytes] = []
        limit = MAX_PADDED_BYTES
        try:
            for data in strings.flat:
                is_zstd = kind == "ZSTD" and data
                result = _from_zstd(data, limit) if is_zstd else _from_deflate(data, kind, limit)
                results.append(result)
                limit -= len(result)
        except Damage as damage:
            raise DataLossError(f"string {len(results)} is damaged: {damage}") from None
        return np.array(results, object).reshape(strings.shape)
