"""Keeps the ops of a loaded model away from files that are not the model's own."""

from __future__ import annotations

import contextlib
import contextvars
import os
from collections.abc import Iterable, Iterator
from typing import Any

from ...graph.errors import PermissionDeniedError
from .base import Op

_READABLE: contextvars.ContextVar[frozenset[bytes] | None] = contextvars.ContextVar(
    "readable", default=None
)


@contextlib.contextmanager
def confined_to(paths: Iterable[bytes]) -> Iterator[None]:
    """Ops that are bound in the block can never write or list files, nor read any but these."""
    token = _READABLE.set(frozenset(paths))
    try:
        yield
    finally:
        _READABLE.reset(token)


class FileOp(Op):
    """An op that may touch files. It keeps the limits under which it was bound."""

    client_only = True

    def __init__(self, attrs: dict[str, Any]) -> None:
        super().__init__(attrs)
        self._readable = _READABLE.get()

    def check_may_read(self, path: bytes) -> None:
        if self._readable is not None and path not in self._readable:
            raise PermissionDeniedError(
                f"a loaded model may read only its own assets, and {os.fsdecode(path)!r} is not one"
            )

    def check_may_list(self) -> None:
        if self._readable is not None:
            raise PermissionDeniedError("a loaded model may not search for files")

    def check_may_write(self, path: str) -> None:
        if self._readable is not None:
            raise PermissionDeniedError(f"a loaded model may not write to {path!r}, or any file")
