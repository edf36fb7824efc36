"""Finds the line of the user's program that asked for an op."""

from __future__ import annotations

import functools
import sys
from types import FrameType
from typing import NamedTuple


class Location(NamedTuple):
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}, in {self.function}"


_OUR_PACKAGES = ("funcgraph", "concurrent", "contextlib", "threading")
_is_our_file: dict[str, bool] = {}
# A loop makes many nodes at one line, and each object of theirs is work for the collector.
_shared_location = functools.lru_cache(maxsize=1024)(Location)


def user_location() -> Location | None:
    """The innermost frame on the stack that is not ours."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        ours = _is_our_file.get(code.co_filename)
        if ours is None:
            package = str(frame.f_globals.get("__package__") or frame.f_globals.get("__name__"))
            ours = package.partition(".")[0] in _OUR_PACKAGES
            if code.co_filename != "<string>":  # Our dataclasses share that with the user's `exec`.
                _is_our_file[code.co_filename] = ours
        if not ours:
            return _shared_location(code.co_filename, frame.f_lineno, code.co_name)
        frame = frame.f_back
    return None
