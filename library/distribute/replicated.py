"""What the strategies that keep a copy of each variable for each replica have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...executor.core import thread_state
from ...executor.core.context import convert_to_tensor
from ...executor.eager.variable import Variable
from ...executor.eager.variable_creation import Creator
from ...graph.locations import user_location
from ...tracing.autograph.runtime import converted
from ...tracing.core import replica_state
from . import datasets
from .strategy import Function, StrategyExtended
from .values import DistributedValues, container_of, select_replica
from .variables import DistributedVariable, distributed_variable


class ReplicatedExtended(StrategyExtended):
    def variable_created_in_scope(self, v: Any) -> bool:
        return getattr(container_of(v), "distribute_strategy", None) is self._strategy

    def _create_variable(self, next_creator: Creator, arguments: dict[str, Any]) -> Any:
        return distributed_variable(self._strategy, self._create_copies(next_creator, arguments))

    def _create_copies(self, next_creator: Creator, arguments: dict[str, Any]) -> list[Variable]:
        if (first := arguments["initial_value"]) is not None:
            first = convert_to_tensor(first() if callable(first) else first, arguments["dtype"])
        copies, name = [], arguments["name"]
        for index, device in enumerate(self._devices):
            own_name = f"{name or 'Variable'}/replica_{index}" if index else name
            with thread_state.device(device):
                copies.append(
                    next_creator(**arguments | {"initial_value": first, "name": own_name})
                )
        return copies

    def _update(
        self, var: Any, fn: Function, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> list[Any]:
        own = self._replica_index()
        # Keras wraps its variables.
        variable = container_of(var if isinstance(var, Variable) else var.value)
        if not isinstance(variable, DistributedVariable):
            if own is not None and len(self._devices) > 1:
                raise ValueError(
                    f"Every replica would update {var.name!r}, of which there is one. Create it "
                    f"within strategy.scope().\n  at {user_location()}"
                )
            return super()._update(var, fn, args, kwargs)
        results = []
        for index in range(len(self._devices)) if own is None else [own]:
            given, named = select_replica(index, (args, kwargs), DistributedValues)
            state = replica_state.changed(strategy=self._strategy, index=index, is_update=True)
            with state, self._on_device(index):
                results.append(converted(fn)(variable.values[index], *given, **named))
        return results

    def _distribute_dataset(self, dataset: Any) -> Any:
        return datasets.split_batches(dataset, self._replicas())

    def _distribute_pipeline(self, dataset: Any) -> Any:
        return datasets.deal_batches(dataset, self._replicas())

    def _replicas(self) -> datasets.Replicas:
        counts = self._num_replicas_in_sync, len(self._devices)
        return datasets.Replicas(*counts, self._first_rank, self._before_epoch)
