"""Settings that cannot change a result here. They are kept, so that a program reads them back."""

from __future__ import annotations

import operator
from typing import Any

from ...tracing.guards.recorder import current

_settings: dict[str, Any] = {}


def read_setting(name: str, default: Any) -> Any:
    """The value that was last written. A trace that reads it is guarded on it."""
    _settings.setdefault(name, default)
    if current.recorder is not None:
        current.recorder.read_registry(_settings, name, "fg.config")
    return _settings[name]


def write_setting(name: str, value: Any) -> None:
    _settings[name] = value


def _thread_count(num_threads: int) -> int:
    if operator.index(num_threads) < 0:
        raise ValueError(f"num_threads must be 0, for the default, or more, not {num_threads}.")
    return int(num_threads)


def get_inter_op_parallelism_threads() -> int:
    """The number that was set, or 0."""
    return int(read_setting("inter_op_threads", 0))


def set_inter_op_parallelism_threads(num_threads: int) -> None:
    """Keep the number. A function's ops run on the thread that calls it."""
    write_setting("inter_op_threads", _thread_count(num_threads))


def get_intra_op_parallelism_threads() -> int:
    """The number that was set, or 0."""
    return int(read_setting("intra_op_threads", 0))


def set_intra_op_parallelism_threads(num_threads: int) -> None:
    """Keep the number. XLA and NumPy size their own pools, by the cores that they may use."""
    write_setting("intra_op_threads", _thread_count(num_threads))


def get_jit() -> str:
    """Either "autoclustering" or "", as it was set."""
    return "autoclustering" if read_setting("jit", False) else ""


def set_jit(enabled: bool | str) -> None:
    """Keep the choice. Functions are compiled wherever that pays, unless `jit_compile` says."""
    write_setting("jit", enabled in (True, "autoclustering"))


def enable_tensor_float_32_execution(enabled: bool) -> None:
    """Keep the choice. Only GPUs have TensorFloat-32."""
    write_setting("tensor_float_32", bool(enabled))


def tensor_float_32_execution_enabled() -> bool:
    """What was set, or True."""
    return bool(read_setting("tensor_float_32", True))


def enable_op_determinism() -> None:
    """Ops always give the same results for the same inputs. Random ones need `random.set_seed`."""


def enable_mlir_bridge() -> None:
    """There is only one way from a graph to XLA, so this changes nothing."""


def disable_mlir_bridge() -> None:
    """There is only one way from a graph to XLA, so this changes nothing."""
