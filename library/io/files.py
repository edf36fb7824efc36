"""Whole files as string tensors. In a traced function, each call reads and writes anew."""

from __future__ import annotations

import os
from typing import Any

from google.protobuf import text_format

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.eager.variable import Variable
from ...graph.util.atomic_files import atomic_write
from ...graph.util.files import AnyPath, local_path, trying_to


def _as_text(path: Any) -> Any:
    return os.fsencode(path) if isinstance(path, os.PathLike) else path


def read_file(filename: Any, name: str | None = None) -> Tensor:
    """All the bytes of a file, as a string scalar."""
    return emit.ReadFile(_as_text(filename), name=name)


def write_file(filename: Any, contents: Any, name: str | None = None) -> None:
    """Write a string scalar to a file. Missing folders are made."""
    emit.WriteFile(_as_text(filename), contents, name=name)


def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    """The sorted paths that match a pattern, or any of a vector of them."""
    return emit.MatchingFiles(_as_text(pattern), name=name)


def match_filenames_once(pattern: Any, name: str | None = None) -> Variable:
    """A variable that holds the paths which match now."""
    name = name or "matching_filenames"
    return Variable(matching_files(pattern), trainable=False, validate_shape=False, name=name)


def write_graph(graph_or_graph_def: Any, logdir: AnyPath, name: str, as_text: bool = True) -> str:
    """Write a graph or a message to the file `name` in `logdir`, and return its path."""
    message = graph_or_graph_def
    if hasattr(message, "as_graph_def"):
        message = message.as_graph_def()
    if as_text:
        data = text_format.MessageToString(message).encode()
    else:
        data = message.SerializeToString(deterministic=True)
    path = os.path.join(os.fsdecode(logdir), name)
    with trying_to(f"write {path}"):
        os.makedirs(local_path(logdir) or os.curdir, exist_ok=True)
        with atomic_write(local_path(path)) as file:
            file.write(data)
    return path
