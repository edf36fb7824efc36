"""The op that runs a strategy's replicas."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from ...graph.calls import check_arguments, dtypes_of
from ...graph.dtypes import DType
from ...graph.errors import DTypeError, FailedPreconditionError
from ...graph.ir import Graph
from ..core.base import Array, Namespace, TensorType, register_op
from .control_flow import Functional

# Each makes some calls at the same time, as a group if it is told that they need one.
Runner = Callable[[Sequence[Callable[[], Any]], bool], list[Any]]
replica_runners: weakref.WeakValueDictionary[int, Runner] = weakref.WeakValueDictionary()


@register_op(inputs={"args": "Tin"}, outputs={"output": "Tout"})
class ReplicatedCall(Functional):
    """Calls a function on each component of a parallel device. Each takes its inputs in turn."""

    Tin: tuple[DType, ...]
    Tout: tuple[DType, ...]
    replicas: tuple[Graph, ...]
    group_: int

    host_only = "its replicas run on threads of their own"
    portable = False
    communicates = True
    is_collective = True
    # It forms the group that its functions need.
    needs_group = False

    def _shares(self, inputs: Sequence[Any]) -> list[tuple[Graph, list[Any]]]:
        rest = iter(inputs)
        return [(f, list(itertools.islice(rest, len(f.parameters)))) for f in self.replicas]

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        for function, share in self._shares(self.input_dtypes):
            check_arguments(function, share)
        results = [value for function in self.replicas for value in function.outputs]
        if dtypes_of(results) != self.output_dtypes:
            raise DTypeError(f"the replicas return {dtypes_of(results)}, not {self.output_dtypes}")
        return [value.type.forget_value() for value in results]

    def kernel(self, xp: Namespace, args: list[Array]) -> Any:
        if (run := replica_runners.get(self.group_)) is None:
            raise FailedPreconditionError("the strategy was made in another process or context")
        calls = [functools.partial(xp.call, *share) for share in self._shares(args)]
        results = run(calls, any(function.needs_group for function in self.replicas))
        return list(itertools.chain(*results))
