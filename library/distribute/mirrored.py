"""Strategies whose replicas one process drives."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from ...executor.core import thread_state
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...executor.eager.context import current_context
from ...executor.eager.variable import variable_of
from ...executor.eager.variable_creation import Creator, open_scopes
from ...executor.parallel.parallel_device import ParallelDevice, group_key, run_on_components
from ...executor.remote.roles import group_of
from ...graph.device_names import DeviceName
from ...graph.device_specs import as_device_name
from ...graph.errors import UnimplementedError
from ...graph.locations import user_location
from ...graph.op import Op
from ...tracing.autograph.runtime import converted
from ...tracing.core import replica_state
from ...tracing.core.context import TracingContext, executing_eagerly, nodes_of
from ...tracing.core.replica_outlining import ReplicatedRun
from .replicated import ReplicatedExtended
from .strategy import Function, Strategy, StrategyExtended
from .turns import Meet, Meeting, run_in_turns
from .values import is_distributed, map_values, regroup, select_replica
from .variables import DistributedVariable


class MirroredStrategy(Strategy):
    """A replica on each of some logical CPUs or workers.

    By default these are the workers of a connected cluster, or else the first CPU.
    `cross_device_ops` is a hint, which changes nothing.
    """

    def __init__(self, devices: Sequence[Any] | None = None, cross_device_ops: Any = None) -> None:
        super().__init__(MirroredExtended(self, devices or _default_devices()))


class OneDeviceStrategy(Strategy):
    """One replica. Its ops and variables go to this device."""

    def __init__(self, device: Any) -> None:
        super().__init__(_OneDeviceExtended(self, [device]))


def _default_devices() -> list[str]:
    cluster = current_context().cluster
    tasks = group_of(DeviceName("worker", 0, 0), cluster.addresses) if cluster else []
    return list(map(str, tasks)) or ["CPU:0"]


class _Eager(threading.local):
    # Set while this thread runs a replica's Python eagerly.
    meet: Meet | None = None


_eager = _Eager()


class MirroredExtended(ReplicatedExtended):
    """Python runs once for each replica. Their collectives are those of a parallel device."""

    def __init__(self, container_strategy: Strategy, devices: Sequence[Any]) -> None:
        super().__init__(container_strategy)
        if isinstance(devices, str):
            raise ValueError(f"A strategy needs a list of devices, not the string {devices!r}.")
        given, known = list(map(as_device_name, devices)), current_context().devices
        if len(set(given)) < len(given):
            raise ValueError(f"A device can hold one replica, but {list(devices)} repeats one.")
        names = [known.resolve(name).name for name in given]
        self._devices = tuple(map(str, names))
        self._num_replicas_in_sync = len(names)
        self._is_remote = any(x.task_name != known.default.name.task_name for x in names)
        if len(names) > 1:
            self._parallel = ParallelDevice(self._devices)
            self._group_key = group_key(self._parallel)

    def _on_device(self, index: int | None) -> contextlib.AbstractContextManager[None]:
        # Logical CPUs are only labels, and would cut a graph into parts.
        if index is None or not (self._is_remote or executing_eagerly()):
            return contextlib.nullcontext()
        return thread_state.device(self._devices[index])

    def _replica_index(self) -> int | None:
        index = super()._replica_index()
        is_lifted = len(self._devices) > 1 and executing_eagerly() and _eager.meet is None
        # What `init_scope` lifts out of a replica's trace happens once, for all of them.
        return None if is_lifted and not replica_state.get("is_update") else index

    def _is_member(self) -> bool:
        return len(self._devices) > 1 and self._replica_index() is not None

    def _run(self, fn: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if len(self._devices) == 1 or self._is_member():
            return self._run_replica(self._replica_index() or 0, fn, args, kwargs)
        replicas = [
            functools.partial(self._run_replica, index, fn, args, kwargs)
            for index in range(len(self._devices))
        ]
        if isinstance(thread.context, TracingContext):
            return regroup(self._trace(thread.context, replicas))
        if current_context().is_async:
            current_context().sync()
        inherited = dict(vars(thread), runs_inline=True), open_scopes.creators
        return regroup(
            run_in_turns([functools.partial(self._in_turn, x, *inherited) for x in replicas])
        )

    def _trace(self, trace: TracingContext, replicas: Sequence[Function]) -> list[Any]:
        results, stretches = [], []
        for replica in replicas:
            start = len(nodes_of(trace))
            results.append(replica())
            stretches.append(nodes_of(trace)[start:])
        if self._is_remote or any(node.op.needs_group for nodes in stretches for node in nodes):
            trace.replicated_runs.append(ReplicatedRun(self._group_key, stretches))
        return results

    def _in_turn(
        self, replica: Function, state: dict[str, Any], creators: tuple[Creator, ...], meet: Meet
    ) -> Any:
        def in_step(work: Function) -> Any:
            step = functools.partial(run_on_components, self._parallel)
            return meet(Meeting("a collective", work, step))

        outer, _eager.meet, open_scopes.creators = _eager.meet, meet, creators
        try:
            with thread_state.changed(**state | {"in_step": in_step}):
                return replica()
        finally:
            _eager.meet = outer

    def _merge(self, fn: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if len(self._devices) == 1:
            return super()._merge(fn, args, kwargs)
        if _eager.meet is None or not executing_eagerly():
            # A trace has one replica at a time, so each does its part of the merge, as a peer does.
            with thread_state.changed(interceptors=(*thread.interceptors, _RefuseRepeats())):
                return select_replica(self._replica_index() or 0, super()._merge(fn, args, kwargs))

        def merge(brought: list[Any]) -> list[Any]:
            given, named = regroup(brought)
            with self._entered(None, in_replica=False), thread_state.device(None):
                result = converted(fn)(self._strategy, *given, **named)
            return [select_replica(index, result) for index in range(len(brought))]

        return _eager.meet(Meeting("a merge_call", (args, kwargs), merge))

    def _local_results(self, value: Any) -> tuple[Any, ...]:
        if not self._is_member() or replica_state.get("in_replica") or is_distributed(value):
            return super()._local_results(value)
        stacked = map_values(lambda x: emit.AllGather(emit.ExpandDims(x, 0)), value)
        rows = range(len(self._devices))
        return tuple(map_values(lambda x, row=row: x[row], stacked) for row in rows)


class _RefuseRepeats:
    """Intercepts what a merge must do once, but each replica would do for itself."""

    def run(self, context: Any, below: Any, op: Op, inputs: Sequence[Tensor], *rest: Any) -> Any:
        written = [variable_of(inputs[i]) for i in op.handle_positions if op.updates_resources]
        is_shared = not op.functions and not all(
            isinstance(x, DistributedVariable) for x in written
        )
        if op.stream is not None or is_shared:
            raise UnimplementedError(
                f"In a traced merge_call, every replica would run {op.name}. Draw random numbers, "
                "and write variables that are not the strategy's, outside strategy.run."
                f"\n  at {user_location()}"
            )
        return context.dispatch(below, op, inputs, *rest)

    def note(self, *step: Any) -> None:
        pass


class _OneDeviceExtended(MirroredExtended):
    variable_created_in_scope = StrategyExtended.variable_created_in_scope

    def _create_variable(self, next_creator: Creator, arguments: dict[str, Any]) -> Any:
        return self._create_copies(next_creator, arguments)[0]

    def _on_device(self, index: int | None) -> contextlib.AbstractContextManager[None]:
        return super()._on_device(0)
