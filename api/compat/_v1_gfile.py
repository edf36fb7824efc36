"""`fg.io.gfile`, with the names that its functions and their parameters once had."""

from collections.abc import Iterator
from typing import Any

from funcgraph.io import gfile

__all__ = [
    "Copy",
    "DeleteRecursively",
    "Exists",
    "FastGFile",
    "GFile",
    "Glob",
    "IsDirectory",
    "ListDirectory",
    "MakeDirs",
    "MkDir",
    "Open",
    "Remove",
    "Rename",
    "Stat",
    "Walk",
]

GFile = FastGFile = Open = gfile.GFile


def Copy(oldpath: Any, newpath: Any, overwrite: bool = False) -> None:
    """`fg.io.gfile.copy`."""
    gfile.copy(oldpath, newpath, overwrite)


def DeleteRecursively(dirname: Any) -> None:
    """`fg.io.gfile.rmtree`."""
    gfile.rmtree(dirname)


def Exists(filename: Any) -> bool:
    """`fg.io.gfile.exists`."""
    return gfile.exists(filename)


def Glob(filename: Any) -> list[str]:
    """`fg.io.gfile.glob`."""
    return gfile.glob(filename)


def IsDirectory(dirname: Any) -> bool:
    """`fg.io.gfile.isdir`."""
    return gfile.isdir(dirname)


def ListDirectory(dirname: Any) -> list[str]:
    """`fg.io.gfile.listdir`."""
    return gfile.listdir(dirname)


def MakeDirs(dirname: Any) -> None:
    """`fg.io.gfile.makedirs`."""
    gfile.makedirs(dirname)


def MkDir(dirname: Any) -> None:
    """`fg.io.gfile.mkdir`."""
    gfile.mkdir(dirname)


def Remove(filename: Any) -> None:
    """`fg.io.gfile.remove`."""
    gfile.remove(filename)


def Rename(oldname: Any, newname: Any, overwrite: bool = False) -> None:
    """`fg.io.gfile.rename`."""
    gfile.rename(oldname, newname, overwrite)


def Stat(filename: Any) -> Any:
    """`fg.io.gfile.stat`."""
    return gfile.stat(filename)


def Walk(top: Any, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    """`fg.io.gfile.walk`."""
    return gfile.walk(top, in_order)
