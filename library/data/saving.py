"""What `Dataset.save`, `load`, `snapshot` and `cache` do with their paths."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable
from typing import Any, ClassVar

from ...executor.composite.type_spec import TypeSpec
from ...graph.errors import DataLossError, UnimplementedError
from ...graph.util.atomic_files import atomic_write
from ...graph.util.files import local_path, read_bytes, trying_to
from ...tracing.signature import nest
from .elements import Layout
from .stages import caching, selection
from .stages.base import Element, Stage
from .stages.descriptions import fingerprint
from .stages.files import compression_named
from .stages.functions import Function
from .stages.sources import Listed
from .stages.stored import CacheFile, Folder, Types

_SPEC_FILE = "dataset_spec.pb"
_POLL_SECONDS = 0.5


class SpecFormat:
    """Element specs to and from bytes. The storage layer, which defines the format, sets both."""

    encode: ClassVar[Callable[[Any], bytes]]
    decode: ClassVar[Callable[[bytes], Any]]


def types_of(element_spec: Any) -> Types:
    return tuple((x.dtype, x.shape) for x in Layout(element_spec).flat_specs)


def cached(stage: Stage, filename: bytes, types: Types) -> Stage:
    if not filename:
        return caching.MemoryCache(stage, caching.Memory())
    path = os.path.abspath(local_path(filename + b".elements"))
    return caching.Cache(stage, CacheFile(path, types))


def snapshot(
    stage: Stage, path: bytes, compression: str, types: Types, *functions: Function | None
) -> Stage:
    """Each pipeline has a folder of its own."""
    name = f"{fingerprint(Listed([[stage, compression, functions[0]]])):016x}"
    folder = os.path.abspath(os.path.join(local_path(path), name))
    return caching.Cache(stage, Folder(folder, compression, types, *functions))


def compression_for_files(compression: str | None) -> str:
    if compression == "SNAPPY":
        raise UnimplementedError('A dataset is saved and loaded with "GZIP", "ZLIB" or nothing.')
    return compression_named(b"" if compression in (None, "NONE") else compression.encode())


def save(
    stage: Stage, path: bytes, compression: str, element_spec: Any, shard: Function | None
) -> Element:
    folder, spec = local_path(path), SpecFormat.encode(element_spec)
    writer = Folder(folder, compression, types_of(element_spec), shard).writer()
    next(writer)
    with contextlib.closing(writer):
        for element in stage:
            writer.send(element)
        with trying_to(f"write {folder}"), atomic_write(os.path.join(folder, _SPEC_FILE)) as file:
            file.write(spec)
        caching.send(writer, None)
    return []


def saved_spec(path: Any) -> Any:
    file = os.path.join(local_path(path), _SPEC_FILE)
    spec = SpecFormat.decode(read_bytes(file, "saved dataset's spec"))
    parts = [x for x in nest.flatten(spec, expand=False) if x is not None]
    if not parts or not all(isinstance(x, TypeSpec) for x in parts):
        raise DataLossError(f"{file} is damaged: {spec!r:.200} is not the spec of an element.")
    return spec


def wait_for(path: Any) -> None:
    while not Folder(local_path(path), "", ()).is_complete():
        time.sleep(_POLL_SECONDS)


def load(path: bytes, compression: str, types: Types, reader: Function | None) -> Stage:
    stage, count = Folder(
        os.path.abspath(local_path(path)), compression, types, None, reader
    ).load()
    return stage if reader else selection.AssertCardinality(stage, count)
