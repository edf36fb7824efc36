"""A bounded folder of entries that only this user can have written. Any trouble is a miss."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
import secrets
import stat
from collections.abc import Iterator

# Keys are hex digests. Those with one first digit are a shard, and each shard is bounded alone, so
# that a write need not look at every entry. In all that makes 1 GiB, in 8,192 entries.
MAX_SHARD_BYTES = 64 << 20
MAX_SHARD_ENTRIES = 512

# An entry, or one that is being written. The folder may hold other files, which are left alone.
_OUR_FILE = re.compile(r"[0-9a-f]{64}\.xla(\.[0-9a-f]{16})?")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_path() -> str:
    """Where the folder is to be, or "" for nowhere."""
    if (chosen := os.environ.get("FUNCGRAPH_CACHE_DIR")) is not None:
        return os.path.expanduser(chosen)
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(caches, "funcgraph") if os.path.isabs(caches) else ""


def read_entry(path: str, key: str) -> bytes | None:
    with contextlib.suppress(OSError), _opened(path) as folder:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(f"{key}.xla", "rb", opener=lambda x, _: os.open(x, flags, dir_fd=folder)) as file:
            _require_private(file.fileno())
            checksum, contents = file.read(_CHECKSUM_BYTES), file.read(MAX_SHARD_BYTES)
            if contents and checksum == _checksum(key, contents):
                with contextlib.suppress(OSError):  # A folder that is read-only still serves.
                    os.utime(file.fileno())
                return contents
    return None


def write_entry(path: str, key: str, contents: bytes) -> None:
    """Readers see all of it or none. The entries that were used least recently make room."""
    size = _CHECKSUM_BYTES + len(contents)
    if size > MAX_SHARD_BYTES:
        return
    with contextlib.suppress(OSError), _opened(path) as folder:
        _make_room(folder, key[0], size)
        draft = f"{key}.xla.{secrets.token_hex(8)}"
        opener = functools.partial(os.open, mode=0o600, dir_fd=folder)
        try:
            with open(draft, "xb", opener=opener) as file:
                file.writelines([_checksum(key, contents), contents])
            os.replace(draft, f"{key}.xla", src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            _remove(folder, draft)
            raise


def is_usable(path: str) -> bool:
    """Whether the folder is there and private, once it has been made if need be."""
    with contextlib.suppress(OSError):
        os.makedirs(path, 0o700, exist_ok=True)
        with _opened(path):
            return True
    return False


@contextlib.contextmanager
def _opened(path: str) -> Iterator[int]:
    """Files are reached through the descriptor, so the folder that was checked is the one used."""
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        _require_private(folder)
        yield folder
    finally:
        os.close(folder)


def _require_private(descriptor: int) -> None:
    """Entries are machine code, so whoever could write one could run anything as this user."""
    status = os.fstat(descriptor)
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError("another user could have written it")


def _checksum(key: str, contents: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(contents)
    return digest.digest()


def _make_room(folder: int, shard: str, size: int) -> None:
    entries = []
    for name in os.listdir(folder):
        if name.startswith(shard) and _OUR_FILE.fullmatch(name):
            with contextlib.suppress(FileNotFoundError):  # Another process has removed it.
                status = os.stat(name, dir_fd=folder, follow_symlinks=False)
                entries.append((status.st_mtime_ns, status.st_size, name))
    for count, (_, entry_size, name) in enumerate(sorted(entries, reverse=True), 2):
        size += entry_size
        if size > MAX_SHARD_BYTES or count > MAX_SHARD_ENTRIES:
            _remove(folder, name)


def _remove(folder: int, name: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(name, dir_fd=folder)
