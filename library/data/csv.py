"""Datasets of the rows of CSV files."""

from __future__ import annotations

import collections
import itertools
import math
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.context import convert_to_tensor
from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.errors import InvalidArgumentError
from ...graph.util.globs import matching_paths
from ...ops.text.strings import parse_number
from .dataset import Dataset
from .handles import scalar
from .readers import FileDataset
from .stages.csv import CsvRows, TrimmedRows
from .stages.files import compression_named

# From the narrowest to the widest.
_COLUMN_TYPES = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64, dtypes.string)
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class CsvDataset(FileDataset):
    """A tuple of scalars for each row. A dtype in place of a default makes its column required."""

    _reader: ClassVar[type[CsvRows]] = CsvRows

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: Any = None,
        buffer_size: Any = None,
        header: Any = False,
        field_delim: Any = ",",
        use_quote_delim: Any = True,
        na_value: Any = "",
        select_cols: Any = None,
        exclude_cols: Any = None,
    ) -> None:
        defaults = [
            convert_to_tensor([], x) if isinstance(x, DType) else convert_to_tensor(x)
            for x in record_defaults
        ]
        if not defaults or any(x.dtype not in _COLUMN_TYPES for x in defaults):
            raise TypeError(
                "record_defaults needs an int32, int64, float32, float64 or string for each "
                f"column, but has {[x.dtype.name for x in defaults]}."
            )
        columns = (
            convert_to_tensor([] if x is None else x, dtypes.int64)
            for x in (select_cols, exclude_cols)
        )
        reader = self._reader
        self._read(
            lambda *values: reader(*values[:-2], *(x.ravel().tolist() for x in values[-2:])),
            filenames,
            compression_type,
            None,
            scalar(header, "header", dtypes.bool),
            scalar(field_delim, "field_delim", dtypes.string),
            scalar(use_quote_delim, "use_quote_delim", dtypes.bool),
            scalar(na_value, "na_value", dtypes.string),
            defaults,
            *columns,
            element_spec=tuple(TensorSpec([], x.dtype) for x in defaults),
        )


class _Table(CsvDataset):
    _reader = TrimmedRows


def make_csv_dataset(
    file_pattern: Any,
    batch_size: Any,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[int | str] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    num_parallel_reads: Any = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: Any = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Dataset:
    """Batches of rows as a dict of columns, or as a pair of that and the label's column.

    Names come from the header and dtypes from the first rows, unless they are given.
    """
    patterns = file_pattern if isinstance(file_pattern, list) else [file_pattern]
    if not (paths := sorted(itertools.chain(*map(matching_paths, patterns)))):
        raise ValueError(f"No files match {file_pattern!r}.")
    kind = compression_named(scalar(compression_type or "", "compression_type", dtypes.string))
    dialect = field_delim.encode(), use_quote_delim
    files = [CsvRows(os.fsencode(path), kind, False, *dialect) for path in paths]
    if column_names is None:
        if not header:
            raise ValueError("Files without a header need column_names.")
        column_names = _names_in(files, encoding)
    if repeated := [name for name, n in collections.Counter(column_names).items() if n > 1]:
        raise ValueError(f"The columns are named {list(column_names)}, which repeats {repeated}.")
    chosen = _positions(select_columns, column_names)
    names = [column_names[position] for position in chosen]
    if column_defaults is None:
        rows = itertools.islice(_rows(files, header, len(column_names)), num_rows_for_inference)
        column_defaults = _inferred_defaults(rows, chosen, na_value.encode())
    if len(column_defaults) != len(names):
        raise ValueError(f"There are {len(column_defaults)} defaults for the columns {names}.")
    if label_name is not None and label_name not in names:
        raise ValueError(f"The label {label_name!r} is not one of the columns, {names}.")

    def rows_in(path: Any) -> Dataset:
        selected = None if select_columns is None else chosen
        options = header, field_delim, use_quote_delim, na_value, selected
        rows = _Table(path, column_defaults, compression_type, None, *options)
        return rows.ignore_errors() if ignore_errors else rows

    def by_name(*columns: Any) -> Any:
        features = collections.OrderedDict(zip(names, columns, strict=True))
        return features if label_name is None else (features, features.pop(label_name))

    dataset = Dataset.from_tensor_slices(list(map(os.fsencode, paths)))
    if shuffle:
        dataset = dataset.shuffle(len(paths), shuffle_seed)
    dataset = dataset.interleave(rows_in, num_parallel_reads or 1, 1, num_parallel_reads)
    if shuffle:
        dataset = dataset.shuffle(shuffle_buffer_size, shuffle_seed)
    batches = dataset.repeat(num_epochs).batch(batch_size, drop_remainder=num_epochs is None)
    return batches.map(by_name).prefetch(prefetch_buffer_size)


def _names_in(files: Sequence[CsvRows], encoding: str) -> list[str]:
    headers = []
    for file in files:
        path = os.fsdecode(file.path)
        if (record := next(file.records(), None)) is None:
            raise ValueError(f"{path} is empty, and so has no header.")
        try:
            headers.append([field.decode(encoding) for field in file.fields(record)])
        except UnicodeDecodeError:
            raise ValueError(
                f"The header of {path} is not {encoding}. Give its encoding."
            ) from None
        if any("\0" in name for name in headers[-1]):
            raise ValueError(f"{path} has zero bytes, as UTF-16 does. Save it as UTF-8.")
        other = re.search(rb"[,;\t|]", record[0])
        if other and len(headers[-1]) == 1 and not re.fullmatch(rb'"[^"]*"', record[0]):
            raise ValueError(
                f"{path} has the one column {headers[-1][0]!r}. If that is several, pass "
                f"field_delim={other[0].decode()!r}. If it is one, put its name in quotes."
            )
        if headers[-1] != headers[0]:
            raise ValueError(f"{path} has the columns {headers[-1]}, not {headers[0]}.")
    return headers[0]


def _positions(wanted: Sequence[int | str] | None, names: Sequence[str]) -> list[int]:
    if wanted is None:
        return list(range(len(names)))
    if unknown := [x for x in wanted if x not in (range(len(names)) if type(x) is int else names)]:
        raise ValueError(f"select_columns has {unknown}, but the columns are {list(names)}.")
    positions = sorted({x if isinstance(x, int) else names.index(x) for x in wanted})
    if len(positions) != len(wanted):
        raise ValueError(f"select_columns names a column twice: {list(wanted)}.")
    return positions


def _rows(files: Sequence[CsvRows], has_header: bool, width: int) -> Iterator[list[bytes]]:
    for file in files:
        for record in itertools.islice(file.records(), int(has_header), None):
            if len(fields := file.fields(record)) != width:
                raise ValueError(file.miscount(record, width, len(fields)).message)
            yield fields


def _inferred_defaults(rows: Iterator[list[bytes]], chosen: list[int], missing: bytes) -> list[Any]:
    """Zero or the empty string, in the narrowest dtype that holds all of a column's values."""
    widths = [-1] * len(chosen)  # A column without values has the last dtype.
    for row in rows:
        for place, field in enumerate(row[position] for position in chosen):
            if field not in (b"", missing):
                wider = range(max(widths[place], 0), len(_COLUMN_TYPES))
                widths[place] = next(x for x in wider if _holds(_COLUMN_TYPES[x], field))
    kinds = [_COLUMN_TYPES[width] for width in widths]
    return [convert_to_tensor(["" if x is dtypes.string else 0], x) for x in kinds]


def _holds(dtype: DType, field: bytes) -> bool:
    """As in TensorFlow, "nan" and "inf" are taken for words."""
    try:
        limit = _FLOAT32_MAX if dtype is dtypes.float32 else math.inf
        return dtype is dtypes.string or parse_number(field, dtype) < limit
    except InvalidArgumentError:
        return False
