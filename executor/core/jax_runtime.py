"""JAX, imported on first use, and our own client of XLA."""

from __future__ import annotations

import functools
import importlib
import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...graph.util.collector import making_lasting_objects
from ...graph.util.forking import (
    PATIENCE_SECONDS,
    fork_error,
    free_if_orphaned,
    never_destroy,
)
from . import jax_internals

# Whether this process was forked from one that had started XLA, and so lacks the threads that XLA
# compiles and computes on. Read it as `jax_runtime.is_lost`.
is_lost = False

# Held while JAX is imported, and while our client is made: arrays of one are of no use to another.
_starting = threading.RLock()


def _refuse_if_lost() -> None:
    if is_lost:
        raise fork_error("from one that had started XLA, so it cannot do what only XLA can")


@functools.cache
def load_jax() -> Any:
    """Importing JAX takes most of a second, and eager programs may never need it."""
    _refuse_if_lost()
    with _starting, making_lasting_objects():
        for name in ("jax.export", "jax.extend", "jax.scipy.special"):
            importlib.import_module(name)
    return importlib.import_module("jax")


def cpu() -> Any:
    _refuse_if_lost()
    with _starting:
        return _make_cpu()


@functools.cache
def _make_cpu() -> Any:
    """The device of a client of our own, which runs each executable on the calling thread.

    JAX's client hands all but the smallest to another thread. That costs more than a small
    training step does, and gains nothing when the caller has to wait for a status anyway.
    """
    load_jax()
    return jax_internals.make_cpu_client().local_devices()[0]


def _finish_before_fork() -> None:
    """A call can return while XLA's threads still work on its results."""
    if _make_cpu.cache_info().currsize and not is_lost:
        deadline = time.monotonic() + PATIENCE_SECONDS
        for array in cpu().client.live_arrays():
            while not is_settled(array) and time.monotonic() < deadline:
                time.sleep(0.001)


def is_settled(array: Any) -> bool:
    """Whether nothing more will be written to a JAX array."""
    try:
        return bool(array.is_ready())
    except RuntimeError:  # It has been donated.
        return True


def _note_fork() -> None:
    global is_lost
    clients = jax_internals.users_clients()
    clients += [_make_cpu().client] if _make_cpu.cache_info().currsize else []
    never_destroy([*clients, jax_internals.mlir_thread_pool()])
    is_lost |= free_if_orphaned(_starting) or bool(clients)


os.register_at_fork(before=_finish_before_fork, after_in_child=_note_fork)


def is_wide(dtype: np.dtype[Any]) -> bool:
    """Whether JAX has this dtype only under jax_enable_x64."""
    return dtype.itemsize == (16 if dtype.kind == "c" else 8)


def call_on_host(
    function: Callable[..., Sequence[Any]], arrays: Sequence[Any], results: Sequence[Any]
) -> list[Any]:
    """In a JAX trace, call a function of NumPy arrays that returns arrays like `results`.

    They travel as bytes, since the thread that makes the call may have 64-bit values turned off.
    """
    jax, given = load_jax(), [(x.shape, x.dtype) for x in arrays]

    def on_bytes(*buffers: Any) -> list[Any]:
        pairs = zip(buffers, given, strict=True)
        found = function(*(np.asarray(x).view(dtype).reshape(shape) for x, (shape, dtype) in pairs))
        return [
            np.ravel(np.asarray(x, like.dtype)).view(np.uint8)
            for x, like in zip(found, results, strict=True)
        ]

    sizes = [jax.ShapeDtypeStruct((x.size * x.dtype.itemsize,), np.uint8) for x in results]
    packed = [jax.numpy.ravel(x).view(np.uint8) for x in arrays]
    returned = jax.pure_callback(on_bytes, sizes, *packed, vmap_method="sequential")
    return [
        x.view(like.dtype).reshape(like.shape) for x, like in zip(returned, results, strict=True)
    ]
