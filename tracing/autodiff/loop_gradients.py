"""Gradients of loops: one loop that saves each iteration's values, and one that unwinds them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.errors import UnimplementedError
from ...graph.ir import Graph
from ...graph.locations import user_location
from ...graph.shapes import SCALAR
from ...graph.types import TensorType
from ...ops.control.control_flow import While
from ...ops.core.base import shape_of
from ...ops.lists.items import encode_shape, list_type
from ..core import subgraphs
from ..core.engines import new_trace
from ..core.subgraphs import Flat
from ..core.traced_list import empty_list
from ..signature import nest
from . import higher_order
from .backprop import Record
from .cotangents import Gradient, dense, gradient_type, or_zeros, total
from .gradient_branch import choose_gradients
from .higher_order import Flags, ForwardWithResiduals, call
from .loop_residuals import Storage, last_values, residuals_of
from .result_analysis import aliased_parameters
from .result_gradients import of_graph_result

_COUNT = TensorType(dtypes.int32, SCALAR)


class State(NamedTuple):
    """What either loop carries: as tensors, or as their types."""

    trips: Any
    # By position among the loop's inputs: going forward their values, backward their gradients.
    carried: dict[int, Any]
    # One list for each value that an iteration saves, by its position among those.
    lists: dict[int, Any]
    # The gradients of such lists, which arise when a loop's gradient is itself differentiated.
    list_gradients: dict[int, Any]
    # Going backward, the values that some loop variables had after the iteration.
    after: dict[int, Any]


def _loop(
    condition: Callable[[State], Tensor], step: Callable[[State], State], start: State, types: State
) -> State:
    def unflatten(flat: Flat) -> State:
        return State._make(nest.fill(start, iter(flat)))

    return unflatten(
        subgraphs.loop(
            lambda flat: condition(unflatten(flat)),
            lambda flat: nest.flatten(step(unflatten(flat))),
            nest.flatten(start),
            [type_ for part in types for type_ in _in_key_order(part)],
        )
    )


def _in_key_order(part: Any) -> list[Any]:
    return [part[key] for key in sorted(part)] if isinstance(part, dict) else [part]


def _overlay(entries: Sequence[Any], changes: Mapping[int, Any]) -> list[Any]:
    return [changes.get(position, entry) for position, entry in enumerate(entries)]


@higher_order.gradient_of.register(While)
def _gradient_of_loop(op: While) -> LoopGradient:
    """There is one for each loop, so that the passes can tell two of its forward loops as alike."""
    known: LoopGradient | None = op.memo.get(LoopGradient)
    return known or op.memo.setdefault(LoopGradient, LoopGradient(op))


class LoopGradient:
    """After the loop's own outputs come its trip count, its lists, and the variables that it reads.

    An iteration saves the loop variables that change, then the results of its stateful nodes. A
    list has one entry for each iteration, so memory grows linearly and nothing is unrolled.
    """

    def __init__(self, op: While) -> None:
        self._op = op
        self._types = [value.type for value in op.body.parameters]
        self._width = len(self._types)
        self._moving = [position for position, fixed in enumerate(op.invariant) if not fixed]
        self._residuals = residuals_of(op)
        self._elements = {
            k: x.type if x.storage is Storage.EACH else _COUNT
            for k, x in enumerate(self._residuals)
            if x.storage in (Storage.EACH, Storage.LENGTH)
        }
        read = {x.source: x.type.dtype for x in self._residuals if x.storage is Storage.READ}
        self._read_dtypes = read
        self.reads = dict(enumerate(read, self._width + 1 + len(self._elements)))
        self._filling = self._trace_forward()

    def _state_types(
        self, carried: dict[int, TensorType], with_gradient: Iterable[int], after: Iterable[int]
    ) -> State:
        lists = {k: list_type(type_) for k, type_ in self._elements.items()}
        later = {i: self._types[i].forget_value() for i in after}
        return State(_COUNT, carried, lists, {k: lists[k] for k in with_gradient}, later)

    def _trace_forward(self) -> Graph:
        """The loop that fills the lists, as a function that returns all of its state."""
        body = self._op.body

        def condition(state: State) -> Tensor:
            return call(self._op.cond, _overlay(inputs, state.carried))[0]

        def step(state: State) -> State:
            twin = body.derived(ForwardWithResiduals).graph
            outputs = call(twin, _overlay(inputs, state.carried))
            saved, lists = [*state.carried.values(), *outputs[self._width :]], {}
            for k, elements in state.lists.items():
                is_whole = self._residuals[k].storage is Storage.EACH
                element = saved[k] if is_whole else emit.TensorListLength(saved[k])
                lists[k] = emit.TensorListPushBack(elements, element)
            return State(state.trips + 1, {i: outputs[i] for i in self._moving}, lists, {}, {})

        with new_trace(f"{body.name}_filling") as trace:
            inputs = [trace.parameter(value.type, value.name) for value in body.parameters]
            empty = {k: empty_list(type_) for k, type_ in self._elements.items()}
            start = State(trace.convert(0), {i: inputs[i] for i in self._moving}, empty, {}, {})
            types = self._state_types({i: self._types[i] for i in self._moving}, (), ())
            end = _loop(condition, step, start, types)
        return trace.finish([*end.carried.values(), end.trips, *end.lists.values()])

    def forward(self, inputs: Flat, tracked: Flags = ()) -> list[Tensor]:
        values = [emit.ReadVariableOp(inputs[i], dtype=x) for i, x in self._read_dtypes.items()]
        results = iter(call(self._filling, inputs))
        # A tape needs each output to be a tensor of its own, even one that equals an input.
        own = [
            next(results) if i in self._moving else emit.Identity(x) for i, x in enumerate(inputs)
        ]
        return [*own, *results, *values]

    def _lists_in(self, entries: Sequence[Any]) -> dict[int, Any]:
        """From an entry for each tensor that `forward` returned, those of the lists."""
        return dict(zip(self._elements, entries[self._width + 1 :], strict=False))

    def _restored(self, node: Record, popped: Mapping[int, Tensor]) -> tuple[Flat, Flat]:
        """An iteration's inputs and saved values, given its entries in the lists."""
        values = {source: node.outputs[index] for index, source in self.reads.items()}

        def restored(k: int) -> Tensor:
            storage, type_, source = self._residuals[k]
            if storage is Storage.EACH:
                return popped[k]
            if storage in (Storage.READ, Storage.UNUSED):
                return values[source] if storage is Storage.READ else node.inputs[source]
            length = popped[k] if k in popped else emit.TensorListLength(node.inputs[source])
            assert type_.content is not None
            sizes, dtype = encode_shape(type_.content.shape), type_.content.dtype
            return emit.TensorListReserve(sizes, length, element_dtype=dtype)

        found = list(map(restored, range(len(self._residuals))))
        before = _overlay(node.inputs, dict(zip(self._moving, found, strict=False)))
        return before, found[len(self._moving) :]

    def backward(self, node: Record, upstream: Sequence[Gradient]) -> list[Gradient]:
        width, moving = self._width, self._moving
        list_gradients = {k: x for k, x in self._lists_in(upstream).items() if x is not None}
        active = self._active(node, upstream, list_gradients)
        needs = [position in active for position in range(width)]
        last = dict(last_values(self._op))

        def step(state: State) -> State:
            lists, popped = self._pop_each(state.lists, like={})
            remaining, of_saved = self._pop_each(state.list_gradients, like=popped)
            before, saved = self._restored(node, popped)
            seeds = [state.carried.get(i) if i in moving else None for i in range(width)]
            seeds += map(of_saved.get, range(len(moving), len(self._residuals)))
            known = {value: state.after[i] for i, value in last.items()}
            found = higher_order.pull_back(
                self._op.body, before, saved, seeds, needs, node.asker, known=known
            )
            carried = {}
            for i in active:
                # What never changes sums its gradient over the iterations.
                more = of_saved.get(moving.index(i)) if i in moving else state.carried[i]
                carried[i] = or_zeros(total([dense(found[i]), more]), before[i])
            return State(state.trips - 1, carried, lists, remaining, {i: before[i] for i in last})

        gradients: dict[int, Gradient] = {}
        if active:
            seeds = {
                i: or_zeros(upstream[i] if i in moving else None, node.outputs[i]) for i in active
            }
            lists, after = self._lists_in(node.outputs), {i: node.outputs[i] for i in last}
            start = State(node.outputs[width], seeds, lists, list_gradients, after)
            carried = {i: gradient_type(self._types[i]) for i in active}
            types = self._state_types(carried, list_gradients, last)
            gradients = _loop(lambda state: state.trips > 0, step, start, types).carried
        of_reads = {source: upstream[index] for index, source in self.reads.items()}
        return [
            total([gradients.get(i), None if i in moving else upstream[i], of_reads.get(i)])
            for i in range(width)
        ]

    def of_result(
        self, node: Record, upstream: Sequence[Gradient], result: int, totals: Mapping[int, Tensor]
    ) -> Gradient:
        body, width, moving = self._op.body, self._width, self._moving
        value = node.outputs[result]
        if result not in moving:
            return totals.get(result, upstream[result])
        fixed = {i: total for i, total in totals.items() if i not in moving}

        def unwind(state: State, slots: Sequence[int]) -> Gradient:
            """The gradient of the value, which is in the last slot after `state.trips` trips."""
            slot = slots[-1]
            seeds = [state.carried.get(i) for i in range(width)]

            def last_iteration() -> list[Gradient]:
                lists, popped = self._pop_each(state.lists, like={})
                before, saved = self._restored(node, popped)
                known = dict(fixed)
                if earlier := [i for i in aliased_parameters(body, slot) if i in moving]:
                    if set(earlier) & set(slots):
                        raise _may_be_from_any_iteration()
                    needs = [i in moving for i in range(width)]
                    found = higher_order.pull_back(body, before, saved, seeds, needs, node.asker)
                    previous = State(
                        state.trips - 1, {i: dense(found[i]) for i in moving}, lists, {}, {}
                    )
                    rows = ((i, unwind(previous, [*slots, i])) for i in earlier)
                    known |= {i: gradient for i, gradient in rows if gradient is not None}
                return [of_graph_result(body, before, saved, seeds, slot, value, known, node.asker)]

            sides = [last_iteration, lambda: [totals.get(slot, seeds[slot])]]
            return dense(choose_gradients(state.trips > 0, sides, [value], [False])[0])

        seeds = {i: upstream[i] for i in moving}
        return unwind(
            State(node.outputs[width], seeds, self._lists_in(node.outputs), {}, {}), [result]
        )

    def _pop_each(
        self, lists: Mapping[int, Tensor], like: Mapping[int, Tensor]
    ) -> tuple[dict[int, Any], dict[int, Any]]:
        """The lists without their last elements, and those elements.

        A list's gradient may have no element set, so its zeros take their shape from `like`.
        """
        pairs = {}
        for k, elements in lists.items():
            dtype = self._elements[k].dtype
            sizes = shape_of(emit, like[k]) if k in like and dtype.is_plain else -1
            pairs[k] = emit.several.TensorListPopBack(elements, sizes, element_dtype=dtype)
        return {k: pair[0] for k, pair in pairs.items()}, {k: pair[1] for k, pair in pairs.items()}

    def _active(
        self, node: Record, upstream: Sequence[Gradient], list_gradients: Mapping[int, Tensor]
    ) -> list[int]:
        """The inputs whose gradient must be carried from each iteration to the one before."""
        moving, positions = self._moving, range(self._width)
        active = {i for k, i in enumerate(moving) if upstream[i] is not None or k in list_gradients}
        results = [k in list_gradients for k in range(len(moving), len(self._residuals))]
        while True:
            seeded = [i in active and i in moving for i in positions]
            reach = higher_order.connected(self._op.body, seeded + results, node.asker)
            reached = {i for i in positions if reach[i] and (i in moving or node.needs[i])}
            if reached <= active:
                return sorted(active)
            active |= reached


def _may_be_from_any_iteration() -> Exception:
    return UnimplementedError(
        "The source is a result of a loop on a tensor that an iteration may leave as it was, and "
        "the target depends on it within the loop. Which iteration made it is not recorded. "
        f"Compute the target from it after the loop.\n  at {user_location()}"
    )
