"""The eager context, and its settings."""

import funcgraph as fg

executing_eagerly = fg.executing_eagerly


class _Context:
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
