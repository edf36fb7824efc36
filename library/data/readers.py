"""Datasets of the records in files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.op_functions import emit
from ...graph import dtypes
from .dataset import Dataset
from .handles import as_paths, optional_scalar, scalar
from .stages import files
from .stages.base import Stage
from .stages.nesting import Interleave

_STRING = TensorSpec([], dtypes.string)


class FileDataset(Dataset):
    """The records of some files, each of which a stage of one kind reads."""

    def _read(
        self,
        reader: Callable[..., files.FileReader],
        filenames: Any,
        compression_type: Any,
        num_parallel_reads: Any,
        *arguments: Any,
        element_spec: Any = _STRING,
    ) -> None:
        if not isinstance(filenames, Dataset):
            filenames = Dataset.from_tensor_slices(emit.Reshape(as_paths(filenames), [-1]))
        spec = filenames.element_spec
        if not (isinstance(spec, TensorSpec) and _STRING.is_compatible_with(spec)):
            raise TypeError(
                f"A dataset of file names must have scalar strings, unlike {filenames}."
            )

        def add(names: Stage, compression: bytes, reads: int | None, *values: Any) -> Stage:
            each = files.ForEachFile(reader(b"", files.compression_named(compression), *values))
            return Interleave(names, each, reads or 1, 1, reads)

        kind = scalar(
            "" if compression_type is None else compression_type, "compression_type", dtypes.string
        )
        reads = optional_scalar(num_parallel_reads, "num_parallel_reads")
        vars(self).update(vars(filenames._then(element_spec, add, kind, reads, *arguments)))


class TextLineDataset(FileDataset):
    """The lines of text files, without their ends."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        self._read(files.TextLines, filenames, compression_type, num_parallel_reads)


class TFRecordDataset(FileDataset):
    """The records of TFRecord files."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        self._read(files.TFRecords, filenames, compression_type, num_parallel_reads)


class FixedLengthRecordDataset(FileDataset):
    """Records of one size, from between each file's header and footer."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: Any,
        header_bytes: Any = None,
        footer_bytes: Any = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        sizes = (
            scalar(record_bytes, "record_bytes"),
            optional_scalar(header_bytes, "header_bytes", 0),
            optional_scalar(footer_bytes, "footer_bytes", 0),
        )
        self._read(
            files.FixedLengthRecords, filenames, compression_type, num_parallel_reads, *sizes
        )
