"""Writes and deletes checkpoint files, such that a kill leaves the old checkpoint or the new."""

from __future__ import annotations

import collections
import functools
import glob
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ...graph.util.files import trying_to
from ...library.distribute.chief import writes_files
from . import durable
from .bundle import index_path, shard_path, write_data

Tensors = Iterable[tuple[str, NDArray[Any]]]


def write_new_bundle(prefix: str, tensors: Tensors, shard_limit: int | None = None) -> None:
    """Write in place, for a folder that nobody reads yet."""
    # The number of shards is known only afterwards, and is most often one.
    paths = functools.partial(_shard, prefix, count=1)
    index = write_data(lambda shard: durable.new_file(paths(shard)), tensors, shard_limit)
    for shard in range(index.shard_count) if index.shard_count > 1 else ():
        durable.move(paths(shard), _shard(prefix, shard, index.shard_count))
    durable.write_file(Path(index_path(prefix)), index.to_bytes())


def replace_bundle(prefix: str, tensors: Tensors, shard_limit: int | None = None) -> None:
    """Write a checkpoint, perhaps over another.

    No one step can replace both the index and the data. But the index gives the number of
    shards, which is part of each data file's name. So the new checkpoint first takes over under
    another number, and that frees the usual names.
    """
    index_file = Path(index_path(prefix))
    if not writes_files():
        # Scripts give the other peers folders of their own, which they then delete.
        index_file.parent.mkdir(parents=True, exist_ok=True)
        collections.deque(tensors, maxlen=0)
        return
    with trying_to(f"write the checkpoint {prefix}"), durable.workspace(index_file.parent) as work:
        index = write_data(lambda i: durable.new_file(work / f"data {i}"), tensors, shard_limit)
        durable.write_file(work / "index", index.to_bytes())
        data_files = [_shard(prefix, i, index.shard_count) for i in range(index.shard_count)]
        if index_file.exists() and data_files[0].exists():
            count = index.shard_count + 1
            while _shard(prefix, 0, count).exists():
                count += 1
            durable.write_file(work / "interim index", index.to_bytes(count))
            for shard in range(index.shard_count):
                durable.duplicate(work / f"data {shard}", work / "interim data")
                durable.move(work / "interim data", _shard(prefix, shard, count))
            durable.move(work / "interim index", index_file)
        for shard, data_file in enumerate(data_files):
            durable.move(work / f"data {shard}", data_file)
        durable.move(work / "index", index_file)
        for stale in _shards(prefix).difference(data_files):
            stale.unlink()


def delete_bundle(prefix: str) -> None:
    if not writes_files():
        return
    with trying_to(f"delete the checkpoint {prefix}"):
        # The index goes first, since the checkpoint exists for as long as that does.
        for path in (Path(index_path(prefix)), *_shards(prefix)):
            path.unlink(missing_ok=True)


def _shard(prefix: str, shard: int, count: int) -> Path:
    return Path(shard_path(prefix, shard, count))


def _shards(prefix: str) -> set[Path]:
    number = "[0-9]" * 5
    return set(map(Path, glob.glob(f"{glob.escape(prefix)}.data-{number}-of-{number}")))
