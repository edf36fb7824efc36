"""When a compiled loop does its work: before it starts, in each iteration, or after a block."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...graph.evaluation import eval_graph
from ...graph.ir import Node
from ...ops.control.control_flow import While
from ...ops.core.namespace import Array, Namespace
from ...ops.lists.compiled_value import StackedList
from ..host.pass_manager import runnable
from .hoisted_products import LowerNode, hoist_products
from .loop_carry import shapes_of
from .summed_products import SummedProducts
from .trip_count import count_trips, find_counters, popped_lists


class Iteration(NamedTuple):
    """What passes from one turn of a compiled loop to the next."""

    go: Array
    state: Sequence[Array]
    status: Array
    carried: Sequence[Any]
    # The word that was last read from the stop flag.
    word: Array
    # How many turns have been made.
    turn: Array

    def shapes(self) -> tuple[Any, ...]:
        return shapes_of([*self.state, *self.carried])


class LoopSchedule:
    """What is known of a loop's count for these inputs, and the products that leave its body."""

    def __init__(self, xp: Namespace, op: While, arguments: Sequence[Any]) -> None:
        self._xp, self._op, self._arguments = xp, op, arguments
        self._body = runnable(op.body)
        self._counters = find_counters(op, arguments, xp.lower)
        self.trips = trips = count_trips(op, arguments, self._counters, xp.lower)
        self._exact_trips = trips.most if trips and trips.is_exact else None
        # A loop fails when a list that it pops from is empty.
        self._popped = [i for i in self._body.derived(popped_lists) if _has_rows(arguments[i])]
        bounds = [arguments[position].room + 1 for position in self._popped]
        self.most_trips: int | None = min([*bounds, trips.most] if trips else bounds, default=None)
        self.summed = SummedProducts(xp, op, self._body, self.most_trips)
        self._hoisted: dict[Node, Array] = {}

    def hoist(self, lower_unchecked: LowerNode) -> None:
        if (trips := self._exact_trips) is not None:
            loop = self._op, self._body, self._arguments, self._counters, self._popped
            self._hoisted = hoist_products(self._xp, *loop, trips, lower_unchecked)

    def lower_body(self, values: Sequence[Any], turn: Array, lower: LowerNode) -> list[Any]:
        def apply(node: Node, inputs: Sequence[Any]) -> Sequence[Any]:
            if (results := self.summed.lower(node, inputs)) is not None:
                return results
            if node not in self._hoisted:
                return lower(node, inputs)
            pick = self._xp.lax.dynamic_index_in_dim
            return [pick(self._hoisted[node], turn, keepdims=False, allow_negative_indices=False)]

        return eval_graph(self._body, values, apply, constants_as_arrays=True)

    def run(
        self, iterate: Callable[[Iteration], Iteration], start: Iteration, moving: Sequence[int]
    ) -> Iteration:
        """The loop itself. `moving` has the position of each carried value among its inputs."""
        while_loop, summed = self._xp.lax.while_loop, self.summed

        def fill(step: Iteration, count: Array, rows: Sequence[Array]) -> Any:
            return iterate(step), count + 1, summed.stored(rows, count)

        def run_block(before: Iteration) -> Iteration:
            after, _, rows = while_loop(
                lambda state: state[0].go & (state[1] < summed.block),
                lambda state: fill(*state),
                (before, np.int32(0), summed.blank_rows()),
            )
            carried = list(after.carried)
            for position, more in summed.sums(rows):
                carried[moving.index(position)] += more
            return after._replace(carried=carried)  # type: ignore[no-any-return]

        # JAX remembers the trace of a function, so each attempt gives it a new one.
        body = run_block if summed.block else lambda step: iterate(step)
        return while_loop(lambda step: step.go, body, start)  # type: ignore[no-any-return]

    def with_known_counters(self, results: Sequence[Any]) -> list[Any]:
        """The loop's results. A count that is known lets the backward loop be a counted one too."""
        known = list(results)
        if self._exact_trips is not None:
            for position, counter in self._counters.items():
                last = counter.at(np.array(self._exact_trips), results[position].dtype)
                known[position] = np.asarray(last)
        return known


def _has_rows(value: Any) -> bool:
    return isinstance(value, StackedList) and value.rows is not None
