"""CRC32C, as checkpoints and record files store it."""

from __future__ import annotations

import importlib
from typing import Any


def crc32c(data: Any, start: int = 0) -> int:
    """The checksum of bytes or a contiguous array, which is not copied."""
    return int(importlib.import_module("google_crc32c").extend(start, data))


def masked(crc: int) -> int:
    """A checksum as it is stored, scrambled so that a checksum over it stays useful."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
