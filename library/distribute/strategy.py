"""Strategies, and the contexts in which their code runs. The base classes have one replica.

A thread is in a replica's context, or between the replicas of a strategy (a cross-replica context).
Outside every scope it is the one replica of the default strategy.

Code that runs once for all replicas holds a part of a value for each, and combines them with
ordinary ops. Code that runs as a member of their group holds its own, and uses collectives.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.eager.variable_creation import Creator, open_scopes
from ...graph import dtypes
from ...tracing.autograph.runtime import converted
from ...tracing.core import replica_state
from ...tracing.hooks.calls import passing_through
from ..math.reductions import reduce_sum
from . import combining, empty_batches
from .values import (
    DistributedValues,
    InputContext,
    PerReplica,
    ReduceOp,
    ValueContext,
    as_reduce_op,
    container_of,
    map_values,
    regroup,
    select_replica,
)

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

    def scope(self) -> Any:
        """In a `with` block, this is the current strategy, and new variables are distributed."""
        return _Scope(self)

    @passing_through
    def run(
        self, fn: Function, args: Sequence[Any] = (), kwargs: Keywords = None, options: Any = None
    ) -> Any:
        """Call `fn` on each replica, with its part of each distributed argument."""
        return self._extended.call_for_each_replica(fn, args, kwargs)

    def reduce(self, reduce_op: Any, value: Any, axis: int | None) -> Any:
        """The sum or mean over the replicas, and also over `axis` unless that is None."""
        self._require_outside_replicas("reduce")
        return map_values(lambda x: self._extended._reduce(as_reduce_op(reduce_op), x, axis), value)

    def gather(self, value: Any, axis: int) -> Any:
        """The replicas' values, joined along `axis`."""
        self._require_outside_replicas("gather")
        return map_values(lambda x: self._extended._gather(x, axis), value)

    def experimental_local_results(self, value: Any) -> tuple[Any, ...]:
        """The value's part for each replica in this process."""
        return self._extended._local_results(value)

    def experimental_distribute_dataset(self, dataset: Any, options: Any = None) -> Any:
        """A dataset whose batches are shared among the replicas."""
        return self._extended._distribute_dataset(dataset)

    def distribute_datasets_from_function(self, dataset_fn: Function, options: Any = None) -> Any:
        """Have `dataset_fn(input_context)` make a dataset of one replica's batches."""
        extended = self._extended
        local, count = len(extended.worker_devices), self.num_replicas_in_sync
        context = InputContext(count // local, extended._first_rank // local, count)
        return extended._distribute_pipeline(converted(dataset_fn)(context))

    def experimental_distribute_values_from_function(self, value_fn: Function) -> Any:
        """Have `value_fn(value_context)` make each replica's value."""
        extended, count = self._extended, self.num_replicas_in_sync
        ranks = range(extended._first_rank, extended._first_rank + len(extended.worker_devices))
        values = [converted(value_fn)(ValueContext(rank, count)) for rank in ranks]
        if len(values) == 1:
            return values[0]
        return map_values(lambda *parts: PerReplica(parts), *values)

    def _require_no_other(self) -> None:
        if has_strategy() and get_strategy() is not self:
            raise RuntimeError(f"{self!r} cannot be used within the scope of {get_strategy()!r}.")

    def _require_outside_replicas(self, method: str) -> None:
        if has_strategy() and not in_cross_replica_context():
            raise RuntimeError(
                f"Call {method} outside strategy.run. Within a replica, use the methods of "
                "fg.distribute.get_replica_context()."
            )

    def __copy__(self) -> Strategy:
        return self

    def __deepcopy__(self, memo: object) -> Strategy:
        return self


class StrategyExtended:
    """The part of a strategy that is for those who write optimizers and the like."""

    # The devices of the replicas in this process. Their ranks follow each other.
    _devices: tuple[str, ...] = ("",)
    _first_rank = 0
    _num_replicas_in_sync = 1
    experimental_require_static_shapes = False

    def __init__(self, container_strategy: Strategy) -> None:
        self._strategy = container_strategy

    @property
    def worker_devices(self) -> tuple[str, ...]:
        """The device of each replica that this process drives."""
        return self._devices

    parameter_devices = worker_devices

    def call_for_each_replica(
        self, fn: Function, args: Sequence[Any] = (), kwargs: Keywords = None
    ) -> Any:
        """`strategy.run`."""
        self._strategy._require_no_other()
        self._strategy._require_outside_replicas("run")
        return self._run(fn, *_arguments(args, kwargs))

    @passing_through
    def update(
        self,
        var: Any,
        fn: Function,
        args: Sequence[Any] = (),
        kwargs: Keywords = None,
        group: bool = True,
    ) -> Any:
        """Call `fn(copy, *args, **kwargs)` on each copy of a variable, or on the replica's own."""
        results = self._update(var, fn, *_arguments(args, kwargs))
        return regroup(results) if group else map_values(lambda *parts: parts, *results)

    def reduce_to(self, reduce_op: Any, value: Any, destinations: Any, options: Any = None) -> Any:
        """The sum or mean over the replicas. Any device can use it."""
        return self._reduce(as_reduce_op(reduce_op), value, None)

    def batch_reduce_to(
        self, reduce_op: Any, value_destination_pairs: Any, options: Any = None
    ) -> list[Any]:
        """`reduce_to` for each pair."""
        return [self.reduce_to(reduce_op, x, place) for x, place in value_destination_pairs]

    def colocate_vars_with(self, colocate_with_variable: Any) -> Any:
        """In a `with` block, new variables have their copies where this one has."""
        return contextlib.nullcontext()

    def value_container(self, value: Any) -> Any:
        """The distributed variable that a copy belongs to, or else the value itself."""
        return container_of(value)

    def variable_created_in_scope(self, v: Any) -> bool:
        """Whether the variable is this strategy's."""
        return not isinstance(getattr(v, "distribute_strategy", None), Strategy)

    def _in_multi_worker_mode(self) -> bool:
        return False

    def _create_variable(self, next_creator: Creator, arguments: dict[str, Any]) -> Any:
        return next_creator(**arguments)

    def _distribute_dataset(self, dataset: Any) -> Any:
        return dataset

    def _distribute_pipeline(self, dataset: Any) -> Any:
        return dataset

    def _before_epoch(self) -> None:
        """A distributed dataset is about to be read."""

    def _on_device(self, index: int | None) -> contextlib.AbstractContextManager[None]:
        """The device scope for one replica, or for the code between them."""
        return contextlib.nullcontext()

    def _replica_index(self) -> int | None:
        """Which of this process's replicas the code runs for, or None if it runs for all."""
        is_current = replica_state.get("strategy") is self._strategy
        return replica_state.get("index") if is_current else None

    def _is_member(self) -> bool:
        """Whether the other replicas run this code too, each with its own values."""
        return False

    @contextlib.contextmanager
    def _entered(self, index: int | None, in_replica: bool) -> Iterator[None]:
        outer = open_scopes.creators
        is_default = self._strategy is _DEFAULT
        if not is_default and _create_under_strategy not in outer:
            open_scopes.creators = (*outer, _create_under_strategy)
        state = replica_state.changed(
            strategy=None if is_default else self._strategy,
            in_replica=in_replica,
            index=index,
            is_update=False,
            rank=self._first_rank + (index or 0) if in_replica else 0,
            size=self._num_replicas_in_sync,
        )
        try:
            with state, self._on_device(index):
                yield
        finally:
            open_scopes.creators = outer

    def _run(self, fn: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return self._run_replica(0, fn, args, kwargs)

    def _run_replica(
        self, index: int, fn: Function, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        args, kwargs = select_replica(index, (args, kwargs))
        with self._entered(index, in_replica=True), empty_batches.one_step():
            return converted(fn)(*args, **kwargs)

    def _merge(self, fn: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        with self._entered(self._replica_index(), in_replica=False):
            return converted(fn)(self._strategy, *args, **kwargs)

    def _update(
        self, var: Any, fn: Function, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> list[Any]:
        return [converted(fn)(var, *args, **kwargs)]

    def _local_results(self, value: Any) -> tuple[Any, ...]:
        if not isinstance(value, DistributedValues | list | tuple | dict):
            return (value,)
        indices = range(len(self._devices))
        return tuple(select_replica(index, value, DistributedValues) for index in indices)

    def _parts(self, value: Any) -> list[Any]:
        """A member's own part, or else that of each replica."""
        indices = [self._replica_index() or 0] if self._is_member() else range(len(self._devices))
        return [select_replica(index, value, DistributedValues) for index in indices]

    def _combine(self, reduce_op: ReduceOp, parts: Sequence[Any]) -> Any:
        if self._is_member():
            return combining.all_reduce(reduce_op, parts[0], self._num_replicas_in_sync)
        return parts[0] if len(parts) == 1 else combining.reduce_parts(reduce_op, parts)

    def _first(self, parts: Sequence[Any]) -> Any:
        return emit.Broadcast(parts[0]) if self._is_member() else parts[0]

    def _reduce(self, reduce_op: ReduceOp, value: Any, axis: Any) -> Any:
        parts = self._parts(value)
        if axis is None:
            if len(parts) == 1 or isinstance(value, DistributedValues):
                return None if value is None else self._combine(reduce_op, parts)
            if reduce_op is ReduceOp.SUM and not (type(value) in (int, float) and value == 0):
                raise ValueError(f"Only a value for each replica has a SUM, unlike {value!r:.80}.")
            return value
        parts = list(map(convert_to_tensor, parts))
        total = self._combine(ReduceOp.SUM, [reduce_sum(x, axis) for x in parts])
        if reduce_op is ReduceOp.SUM:
            return total
        axes = emit.Reshape(axis, [-1])
        sizes = [emit.GatherV2(emit.Shape(x), axes % emit.Rank(x), 0) for x in parts]
        count = self._combine(ReduceOp.SUM, [emit.Prod(x, 0) for x in sizes])
        return total / emit.Cast(count, DstT=total.dtype)

    def _gather(self, value: Any, axis: int) -> Any:
        if self._is_member():
            return combining.all_gather(self._parts(value)[0], axis)
        if not isinstance(value, DistributedValues):
            return value
        parts = [combining.gatherable(x, axis) for x in value.values]
        return parts[0] if len(parts) == 1 else emit.ConcatV2(parts, axis)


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

    @property
    def devices(self) -> tuple[str, ...]:
        """The device that this replica runs on."""
        extended = self._strategy.extended
        return (extended.worker_devices[self._replica_id - extended._first_rank],)

    @passing_through
    def merge_call(
        self, merge_fn: Function, args: Sequence[Any] = (), kwargs: Keywords = None
    ) -> Any:
        """Call `merge_fn(strategy, *args, **kwargs)` once for all the replicas."""
        return self._strategy.extended._merge(merge_fn, *_arguments(args, kwargs))

    def all_reduce(self, reduce_op: Any, value: Any, options: Any = None) -> Any:
        """The sum or mean of the replicas' values, for each of them."""
        reduce_op, extended = as_reduce_op(reduce_op), self._strategy.extended
        return map_values(lambda x: extended._combine(reduce_op, [_read(x)]), value)

    def all_gather(self, value: Any, axis: int, options: Any = None) -> Any:
        """The replicas' values, joined along `axis`, for each of them."""
        return map_values(lambda x: self._strategy.extended._gather(_read(x), axis), value)


def _read(value: Any) -> Any:
    return value if hasattr(value, "indices") else convert_to_tensor(value)


def _arguments(args: Sequence[Any], kwargs: Keywords) -> tuple[Sequence[Any], Mapping[str, Any]]:
    """A trace is told that the containers of the arguments were read."""
    if not isinstance(args, list | tuple):
        raise ValueError(f"args must be a list or tuple, not {type(args).__name__}.")
    return converted(tuple)(args), converted(dict)(kwargs or {})


def _create_under_strategy(next_creator: Creator, /, **arguments: Any) -> Any:
    return get_strategy().extended._create_variable(next_creator, arguments)


# Scripts enter a scope for good, with `strategy.scope().__enter__()`. Dropping it must not end it.
_open_scopes: set[_Scope] = set()


class _Scope:
    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy
        self._exits: list[contextlib.ExitStack] = []

    def __enter__(self) -> Strategy:
        self._strategy._require_no_other()
        undo = contextlib.ExitStack()
        if get_strategy() is not self._strategy:
            undo.enter_context(self._strategy.extended._entered(None, in_replica=False))
        self._exits.append(undo)
        _open_scopes.add(self)
        return self._strategy

    def __exit__(self, *exception: object) -> None:
        self._exits.pop().close()
        if not self._exits:
            _open_scopes.discard(self)


class _DefaultStrategy(Strategy):
    def __init__(self) -> None:
        super().__init__(StrategyExtended(self))

    def __reduce__(self) -> str:
        return "_DEFAULT"


_DEFAULT = _DefaultStrategy()
_DEFAULT_REPLICA = ReplicaContext(_DEFAULT, 0)
_set_for_good: list[_Scope] = []


def get_strategy() -> Strategy:
    """The strategy whose scope this is, or else the default one."""
    return replica_state.get("strategy") or _DEFAULT


def has_strategy() -> bool:
    """Whether the current strategy is other than the default one."""
    return get_strategy() is not _DEFAULT


def get_replica_context() -> ReplicaContext | None:
    """The current replica's context, or None between the replicas."""
    if in_cross_replica_context():
        return None
    if not has_strategy():
        return _DEFAULT_REPLICA
    return ReplicaContext(get_strategy(), replica_state.get("rank"))


def in_cross_replica_context() -> bool:
    """Whether this code runs once for all the replicas."""
    return not replica_state.get("in_replica")


def experimental_set_strategy(strategy: Strategy | None) -> None:
    """Enter a strategy's scope for good, in place of any that was entered so. None only leaves."""
    if _set_for_good:
        _set_for_good.pop().__exit__()
    if has_strategy():
        raise RuntimeError("experimental_set_strategy cannot be called within a strategy's scope.")
    if strategy is not None:
        _set_for_good.append(strategy.scope())
        _set_for_good[0].__enter__()
