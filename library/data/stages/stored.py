"""Elements in files: a record file with a TensorProto for each tensor, as TensorFlow saves them.

A saved dataset is a folder. Its metadata names the latest run, which has a folder for each shard.
"""

from __future__ import annotations

import contextlib
import glob
import itertools
import os
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf import empty_pb2, unknown_fields
from google.protobuf.message import DecodeError

from ....graph import dtypes
from ....graph.dtypes import DType
from ....graph.errors import DataLossError, NotFoundError, UnimplementedError
from ....graph.serde.tensors import array_from_proto, array_to_proto, dtype_to_proto
from ....graph.shapes import Shape
from ....graph.types import TensorType
from ....graph.util.atomic_files import atomic_write
from ....graph.util.files import read_bytes, trying_to
from ....graph.util.varints import varint
from ....ops.control.optionals import dtype_of
from ....ops.core.base import Array
from ....protos.tensor_pb2 import TensorProto
from ...io.records import TFRecordWriter, framed, tf_record_iterator
from . import encoding
from .base import AUTOTUNE, Element, Stage
from .caching import Store, Writer
from .combining import Concatenate
from .files import FileReader
from .functions import Function
from .nesting import Interleave
from .sources import Listed

# The dtype and shape of each of an element's tensors.
Types = Sequence[tuple[DType, Shape]]

_METADATA = "snapshot.metadata"
# The fields of TensorFlow's SnapshotMetadataRecord.
_RUN, _TIME, _VERSION, _DTYPE, _COUNT, _IS_FINAL = 2, 3, 4, 5, 6, 1000
_RECORD_FILES = 2
_VARIANT = dtype_to_proto(dtypes.variant)


def _record(value: Array) -> bytes:
    """A variant is stored in an encoding of our own."""
    if isinstance(value, np.ndarray):
        return array_to_proto(value).SerializeToString()
    return TensorProto(dtype=_VARIANT, string_val=[encoding.encode(value)]).SerializeToString()


def _value(record: bytes) -> Array:
    proto = TensorProto.FromString(record)
    if proto.dtype != _VARIANT:
        return array_from_proto(proto)
    if not proto.string_val:
        raise UnimplementedError("Of the datasets that TensorFlow saves, only dense ones load.")
    return encoding.decode(proto.string_val[0])


@dataclass(eq=False, repr=False)
class StoredElements(FileReader):
    types: Types

    def records(self) -> Iterator[list[bytes]]:
        records = tf_record_iterator(self.path, self.compression)
        return iter(lambda: list(itertools.islice(records, len(self.types))), [])

    def parse(self, record: list[bytes]) -> Element:
        name = os.fsdecode(self.path)
        try:
            element = list(map(_value, record))
        except DecodeError:
            raise DataLossError(f"{name} has a record that is not a tensor.") from None
        found = [(dtype_of(x), Shape(x.shape)) for x in element]
        if len(found) != len(self.types) or not all(
            a is b and x.is_subtype_of(y) for (a, x), (b, y) in zip(found, self.types, strict=True)
        ):
            stored, wanted = ([str(TensorType(*x)) for x in side] for side in (found, self.types))
            raise DataLossError(f"{name} holds another dataset's elements: {stored}, not {wanted}.")
        return element


class CacheFile(Store):
    def __init__(self, path: str, types: Types) -> None:
        self._path, self._types = path, types

    def contents(self) -> Stage | None:
        exists = os.path.exists(self._path)
        return StoredElements(os.fsencode(self._path), "", self._types) if exists else None

    def writer(self) -> Writer:
        with trying_to(f"write {self._path}"), atomic_write(self._path) as file:
            while (element := (yield)) is not None:
                file.writelines(framed(_record(x)) for x in element)


@dataclass(eq=False)
class Folder(Store):
    """`shard` picks each element's file. `reader` makes one dataset of the shards' datasets."""

    path: str
    compression: str
    types: Types
    shard: Function | None = None
    reader: Function | None = None

    def contents(self) -> Stage | None:
        return self.load()[0] if self.is_complete() else None

    def is_complete(self) -> bool:
        return os.path.exists(os.path.join(self.path, _METADATA))

    def load(self) -> tuple[Stage, int]:
        """The elements, and how many were saved."""
        run, count = self._metadata()
        shards = [
            [
                Concatenate(
                    [StoredElements(os.fsencode(x), self.compression, self.types) for x in files]
                )
            ]
            for folder in _inside(os.path.join(self.path, run), "*.shard")
            if (files := _inside(folder, "*.snapshot"))
        ]
        if count and not shards:
            raise DataLossError(f"{self.path} has lost the files of its {count} elements.")
        if self.reader is None:
            return Interleave(Listed(shards), _Itself(), AUTOTUNE), count
        return self.reader([Listed(shards)])[0], count

    def _metadata(self) -> tuple[str, int]:
        data = read_bytes(os.path.join(self.path, _METADATA), "saved dataset's metadata")
        try:
            found: Any = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(data))
            fields = {field.field_number: field.data for field in found}
            run = os.path.basename(fields[_RUN].decode())
        except (DecodeError, KeyError, AttributeError, UnicodeError):
            raise DataLossError(f"The metadata in {self.path} is not a saved dataset's.") from None
        if not fields.get(_IS_FINAL):
            raise NotFoundError(f"The dataset in {self.path} has not been saved to its end.")
        return run, fields.get(_COUNT, 0)

    def writer(self) -> Writer:
        run, count = str(secrets.randbits(63)), 0
        folder = os.path.join(self.path, run)
        try:
            with trying_to(f"write {self.path}"), contextlib.ExitStack() as open_files:
                os.makedirs(folder)
                files: dict[int, TFRecordWriter] = {}
                while (element := (yield)) is not None:
                    shard = int(self.shard(element)[0]) if self.shard else 0
                    if shard not in files:
                        os.mkdir(inner := os.path.join(folder, f"{shard:08}.shard"))
                        new = TFRecordWriter(f"{inner}/00000000.snapshot", self.compression)
                        files[shard] = open_files.enter_context(new)
                    for value in element:
                        files[shard].write(_record(value))
                    count += 1
                open_files.close()
                self._finish(run, count)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def _finish(self, run: str, count: int) -> None:
        numbers = [(_TIME, time.time_ns() // 1000), (_VERSION, _RECORD_FILES)]
        numbers += [(_DTYPE, dtype_to_proto(dtype)) for dtype, _ in self.types]
        numbers += [(_COUNT, count), (_IS_FINAL, 1)]
        with atomic_write(os.path.join(self.path, _METADATA)) as file:
            file.write(varint(_RUN << 3 | 2) + varint(len(run)) + run.encode())
            file.writelines(varint(field << 3) + varint(number) for field, number in numbers)


def _inside(folder: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(folder), pattern)))


class _Itself(Function):
    def __call__(self, element: Element) -> Element:
        return element
