"""Reads comma-separated values, as RFC 4180 has them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ....graph import dtypes
from ....graph.errors import InvalidArgumentError
from ....graph.registry import bind
from ....ops.core.base import Array
from ....ops.core.namespace import QUIET_NUMPY
from ....ops.text.strings import parse_number
from .base import Element
from .files import FileReader, text_lines

# A record without its line's end, and the number of the line where it begins.
Record = tuple[bytes, int]


@dataclass(eq=False, repr=False)
class CsvRows(FileReader):
    """An empty default marks a required column."""

    has_header: bool
    delimiter: bytes
    has_quotes: bool
    missing: bytes = b""
    defaults: Sequence[Array] = ()
    selected: Sequence[int] = ()
    excluded: Sequence[int] = ()

    def __post_init__(self) -> None:
        if len(self.delimiter) != 1:
            raise self.error(f"field_delim must be one byte, not {self.delimiter!r}.")
        if any(x.ndim > 1 or x.size > 1 for x in self.defaults):
            raise self.error("Each of record_defaults must have one value, or none.")
        if self.selected and self.excluded:
            raise self.error("Give select_cols or exclude_cols, not both.")
        if self.selected and len(self.selected) != len(self.defaults):
            raise self.error("select_cols must have as many entries as record_defaults.")
        columns = list(self.selected or self.excluded)
        if columns != sorted({column for column in columns if column >= 0}):
            raise self.error(f"The numbers of columns must rise from 0 or more, unlike {columns}.")
        attrs = {"field_delim": self.delimiter, "use_quote_delim": self.has_quotes}
        self._decoder = bind("DecodeCSV", [dtypes.string] * 2, attrs)
        self._dtypes = [dtypes.as_dtype(x.dtype) for x in self.defaults]

    def records(self) -> Iterator[Record]:
        """A blank line is no row, except in a table of one column, where it lacks its value."""
        rows = self._rows()
        is_wide = len(self.defaults) != 1 or any(self.selected) or bool(self.excluded)
        if self.has_header and (header := next((x for x in rows if x[0].strip()), None)):
            is_wide = is_wide or len(self.fields(header)) > 1
        for row in rows:
            text = row[0]
            is_wide = is_wide or (bool(self.selected) and self.delimiter in text)
            if not is_wide or self.delimiter in text or text.strip():
                yield row

    def _rows(self) -> Iterator[Record]:
        inside, delimiter = rb'"(?:[^"]|"")*+', re.escape(self.delimiter)
        ends_in_quotes = re.compile(
            rb'(?:(?:%b"|[^"%b]*+)%b)*+%b' % (inside, *[delimiter] * 2, inside)
        )
        numbered = enumerate(text_lines(self.path, self.compression, any_cr_ends=True), 1)
        for number, line in numbered:
            pieces = [line]
            if self.has_quotes and b'"' in line and ends_in_quotes.fullmatch(line):
                for _, more in numbered:
                    pieces.append(more)
                    if more.count(b'"') % 2:
                        break
                else:
                    raise self.problem(number, "a quote is opened and never closed")
            yield b"".join(pieces).rstrip(b"\r\n"), number

    def fields(self, record: Record) -> list[bytes]:
        text, line = record
        if not (self.has_quotes and b'"' in text):
            return text.split(self.delimiter)
        try:
            return self._decoder.fields(text)  # type: ignore[attr-defined,no-any-return]
        except InvalidArgumentError:
            raise self.problem(line, f"{text[:200]!r} has a stray quote") from None

    def parse(self, record: Record) -> Element:
        fields, line = self.fields(record), record[1]
        columns: Sequence[int] = range(len(fields))
        if self.selected:
            columns = [x for x in self.selected if x < len(fields)]
        elif self.excluded:
            columns = [x for x in columns if x not in self.excluded]
        if len(columns) != len(self.defaults):
            raise self.miscount(record, len(self.defaults), len(columns))
        return QUIET_NUMPY.copy().run(self._values, fields, columns, line)

    def _values(self, fields: list[bytes], columns: Sequence[int], line: int) -> Element:
        values = []
        for column, default, dtype in zip(columns, self.defaults, self._dtypes, strict=True):
            if (field := fields[column]) and field != self.missing:
                try:
                    value = field if dtype is dtypes.string else parse_number(field, dtype)
                except InvalidArgumentError as error:
                    raise self.problem(line, f"in field {column}, {error}") from None
                values.append(np.array(value, default.dtype))
            elif default.size:
                values.append(default.reshape(()))
            else:
                raise self.problem(line, f"field {column} is required, but is missing")
        return values

    def miscount(self, record: Record, expected: int, found: int) -> InvalidArgumentError:
        text, line = record
        counts = f"expected {expected} fields, but {text[:80]!r} has {found}"
        return self.problem(line, f"{counts} when field_delim is {self.delimiter!r}")

    def problem(self, line: int, text: str) -> InvalidArgumentError:
        return InvalidArgumentError(f"{os.fsdecode(self.path)}, line {line}: {text}.")


class TrimmedRows(CsvRows):
    """Without the rows of bare delimiters that a spreadsheet leaves below its table."""

    def records(self) -> Iterator[Record]:
        bare: list[Record] = []
        for record in super().records():
            if record[0] and not record[0].strip(self.delimiter):
                bare.append(record)
                continue
            yield from bare
            bare.clear()
            yield record
