"""What optimizers ask of strategies."""

from collections.abc import Callable
from typing import Any

from funcgraph.library.distribute.strategy import get_strategy
from funcgraph.tracing.autograph.runtime import converted
from funcgraph.tracing.hooks.calls import passing_through

__all__ = [
    "maybe_merge_call",
    "strategy_supports_no_merge_call",
]


def strategy_supports_no_merge_call() -> bool:
    """If not, a loss-scaling optimizer has all replicas skip a step or take it together."""
    return len(get_strategy().extended.worker_devices) == 1


@passing_through
def maybe_merge_call(fn: Callable[..., Any], strategy: Any, *args: Any, **kwargs: Any) -> Any:
    """Call `fn(strategy, ...)`. The replicas need not meet for it."""
    return converted(fn)(strategy, *args, **kwargs)
