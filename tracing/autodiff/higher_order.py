"""What the gradients of calls, branches and loops have in common.

The forward pass saves only what cannot be had again: the results of stateful nodes, and each
iteration's state. The backward pass recomputes the rest under a tape of its own. It is therefore
a pure function made of ordinary nodes, and can be differentiated in its turn. Where it would
repeat the work of a call, that is merged away: by the passes, or else by `kept_values.py`.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Protocol

from ...executor.core import thread_state
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import Interceptors, thread
from ...graph.calls import call_op
from ...graph.evaluation import eval_graph
from ...graph.ir import Graph, Node, Value
from ...graph.op import Effect, Op, Role
from ...ops.control.control_flow import Call, While
from ...ops.core.base import blocks_gradient
from ...ops.lists.items import TensorListGetItem, TensorListPopBack, TensorListSetItem
from ..core.engines import new_trace
from ..core.subgraphs import Flat
from .backprop import (
    GradientRule,
    Layer,
    Record,
    Recording,
    Tape,
    active_tapes,
    rule_of,
)
from .cotangents import Gradient, MaybeSparse, is_differentiable, present
from .result_analysis import downstream

Flags = Sequence[bool]


class HigherOrderGradient(Protocol):
    """How to differentiate one op that has functions."""

    @property
    def reads(self) -> Mapping[int, int]:
        """The tensors of `forward` that only save a variable's value, each with its input."""

    def forward(self, inputs: Flat, tracked: Flags = ()) -> list[Tensor]:
        """Apply the op. Returns its outputs, followed by whatever `backward` needs.

        `tracked` flags the inputs whose gradients are likely to be asked for.
        """

    def backward(self, node: Record, upstream: Sequence[Gradient]) -> Sequence[MaybeSparse]:
        """The inputs' gradients, given one for each tensor that `forward` returned."""

    def of_result(
        self, node: Record, upstream: Sequence[Gradient], result: int, totals: Mapping[int, Tensor]
    ) -> Gradient:
        """The whole gradient of one result. `totals` has those of the inputs that it may be."""


@functools.singledispatch
def gradient_of(op: Op) -> HigherOrderGradient:
    raise LookupError(f"No gradient is defined for the op {op.name}.")


def recording(tapes: Sequence[Tape]) -> Interceptors:
    """This thread's stack of interceptors, with just these tapes active."""
    return stacked([*tapes, *(x for x in thread.interceptors if isinstance(x, Layer))])


def stacked(layers: Sequence[Layer]) -> Interceptors:
    """This thread's stack of interceptors, with just these layers in it."""
    stack = thread.interceptors
    at = next((i for i, x in enumerate(stack) if isinstance(x, Recording | Layer)), len(stack))
    own: list[Any] = []
    for layer in sorted(layers, key=lambda x: x.height):
        if not isinstance(layer, Tape):
            own.append(layer)
        elif own and isinstance(own[-1], Recording):
            own[-1] = Recording([*own[-1].tapes, layer], expand)
        else:
            own.append(Recording([layer], expand))
    return (*stack[:at], *own, *(x for x in stack[at:] if not isinstance(x, Recording | Layer)))


@functools.singledispatch
def expand(op: Op, inputs: Flat, tracked: Flags) -> tuple[list[Tensor], GradientRule]:
    """Apply an op for tapes to record, and give the rule for that record."""
    return gradient_of(op).forward(inputs, tracked), rule_for(op)


def rule_for(op: Op) -> GradientRule:
    if not op.functions:
        return rule_of(op)
    return lambda emit, node, *upstream: gradient_of(op).backward(node, upstream)


def call(graph: Graph, inputs: Flat) -> list[Tensor]:
    return thread.context.apply(graph.derived(call_op), inputs)


def saved_nodes(graph: Graph) -> set[Node]:
    """The stateful nodes, and reads of a list that the graph also changes.

    Saving such a read spares compiled code from keeping every version of the list.
    """
    writes = [node for node in graph.nodes if isinstance(node.op, TensorListSetItem)]
    changing = {value for node in writes for value in (node.inputs[0], node.outputs[0])}
    return {
        node
        for node in graph.nodes
        if node.op.effect is not Effect.PURE
        or isinstance(node.op, TensorListPopBack)
        or (isinstance(node.op, TensorListGetItem) and node.inputs[0] in changing)
    }


def _replay(
    graph: Graph,
    inputs: Flat,
    special: Collection[Node],
    handle: Callable[[Node, Flat], Flat],
    instead: Mapping[Value, Tensor] = {},
) -> list[Tensor]:
    """Apply the graph's nodes in the current context.

    `handle` stands in for the `special` ones, and `instead` has tensors to use for some values.
    """

    def apply(node: Node, arguments: Flat) -> Flat:
        device = thread.device.overridden_by(node.device)
        with thread_state.changed(device=device, location=node.location):
            if node in special:
                outputs = handle(node, arguments)[: len(node.outputs)]
            else:
                outputs = thread.context.apply(node.op, arguments, node.name)
        return list(map(instead.get, node.outputs, outputs)) if instead else outputs

    return eval_graph(graph, inputs, apply)


def _forwarded(node: Node) -> dict[int, int]:
    """The outputs that are just inputs again, with the positions of those inputs.

    They need no saving, and a variable's handle could not be saved in a list on another task.
    """
    if isinstance(node.op, While):
        return {index: index for index, fixed in enumerate(node.op.invariant) if fixed}
    return {}


class ForwardWithResiduals:
    """A graph's twin that also returns the outputs of its saved nodes, of these `types`.

    Pure loops that depend on `tracked` parameters fill their lists too. Nothing returns those,
    but the backward pass holds the very same loops, which then need not run again.
    """

    def __init__(self, graph: Graph, tracked: Flags = ()) -> None:
        self.counts: dict[Node, int] = {}
        # For each saved tensor, the graph's value if it is one.
        self.values: list[Value | None] = []
        # The saved tensors that are a variable's value, each with the position of its parameter.
        self.reads: dict[int, int] = {}
        self._reached = downstream(graph, itertools.compress(graph.parameters, tracked))
        loops = {x for x in graph.nodes if has_loop(x.op) and self._reached & {*x.inputs}}
        special = graph.derived(saved_nodes) | loops
        self.graph = self._trace(graph, special) if special else graph
        self.types = [value.type for value in self.graph.outputs[len(graph.outputs) :]]

    def _trace(self, graph: Graph, special: Collection[Node]) -> Graph:
        saved: list[Tensor] = []
        positions = {value: i for i, value in enumerate(graph.parameters)}

        def run_and_save(node: Node, inputs: Flat) -> Flat:
            op = node.op
            if op.functions:
                gradient, tracked = gradient_of(op), [x in self._reached for x in node.inputs]
                outputs, reads = gradient.forward(inputs, tracked), gradient.reads
            else:
                outputs = thread.context.apply(op, inputs, node.name)
                reads = {0: 0} if op.ir_role is Role.LOAD and not op.hidden_from else {}
            if node in graph.derived(saved_nodes):
                self.counts[node], forwarded = len(outputs), _forwarded(node)
                for index in (i for i in range(len(outputs)) if i not in forwarded):
                    if index in reads and node.inputs[reads[index]] in positions:
                        self.reads[len(saved)] = positions[node.inputs[reads[index]]]
                    saved.append(outputs[index])
                    self.values.append(node.outputs[index] if index < len(node.outputs) else None)
            return outputs

        with new_trace(f"{graph.name}_forward") as trace:
            inputs = [trace.parameter(value.type, value.name) for value in graph.parameters]
            outputs = _replay(graph, inputs, special, run_and_save)
        return trace.finish([*outputs, *saved], jit_compile=graph.jit_compile)


def has_loop(op: Op) -> bool:
    """Whether it is a loop, or a call that is sure to reach one."""
    return isinstance(op, While) or (isinstance(op, Call) and op.f.derived(_has_loop))


def _has_loop(graph: Graph) -> bool:
    return any(has_loop(node.op) for node in graph.nodes)


def replay_on(
    tape: Tape,
    graph: Graph,
    inputs: Flat,
    saved: Flat,
    watched: Flags,
    instead: Mapping[Value, Tensor] = {},
    known: Mapping[Value, Tensor] = {},
) -> tuple[Flat, Flat]:
    """Recompute the graph on a tape. Gives its inputs there, and its outputs and saved values.

    A node whose one output is `known` is recorded, but not run.
    """
    # The tape tells tensors apart by identity, and one tensor may have been passed twice.
    inputs, saved = list(map(emit.Identity, inputs)), list(map(emit.Identity, saved))
    unused = iter(saved)
    given = {value.node: [emit.Identity(tensor)] for value, tensor in known.items()}
    counts = graph.derived(ForwardWithResiduals).counts

    def use_saved(node: Node, arguments: Flat) -> Flat:
        forwarded = _forwarded(node)
        outputs = given.get(node) or [
            emit.Identity(arguments[forwarded[index]]) if index in forwarded else next(unused)
            for index in range(counts[node])
        ]
        if tape.is_interested(node.op, arguments):
            tape.add(Record(rule_for(node.op), arguments, outputs, thread.device, node.op))
        return outputs

    for tensor in inputs if tape.records_everything else itertools.compress(inputs, watched):
        tape.watch(tensor)
    with thread_state.changed(interceptors=recording([*active_tapes(), tape])):
        return inputs, [*_replay(graph, inputs, {*counts, *given}, use_saved, instead), *saved]


def pull_back(
    graph: Graph,
    inputs: Flat,
    saved: Flat,
    upstream: Sequence[Gradient],
    needs: Flags,
    asker: object,
    sparse: Flags = (),
    known: Mapping[Value, Tensor] = {},
) -> list[MaybeSparse]:
    """The inputs' gradients, given those of the graph's outputs and then of its saved values."""
    tape = Tape(watches_variables=False, key=asker)
    inputs, outputs = replay_on(tape, graph, inputs, saved, needs, known=known)
    targets = list(itertools.compress(outputs, present(upstream)))
    return tape.gradients(targets, [seed for seed in upstream if seed is not None], inputs, sparse)


def connected(graph: Graph, given: Flags, asker: object) -> list[bool]:
    """Which parameters a gradient could reach from these outputs of the saving twin."""
    graph = graph.derived(ForwardWithResiduals).graph
    reached = set(itertools.compress(graph.outputs, given))
    for node in reversed(graph.nodes):
        is_blocked = blocks_gradient(node.op) or asker in node.op.hidden_from
        if not is_blocked and not reached.isdisjoint(node.outputs):
            reached.update(value for value in node.inputs if is_differentiable(value.type))
    return [value in reached for value in graph.parameters]
