"""Stages that read one file, a little at a time."""

from __future__ import annotations

import codecs
import contextlib
import dataclasses
import io
import itertools
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....graph.error_context import at_line
from ....graph.errors import DataLossError, InvalidArgumentError, OpError
from ....graph.util.files import LFS_POINTER, local_path, trying_to
from ....ops.io.compression import WRAPPERS, Damage, Inflated
from ...io.records import tf_record_iterator
from .base import Element, Stage
from .functions import Function


def compression_named(kind: bytes) -> str:
    if (name := kind.decode(errors="replace")) and name not in WRAPPERS:
        raise InvalidArgumentError(f'The compression must be "GZIP", "ZLIB" or "", not {name!r}.')
    return name


@contextlib.contextmanager
def opened(path: bytes, compression: str) -> Iterator[io.BufferedReader]:
    name = local_path(path)
    with trying_to(f"read {name}"), open(name, "rb") as file:
        if file.peek().startswith(LFS_POINTER):
            raise DataLossError(f"{name} is a Git LFS pointer, not the data. Run `git lfs pull`.")
        try:
            yield io.BufferedReader(Inflated(file, compression)) if compression else file
        except Damage as damage:
            raise DataLossError(f"Cannot read {name}: {damage}.") from None


def text_lines(path: bytes, compression: str, any_cr_ends: bool) -> Iterator[bytes]:
    """The lines with their ends, and no byte order mark. UTF-16 and UTF-32 become UTF-8.

    Unless `any_cr_ends`, a lone CR ends a line only in a file whose start has no LF.
    """
    with opened(path, compression) as file:
        start = file.peek()
        encoding = json.detect_encoding(start)
        newline = "" if any_cr_ends or (b"\r" in start and b"\n" not in start) else "\n"
        if encoding in ("utf-16", "utf-32"):
            try:
                yield from map(str.encode, io.TextIOWrapper(file, encoding, newline=newline))
            except UnicodeError:
                raise Damage(f"only its start is {encoding.upper()}; save it as UTF-8") from None
            return
        if encoding.endswith(("-le", "-be")) and "\n".encode(encoding) in start:
            raise Damage(f"it looks like {encoding.upper()} with no mark; save it as UTF-8")
        if encoding == "utf-8-sig":
            file.read(len(codecs.BOM_UTF8))
        if newline:
            yield from file
        else:  # Latin-1 keeps the bytes, and a text file knows all three ends of a line.
            yield from (x.encode("latin-1") for x in io.TextIOWrapper(file, "latin-1", newline=""))


@dataclass(eq=False, repr=False)
class FileReader(Stage):
    """Its state is a count of records, so a restored cursor reads its way back to its place."""

    path: bytes
    compression: str

    def records(self) -> Iterator[Any]:
        """An error from here ends the file."""
        raise NotImplementedError

    def parse(self, record: Any) -> Element:
        """An error from here costs just the record."""
        return (np.array(record, object),)

    def start(self) -> None:
        self.count = 0
        self.has_ended = False
        self._records: Iterator[Any] | None = None

    def next(self) -> Element | None:
        try:
            record = None if self.has_ended else self._next_record()
            return None if record is None else self.parse(record)
        except OpError as error:
            raise at_line(error, self.location) from None

    def _next_record(self) -> Any:
        records, self._records = self._records, None  # After Ctrl-C, the file is opened again.
        try:
            records = records or itertools.islice(self.records(), self.count, None)
            record = next(records, None)
        except OpError:
            self.has_ended = True
            raise
        self.count, self.has_ended, self._records = self.count + 1, record is None, records
        return record


class TextLines(FileReader):
    def records(self) -> Iterator[bytes]:
        for line in text_lines(self.path, self.compression, any_cr_ends=False):
            # As in TensorFlow, a carriage return is dropped wherever it is.
            yield line.replace(b"\r", b"").removesuffix(b"\n")


class TFRecords(FileReader):
    def records(self) -> Iterator[bytes]:
        return tf_record_iterator(self.path, self.compression)


@dataclass(eq=False, repr=False)
class FixedLengthRecords(FileReader):
    size: int
    header: int
    footer: int

    def __post_init__(self) -> None:
        self.require_positive(record_bytes=self.size)
        if min(self.header, self.footer) < 0:
            raise self.error("header_bytes and footer_bytes must not be negative.")

    def records(self) -> Iterator[bytes]:
        with opened(self.path, self.compression) as file:
            body = os.path.getsize(local_path(self.path)) - self.header - self.footer
            if not self.compression and (body < 0 or body % self.size):
                raise InvalidArgumentError(
                    f"Without its header and footer, {os.fsdecode(self.path)} has {body} bytes, "
                    f"which is not a multiple of record_bytes, {self.size}."
                )
            file.read(self.header)
            ahead = file.read(self.footer)
            while len(ahead := ahead + file.read(self.size)) == self.size + self.footer:
                yield ahead[: self.size]
                ahead = ahead[self.size :]
            if len(ahead) != self.footer:
                raise Damage(f"its last record has fewer than {self.size} bytes")


class ForEachFile(Function):
    """From a file's name to the dataset of its records. `template` reads no file in particular."""

    def __init__(self, template: FileReader) -> None:
        self.description = (template,)

    def __call__(self, element: Element) -> Element:
        return [dataclasses.replace(self.description[0], path=element[0].item())]
