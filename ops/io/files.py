"""Ops that write and find files. Like those that read, they run on the client, in program order."""

from __future__ import annotations

import os

import numpy as np

from ...graph.util.files import local_path, trying_to
from ...graph.util.globs import matching_paths
from ..core.base import Array, Effect, Namespace, NoGradient, Shape, register_op
from ..core.file_access import FileOp
from ..core.sparse_components import VECTOR


@register_op(inputs={"filename": "string", "contents": "string"}, outputs={})
class WriteFile(FileOp, NoGradient):
    """Replaces the bytes of a file, and makes it and its folders if need be."""

    checked = ("filename",)
    effect = Effect.WRITES
    host_only = "it writes a file"

    def shape(self, filename: Shape, contents: Shape) -> None:
        filename.with_rank(0)
        contents.with_rank(0)

    def kernel(self, xp: Namespace, filename: Array, contents: Array) -> None:
        self.check_may_write(os.fsdecode(filename.item()))
        path = local_path(filename.item())
        with trying_to(f"write the file {path!r}"):
            if (folder := os.path.dirname(path)) and not os.path.exists(folder):
                os.makedirs(folder, exist_ok=True)
            with open(path, "wb") as file:
                file.write(contents.item())


@register_op(inputs={"pattern": "string"}, outputs={"filenames": "string"})
class MatchingFiles(FileOp, NoGradient):
    """The paths that match a pattern, or each of a vector of patterns, sorted together."""

    checked = ("pattern",)
    effect = Effect.READS
    host_only = "it lists files"

    def shape(self, pattern: Shape) -> Shape:
        pattern.with_rank_at_most(1)
        return VECTOR

    def kernel(self, xp: Namespace, patterns: Array) -> Array:
        self.check_may_list()
        found = [os.fsencode(path) for pattern in patterns.flat for path in matching_paths(pattern)]
        return np.array(sorted(found), object)
