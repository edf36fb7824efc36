"""Keeps the moments of an empty batch, which are NaN, out of a model's weights.

A replica has such a batch when the last one is short, or when its share of the input has run out.
Those NaNs then add nothing to a sum over the replicas, and leave a moving average as it was.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...tracing.core import replica_state


class _Replica(threading.local):
    # For each graph in which it has taken moments, whether some were of nothing.
    is_empty: dict[Any, Tensor] | None = None


_replica = _Replica()


@contextlib.contextmanager
def one_step() -> Iterator[None]:
    """The block is one step of one replica."""
    outer, _replica.is_empty = _replica.is_empty, {}
    try:
        yield
    finally:
        _replica.is_empty = outer


def _emptiness(batch: Tensor) -> Tensor | None:
    """Whether a replica's batch is empty, or None if that cannot be."""
    if batch.shape.num_elements() or replica_state.get("size") == 1:
        return None
    return emit.Equal(emit.Size(batch), 0) if replica_state.get("in_replica") else None


def note_moments(batch: Tensor) -> None:
    if (is_empty := _emptiness(batch)) is not None and (noted := _replica.is_empty) is not None:
        noted[thread.context] = is_empty | noted.get(thread.context, False)


def harmless(batch: Tensor, moment: Any) -> Any:
    """A moment by which to normalize the batch. An empty one then has gradients of zero."""
    if (is_empty := _emptiness(batch)) is None:
        return moment
    moment = convert_to_tensor(moment)
    return emit.SelectV2(is_empty, np.ones((), moment.dtype.numpy), moment)


def without_nans(value: Tensor, instead: Any) -> Tensor:
    """If this replica took moments of nothing, `instead` takes the place of each NaN."""
    is_empty = (_replica.is_empty or {}).get(thread.context)
    if is_empty is None or not value.dtype.is_floating:
        return value
    instead = convert_to_tensor(instead, value.dtype)
    return emit.SelectV2(is_empty & emit.IsNan(value), instead, value)
