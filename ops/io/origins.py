"""Remembers which files were read lately, so that an error about their bytes can name them.

A string tensor has no room for its origin, so contents are known again by length and checksum.
"""

from __future__ import annotations

import collections
import os
from typing import Any

import numpy as np

from ...graph.util.checksums import crc32c

_recent: collections.deque[tuple[int, int, bytes]] = collections.deque(maxlen=1024)


def note_origin(contents: bytes, path: bytes) -> None:
    _recent.appendleft((len(contents), crc32c(contents), path))


def origin_of(value: Any) -> str | None:
    """The file that was last read with the bytes of a string scalar, if the value is one."""
    is_scalar = type(value) is np.ndarray and not value.ndim
    if _recent and is_scalar and isinstance(contents := value.item(), bytes):
        wanted = len(contents), crc32c(contents)
        for length, checksum, path in _recent.copy():
            if (length, checksum) == wanted:
                return os.fsdecode(path)
    return None
