"""`fg.io.gfile.GFile`: an open file."""

from __future__ import annotations

import io
import os
from typing import IO, Any, NoReturn, Self

from ..graph.errors import InvalidArgumentError, OutOfRangeError, PermissionDeniedError
from ..graph.util.files import AnyPath, local_path, trying_to
from .files import stat

_MODES = ("r", "w", "a", "r+", "w+", "a+")


class GFile:
    """A file that gives UTF-8 text, or bytes if the mode has a "b". It is opened on first use.

    Sizes and positions count bytes. With "+", reading has a position of its own, and the first
    write empties the file unless the mode has an "a".
    """

    _reader: IO[bytes] | None = None
    _writer: IO[bytes] | None = None

    def __init__(self, name: AnyPath, mode: str = "r") -> None:
        if mode.replace("b", "") not in _MODES:
            raise InvalidArgumentError(
                f'The mode must be one of {_MODES}, with or without a "b", but is {mode!r}.'
            )
        self._name, self._mode, self._path = name, mode, local_path(name)
        self._may_read = "r" in mode or "+" in mode
        self._closed = False

    @property
    def name(self) -> AnyPath:
        """The path, as it was given."""
        return self._name

    @property
    def mode(self) -> str:
        """The mode, as it was given."""
        return self._mode

    @property
    def closed(self) -> bool:
        """Whether `close` was called."""
        return self._closed

    def _open(self, mode: str) -> IO[bytes]:
        # To open it again for writing would destroy what was written.
        if self._closed:
            raise ValueError(f"{self._path} is closed.")
        return open(self._path, mode)

    def _reading(self) -> IO[bytes]:
        if not self._may_read:
            raise PermissionDeniedError(f"{self._path} is not open for reading.")
        if self._writer:
            self._writer.flush()
        self._reader = self._reader or self._open("rb")
        return self._reader

    def _writing(self) -> IO[bytes]:
        if "r" in self._mode and "+" not in self._mode:
            raise PermissionDeniedError(f"{self._path} is not open for writing.")
        self._writer = self._writer or self._open("ab" if "a" in self._mode else "wb")
        return self._writer

    def _positioned(self) -> IO[bytes]:
        return self._reading() if self._may_read else self._writing()

    def _result(self, data: bytes) -> Any:
        return data if "b" in self._mode else data.decode()

    def read(self, n: int | None = -1) -> Any:
        """The next `n` bytes, or all the rest."""
        with trying_to(f"read {self._path}"):
            return self._result(self._reading().read(-1 if n is None else n))

    def readline(self) -> Any:
        """The next line with its newline. Carriage returns are left out, in binary mode too."""
        with trying_to(f"read {self._path}"):
            return self._result(self._reading().readline().replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        """All the remaining lines."""
        return list(self)

    def write(self, file_content: str | bytes) -> None:
        """Write bytes, or text as UTF-8, whichever the mode."""
        data = file_content.encode() if isinstance(file_content, str) else file_content
        with trying_to(f"write {self._path}"):
            self._writing().write(data)

    def size(self) -> int:
        """The length of the file."""
        self.flush()
        return stat(self._path).length

    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> None:
        """Move by `offset` from the start (0), the position (1) or the end (2), within the file."""
        if (offset is None) == (position is None):
            raise TypeError("seek takes either offset or position, which is its older name.")
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise InvalidArgumentError(f"whence must be 0, 1 or 2, but is {whence!r}.")
        here, end = self.tell(), self.size()
        target = (0, here, end)[whence] + (offset or position or 0)
        if not 0 <= target <= end:
            error = InvalidArgumentError if target < 0 else OutOfRangeError
            raise error(f"Cannot seek to {target} in {self._path}, which has {end} bytes.")
        with trying_to(f"seek in {self._path}"):
            self._positioned().seek(target)

    def seekable(self) -> bool:
        """True."""
        return True

    def tell(self) -> int:
        """The position."""
        with trying_to(f"seek in {self._path}"):
            return self._positioned().tell()

    def fileno(self) -> NoReturn:
        """There is none, which makes libraries use `read` and `write`."""
        raise io.UnsupportedOperation("A GFile has no file descriptor.")

    def flush(self) -> None:
        """Let readers see all that was written."""
        if self._writer:
            with trying_to(f"write {self._path}"):
                self._writer.flush()

    def close(self) -> None:
        """Finish writing. In the modes "w" and "a", that makes the file even if it is empty."""
        with trying_to(f"write {self._path}"):
            try:
                if not self._closed and "r" not in self._mode:
                    self._writing()
            finally:
                self._release()

    def _release(self) -> None:
        files = self._reader, self._writer
        self._reader, self._writer, self._closed = None, None, True
        for file in filter(None, files):
            file.close()

    __del__ = _release

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def next(self) -> Any:
        """The next line, or StopIteration."""
        return next(self)
