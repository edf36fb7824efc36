"""The files and folders that a test case hands out."""

from __future__ import annotations

import secrets
from pathlib import Path
from typing import IO, Any


class _TemporaryPath:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.full_path = str(path)

    def __fspath__(self) -> str:
        return self.full_path


class TemporaryFile(_TemporaryPath):
    """A file, which can be given wherever a path can."""

    def read_text(self, encoding: str = "utf8", errors: str = "strict") -> str:
        return self._path.read_text(encoding, errors)

    def read_bytes(self) -> bytes:
        return self._path.read_bytes()

    def write_text(
        self, text: str, mode: str = "w", encoding: str = "utf8", errors: str = "strict"
    ) -> None:
        with self.open_text(mode, encoding, errors) as file:
            file.write(text)

    def write_bytes(self, data: bytes, mode: str = "wb") -> None:
        with self.open_bytes(mode) as file:
            file.write(data)

    def open_text(
        self, mode: str = "rt", encoding: str = "utf8", errors: str = "strict"
    ) -> IO[Any]:
        return self._path.open(mode, encoding=encoding, errors=errors)

    def open_bytes(self, mode: str = "rb") -> IO[Any]:
        return self._path.open(mode.replace("b", "") + "b")


class TemporaryFolder(_TemporaryPath):
    """A folder, which can be given wherever a path can."""

    def _place_for(self, name: str | None) -> Path:
        path = self._path / (name or f"tmp{secrets.token_hex(8)}")
        if not path.resolve().is_relative_to(self._path.resolve()):
            raise ValueError(f"{name!r} must be a relative path that stays inside the folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def mkdir(self, dir_path: str | None = None) -> TemporaryFolder:
        """A folder within this one, with a new name unless it is given one."""
        path = self._place_for(dir_path)
        path.mkdir(exist_ok=True)
        return TemporaryFolder(path)

    def create_file(
        self,
        file_path: str | None = None,
        content: str | bytes | None = None,
        mode: str = "w",
        encoding: str = "utf8",
        errors: str = "strict",
    ) -> TemporaryFile:
        """A file within this folder, with a new name unless it is given one."""
        file = TemporaryFile(self._place_for(file_path))
        data = content.encode(encoding, errors) if isinstance(content, str) else content
        file.write_bytes(data or b"", mode.replace("t", ""))
        return file
