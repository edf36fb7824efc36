"""An XLA client that spans processes, over Gloo.

Members find each other through a key-value store. JAX's is a coordination service, whose death
aborts every process that is attached to it. So each member runs a private one, only while it
connects, and the caller carries the entries between them.

From JAX 0.12, XLA tags each message with the executable's fingerprint, the collective's place in
it, and how often the process has launched it. Messages with different tags never meet. So members
run a collective only in identical executables, which none of them has launched in another mesh.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import hashlib
import os
import shutil
import tempfile
import urllib.parse
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....ops.control.collectives import AXIS
from ...core import jax_internals
from ...core.jax_runtime import load_jax
from ...core.jax_settings import own_settings, settings_for_any_device
from ...stablehlo.mlir_utils import set_frontend_attribute
from ...xla.compiler import compile_strictly
from ..transport import forks, socket_owner
from .buckets import with_buckets
from .segments import Compiled, collectives_of, compile_in_segments

_DIRECTORIES = ("cpu:local_topology", "cpu:global_topology", "cpu:gloo")
# A socket's whole path must fit in about a hundred.
_MAX_FOLDER_BYTES = 80


@contextlib.contextmanager
def _private_address() -> Iterator[str]:
    """A Unix socket that only this user can connect to, and only during the block.

    The service would let anyone in on a port, and its client would go there through `http_proxy`.
    """
    parent = tempfile.gettempdir()
    folder = tempfile.mkdtemp(
        dir=parent if len(os.fsencode(parent)) <= _MAX_FOLDER_BYTES else "/tmp"
    )
    try:
        yield f"unix:{urllib.parse.quote(os.fsencode(folder))}/store"
    finally:
        shutil.rmtree(folder)


class Store:
    """One member's copy of the entries."""

    def __init__(self) -> None:
        load_jax()
        with _private_address() as address:
            self._service, self.client = jax_internals.coordination_service(address)
            self.client.connect()
        forks.parent_only(self)

    def entries(self) -> dict[str, bytes]:
        read = self.client.key_value_dir_get_bytes
        return {key: value for directory in _DIRECTORIES for key, value in read(directory)}

    def put(self, key: str, value: bytes) -> None:
        self.client.key_value_set_bytes(key, value, allow_overwrite=True)

    def close(self) -> None:
        """Also fails whoever is still waiting for an entry."""
        self.client.shutdown()
        self._service.shutdown()


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


class _Handle:
    pass


@dataclass
class Step:
    """One member's compiled function, in two forms that give the same results."""

    # What the members' steps must share.
    collectives: list[str]
    # If they share this too, they run `whole`.
    fingerprint: str
    whole: Compiled
    # Compiles the other form, on first use.
    in_segments: Callable[[], Compiled]


class Mesh:
    """The members' CPUs as one mapped axis. Making it blocks until all are connected.

    Every member gives the same `name`, which no other mesh has had.
    """

    def __init__(self, store: Store, host: str, rank: int, size: int, name: str) -> None:
        earlier = socket_owner.listeners()
        collectives = jax_internals.gloo_collectives(store.client, host)
        listeners = socket_owner.listeners() - earlier
        client = jax_internals.make_cpu_client(
            distributed_client=store.client, node_id=rank, num_nodes=size, collectives=collectives
        )
        jax = load_jax()
        # Callers hold only handles, so that `close` can let go of the client.
        self._executables: weakref.WeakKeyDictionary[_Handle, Any] = weakref.WeakKeyDictionary()
        self._mesh: Any = jax.sharding.Mesh(np.array(client.devices()), (AXIS,))
        self._name = name
        forks.parent_only(self)
        word = jax.ShapeDtypeStruct((2,), np.uint32)
        self._gather, _ = self._compile(lambda x: [jax.lax.all_gather(x, AXIS)], [word])
        self.agree("")  # Gloo connects on first use.
        # It takes any caller for a member until now, and pays no heed to later ones.
        self.local_callers = socket_owner.callers(listeners)

    def compile(
        self, function: Callable[..., Any], inputs: Sequence[Any], show: Callable[[Any], None]
    ) -> Step:
        """Nothing is donated, so that variables are intact if the group fails midway."""
        jax = load_jax()
        with own_settings():
            jaxpr = jax.make_jaxpr(function, axis_env=[(AXIS, self._mesh.size)])(*inputs)
            signatures = collectives_of(jaxpr)
            jaxpr, messages = with_buckets(jaxpr, self._mesh.size)
        whole, fingerprint = self._compile(jax.extend.core.jaxpr_as_fun(jaxpr), inputs, show)

        @functools.cache
        def in_segments() -> Compiled:
            return compile_in_segments(jaxpr, lambda *segment: self._compile(*segment)[0])

        # Members that put them in different messages must send them singly.
        sent = [f"{x} in {message}" for x, message in zip(signatures, messages, strict=True)]
        return Step(sent, fingerprint, whole, in_segments)

    def _compile(
        self,
        function: Callable[..., Any],
        inputs: Sequence[Any],
        show: Callable[[Any], None] = lambda lowered: None,
    ) -> tuple[Compiled, str]:
        """A function of this member's NumPy arrays, and its fingerprint."""
        jax = load_jax()
        # Each member passes its own values. Calling them replicated only keeps their shapes whole.
        whole = jax.sharding.PartitionSpec()
        sharding = jax.sharding.NamedSharding(self._mesh, whole)
        mapped = jax.shard_map(
            function, mesh=self._mesh, in_specs=whole, out_specs=whole, check_vma=False
        )
        with own_settings(), jax.default_device(None):
            jitted = jax.jit(mapped, in_shardings=sharding, out_shardings=sharding)
            lowered = jitted.lower(*inputs)
            show(lowered)
            module = lowered.compiler_ir("stablehlo")
            # This changes the fingerprint, so a survivor counts launches anew, as a newcomer does.
            set_frontend_attribute(module, "mesh_name", self._name)
            compiled = compile_strictly(lowered)

        handle, executables = _Handle(), self._executables
        executables[handle] = compiled

        def run(*arrays: Any) -> list[Any]:
            with settings_for_any_device():
                results = executables[handle](*map(np.asarray, arrays))
                return [np.asarray(result) for result in results]

        # XLA's own covers the optimized module, but a collective's place depends on the source too.
        source = module.operation.get_asm(large_elements_limit=16)
        return run, _digest(f"{compiled.runtime_executable().fingerprint}{source}").hex()

    def agree(self, outline: str, fingerprint: str = "") -> tuple[list[bool], bool]:
        """Meet the others. Returns who has this outline, and whether all have this fingerprint."""
        own = np.frombuffer(_digest(outline)[:4] + _digest(fingerprint)[:4], np.uint32)
        outlines, fingerprints = (self._gather(own)[0] == own).T
        return outlines.tolist(), bool(fingerprints.all())

    def gather(self, number: int) -> list[int]:
        """Meet the other members, and learn each one's number."""
        words = np.array([number], np.int64).view(np.uint32)
        return list(self._gather(words)[0].copy().view(np.int64).ravel().tolist())

    def close(self) -> None:
        """Free the client's threads and sockets. JAX's caches refer to it, so they must go too."""
        self._executables.clear()
        self._mesh = None
        load_jax().clear_caches()
        gc.collect()
