"""Writes and deletes checkpoint files, such that a kill leaves the old checkpoint or the new."""

from __future__ import annotations

import collections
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


def write_new_bundle(prefix: str, tensors: Tensors) -> None:
    """Write in place, for a folder that nobody reads yet."""
    with durable.new_file(Path(shard_path(prefix, 0, 1))) as file:
        index = write_data(file, tensors)
    durable.write_file(Path(index_path(prefix)), index.to_bytes())


def replace_bundle(prefix: str, tensors: Tensors) -> None:
    """Write a checkpoint, perhaps over another.

    No one step can replace both the index and the data. But the index gives the number of
    shards, which is part of the data file's name. So the new checkpoint first takes over under
    another number, and that frees the usual name.
    """
    index_file, data_file = Path(index_path(prefix)), Path(shard_path(prefix, 0, 1))
    if not writes_files():
        # Scripts give the other peers folders of their own, which they then delete.
        index_file.parent.mkdir(parents=True, exist_ok=True)
        collections.deque(tensors, maxlen=0)
        return
    with trying_to(f"write the checkpoint {prefix}"), durable.workspace(index_file.parent) as work:
        with durable.new_file(work / "data") as file:
            index = write_data(file, tensors)
        durable.write_file(work / "index", index.to_bytes())
        if index_file.exists() and data_file.exists():
            count = 2
            while (interim := Path(shard_path(prefix, 0, count))).exists():
                count += 1
            durable.write_file(work / "interim index", index.to_bytes(count))
            durable.duplicate(work / "data", work / "interim data")
            durable.move(work / "interim data", interim)
            durable.move(work / "interim index", index_file)
        durable.move(work / "data", data_file)
        durable.move(work / "index", index_file)
        for shard in _shards(prefix) - {data_file}:
            shard.unlink()


def delete_bundle(prefix: str) -> None:
    if not writes_files():
        return
    with trying_to(f"delete the checkpoint {prefix}"):
        # The index goes first, since the checkpoint exists for as long as that does.
        for path in (Path(index_path(prefix)), *_shards(prefix)):
            path.unlink(missing_ok=True)


def _shards(prefix: str) -> set[Path]:
    number = "[0-9]" * 5
    return set(map(Path, glob.glob(f"{glob.escape(prefix)}.data-{number}-of-{number}")))
