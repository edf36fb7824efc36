"""Ops that read files, such as a model's vocabulary."""

from __future__ import annotations

import os
from collections.abc import Sequence

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, DType
from ...graph.errors import DTypeError, InvalidArgumentError, OutOfRangeError, ShapeError
from ...graph.registry import bind
from ...graph.util.files import read_bytes
from ..core.base import SCALAR, Array, Effect, Namespace, NoGradient, Shape, register_op
from ..core.file_access import FileOp
from ..io.origins import note_origin
from ..state.variables import Handle, read
from ..text.strings import parse_number
from .vocabulary_files import vocabulary_lines

# What a column index means when it is negative.
LINE_NUMBER, WHOLE_LINE = -1, -2


class _ReadsFile(FileOp, NoGradient):
    checked = ("filename",)
    host_only = "it reads a file"

    def contents(self, filename: Array) -> bytes:
        self.check_may_read(path := filename.item())
        return read_bytes(path, "file")


@register_op(inputs={"filename": "string"}, outputs={"contents": "string"})
class ReadFile(_ReadsFile):
    """All the bytes of a file."""

    effect = Effect.READS

    def shape(self, filename: Shape) -> Shape:
        filename.with_rank(0)
        return SCALAR

    def kernel(self, xp: Namespace, filename: Array) -> Array:
        note_origin(contents := self.contents(filename), filename.item())
        return np.array(contents, object)


@register_op(inputs={"table_handle": "resource", "filename": "string"}, outputs={})
class InitializeTableFromTextFileV2(_ReadsFile):
    """Fills a table with one entry for each line of a file, or for the first `vocab_size`.

    An index picks a column; -1 is the line's number plus `offset`, and -2 the whole line.
    """

    key_index: int
    value_index: int
    vocab_size: int = -1
    delimiter: str = "\t"
    offset: int = 0

    effect = Effect.WRITES

    def shape(self, handle: Shape, filename: Shape) -> None:
        filename.with_rank(0)
        if min(self.key_index, self.value_index) < WHOLE_LINE or self.vocab_size < -1:
            raise ShapeError("an index must be at least -2, and vocab_size at least -1")
        if len(self.delimiter.encode()) != 1:
            raise ShapeError(f"the delimiter must be one byte, not {self.delimiter!r}")

    def kernel(self, xp: Namespace, cell: Handle, filename: Array) -> None:
        table = read(cell, dtypes.variant).item()
        name = repr(os.fsdecode(filename.item()))
        lines = self._lines(self.contents(filename), name)
        keys = self._column(lines, self.key_index, table.key_dtype, name)
        values = self._column(lines, self.value_index, table.value_dtype, name)
        fill = bind("LookupTableImportV2", [dtypes.resource, table.key_dtype, table.value_dtype])
        fill.kernel(xp, cell, keys, values)

    def _lines(self, data: bytes, name: str) -> list[bytes]:
        lines = vocabulary_lines(data, name)
        if self.vocab_size >= 0:
            del lines[self.vocab_size :]
        if b"" in lines:
            raise InvalidArgumentError(f"line {lines.index(b'') + 1} of {name} is empty")
        if len(lines) < self.vocab_size:
            raise InvalidArgumentError(
                f"{name} has {len(lines)} lines, but vocab_size is {self.vocab_size}"
            )
        if not lines:
            raise OutOfRangeError(f"no line was read from {name}")
        return lines

    def _column(self, lines: Sequence[bytes], index: int, dtype: DType, name: str) -> Array:
        if index == LINE_NUMBER:
            if dtype is not dtypes.int64:
                raise DTypeError(f"line numbers are int64, but the table takes {dtype.name}")
            return np.arange(len(lines), dtype=np.int64) + self.offset
        floats = () if index == WHOLE_LINE else (dtypes.float32, dtypes.float64)
        if dtype not in (dtypes.string, *INDICES, *floats):
            raise DTypeError(f"this part of a line cannot be read as {dtype.name}")
        delimiter = self.delimiter.encode()
        column = np.empty(len(lines), dtype.numpy)
        for row, line in enumerate(lines):
            try:
                field = line if index == WHOLE_LINE else line.split(delimiter)[index]
                column[row] = field if dtype is dtypes.string else parse_number(field, dtype)
            except (IndexError, InvalidArgumentError):
                where = "" if index == WHOLE_LINE else f" in column {index}"
                raise InvalidArgumentError(
                    f"line {row + 1} of {name} has no {dtype.name}{where}: {line!r:.80}"
                ) from None
        return column
