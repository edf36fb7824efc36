"""Batching: turns the graph for one row into one for many, by each op's `batch` rule."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from ...executor.core import thread_state
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph import dtypes
from ...graph.evaluation import eval_graph
from ...graph.ir import Graph, Node, Value
from ...graph.op import NoBatchingRule, Op, Role
from ...graph.passes.dce import prune
from ...graph.passes.inlining import inline
from ...graph.registry import bind
from ...graph.shapes import Shape
from ...ops.array.constants import IdentityN
from ...ops.control.control_flow import Branch, Call, While
from ...ops.core.batching import Batch, Shared, Size
from ..core.engines import new_trace
from ..core.subgraphs import Flat
from .control_flow import BatchedLoop, batch_branch
from .custom_gradients import batch_carrier
from .effects import differs_by_itself, ordering_conflict, writes
from .row_loop import loop_over_rows, map_over_rows
from .values import Batched, Listed, Stacked, stack, static_size, to_rows


def flattened(graph: Graph) -> Graph:
    """The graph with its calls inlined, and without the nodes that nothing needs."""
    return prune(inline(graph))


class Batcher:
    """Emits, into the current trace, the ops that compute graphs for `count` rows."""

    def __init__(self, count: Size, may_loop: bool = True) -> None:
        self.count = count
        self.may_loop = may_loop
        # The nodes that became loops, each with the reason.
        self.fallbacks: dict[Node, str] = {}

    def stacked_results(self, graph: Graph, inputs: Sequence[Batched]) -> list[Tensor]:
        """What a loop over the rows would give and do, with each result's rows stacked."""
        graph = graph.derived(flattened)
        if (writer := ordering_conflict(graph, inputs)) is not None:
            self.fallbacks[writer] = "other ops depend on its effects, so the rows run in turn"
        else:
            # A failed attempt may have emitted effects, so it is made in a trace of its own.
            try:
                with new_trace(graph.name) as trace:
                    results = [to_rows(value, self.count) for value in self.walk(graph, inputs)]
                return replay(prune(trace.finish(results)), trace.captures)
            except NoBatchingRule as refusal:
                trace.abandon()
                if not self.fallbacks:
                    self.fallbacks[graph.outputs[0].node] = str(refusal)
        return [to_rows(x, self.count) for x in loop_over_rows(graph, inputs, self.count)]

    def walk(self, graph: Graph, inputs: Sequence[Batched]) -> list[Batched]:
        return eval_graph(graph.derived(prune), inputs, self._apply)

    def _apply(self, node: Node, inputs: Sequence[Batched]) -> Sequence[Batched]:
        op = node.op
        with _placed_like(node):
            shared = [x for x in inputs if isinstance(x, Tensor)]
            if len(shared) == len(inputs) and not (writes(op) or differs_by_itself(op)):
                return thread.context.apply(op, shared, node.name)
            try:
                return list(map(self._with_stated_shape, self._batch(node, inputs), node.outputs))
            except NoBatchingRule as refusal:
                self.fallbacks[node] = str(refusal)
            return self._loop(node, inputs)

    def _batch(self, node: Node, inputs: Sequence[Batched]) -> Sequence[Batched]:
        op = node.op
        if isinstance(op, Call):
            return self.walk(op.f, inputs)
        if writes(op):
            raise NoBatchingRule("it has effects")
        if isinstance(op, Branch):
            return batch_branch(self, op, inputs)
        if isinstance(op, While):
            return BatchedLoop(self, op, inputs).results()
        if op.custom_gradient is not None:
            if not isinstance(op, IdentityN):
                raise NoBatchingRule("it has a custom gradient")
            return batch_carrier(op, inputs, self.count, _map_graph)
        if op.ir_role is Role.IDENTITY or isinstance(op, IdentityN):
            return inputs
        return self._by_rule(node, inputs)

    def _by_rule(self, node: Node, inputs: Sequence[Batched]) -> list[Batched]:
        op, varies = node.op, [not isinstance(x, Tensor) for x in inputs]
        if any(varies[position] for position in op.positions(op.static)):
            raise NoBatchingRule("a size or an axis that it takes differs by row")
        if dtypes.variant in op.input_dtypes and (op.moves_data or op.ir_role is Role.MEASURE):
            raise NoBatchingRule("it works on variants")
        batch = Batch(
            inputs=[x if isinstance(x, Tensor) else stack(x, self.count) for x in inputs],
            varies=varies,
            count=self.count,
            types=[value.type for value in node.inputs],
            results=[value.type.shape for value in node.outputs],
            again=functools.partial(_apply_again, node),
            repeat=lambda x: stack(x, self.count),
        )
        results = op.flatten(op.batch(emit, batch))
        return [x.value if isinstance(x, Shared) else Stacked(x) for x in results]

    def _with_stated_shape(self, value: Batched, original: Value) -> Batched:
        """Later rules and loops rely on all that was known of the row's shape."""
        if not isinstance(value, Stacked) or value.tensor.dtype is dtypes.variant:
            return value
        stated = Shape([static_size(self.count)]) + original.type.shape
        if value.tensor.shape.is_subtype_of(stated):
            return value
        return Stacked(emit.EnsureShape(value.tensor, shape=stated))

    def _loop(self, node: Node, inputs: Sequence[Batched]) -> list[Batched]:
        """A loop around one op."""
        op = node.op
        kept = op.invariant if isinstance(op, While) else [False] * len(node.outputs)

        def row(arguments: Flat) -> Flat:
            outputs = thread.context.apply(op, arguments, node.name)
            return [x for x, is_kept in zip(outputs, kept, strict=True) if not is_kept]

        def in_best_form(column: Listed) -> Batched:
            row = column.row
            is_even = row.shape.is_fully_defined() or _has_even_results(op, inputs)
            is_array = row.dtype in dtypes.MOVABLE
            return Stacked(to_rows(column, self.count)) if is_even and is_array else column

        columns = map(in_best_form, map_over_rows(op.name, row, inputs, self.count))
        return [inputs[i] if is_kept else next(columns) for i, is_kept in enumerate(kept)]


def _has_even_results(op: Op, inputs: Sequence[Batched]) -> bool:
    """Whether every row's results have the same shapes. XLA could not run it otherwise."""
    if op.host_only or op.functions or op.handle_positions or dtypes.variant in op.input_dtypes:
        return False
    is_steered = any(isinstance(inputs[position], Stacked) for position in op.valued_positions)
    return not (is_steered or any(isinstance(x, Listed) for x in inputs))


def _apply_again(node: Node, *inputs: Any, **changes: Any) -> Any:
    op, context = node.op, thread.context
    tensors = [
        x if isinstance(x, Tensor) else context.convert(x, dtype)
        for x, dtype in zip(inputs, op.input_dtypes, strict=True)
    ]
    given = [x.dtype for x in tensors]
    if changes or given != op.input_dtypes:  # Otherwise a random op carries on its sequence.
        attrs = {k: v for k, v in op.attrs.items() if k not in op.schema.implied_attrs}
        op = bind(op.name, given, attrs | changes)
    outputs = context.apply(op, tensors, node.name)
    return outputs[0] if op.returns_bare else outputs


def _map_graph(graph: Graph, inputs: Sequence[Batched], count: Size) -> list[Tensor]:
    return Batcher(count).stacked_results(graph, inputs)


def _placed_like(node: Node) -> AbstractContextManager[None]:
    device = thread.device.overridden_by(node.device)
    return thread_state.changed(device=device, location=node.location)


def replay(graph: Graph, inputs: Flat) -> list[Tensor]:
    """Run or record the graph's nodes in the current context."""

    def apply(node: Node, arguments: Flat) -> Flat:
        with _placed_like(node):
            return thread.context.apply(node.op, arguments, node.name)

    return eval_graph(graph, inputs, apply)
