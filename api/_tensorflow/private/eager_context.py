"""The eager context, and its settings."""

import funcgraph as fg
from funcgraph.executor.core.thread_state import thread

executing_eagerly = fg.executing_eagerly


class _Context:
    def executing_eagerly(self) -> bool:
        return fg.executing_eagerly()

    @property
    def device_spec(self) -> fg.DeviceSpec:
        """What the enclosing device scopes ask for."""
        return fg.DeviceSpec.from_string(str(thread.device))

    def clear_kernel_cache(self) -> None:
        """Compiled code dies with its function, so nothing is left to clear."""


def context() -> _Context:
    return _Context()


def async_wait() -> None:
    """Wait for all ops that are under way, and raise the first error among them."""
    fg.context().sync()


def is_op_determinism_enabled() -> bool:
    """False, since Keras asks only whether it must do without XLA, which is deterministic here."""
    return False
