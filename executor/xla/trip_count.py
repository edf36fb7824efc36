"""Bounds the number of times that a counting loop runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...graph.dtypes import INDICES
from ...graph.ir import Graph, Node
from ...graph.op import Effect, Op, Role
from ...graph.passes.dce import ancestors
from ...ops.control.control_flow import If, While
from ...ops.core.partial_eval import is_small
from ...ops.lists.items import TensorListPopBack
from ...ops.math.comparisons import LogicalAnd
from ..host.pass_manager import optimize

Lower = Callable[[Op, Sequence[Any]], Sequence[Any]]

# Each is `sign * (a - b) < slack`.
_COMPARISONS = {"Less": (1, 0), "LessEqual": (1, 1), "Greater": (-1, 0), "GreaterEqual": (-1, 1)}
_SUMS = {"Add": 1, "AddV2": 1, "Sub": -1}


@dataclass(frozen=True)
class Trips:
    """A condition that holds in no more than the first `most` iterations."""

    most: int
    is_exact: bool = False


@dataclass(frozen=True)
class Counter:
    """An integer that is `first + k * stride` in iteration k."""

    first: int
    stride: int = 0

    def at(self, turn: Any, dtype: Any) -> Any:
        """Its value in an iteration, which wraps around as the loop's own sums do."""
        first, stride = (np.uint64(x % (1 << 64)).astype(dtype) for x in (self.first, self.stride))
        return first + turn.astype(dtype) * stride

    def plus(self, other: Counter, sign: int) -> Counter:
        return Counter(self.first + sign * other.first, self.stride + sign * other.stride)


def popped_lists(body: Graph) -> list[int]:
    """The positions of the lists from which each iteration takes the last element."""
    pairs = enumerate(zip(body.parameters, body.outputs, strict=True))
    return [
        position
        for position, (before, after) in pairs
        if isinstance(after.node.op, TensorListPopBack)
        and after.node.inputs[0] is before
        and after.index == 0
    ]


def _fixed(op: While, arguments: Sequence[Any]) -> list[Any]:
    return [x if is_fixed else None for x, is_fixed in zip(arguments, op.invariant, strict=True)]


def find_counters(op: While, arguments: Sequence[Any], lower: Lower) -> dict[int, Counter]:
    """By position, the loop variables that start from a known integer and take equal steps."""
    body, fixed = optimize(op.body), _fixed(op, arguments)
    counters = {}
    for position, start in enumerate(map(_as_counter, arguments)):
        if start is not None and fixed[position] is None:
            # A variable counts if the body takes each integer k to k + stride.
            trial = [Counter(0, 1) if i == position else x for i, x in enumerate(fixed)]
            after = _Analysis(body, trial, lower).result(position)
            if isinstance(after, Counter) and after.stride == 1:
                counters[position] = Counter(start.first, after.first)
    return counters


def count_trips(
    op: While, arguments: Sequence[Any], counters: Mapping[int, Counter], lower: Lower
) -> Trips | None:
    """What the condition says, given the loop's inputs. It may be a flag that the body sets."""
    cond, body, fixed = optimize(op.cond), optimize(op.body), _fixed(op, arguments)
    state: list[Any] = [counters.get(position, x) for position, x in enumerate(fixed)]
    iteration = _Analysis(body, list(state), lower)
    for position, start in enumerate(arguments):
        is_flag = fixed[position] is None and op.input_dtypes[position].is_bool
        if is_flag and isinstance(later := iteration.result(position), Trips):
            is_exact = later.is_exact and type(start) is np.ndarray and bool(start.all())
            state[position] = Trips(1 + later.most, is_exact)
    return _as_trips(_Analysis(cond, state, lower).result(0))


class _Analysis:
    """Finds a value to be a Counter, Trips, the same in every iteration, or none of them."""

    def __init__(self, graph: Graph, arguments: Sequence[Any], lower: Lower) -> None:
        self._graph = graph
        self._lower = lower
        self._found = dict(zip(graph.parameters, arguments, strict=True))

    def result(self, position: int) -> Any:
        wanted = self._graph.outputs[position]
        for node in ancestors(self._graph.nodes, {wanted.node}):
            for value in node.outputs:
                type_ = value.type
                is_followed = is_small(type_) and (type_.dtype in INDICES or type_.dtype.is_bool)
                is_open = is_followed and type_.value is None
                self._found[value] = self._derive(node, value.index) if is_open else type_.value
        return self._found[wanted]

    def _derive(self, node: Node, index: int) -> Any:
        op, inputs = node.op, [self._found[value] for value in node.inputs]
        if isinstance(op, If):
            return self._either(node, index, inputs)
        if op.ir_role is Role.IDENTITY:
            return inputs[0]
        is_settled = all(type(x) is np.ndarray for x in inputs)
        is_measure = op.ir_role is Role.MEASURE and all(hasattr(x, "shape") for x in inputs)
        if (is_settled or is_measure) and op.effect is Effect.PURE and not op.functions:
            return self._lower(op, inputs)[index]
        if isinstance(op, LogicalAnd):
            bounds = [trips for trips in map(_as_trips, inputs) if trips]
            is_exact = sum(x.is_exact for x in bounds) == len(inputs)
            return Trips(min(x.most for x in bounds), is_exact) if bounds else None
        if op.name in _SUMS or op.name in _COMPARISONS:
            a, b = map(_as_counter, inputs)
            if a and b:
                return a.plus(b, _SUMS[op.name]) if op.name in _SUMS else _compare(op.name, a, b)
        return None

    def _either(self, node: Node, index: int, inputs: Sequence[Any]) -> Trips | None:
        selector, *arguments = node.inputs
        given = zip(arguments, inputs[1:], strict=True)
        if_false = [np.array(False) if value is selector else found for value, found in given]
        bounds = [
            _as_trips(_Analysis(optimize(graph), values, self._lower).result(index))
            for graph, values in zip(node.op.functions, (inputs[1:], if_false), strict=True)
        ]
        return Trips(max(x.most for x in bounds if x)) if all(bounds) else None


def _compare(name: str, a: Counter, b: Counter) -> Trips | None:
    sign, slack = _COMPARISONS[name]
    gap = Counter(0).plus(a.plus(b, -1), sign)
    return Trips(len(range(gap.first, slack, gap.stride)), True) if gap.stride > 0 else None


def _as_counter(found: Any) -> Counter | None:
    if type(found) is np.ndarray and found.dtype in (np.int32, np.int64) and not found.shape:
        return Counter(int(found))
    return found if isinstance(found, Counter) else None


def _as_trips(found: Any) -> Trips | None:
    if type(found) is np.ndarray and found.dtype == bool and not found.shape and not found:
        return Trips(0, True)
    return found if isinstance(found, Trips) else None
