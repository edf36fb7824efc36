"""Every name of JAX or jaxlib that we use and that is not public. A new release may move any."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

_module = importlib.import_module


def make_cpu_client(**options: Any) -> Any:
    """A client of one device, which runs each executable on the calling thread."""
    return _module("jaxlib.xla_client").make_cpu_client(
        asynchronous=False, num_devices=1, **options
    )


def without_python_wrapper(compiled: Any) -> Callable[..., Any]:
    """The C++ function that a `jax.stages.Compiled` has made in its first call."""
    return getattr(compiled, "_call", None) or compiled  # type: ignore[no-any-return]


def wrap_client(lowered: Any, wrap: Callable[[Any], Any]) -> None:
    """Have a `jax.stages.Lowered` compile by the `compile_and_load` of `wrap(its client)`."""
    arguments = lowered._lowering.compile_args
    arguments["backend"] = wrap(arguments["backend"])


def calls_back(lowered: Any) -> bool:
    """Whether the code of a `jax.stages.Lowered` calls into Python."""
    return bool(lowered._lowering.compile_args["host_callbacks"])


def load_lapack() -> None:
    """Give the handlers of the `lapack_*` custom calls the addresses of SciPy's routines."""
    _module("jax._src.lax.linalg").initialize_lapack()


def config_states() -> Mapping[str, Any]:
    """Each setting by name, with its `value`. Calling one gives a thread-local context manager."""
    return _module("jax._src.config").config_states  # type: ignore[no-any-return]


def outside_all_traces() -> contextlib.AbstractContextManager[None]:
    return _module("jax._src.core").eval_context()  # type: ignore[no-any-return]


@contextlib.contextmanager
def keeping_nan_check() -> Iterator[None]:
    """Leaving a block of `debug_nans` would turn the user's own checks off for this thread."""
    hook = _module("jax._src.api")._post_hook_state
    before = hook.get_local()
    try:
        yield
    finally:
        hook.set_local(before)


def users_clients() -> list[Any]:
    """The clients that JAX itself has started. It imports nothing."""
    return list(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", {}).values())


def lower_for_export(traced: Any) -> Any:
    """Lower as `jax.export` does, without the user's backend, which that would start.

    The module then holds its own constants, and avoids custom calls that only this jaxlib has.
    """
    parameters = _module("jax._src.interpreters.mlir").LoweringParameters(
        for_export=True, hoist_constants_as_args=False
    )
    return traced.lower(lowering_platforms=("cpu",), _private_parameters=parameters)


def mlir_thread_pool() -> Any:
    """The pool that lowers modules, or None if there is none yet."""
    return getattr(sys.modules.get("jax._src.interpreters.mlir"), "global_thread_pool", None)


def mlir_dialect(name: str) -> Any:
    return _module(f"jaxlib.mlir.dialects.{name}")


def mlir_passes(pipeline: str) -> Any:
    return _module("jaxlib.mlir.passmanager").PassManager.parse(pipeline)


def coordination_service(address: str) -> tuple[Any, Any]:
    """A key-value store for one task, and a client of it that is not connected yet."""
    native = _module("jaxlib._jax")
    service = native.get_distributed_runtime_service(address, 1)
    return service, native.get_distributed_runtime_client(address, 0, shutdown_on_destruction=False)


def gloo_collectives(store_client: Any, host: str) -> Any:
    return _module("jaxlib._jax").make_gloo_tcp_collectives(store_client, hostname=host)
