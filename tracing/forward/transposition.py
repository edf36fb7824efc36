"""The forward derivative of one op, from its gradient rule.

A rule maps an upstream gradient u to J^H u, which is linear in u. The gradient of that map, for the
upstream gradient t, is J t. So two reverse passes give a tangent, and ops need no second rule.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence

from ...executor.composite.indexed_slices import IndexedSlices
from ...executor.core import thread_state
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph.errors import UnimplementedError
from ...graph.ir import Graph
from ...graph.locations import user_location
from ...graph.op import Op, Role
from ...graph.passes.dce import live_nodes, prune
from ...graph.types import TensorType
from ...ops.array.creation import OnesLike, ZerosLike
from ...ops.control.callbacks import differentiable_callbacks
from ...ops.core.base import blocks_gradient
from ...ops.core.partial_eval import is_small
from ...ops.core.sparse_gradients import Rows
from ..autodiff.backprop import GradientRule, Record, Tape, active_tapes, rule_of
from ..autodiff.cotangents import (
    Gradient,
    carries_gradient,
    dense,
    gradient_type,
    is_differentiable,
    present,
    spread,
    zero_gradient,
)
from ..autodiff.higher_order import Flags, recording
from ..core.context import TracingContext, executing_eagerly
from ..core.subgraphs import Flat, replay

# For how many sets of input types an op remembers its derivative.
_MAX_REMEMBERED = 64


def transpose(
    rule: GradientRule, inputs: Flat, outputs: Flat, tangents: Sequence[Gradient], what: str
) -> list[Gradient]:
    """The outputs' tangents, for a step that has this gradient rule."""
    flags = list(map(carries_gradient, outputs))
    seeds = [
        emit.OnesLike(x) if x.dtype.is_plain else zero_gradient(x)
        for x in itertools.compress(outputs, flags)
    ]
    tape = Tape(watches_variables=False)
    for seed in seeds:
        tape.watch(seed)
    node = Record(rule, inputs, outputs, thread.device, None, present(tangents))
    with thread_state.changed(interceptors=recording([*active_tapes(), tape])):
        gradients = rule(emit, node, *spread(seeds, flags))
    targets: list[Tensor] = []
    weights: list[Tensor] = []
    for gradient, tangent in zip(gradients, tangents, strict=False):
        if isinstance(gradient, Rows | IndexedSlices) and tangent is not None:
            targets.append(gradient.values)
            weights.append(emit.GatherV2(tangent, gradient.indices, 0))
        elif isinstance(gradient, Tensor) and tangent is not None:
            targets.append(gradient)
            weights.append(tangent)
    try:
        _check_differentiable(tape, targets)
        found = list(map(dense, tape.gradients(targets, weights, seeds)))
    except LookupError as error:
        raise UnimplementedError(
            f"{what} has no forward derivative, since its gradient cannot be differentiated. "
            f"{error} Use a GradientTape.\n  at {user_location()}"
        ) from None
    if targets and len(found) == 1 and found[0] is None:  # As for `sign`, whose gradient is zero.
        found = [zero_gradient(seeds[0])]
    return spread(found, flags)


def _check_differentiable(tape: Tape, gradients: Flat) -> None:
    """The second pass would take for zero whatever it cannot follow."""
    for record in tape.leading_to(gradients):
        if record.op is not None:
            _check_op(record.op, list(map(tape.tracks, record.inputs)))
    if executing_eagerly():
        for gradient in itertools.filterfalse(tape.tracks, gradients):
            if gradient.dtype.is_plain and emit.Any(emit.Reshape(gradient != 0, [-1]), 0):
                raise LookupError("It is not computed from the upstream gradient by ops alone.")


def _check_op(op: Op, varying: Flags) -> None:
    if op.ir_role is Role.CALL:
        graph = op.functions[0]
        reached = set(itertools.compress(graph.parameters, varying))
        for node in live_nodes(graph):
            outputs = [x for x in node.outputs if is_differentiable(x.type)]
            if outputs and not reached.isdisjoint(node.inputs):
                _check_op(node.op, [x in reached for x in node.inputs])
                reached.update(outputs)
    elif op.client_only and not differentiable_callbacks(op):
        raise LookupError("It passes through a numpy_function.")
    elif blocks_gradient(op) and not isinstance(op, ZerosLike | OnesLike):
        raise LookupError(f"No gradient flows through the op {op.name}.")


class Derivative:
    """`transpose` for one op and the types around it, traced once and rid of the first pass."""

    def __init__(
        self, op: Op, inputs: Sequence[TensorType], outputs: Sequence[TensorType], given: Flags
    ) -> None:
        what = "A custom gradient" if op.custom_gradient else f"The op {op.name}"
        with TracingContext(f"{op.name}_jvp") as trace:
            xs = [trace.parameter(type_, "input") for type_ in inputs]
            ys = [trace.parameter(type_, "output") for type_ in outputs]
            types = itertools.compress(inputs, given)
            tangents = [trace.parameter(gradient_type(type_), "tangent") for type_ in types]
            found = transpose(rule_of(op), xs, ys, spread(tangents, given), what)
        self._produced = present(found)
        self._graph: Graph = prune(trace.finish([x for x in found if x is not None]))
        self._captures = trace.captures
        graph, first = self._graph, len(xs) + len(ys)
        used = {*graph.outputs, *(x for node in graph.nodes for x in node.inputs)}
        # Which inputs' tangents it reads.
        self.uses = spread((x in used for x in graph.parameters[first:]), given)

    @staticmethod
    def of(op: Op, inputs: Flat, outputs: Flat, given: Flags) -> Derivative:
        static = op.positions(op.static) if op.static else ()
        types = [_traced_type(x, i in static) for i, x in enumerate(inputs)]
        results = [_traced_type(x, False) for x in outputs]
        known: dict[Hashable, Derivative] = op.memo.setdefault(Derivative, {})
        key = (given, op.custom_gradient, *map(_key, [*types, *results]))
        if (found := known.get(key)) is None:
            if len(known) >= _MAX_REMEMBERED:
                known.clear()
            found = known[key] = Derivative(op, types, results, given)
        return found

    def apply(self, inputs: Flat, outputs: Flat, tangents: Flat) -> list[Gradient]:
        arguments = [*inputs, *outputs, *tangents, *self._captures]
        return spread(replay(self._graph, arguments, keeps_lines=False), self._produced)


def _traced_type(tensor: Tensor, keeps_value: bool) -> TensorType:
    type_ = tensor.type
    return type_ if keeps_value and is_small(type_) else type_.forget_value()


def _key(type_: TensorType) -> Hashable:
    known = None if type_.known is None else tuple(type_.known.flat)
    return type_.dtype, type_.shape.dims, known, type_.content and _key(type_.content)
