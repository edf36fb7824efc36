"""Sorted tables of keys and values, in LevelDB's file format.

A table is data blocks, an index block with an entry for each of those, and a footer that
locates the index. Within a block, a key leaves out the start that it shares with the one before.
"""

from __future__ import annotations

import importlib
import os
import struct
from collections.abc import Iterator, Mapping
from typing import BinaryIO

from ...graph.errors import DataLossError
from ...graph.util.checksums import crc32c, masked
from ...graph.util.varints import decode_varints, varint

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_SIZE = 48
_TRAILER = struct.Struct("<BI")  # After each block: its compression, and a checksum.
_PLAIN, _SNAPPY = 0, 1
_BLOCK_SIZE = 256 * 1024
_KEYS_PER_RESTART = 16
# Snappy expands at most 22 times, and shared key starts at most `_KEYS_PER_RESTART` times.
_MAX_EXPANSION = 32


class Damage(Exception):
    """What is wrong with some bytes. Whoever knows their file makes it a DataLossError."""

    def of(self, path: str) -> DataLossError:
        return DataLossError(f"{path} is damaged: {self}.")


def read_varints(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    """Some numbers, and the position after them."""
    try:
        return decode_varints(data, position, count)
    except ValueError as error:
        raise Damage(error) from None


def read_table(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """The keys and values in order, read and verified a block at a time."""
    end = file.seek(0, os.SEEK_END) - _FOOTER_SIZE
    file.seek(max(end, 0))
    footer = file.read()
    if end < 0 or not footer.endswith(_MAGIC):
        raise Damage("it is truncated or no checkpoint, since it does not end as one does")
    (_, _, index_offset, index_size), _ = read_varints(footer, 0, 4)
    covered = 0
    for _, location in _entries(_read_block(file, index_offset, index_size, end)):
        (offset, size), _ = read_varints(location, 0, 2)
        if offset < covered:
            raise Damage("its blocks overlap")
        covered = offset + size
        yield from _entries(_read_block(file, offset, size, end))


def _read_block(file: BinaryIO, offset: int, size: int, end: int) -> bytes:
    if offset + size + _TRAILER.size > end:
        raise Damage(f"a block of {size} bytes at byte {offset} goes past its end")
    file.seek(offset)
    block = file.read(size)
    compression, checksum = _TRAILER.unpack(file.read(_TRAILER.size))
    if checksum != _block_checksum(block, compression):
        raise Damage(f"the block at byte {offset} does not match its checksum")
    if compression not in (_PLAIN, _SNAPPY):
        raise Damage(f"the block at byte {offset} has the unknown compression {compression}")
    return block if compression == _PLAIN else _decompressed(block)


def _block_checksum(block: bytes, compression: int) -> int:
    return masked(crc32c(bytes([compression]), crc32c(block)))


def _decompressed(block: bytes) -> bytes:
    (size,), _ = read_varints(block, 0, 1)
    if size > _MAX_EXPANSION * len(block):
        raise Damage(f"a compressed block of {len(block)} bytes claims to hold {size}")
    cramjam = importlib.import_module("cramjam")
    try:
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError:
        raise Damage("a compressed block cannot be unpacked") from None


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = len(block) - 4 * (1 + int.from_bytes(block[-4:], "little"))
    if end < 0:
        raise Damage("a block is shorter than it claims")
    key, position, allowance = b"", 0, _MAX_EXPANSION * len(block)
    while position < end:
        (shared, unshared, size), position = read_varints(block, position, 3)
        value_start = position + unshared
        allowance -= shared
        if shared > len(key) or value_start + size > end or allowance < 0:
            raise Damage("an entry does not fit in its block")
        key = key[:shared] + block[position:value_start]
        position = value_start + size
        yield key, block[value_start:position]


def table_bytes(items: Mapping[bytes, bytes]) -> bytes:
    """A whole table, uncompressed."""
    table = bytearray()

    def append(entries: list[tuple[bytes, bytes]]) -> bytes:
        block = _block(entries)
        location = varint(len(table)) + varint(len(block))
        table.extend(block + _TRAILER.pack(_PLAIN, _block_checksum(block, _PLAIN)))
        return location

    index = [(group[-1][0], append(group)) for group in _groups(items)]
    # The first location is that of a block for metadata, which nobody uses.
    footer = append([]) + append(index)
    return bytes(table) + footer.ljust(_FOOTER_SIZE - len(_MAGIC), b"\0") + _MAGIC


def _groups(items: Mapping[bytes, bytes]) -> Iterator[list[tuple[bytes, bytes]]]:
    group, size = [], 0
    for key, value in sorted(items.items()):
        group.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK_SIZE:
            yield group
            group, size = [], 0
    if group:
        yield group


def _block(entries: list[tuple[bytes, bytes]]) -> bytes:
    """The entries, and then the restarts: where keys are given whole, for a reader to bisect."""
    block, restarts, previous = bytearray(), [0], b""
    for count, (key, value) in enumerate(entries):
        if count and count % _KEYS_PER_RESTART == 0:
            restarts.append(len(block))
            previous = b""
        shared = len(os.path.commonprefix([previous, key]))  # noqa: RUF071  (bytes, not paths)
        block += varint(shared) + varint(len(key) - shared) + varint(len(value))
        block += key[shared:] + value
        previous = key
    return bytes(block) + struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
