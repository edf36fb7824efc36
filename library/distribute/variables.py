"""Variables that have a copy for each replica."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...executor.composite.indexed_slices import IndexedSlices
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.eager.variable import Variable, set_variable_of
from ...executor.eager.variable_creation import VariableAggregation, VariableSynchronization
from ...graph.locations import user_location
from ...tracing.core import replica_state
from ...tracing.guards.recorder import current
from ...tracing.guards.values import INERT
from .empty_batches import without_nans
from .values import DistributedValues, ReduceOp

_ASSIGN = "AssignVariableOp"
_WHOLE_WRITES = (_ASSIGN, "AssignAddVariableOp", "AssignSubVariableOp")
_ROW_SUMS = ("ResourceScatterAdd", "ResourceScatterSub")


@dataclass
class _Copies:
    """A checkpoint would follow a tuple of variables, but does not look into this."""

    variables: tuple[Variable, ...]


class DistributedVariable(DistributedValues, Variable):
    """To a replica it is that replica's copy. Elsewhere it stands for all of them."""

    def __init__(self, strategy: Any, copies: Sequence[Variable]) -> None:
        vars(self).update(vars(copies[0]))
        self._copies = _Copies(tuple(copies))
        self._strategy = strategy
        for copy in copies:
            copy._distributed_container = weakref.ref(self)  # type: ignore[attr-defined]
            set_variable_of(copy.handle, self)

    @property
    def distribute_strategy(self) -> Any:
        """The strategy in whose scope it was made."""
        return self._strategy

    @property
    def _values(self) -> tuple[Variable, ...]:  # type: ignore[override]
        return self._copies.variables

    @property
    def values(self) -> tuple[Any, ...]:
        if len(self._values) > 1 and current.recorder is not None:
            # A trace is fed one handle for an argument, so it holds for no other variable.
            current.recorder.pin(self)
        return self._values

    @property
    def handle(self) -> Tensor:  # type: ignore[override]
        index = self._strategy.extended._replica_index() if len(self._values) > 1 else 0
        return self.values[index or 0].handle  # type: ignore[no-any-return]

    @property
    def _unique_id(self) -> str:
        """Keras finds an optimizer's slots by this, which must be the same on every replica."""
        return f"{self.name}_{id(self)}"

    def _is_in_replica(self) -> bool:
        return replica_state.get("strategy") is self._strategy and replica_state.get("in_replica")

    def _aggregated(self, parts: Sequence[Any]) -> Any:
        """One value for those of all replicas. A replica gives only its own."""
        extended = self._strategy.extended
        if self._aggregation is VariableAggregation.ONLY_FIRST_REPLICA:
            return extended._first(parts)
        return extended._combine(ReduceOp[self._aggregation.name], parts)

    def _split(self, value: Any) -> list[Any]:
        """What each copy must hold for the variable to have this value."""
        return [value] * len(self._values)

    def __repr__(self) -> str:
        copies = ",\n".join(f"  {index}: {x!r}" for index, x in enumerate(self._values))
        return f"{type(self).__name__}:{{\n{copies}\n}}"


class MirroredVariable(DistributedVariable):
    """What replicas write is combined as `aggregation` says, so that the copies stay equal."""

    def _written(self, op_name: str, inputs: Sequence[Any], attrs: Any = None) -> Variable:
        index = 0 if replica_state.get("is_saving") else self._strategy.extended._replica_index()
        if op_name == _ASSIGN and not self.trainable and self.shape.is_fully_defined():
            inputs = [without_nans(inputs[0], self)]
        is_combined = self._aggregation is not VariableAggregation.NONE and index is not None
        if is_combined and self._is_in_replica() and not replica_state.get("is_update"):
            inputs = self._combined(op_name, inputs)
        for copy in self.values if index is None else [self.values[index]]:
            copy._written(op_name, inputs, attrs)
        return self

    def _combined(self, op_name: str, inputs: Sequence[Any]) -> Sequence[Any]:
        aggregation = self._aggregation
        if aggregation is VariableAggregation.MEAN and not self.dtype.is_floating:
            if self._strategy.num_replicas_in_sync == 1:
                return inputs
            raise ValueError(
                f"The replicas cannot write a mean to {self.name!r}, which is {self.dtype.name}. "
                f"Give it the aggregation ONLY_FIRST_REPLICA.\n  at {user_location()}"
            )
        if op_name in _WHOLE_WRITES or aggregation is VariableAggregation.ONLY_FIRST_REPLICA:
            return [self._aggregated([x]) for x in inputs]
        if op_name in _ROW_SUMS:
            rows = self._aggregated([IndexedSlices(inputs[1], inputs[0])])
            return [rows.indices, rows.values]
        raise NotImplementedError(
            f"The replicas' {op_name} of {self.name!r} has no {aggregation.name}. Give it "
            f"the aggregation NONE or ONLY_FIRST_REPLICA.\n  at {user_location()}"
        )


class SyncOnReadVariable(DistributedVariable):
    """Each replica writes its own copy. Outside the replicas, a read combines them."""

    def _own_copy(self) -> Any:
        if replica_state.get("is_saving"):
            return self._values[0]
        index = self._strategy.extended._replica_index()
        if index is None or not (self._is_in_replica() or replica_state.get("is_update")):
            return None
        return self.values[index]

    def _copies_here(self) -> Sequence[Any]:
        index = self._strategy.extended._replica_index()
        return self.values if index is None else [self.values[index]]

    def read_value(self) -> Tensor:
        if (copy := self._own_copy()) is not None:
            return copy.read_value()  # type: ignore[no-any-return]
        if self._aggregation is VariableAggregation.NONE:
            raise ValueError(
                f"{self.name!r} has a value on each replica, and no aggregation to combine them. "
                f"Read it within strategy.run, or give it one.\n  at {user_location()}"
            )
        total: Tensor = self._aggregated([x.read_value() for x in self._copies_here()])
        return total if total.dtype is self.dtype else emit.Cast(total, DstT=self.dtype)

    value = as_tensor = read_value_no_copy = read_value

    def _written(self, op_name: str, inputs: Sequence[Any], attrs: Any = None) -> Variable:
        if (copy := self._own_copy()) is not None:
            copy._written(op_name, inputs, attrs)
            return self
        is_sum = self._aggregation is VariableAggregation.SUM
        if is_sum and op_name != _ASSIGN:
            raise ValueError(
                f"Outside the replicas, {self.name!r} is their sum, and can only be assigned as a "
                f"whole. Update it within strategy.run.\n  at {user_location()}"
            )
        for copy in self._copies_here():
            given = [self._share(inputs[0], copy)] if is_sum else inputs
            copy._written(op_name, given, attrs)
        return self

    def _share(self, total: Any, copy: Variable) -> Any:
        count = self._strategy.num_replicas_in_sync
        if not self.dtype.is_integer:
            return total / count
        is_first = self._strategy.extended._first_rank == 0 and copy is self._values[0]
        return total // count + total % count if is_first else total // count

    def _split(self, value: Any) -> list[Any]:
        if self._aggregation is not VariableAggregation.SUM:
            return super()._split(value)
        return [np.asarray(self._share(value, x), value.dtype) for x in self._values]


INERT.update([MirroredVariable, SyncOnReadVariable])


def distributed_variable(strategy: Any, copies: Sequence[Variable]) -> DistributedVariable:
    synchronization = copies[0].synchronization
    if synchronization is VariableSynchronization.NONE:
        raise ValueError("Under a strategy, a variable's synchronization cannot be NONE.")
    is_on_read = synchronization is VariableSynchronization.ON_READ
    return (SyncOnReadVariable if is_on_read else MirroredVariable)(strategy, copies)
