"""Batching of branches and loops.

Where a condition differs by row, all rows take each path that any row takes. A row that is not live
there computes on a copy of a live row's inputs, and its results are dropped. So it cannot fail a
check, loop forever or make a NaN unless a live row does, and no shape depends on the condition.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.ir import Graph
from ...graph.op import NoBatchingRule
from ...graph.types import TensorType
from ...ops.control.control_flow import Branch, If, While
from ...ops.core.batching import Size, at_rank, known_rank
from ..core import subgraphs
from ..core.subgraphs import Flat
from .values import (
    Batched,
    Listed,
    Stacked,
    as_stacked_list,
    as_stacked_tensor,
    stack,
    stacked_type,
)

Values = Sequence[Batched]


class Walker(Protocol):
    count: Size
    may_loop: bool

    def walk(self, graph: Graph, inputs: Values) -> list[Batched]: ...


def batch_branch(walker: Walker, op: Branch, inputs: Values) -> list[Batched]:
    selector, *arguments = inputs
    if isinstance(selector, Tensor):
        is_truth = isinstance(op, If)
        return _one_branch(walker, op, _truth(selector, 0) if is_truth else selector, arguments)
    types = _joined_results(op.functions)
    _require_selectable(walker, types)
    chosen = stack(selector, walker.count)
    if isinstance(op, If):
        masks = [truth := _truth(chosen, 1), ~truth]
    else:
        last = len(op.functions) - 1
        masks = [*(emit.Equal(chosen, i) for i in range(last)), (chosen < 0) | (chosen >= last)]
    taken, results = masks[0], _where_any(walker, op.functions[0], arguments, masks[0], types)
    for graph, live in zip(op.functions[1:], masks[1:], strict=True):
        found = _where_any(walker, graph, arguments, live, types)
        results = list(map(functools.partial(_merge, live, taken), found, results, types))
        taken |= live
    return list(map(Stacked, results))


def _one_branch(walker: Walker, op: Branch, selector: Tensor, arguments: Values) -> list[Batched]:
    """All rows take the same branch. A result is stacked if it is in any of them."""
    with subgraphs.open_traces(*(graph.name for graph in op.functions)) as traces:
        found = []
        for trace, graph in zip(traces, op.functions, strict=True):
            with trace:
                found.append(walker.walk(graph, arguments))
        varies = [any(_varying(column)) for column in zip(*found, strict=True)]
        outputs = []
        for trace, values in zip(traces, found, strict=True):
            with trace:
                outputs.append(_tensors(walker, values, varies))
        return _values(subgraphs.finish_branch(selector, traces, outputs), varies)


def _joined_results(graphs: Sequence[Graph]) -> list[TensorType]:
    columns = zip(*(graph.outputs for graph in graphs), strict=True)
    return [functools.reduce(TensorType.join, (x.type for x in column)) for column in columns]


def _require_selectable(walker: Walker, types: Sequence[TensorType]) -> None:
    """Sizes that are unknown may differ by path. Where no loop is allowed, that is an error."""
    for type_ in types:
        is_known = type_.shape.is_fully_defined() or (type_.shape and not walker.may_loop)
        if type_.dtype not in dtypes.MOVABLE or not is_known:
            raise NoBatchingRule(f"its condition differs by row, and it gives a {type_}")


def _where_any(
    walker: Walker, graph: Graph, arguments: Values, live: Tensor, types: Sequence[TensorType]
) -> Flat:
    """The graph's stacked results, which mean something only in the live rows."""

    def run() -> Flat:
        results = walker.walk(graph, _with_live_rows(walker, arguments, live))
        return [stack(value, walker.count) for value in results]

    def skip() -> Flat:
        return [
            emit.Fill([walker.count, *(size or 0 for size in type_.shape)], _zero(type_.dtype))
            for type_ in types
        ]

    return subgraphs.branch(emit.Any(live, 0), {f"{graph.name}_batched": run, "no_rows": skip})


def _zero(dtype: dtypes.DType) -> object:
    return np.full((), b"" if dtype is dtypes.string else 0, dtype.numpy)


def _merge(live: Tensor, taken: Tensor, new: Tensor, old: Tensor, type_: TensorType) -> Tensor:
    if type_.shape.is_fully_defined():
        return emit.Select(live, new, old)

    def alone() -> Flat:  # What no row has computed has other sizes.
        return subgraphs.branch(emit.Any(live, 0), {"new": lambda: [new], "old": lambda: [old]})

    sides = {"both": lambda: [emit.Select(live, new, old)], "one": alone}
    return subgraphs.branch(emit.Any(live, 0) & emit.Any(taken, 0), sides)[0]


def _with_live_rows(walker: Walker, values: Values, live: Tensor) -> list[Batched]:
    """The values, with the first live row in place of each that is not live."""
    if live.shape[0] == 0:
        return list(values)
    donor = emit.ArgMax(emit.Cast(live, DstT=dtypes.int32), 0)

    def replaced(x: Tensor) -> Tensor:
        copy = emit.GatherV2(emit.StopGradient(x), donor, 0)
        return emit.SelectV2(at_rank(emit, live, known_rank(x) - 1), x, copy)

    def convert(value: Batched) -> Batched:
        if isinstance(value, Tensor):
            return value
        if isinstance(value, Listed):
            raise NoBatchingRule("its condition differs by row, and so may the shape of an input")
        if value.tensor.dtype is dtypes.variant:
            return Stacked(as_stacked_list(replaced(as_stacked_tensor(value, walker.count))))
        return Stacked(replaced(value.tensor))

    return list(map(convert, values))


def _truth(condition: Tensor, rank: int) -> Tensor:
    if condition.shape.rank != rank or not condition.dtype.is_plain:
        raise NoBatchingRule("its condition is not known to be one number")
    return condition if condition.dtype.is_bool else emit.Cast(condition, DstT=dtypes.bool)


def _varying(values: Values) -> list[bool]:
    return [not isinstance(value, Tensor) for value in values]


def _tensors(walker: Walker, values: Values, varies: Sequence[bool]) -> list[Tensor]:
    return [
        value if isinstance(value, Tensor) and not is_stacked else stack(value, walker.count)
        for value, is_stacked in zip(values, varies, strict=True)
    ]


def _values(tensors: Flat, varies: Sequence[bool]) -> list[Batched]:
    return [Stacked(x) if flag else x for x, flag in zip(tensors, varies, strict=True)]


class BatchedLoop:
    """Its state is the loop variables that change. Those that do not are used from outside."""

    def __init__(self, walker: Walker, op: While, inputs: Values) -> None:
        self._walker, self._op, self._inputs = walker, op, inputs
        self._moving = [position for position, fixed in enumerate(op.invariant) if not fixed]
        self._start = [inputs[position] for position in self._moving]
        self._rows = [op.body.parameters[position].type for position in self._moving]
        self._varies = _varying(self._start)

    def results(self) -> list[Batched]:
        is_uneven = self._settle()
        return self._with_state(self._run_uneven() if is_uneven else self._run_even())

    def _with_state(self, state: Values) -> list[Batched]:
        changes = dict(zip(self._moving, state, strict=True))
        return [changes.get(position, x) for position, x in enumerate(self._inputs)]

    def _types(self, varies: Sequence[bool]) -> list[TensorType]:
        pairs = zip(self._rows, varies, strict=True)
        return [stacked_type(row, self._walker.count) if flag else row for row, flag in pairs]

    def _step(self, inputs: Values) -> list[Batched]:
        results = self._walker.walk(self._op.body, inputs)
        return [results[position] for position in self._moving]

    def _condition(self, inputs: Values) -> Batched:
        return self._walker.walk(self._op.cond, inputs)[0]

    def _settle(self) -> bool:
        """Find the variables that come to differ by row, and say whether the condition does."""
        while True:
            with subgraphs.open_traces("trial") as (trace,), trace:
                tensors = [trace.parameter(type_, "state") for type_ in self._types(self._varies)]
                # A list can be stacked late only if it is seen to be a new one.
                state = [
                    first if isinstance(x, Tensor) and x.dtype is dtypes.variant else x
                    for x, first in zip(_values(tensors, self._varies), self._start, strict=True)
                ]
                inputs = self._with_state(state)
                varies = list(map(max, self._varies, _varying(self._step(inputs))))
                if varies == self._varies:
                    return not isinstance(self._condition(inputs), Tensor)
                self._varies = varies

    def _run_even(self) -> list[Batched]:
        walker, varies = self._walker, self._varies

        def inputs(state: Flat) -> Values:
            return self._with_state(_values(state, varies))

        final = subgraphs.loop(
            lambda state: _tensors(walker, [self._condition(inputs(state))], [False])[0],
            lambda state: _tensors(walker, self._step(inputs(state)), varies),
            _tensors(walker, self._start, varies),
            self._types(varies),
        )
        return _values(final, varies)

    def _run_uneven(self) -> list[Batched]:
        """The state is the live rows, each row's variables, and those that all live rows share."""
        walker, width = self._walker, len(self._moving)
        _require_selectable(walker, self._rows)
        is_shared = [not flag for flag in self._varies]

        def holds(inputs: Values) -> Tensor:
            return _truth(stack(self._condition(inputs), walker.count), 1)

        def flat(live: Tensor, values: Values) -> list[Tensor]:
            shared = list(itertools.compress(values, is_shared))
            return [
                live,
                *_tensors(walker, values, [True] * width),
                *_tensors(walker, shared, [False] * len(shared)),
            ]

        def step(state: Flat) -> Flat:
            live, own, shared = state[0], state[1 : width + 1], iter(state[width + 1 :])
            pairs = zip(own, is_shared, strict=True)
            before = self._with_state([next(shared) if flag else Stacked(x) for x, flag in pairs])
            inputs = _with_live_rows(walker, before, live)
            after = self._step(inputs)
            for position, value in zip(self._moving, after, strict=True):
                inputs[position] = value
            result = flat(live & holds(inputs), after)
            result[1 : width + 1] = map(emit.Select, [live] * width, result[1:], own)
            return result

        start = flat(holds(self._inputs), self._start)
        types = [start[0].type.forget_value(), *self._types([True] * width)]
        types += itertools.compress(self._rows, is_shared)
        final = subgraphs.loop(lambda state: emit.Any(state[0], 0), step, start, types)
        return list(map(Stacked, final[1 : width + 1]))
