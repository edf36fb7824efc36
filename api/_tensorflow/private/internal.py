"""`tensorflow.__internal__`, with its `types`, `tf2` and `smart_cond`."""

from collections.abc import Callable
from typing import Any

import funcgraph as fg
from funcgraph._tensorflow.private.scratch_graphs import FuncGraph
from funcgraph.executor.core.composite import Composite as CompositeTensor
from funcgraph.executor.core.operators import TensorLike as Tensor
from funcgraph.executor.core.tensor import EagerTensor
from funcgraph.tracing.autograph.runtime import converted

__all__ = ["CompositeTensor", "EagerTensor", "FuncGraph", "Tensor", "smart_cond"]


def enabled() -> bool:
    """Whether TensorFlow 2's behaviour is on."""
    return True


def smart_cond(
    pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: str | None = None
) -> Any:
    """`cond`, but only one side is traced if the predicate is known already."""
    known = fg.get_static_value(pred) if fg.is_tensor(pred) else pred
    if known is None:
        return fg.cond(pred, true_fn, false_fn, name)
    return converted(true_fn if known else false_fn)()
