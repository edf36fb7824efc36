"""TFRecord files: a series of records, each with its length and checksums.

A record is its length in 8 bytes, the checksum of those, the data, and the checksum of that.
Compression covers the whole file.
"""

from __future__ import annotations

import dataclasses
import io
import math
import os
import stat
import struct
import threading
import weakref
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, ClassVar, Self

from ...graph.errors import DataLossError, FailedPreconditionError, InvalidArgumentError
from ...graph.util.checksums import crc32c, masked
from ...graph.util.files import LFS_POINTER, AnyPath, local_path, trying_to
from ...ops.io.compression import CHUNK_SIZE, WRAPPERS, Damage, Inflated

_HEADER = struct.Struct("<8s4s")
_CHECKSUM_SIZE = 4
_MAX_EXPANSION = 1032  # Deflate can do no better.


class TFRecordCompressionType:
    """TensorFlow 1's numbers for the kinds of compression."""

    NONE = 0
    ZLIB = 1
    GZIP = 2


@dataclasses.dataclass(eq=False)
class TFRecordOptions:
    """How a record file is compressed: "GZIP", "ZLIB" or not at all, with zlib's settings."""

    compression_type: str | int | None = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    compression_type_map: ClassVar[dict[int, str]] = {0: "", 1: "ZLIB", 2: "GZIP"}

    def __post_init__(self) -> None:
        self.get_compression_type_string(self)

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """The "GZIP", "ZLIB" or "" that options, a name or a number stand for."""
        kind: Any = options.compression_type if isinstance(options, TFRecordOptions) else options
        name: str = cls.compression_type_map.get(kind or 0, kind)
        if name and name not in WRAPPERS:
            raise ValueError(f'compression_type must be "GZIP", "ZLIB" or "", not {kind!r}.')
        return name


Options = TFRecordOptions | str | int | None


def _checksum(data: bytes) -> bytes:
    return masked(crc32c(data)).to_bytes(_CHECKSUM_SIZE, "little")


def framed(record: bytes) -> bytes:
    """A record as it is stored, before any compression."""
    length = len(record).to_bytes(8, "little")
    return b"".join([length, _checksum(length), record, _checksum(record)])


def _compressor(options: TFRecordOptions) -> zlib._Compress | None:
    if not (kind := options.get_compression_type_string(options)):
        return None
    settings = {
        "wbits": zlib.MAX_WBITS + WRAPPERS[kind],
        "level": options.compression_level,
        "method": options.compression_method,
        "memLevel": options.mem_level,
        "strategy": options.compression_strategy,
    }
    if options.window_bits is not None:
        settings["wbits"] = options.window_bits % 16 + WRAPPERS[kind]
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    try:
        return zlib.compressobj(**given)
    except ValueError:
        raise InvalidArgumentError(f"zlib refuses the settings in {options}.") from None


def _finish(file: BinaryIO, compressor: zlib._Compress | None, owner: int) -> None:
    # A forked child has a copy of the writer, and must leave the end to its parent.
    if os.getpid() == owner:
        with trying_to(f"write {file.name}"), file:
            if compressor:
                file.write(compressor.flush())


class TFRecordWriter:
    """Writes records to a new file. `options` may be just "GZIP" or "ZLIB"."""

    def __init__(self, path: AnyPath, options: Options = None) -> None:
        if not isinstance(options, TFRecordOptions):
            options = TFRecordOptions(options)
        self._compressor = _compressor(options)
        self._path = local_path(path)
        self._lock = threading.Lock()
        with trying_to(f"write {self._path}"):
            self._file = open(self._path, "wb")  # noqa: SIM115
        self._close = weakref.finalize(self, _finish, self._file, self._compressor, os.getpid())

    def write(self, record: bytes | str) -> None:
        """Add a record. Text is stored as UTF-8."""
        if not isinstance(record, bytes | bytearray | str):
            raise TypeError(
                f"A record must be bytes, not {type(record).__name__}. "
                "Pass a message's SerializeToString(), or a string tensor's numpy()."
            )
        data = framed(record.encode() if isinstance(record, str) else bytes(record))
        with self._lock, trying_to(f"write {self._path}"):
            self._require_open()
            self._file.write(self._compressor.compress(data) if self._compressor else data)

    def flush(self) -> None:
        """Let readers see all the records so far."""
        with self._lock, trying_to(f"write {self._path}"):
            self._require_open()
            if self._compressor:
                self._file.write(self._compressor.flush(zlib.Z_SYNC_FLUSH))
            self._file.flush()

    def close(self) -> None:
        """Finish the file. That also happens when the writer is collected, or Python exits."""
        with self._lock:
            self._close()

    def _require_open(self) -> None:
        if self._file.closed:
            raise FailedPreconditionError(f"The writer of {self._path} is closed.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _read(stream: BinaryIO, size: int) -> bytes:
    """In chunks, so that memory is taken only for bytes that exist."""
    chunks = []
    while size:
        if not (chunk := stream.read(min(size, CHUNK_SIZE))):
            raise Damage("the file ends inside it")
        chunks.append(chunk)
        size -= len(chunk)
    return b"".join(chunks)


def _length(header: bytes, is_first: bool) -> int:
    if len(header) < _HEADER.size:
        raise Damage("the file ends inside it")
    length, checksum = _HEADER.unpack(header)
    if _checksum(length) == checksum:
        return int.from_bytes(length, "little")
    problem = "its length fails its checksum"
    if is_first and LFS_POINTER.startswith(header):
        problem += ". The file is a Git LFS pointer: run `git lfs pull`"
    elif is_first:
        problem += '. If the file is compressed, pass "GZIP" or "ZLIB"'
    raise Damage(problem)


def _capacity(file: BinaryIO, kind: str) -> float:
    """The most bytes of records that the file can hold."""
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        return math.inf
    return status.st_size * (_MAX_EXPANSION if kind else 1)


def _records(path: str, kind: str) -> Iterator[bytes]:
    offset, capacity = 0, 0.0
    with trying_to(f"read {path}"), open(path, "rb") as file:
        stream: BinaryIO = io.BufferedReader(Inflated(file, kind)) if kind else file
        try:
            while header := stream.read(_HEADER.size):
                length = _length(header, is_first=not offset and not kind)
                end = offset + _HEADER.size + length + _CHECKSUM_SIZE
                # The file may have grown since it was last measured.
                if end > capacity and end > (capacity := _capacity(file, kind)):
                    raise Damage(f"the file ends before its {length} bytes do")
                record = _read(stream, length)
                if _checksum(record) != _read(stream, _CHECKSUM_SIZE):
                    raise Damage("its data fails its checksum")
                yield record
                offset = end
        except Damage as damage:
            where = f"byte {offset} of the uncompressed data" if kind else f"byte {offset}"
            raise DataLossError(f"{path} has a damaged record at {where}: {damage}.") from None


def tf_record_iterator(path: AnyPath, options: Options = None) -> Iterator[bytes]:
    """The records of a file, one at a time. Damage raises DataLossError when it is reached."""
    name, kind = local_path(path), TFRecordOptions.get_compression_type_string(options)
    with trying_to(f"read {name}"):
        os.stat(name)  # A missing file is reported here, and not at the first record.
    return _records(name, kind)
