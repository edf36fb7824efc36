"""What optimizers ask of strategies, and the strategy that Keras tests for and we lack."""

from collections.abc import Callable
from typing import Any, Self

from funcgraph.tracing.autograph.runtime import converted
from funcgraph.tracing.hooks.calls import passing_through

__all__ = [
    "MultiWorkerMirroredStrategy",
    "TPUStrategy",
    "maybe_merge_call",
    "strategy_supports_no_merge_call",
]


class TPUStrategy:
    """For `isinstance`."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        raise NotImplementedError("The TPU is out of funcgraph's scope.")


class MultiWorkerMirroredStrategy:
    """For `isinstance`. A public class of this name comes first."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        raise NotImplementedError("funcgraph has no MultiWorkerMirroredStrategy.")


def strategy_supports_no_merge_call() -> bool:
    """Whether each replica may update its own copies of the variables."""
    return True


@passing_through
def maybe_merge_call(fn: Callable[..., Any], strategy: Any, *args: Any, **kwargs: Any) -> Any:
    """Call `fn(strategy, ...)`. The replicas need not meet for it."""
    return converted(fn)(strategy, *args, **kwargs)
