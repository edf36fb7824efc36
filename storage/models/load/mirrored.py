"""Loading in a strategy's scope: each variable has a copy for each replica."""

from __future__ import annotations

from typing import Any

from ....executor.core.tensor import Tensor
from ....executor.eager.variable import variable_of
from ....executor.eager.variable_creation import VariableAggregation
from ....graph.errors import UnimplementedError
from ....graph.locations import user_location
from ....library.distribute.variables import (
    DistributedVariable,
    MirroredVariable,
    SyncOnReadVariable,
)
from ....tracing.core import replica_state
from ....tracing.core.call_cache import CachingCallable
from .library_functions import LibraryFunction
from .polymorphic import RestoredFunction


class _OnOwnCopies(CachingCallable):
    """A replica feeds it its own copies. Other code feeds it the first, and shares its writes."""

    def _call_uncached(self, args: tuple[Any, ...], kwargs: dict[str, Any], call: Any) -> Any:
        function, fed = self._resolve(args, kwargs)
        owners = [_distributed(handle) for handle in function.captures]
        pairs = zip(function.captures, owners, strict=True)
        own = function._replace(
            captures=[x if owner is None else owner.handle for x, owner in pairs]
        )
        shared = [x for x in owners if x is not None and _stands_for_all(x)]
        for variable in shared:
            is_sum = variable.aggregation is VariableAggregation.SUM
            if is_sum and isinstance(variable, SyncOnReadVariable):
                raise UnimplementedError(
                    f"Each replica has a part of the sum {variable.name!r}, so call the loaded "
                    f"function within strategy.run.\n  at {user_location()}"
                )
        results = own.call(fed)
        for variable in shared if function.op.updates_resources else ():
            if isinstance(variable, MirroredVariable):
                variable.assign(variable.read_value())
        return results


def _distributed(handle: Tensor) -> DistributedVariable | None:
    variable = variable_of(handle)
    return variable if isinstance(variable, DistributedVariable) else None


def _stands_for_all(variable: DistributedVariable) -> bool:
    is_between_replicas = variable.distribute_strategy.extended._replica_index() is None
    return is_between_replicas and not replica_state.get("is_saving")


class MirroredLibraryFunction(_OnOwnCopies, LibraryFunction):
    def _tensor_for(self, bound: Any) -> Tensor:
        is_distributed = isinstance(bound, DistributedVariable)
        return super()._tensor_for(bound.values[0] if is_distributed else bound)


class MirroredRestoredFunction(_OnOwnCopies, RestoredFunction):
    pass
