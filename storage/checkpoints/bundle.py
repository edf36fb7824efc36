"""Tensor bundles: a table in PREFIX.index that locates tensors in PREFIX.data-N-of-M."""

from __future__ import annotations

import collections
import contextlib
import functools
import math
import os
import struct
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...executor.core.conversion import aligned_empty
from ...graph import dtypes
from ...graph.errors import UnimplementedError
from ...graph.serde.tensors import dtype_to_proto, shape_to_proto
from ...graph.serde.to_proto import serialize
from ...graph.shapes import Shape
from ...graph.util.checksums import crc32c, masked
from ...graph.util.files import stored_file
from ...graph.util.varints import varint
from ...protos.checkpoint_pb2 import BundleEntryProto, BundleHeaderProto
from .reader import CheckpointReader, Entry, parsed
from .slices import (
    SLICE_MARK,
    Box,
    box_dims,
    can_be_cut,
    cut,
    slice_key,
    slice_proto,
    tiling,
    within,
)
from .table import (
    Damage,
    read_table,
    read_varints,
    table_bytes,
)

_VERSION = 1
# Small enough to be still in the processor's cache when its checksum is taken.
_CHUNK_SIZE = 1 << 20
_UINT32 = struct.Struct("<I")


def index_path(prefix: str) -> str:
    return f"{prefix}.index"


def shard_path(prefix: str, shard: int, count: int) -> str:
    return f"{prefix}.data-{shard:05d}-of-{count:05d}"


class BundleReader(CheckpointReader):
    """Opening reads the index alone, and no file stays open."""

    def __init__(self, prefix: str) -> None:
        try:
            with stored_file(index_path(prefix)) as file:
                rows = dict(read_table(file))
            header = parsed(BundleHeaderProto, rows.pop(b"", b""))
            if header.num_shards < 1:
                raise Damage("it has no header")
            self._stored = {key: parsed(BundleEntryProto, row) for key, row in rows.items()}
            entries = {
                (name := _name(key)): Entry.declared(name, stored.dtype, stored.shape)
                for key, stored in self._stored.items()
                if not key.startswith(SLICE_MARK)
            }
        except Damage as damage:
            raise damage.of(index_path(prefix)) from None
        if header.version.min_consumer > _VERSION or header.endianness != header.LITTLE:
            raise UnimplementedError(f"{index_path(prefix)} is big-endian, or of a newer format.")
        super().__init__(prefix, entries)
        self.shard_count = header.num_shards

    def read(self, name: str) -> NDArray[Any]:
        entry, parts = self._located(name)
        array = aligned_empty(entry.dims, entry.dtype)
        for box, stored in parts:
            self._take(name, stored, functools.partial(_fill, within(array, box)))
        return array

    def verify(self, name: str) -> None:
        entry, parts = self._located(name)
        if not entry.dtype.is_plain:
            self.read(name)
            return
        for _, stored in parts:
            self._take(name, stored, _skim)

    def _located(self, name: str) -> tuple[Entry, list[tuple[Box, BundleEntryProto]]]:
        entry = self.entry(name)
        try:
            parts = self._parts(name, entry)
        except Damage as damage:
            raise damage.of(index_path(self.prefix)) from None
        self._check_shards(name, [stored for _, stored in parts])
        return entry, parts

    def _take(
        self, name: str, stored: BundleEntryProto, consume: Callable[[BinaryIO, int], int]
    ) -> None:
        """Have `consume` read one piece's bytes, and check the checksum that it returns."""
        path = shard_path(self.prefix, stored.shard_id, self.shard_count)
        with stored_file(path) as file:
            file.seek(stored.offset)
            try:
                if masked(consume(file, stored.size)) != stored.crc32c:
                    raise Damage("its bytes do not match their checksum")
            except Damage as damage:
                raise Damage(f"in the tensor {name!r}, {damage}").of(path) from None

    def _parts(self, name: str, entry: Entry) -> list[tuple[Box, BundleEntryProto]]:
        """Each stored piece of a tensor, and where in the tensor it goes."""
        key = name.encode(errors="surrogateescape")
        whole = self._stored[key]
        boxes = [tuple(slice(0, size) for size in entry.dims)]
        pieces: list[BundleEntryProto | None] = [whole]
        if whole.slices:
            boxes = tiling(name, entry.dims, whole.slices)
            pieces = [self._stored.get(slice_key(key, part)) for part in whole.slices]
        parts = []
        for box, stored in zip(boxes, pieces, strict=True):
            if stored is None or stored.dtype != whole.dtype:
                raise Damage(f"it lacks a slice of {name!r}")
            if not 0 <= stored.shard_id < self.shard_count or stored.offset < 0:
                raise Damage(f"{name!r} is said to be in no valid place")
            count = math.prod(box_dims(box))
            # A string takes at least one byte, for its length.
            is_plain = entry.dtype.is_plain
            if stored.size != count * entry.dtype.size if is_plain else stored.size < count:
                raise Damage(f"{name!r} has {stored.size} bytes for {count} elements")
            parts.append((box, stored))
        return parts

    def _check_shards(self, name: str, pieces: Sequence[BundleEntryProto]) -> None:
        """See that the files hold as many bytes as are about to be allocated."""
        taken: collections.Counter[int] = collections.Counter()
        for stored in pieces:
            taken[stored.shard_id] += stored.size
            needed = max(stored.offset + stored.size, taken[stored.shard_id])
            path = shard_path(self.prefix, stored.shard_id, self.shard_count)
            with stored_file(path) as file:
                size = file.seek(0, os.SEEK_END)
            if size < needed:
                cause = f"it is truncated to {size} bytes, and {name!r} needs {needed}"
                raise Damage(cause).of(path)


def _name(key: bytes) -> str:
    return key.decode(errors="surrogateescape")


def _skim(file: BinaryIO, size: int) -> int:
    """The checksum of the next `size` bytes, which are not kept."""
    checksum = 0
    for start in range(0, size, _CHUNK_SIZE):
        checksum = crc32c(file.read(min(_CHUNK_SIZE, size - start)), checksum)
    return checksum


def _fill(target: NDArray[Any], file: BinaryIO, size: int) -> int:
    """Read `size` bytes into the array, and return their checksum."""
    if target.dtype == object:
        strings, checksum = _decode_strings(file.read(size), target.size)
        target[...] = np.array(strings, object).reshape(target.shape)
        return checksum
    if not target.flags.c_contiguous:
        whole = np.empty(target.shape, target.dtype)
        checksum = _fill(whole, file, size)
        target[...] = whole
        return checksum
    checksum, memory = 0, target.reshape(-1).view(np.uint8)
    for start in range(0, size, _CHUNK_SIZE):
        chunk = memory[start : start + _CHUNK_SIZE]
        if file.readinto(chunk) != chunk.size:  # type: ignore[attr-defined]
            raise Damage("the file ends")
        checksum = crc32c(chunk, checksum)
    return checksum


def _string_header(lengths: Sequence[int]) -> tuple[bytes, int]:
    """What precedes the strings' bytes, and the checksum so far, which is of fixed-size lengths."""
    checksum = crc32c(b"".join(n.to_bytes(4 if n < 2**32 else 8, "little") for n in lengths))
    seal = _UINT32.pack(masked(checksum))
    return b"".join(map(varint, lengths)) + seal, crc32c(seal, checksum)


def _decode_strings(data: bytes, count: int) -> tuple[list[bytes], int]:
    lengths, start = read_varints(data, 0, count)
    start += _UINT32.size
    if start + sum(lengths) != len(data):
        raise Damage("the lengths of its strings do not add up")
    header, checksum = _string_header(lengths)
    if not data.startswith(header):
        raise Damage("the lengths of its strings do not match their checksum")
    checksum = crc32c(np.frombuffer(data, np.uint8)[start:], checksum)
    return [data[start : (start := start + length)] for length in lengths], checksum


def write_data(
    new_shard: Callable[[int], AbstractContextManager[BinaryIO]],
    tensors: Iterable[tuple[str, NDArray[Any]]],
    limit: int | None = None,
) -> Index:
    """Write data files of at most `limit` bytes, holding on to one tensor at a time."""
    entries: dict[bytes, BundleEntryProto] = {}
    shard = offset = 0
    with contextlib.ExitStack() as open_shard:
        file = open_shard.enter_context(new_shard(shard))
        for name, whole in tensors:
            for key, array in _pieces(name.encode(), whole, limit, entries):
                parts, checksum = _encoded(array)
                size = sum(map(len, parts))
                if limit is not None and offset and offset + size > limit:
                    open_shard.close()
                    shard, offset = shard + 1, 0
                    file = open_shard.enter_context(new_shard(shard))
                for part in parts:
                    file.write(part)
                place = {"shard_id": shard, "offset": offset, "size": size}
                entries[key] = _entry(array, crc32c=masked(checksum), **place)
                offset += size
    return Index(entries, shard + 1)


def _pieces(
    key: bytes, array: NDArray[Any], limit: int | None, entries: dict[bytes, BundleEntryProto]
) -> list[tuple[bytes, NDArray[Any]]]:
    """What to store, by key. An array that has to be sliced gets an entry that lists the slices."""
    if limit is None or array.nbytes <= limit or not can_be_cut(array):
        return [(key, array)]
    boxes = cut(array, limit)
    entries[key] = _entry(array, slices=list(map(slice_proto, boxes)))
    return [(slice_key(key, slice_proto(box)), within(array, box)) for box in boxes]


def _entry(array: NDArray[Any], **fields: Any) -> BundleEntryProto:
    dtype, shape = dtypes.as_dtype(array.dtype), Shape(array.shape)
    return BundleEntryProto(dtype=dtype_to_proto(dtype), shape=shape_to_proto(shape), **fields)


def _encoded(array: NDArray[Any]) -> tuple[list[Any], int]:
    """Its bytes in parts, and their checksum."""
    data: Any
    if array.dtype == object:
        header, checksum = _string_header([len(string) for string in array.flat])
        data = b"".join(array.flat)
    else:
        header, checksum = b"", 0
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return [header, data], crc32c(data, checksum)


class Index:
    """Where the tensors are in the data files."""

    def __init__(self, entries: dict[bytes, BundleEntryProto], shard_count: int) -> None:
        self._entries = entries
        self.shard_count = shard_count

    def to_bytes(self, shard_count: int | None = None) -> bytes:
        """An index file, perhaps for the data as the first of a larger number of shards."""
        count = shard_count or self.shard_count
        header = BundleHeaderProto(num_shards=count, version={"producer": _VERSION})
        rows = {key: serialize(entry) for key, entry in self._entries.items()}
        return table_bytes({b"": serialize(header), **rows})
