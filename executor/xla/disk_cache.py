"""Keeps XLA's machine code on disk, so that a later process need not compile it again.

If it can be, code is kept under its graph, with what was noted while lowering that, so that a later
process need not even lower it. Otherwise it is kept under its lowered module.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib
import io
import itertools
import os
import pickle
import platform
from typing import Any

from ...ops.core.namespace import Namespace
from ...ops.lists.packed_value import PackedList
from ..core import cost_model, jax_internals
from ..core.jax_runtime import cpu, load_jax
from ..stablehlo.mlir_utils import operations_in, run_pass
from .cache_folder import cache_path, is_usable, read_entry, write_entry

# Change it with the format of entries, or with what a key covers.
_FORMAT = 1
# The lines of /proc/cpuinfo that say which instructions there are, on x86 and on ARM.
_CPU_FIELDS = ("vendor_id", "cpu family", "model", "flags", "Features", "CPU ")


def is_on() -> bool:
    return bool((path := cache_path()) and _this_machine() and is_usable(path))


def use_disk_cache(lowered: Any) -> None:
    """Have `lowered.compile` go through the cache, if there is one."""
    if is_on():
        jax_internals.wrap_client(lowered, functools.partial(_CachingClient, cache_path()))


def store(graph_key: bytes, compiled: Any, notes: Any) -> None:
    """Keep a new `jax.stages.Compiled`. One that came from disk would be stored without code."""
    with contextlib.suppress(load_jax().errors.JaxRuntimeError):
        entry = io.BytesIO()
        _Pickler(entry).dump((_serializer().serialize(compiled), notes))
        write_entry(cache_path(), _entry_key(graph_key), entry.getvalue())


def load(graph_key: bytes) -> tuple[Any, Any] | None:
    """The `jax.stages.Compiled` and the notes that are kept under this key, if any."""
    if entry := read_entry(cache_path(), _entry_key(graph_key)):
        with contextlib.suppress(load_jax().errors.JaxRuntimeError, pickle.UnpicklingError):
            code, notes = pickle.loads(entry)  # It is trusted as the machine code in it is.
            if b"lapack_" in entry:  # Lowering would have loaded it, and a call without it crashes.
                jax_internals.load_lapack()
            return _serializer().deserialize_and_load(*code, cpu().client, [cpu()]), notes
    return None


class _Pickler(pickle.Pickler):
    """The notes have the form of each list that is returned."""

    def reducer_override(self, x: Any) -> Any:
        if type(x) is PackedList:
            return PackedList, (x.layout, x.rows, x.length)
        return (Namespace, ()) if type(x) is Namespace else NotImplemented


def _serializer() -> Any:
    return importlib.import_module("jax.experimental.serialize_executable")


def _entry_key(graph_key: bytes) -> str:
    return hashlib.sha256(repr((_setting(cpu().client), graph_key)).encode()).hexdigest()


class _CachingClient:
    """Stands in for XLA's client in one compilation. JAX's own cache is one for the process."""

    def __init__(self, path: str, client: Any) -> None:
        self._path = path
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def compile_and_load(
        self, module: Any, executable_devices: Any, compile_options: Any, **callbacks: Any
    ) -> Any:
        client, details = self._client, (executable_devices, compile_options)
        # Code that calls back into Python holds addresses in this process.
        key = None if callbacks else _key(module, compile_options, client)
        # What XLA cannot load or store is a miss like any other.
        if key and (entry := read_entry(self._path, key)):
            with contextlib.suppress(load_jax().errors.JaxRuntimeError):
                return client.deserialize_executable(entry, *details)
        executable = client.compile_and_load(module, *details, **callbacks)
        if key:
            with contextlib.suppress(load_jax().errors.JaxRuntimeError):
                write_entry(self._path, key, client.serialize_executable(executable))
        return executable


class _Digest:
    """A file that hashes what is written to it, until there is no `room` left."""

    def __init__(self, start: bytes, room: int) -> None:
        self.hash, self.room = hashlib.sha256(start), room

    def write(self, data: bytes) -> None:
        self.room -= len(data)
        if self.room >= 0:
            self.hash.update(data)


def _key(module: Any, options: Any, client: Any) -> str | None:
    """A digest of all that decides the code, or None if compiling is cheaper than caching."""
    setting = repr((_setting(client), options.SerializeAsString())).encode()
    count = len(operations_in(module))
    compiling = cost_model.COMPILATION + cost_model.COMPILATION_PER_NODE * count
    digest = _Digest(setting, compiling // cost_model.CACHING_PER_BYTE)
    with module.context:
        bare = module.operation.clone(ip=False)
        run_pass("strip-debuginfo", bare)  # The lines that led here differ between programs.
        bare.write_bytecode(file=digest)
    return digest.hash.hexdigest() if digest.room >= 0 else None


def _setting(client: Any) -> tuple[Any, ...]:
    versions = [importlib.import_module(name).__version__ for name in ("jax", "jaxlib")]
    return _FORMAT, versions, client.platform_version, os.environ.get("XLA_FLAGS"), _this_machine()


@functools.cache
def _this_machine() -> tuple[Any, ...] | None:
    """The kind of processor, and how many cores XLA divides work among. None if that is unknown."""
    try:
        with open("/proc/cpuinfo") as lines:
            first = itertools.takewhile(str.strip, lines)
            fields = [line for line in first if line.startswith(_CPU_FIELDS)]
    except OSError:
        return None
    return (platform.machine(), fields, len(os.sched_getaffinity(0))) if fields else None
