"""Strategies, and the contexts in which their code runs. The base classes have one replica.

A thread is in a replica's context, or between the replicas of a strategy (a cross-replica context).
Outside every scope it is the one replica of the default strategy.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...tracing.autograph.runtime import converted
from ...tracing.hooks.calls import passing_through
from ...tracing.signature import nest
from ..math.reductions import reduce_mean, reduce_sum
from .values import InputContext, ReduceOp, ValueContext, as_reduce_op

Function = Callable[..., Any]
Keywords = Mapping[str, Any] | None


class Strategy:
    """Runs a function on each replica, and combines their results."""

    cluster_resolver: Any = None

    def __init__(self, extended: StrategyExtended) -> None:
        self._extended = extended

    @property
    def extended(self) -> StrategyExtended:
        """What libraries such as optimizers need."""
        return self._extended

    @property
    def num_replicas_in_sync(self) -> int:
        """How many replicas there are, in all processes."""
        return self._extended._num_replicas_in_sync

    @contextlib.contextmanager
    def scope(self) -> Iterator[Strategy]:
        """In a `with` block, this is the current strategy."""
        self._require_no_other()
        with entered(_thread.mode if get_strategy() is self else Mode(self, None)):
            yield self

    @passing_through
    def run(
        self, fn: Function, args: Sequence[Any] = (), kwargs: Keywords = None, options: Any = None
    ) -> Any:
        """Call `fn` on each replica."""
        self._require_no_other()
        with entered(Mode(self, ReplicaContext(self, 0))):
            return _call(fn, (), args, kwargs)

    def reduce(self, reduce_op: Any, value: Any, axis: int | None) -> Any:
        """The sum or mean over the replicas, and also over `axis` unless that is None."""
        self._require_outside_replicas("reduce")
        reduction = reduce_sum if as_reduce_op(reduce_op) is ReduceOp.SUM else reduce_mean
        return value if axis is None else nest.map_structure(lambda x: reduction(x, axis), value)

    def gather(self, value: Any, axis: int) -> Any:
        """The replicas' values, joined along `axis`."""
        self._require_outside_replicas("gather")
        return value

    def experimental_local_results(self, value: Any) -> tuple[Any, ...]:
        """The value's part for each replica in this process."""
        return (value,)

    def experimental_distribute_dataset(self, dataset: Any, options: Any = None) -> Any:
        """A dataset whose batches are shared among the replicas."""
        return dataset

    def distribute_datasets_from_function(self, dataset_fn: Function, options: Any = None) -> Any:
        """Have `dataset_fn(input_context)` make a dataset of one replica's batches."""
        return converted(dataset_fn)(InputContext())

    def experimental_distribute_values_from_function(self, value_fn: Function) -> Any:
        """Have `value_fn(value_context)` make each replica's value."""
        return converted(value_fn)(ValueContext())

    def _require_no_other(self) -> None:
        if has_strategy() and get_strategy() is not self:
            raise RuntimeError(f"{self!r} cannot be used within the scope of {get_strategy()!r}.")

    def _require_outside_replicas(self, method: str) -> None:
        if has_strategy() and not in_cross_replica_context():
            raise RuntimeError(
                f"Call {method} on what strategy.run returns. Within a replica, use the methods "
                "of fg.distribute.get_replica_context()."
            )


class StrategyExtended:
    """The part of a strategy that is for those who write optimizers and the like."""

    _num_replicas_in_sync = 1

    def __init__(self, container_strategy: Strategy) -> None:
        self._strategy = container_strategy

    @passing_through
    def update(
        self,
        var: Any,
        fn: Function,
        args: Sequence[Any] = (),
        kwargs: Keywords = None,
        group: bool = True,
    ) -> Any:
        """Call `fn(copy, *args, **kwargs)` on each copy of a variable."""
        result = _call(fn, (var,), args, kwargs)
        return result if group else nest.map_structure(lambda x: (x,), result, expand=False)

    def reduce_to(self, reduce_op: Any, value: Any, destinations: Any, options: Any = None) -> Any:
        """The sum or mean over the replicas, on the devices of `destinations`."""
        as_reduce_op(reduce_op)
        return value

    def batch_reduce_to(
        self, reduce_op: Any, value_destination_pairs: Any, options: Any = None
    ) -> list[Any]:
        """`reduce_to` for each pair."""
        return [self.reduce_to(reduce_op, *pair, options) for pair in value_destination_pairs]

    def colocate_vars_with(self, colocate_with_variable: Any) -> Any:
        """In a `with` block, new variables have their copies where this one has."""
        return contextlib.nullcontext()

    def value_container(self, value: Any) -> Any:
        """The distributed variable that a copy belongs to, or else the value itself."""
        return value

    def variable_created_in_scope(self, v: Any) -> bool:
        """Whether the variable is this strategy's."""
        return not isinstance(getattr(v, "distribute_strategy", None), Strategy)

    def _in_multi_worker_mode(self) -> bool:
        return False


class ReplicaContext:
    """What one replica's code knows of the others, and how it meets them."""

    def __init__(self, strategy: Strategy, replica_id_in_sync_group: int) -> None:
        self._strategy = strategy
        self._replica_id = replica_id_in_sync_group

    @property
    def strategy(self) -> Strategy:
        """The strategy that runs this replica."""
        return self._strategy

    @property
    def num_replicas_in_sync(self) -> int:
        """How many replicas there are, in all processes."""
        return self._strategy.num_replicas_in_sync

    @property
    def replica_id_in_sync_group(self) -> Tensor:
        """Which of them this is, from 0."""
        return convert_to_tensor(self._replica_id, dtypes.int32)

    @passing_through
    def merge_call(
        self, merge_fn: Function, args: Sequence[Any] = (), kwargs: Keywords = None
    ) -> Any:
        """Call `merge_fn(strategy, *args, **kwargs)` once for all the replicas."""
        with entered(Mode(self._strategy, None)):
            return _call(merge_fn, (self._strategy,), args, kwargs)

    def all_reduce(self, reduce_op: Any, value: Any, options: Any = None) -> Any:
        """The sum or mean of the replicas' values, for each of them."""
        as_reduce_op(reduce_op)
        return nest.map_structure(emit.Identity, value)

    def all_gather(self, value: Any, axis: int, options: Any = None) -> Any:
        """The replicas' values, joined along `axis`, for each of them."""
        return nest.map_structure(emit.Identity, value)


def _call(function: Function, first: tuple[Any, ...], args: Sequence[Any], kwargs: Keywords) -> Any:
    """A trace is told that the containers of the arguments were read."""
    if not isinstance(args, list | tuple):
        raise ValueError(f"args must be a list or tuple, not {type(args).__name__}.")
    return converted(function)(*first, *converted(tuple)(args), **converted(dict)(kwargs or {}))


class _DefaultStrategy(Strategy):
    def __init__(self) -> None:
        super().__init__(StrategyExtended(self))

    def __reduce__(self) -> str:
        return "_DEFAULT"


class Mode(NamedTuple):
    """Where a thread is. `replica` is None between the replicas."""

    strategy: Strategy
    replica: ReplicaContext | None


_DEFAULT = _DefaultStrategy()


class _Thread(threading.local):
    mode = Mode(_DEFAULT, ReplicaContext(_DEFAULT, 0))


_thread = _Thread()


@contextlib.contextmanager
def entered(mode: Mode) -> Iterator[None]:
    outer, _thread.mode = _thread.mode, mode
    try:
        yield
    finally:
        _thread.mode = outer


def get_strategy() -> Strategy:
    """The strategy whose scope this is, or else the default one."""
    return _thread.mode.strategy


def has_strategy() -> bool:
    """Whether the current strategy is other than the default one."""
    return get_strategy() is not _DEFAULT


def get_replica_context() -> ReplicaContext | None:
    """The current replica's context, or None between the replicas."""
    return _thread.mode.replica


def in_cross_replica_context() -> bool:
    """Whether this code runs once for all the replicas."""
    return _thread.mode.replica is None
