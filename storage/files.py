"""`fg.io.gfile`: everyday work with files."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from stat import S_ISDIR
from typing import NamedTuple

from ..graph.errors import (
    AlreadyExistsError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
)
from ..graph.util.atomic_files import atomic_write
from ..graph.util.files import AnyPath, local_path, trying_to
from ..graph.util.globs import matching_paths


class FileStatistics(NamedTuple):
    """What `stat` gives: the size in bytes, and the time of the last change."""

    length: int
    mtime_nsec: int
    is_directory: bool


def copy(src: AnyPath, dst: AnyPath, overwrite: bool = False) -> None:
    """Copy a file's bytes. If that fails or is killed, the target stays as it was.

    A new file gets the source's read, write and execute permissions, less the umask. One that
    is overwritten keeps its own.
    """
    source, target = local_path(src), local_path(dst)
    action = f"copy {source} to {target}"
    with trying_to(action), open(source, "rb") as reader:
        status = os.fstat(reader.fileno())
        if os.path.isdir(target):
            raise FailedPreconditionError(f"Cannot {action}: the target is a folder.")
        if os.path.exists(target) and os.path.samestat(status, os.stat(target)):
            raise InvalidArgumentError(f"Cannot {action}: they are the same file.")
        if os.path.lexists(target) and not overwrite:
            raise AlreadyExistsError(f"Cannot {action}: it exists. Pass overwrite=True.")
        with atomic_write(target, status.st_mode & 0o777, overwrite) as writer:
            shutil.copyfileobj(reader, writer)


def exists(path: AnyPath) -> bool:
    """Whether there is a file or folder at the path."""
    return os.path.exists(local_path(path))


def get_registered_schemes() -> list[str]:
    """The URL schemes that a path may have. Only local files are supported."""
    return ["", "file"]


def glob(pattern: AnyPath | Iterable[AnyPath]) -> list[str]:
    """The paths that match a pattern, or each of several in turn. They are not sorted."""
    patterns = [pattern] if isinstance(pattern, str | bytes | os.PathLike) else pattern
    return [path for each in patterns for path in matching_paths(each)]


def isdir(path: AnyPath) -> bool:
    """Whether there is a folder at the path."""
    return os.path.isdir(local_path(path))


def join(path: AnyPath, *paths: AnyPath) -> str:
    """The parts as one path."""
    return os.path.join(os.fsdecode(path), *map(os.fsdecode, paths))


def listdir(path: AnyPath) -> list[str]:
    """The names in a folder, sorted."""
    if os.path.isfile(local_path(path)):
        raise NotFoundError(f"Cannot list {local_path(path)}: it is a file, not a folder.")
    with trying_to(f"list {local_path(path)}"):
        return sorted(os.listdir(local_path(path)))


def makedirs(path: AnyPath) -> None:
    """Make a folder, and any above it, unless it exists."""
    _make_folder(local_path(path), os.makedirs)


def mkdir(path: AnyPath) -> None:
    """Make a folder, unless it exists. The one above it must."""
    _make_folder(local_path(path), os.mkdir)


def _make_folder(path: str, make: Callable[[str], None]) -> None:
    action = f"make the folder {path}"
    with trying_to(action):
        try:
            make(path or os.curdir)
        except FileExistsError:
            if not os.path.isdir(path or os.curdir):
                raise FailedPreconditionError(f"Cannot {action}: a file has that name.") from None


def remove(path: AnyPath) -> None:
    """Delete a file."""
    with trying_to(f"delete {local_path(path)}"):
        os.remove(local_path(path))


def rename(src: AnyPath, dst: AnyPath, overwrite: bool = False) -> None:
    """Move a file or folder in one step, within one file system."""
    source, target = local_path(src), local_path(dst)
    action = f"rename {source} to {target}"
    if os.path.lexists(target) and not overwrite:
        raise AlreadyExistsError(f"Cannot {action}: it exists. Pass overwrite=True.")
    with trying_to(action):
        os.replace(source, target)


def rmtree(path: AnyPath) -> None:
    """Delete a folder and all that is in it, or a file. Links are deleted, and never followed."""
    name = local_path(path)
    with trying_to(f"delete {name}"):
        # With a separator at its end, the name of a link would stand for its target.
        name = name.rstrip(os.sep) or name
        if S_ISDIR(os.lstat(name).st_mode):
            shutil.rmtree(name)
        else:
            os.remove(name)


def stat(path: AnyPath) -> FileStatistics:
    """The `length`, `mtime_nsec` and `is_directory` of a file or folder."""
    with trying_to(f"find {local_path(path)}"):
        status = os.stat(local_path(path))
    return FileStatistics(status.st_size, status.st_mtime_ns, S_ISDIR(status.st_mode))


def walk(
    top: AnyPath, topdown: bool = True, onerror: Callable[[NotFoundError], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each folder from `top` down, with the names of its folders and files. Links are followed."""
    top = os.fsdecode(top)
    try:
        names = listdir(top)
    except NotFoundError as error:
        if onerror:
            onerror(error)
        return
    folders: list[str] = []
    files: list[str] = []
    for name in names:
        (folders if isdir(join(top, name)) else files).append(name)
    if topdown:
        yield top, folders, files
    for name in folders:
        yield from walk(join(top, name), topdown, onerror)
    if not topdown:
        yield top, folders, files
