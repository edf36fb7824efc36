"""Gradients of calls and branches."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph import dtypes
from ...graph.calls import call_op
from ...graph.ir import Graph
from ...graph.shapes import SCALAR
from ...graph.types import TensorType
from ...ops.control.control_flow import Branch, Call, If
from ..core import subgraphs
from ..core.concrete import tensors_in, with_tensors
from ..core.context import TracingContext
from ..core.engines import new_trace
from ..core.subgraphs import Flat
from ..core.traced_list import empty_list
from . import higher_order
from .backprop import GradientRule, Record
from .cotangents import (
    Gradient,
    MaybeSparse,
    dense,
    gradient_type,
    is_differentiable,
    present,
)
from .gradient_branch import choose_gradients
from .hidden_ops import relevant_key
from .higher_order import Flags, ForwardWithResiduals, call, pull_back
from .kept_values import KeptValues
from .result_gradients import of_graph_result

Entry = TypeVar("Entry")


@higher_order.gradient_of.register(Call)
class CallGradient:
    """The backward pass is a function too, traced once and compiled like any other."""

    def __init__(self, op: Call) -> None:
        self._graph = op.f

    @property
    def reads(self) -> dict[int, int]:
        reads = self._graph.derived(ForwardWithResiduals).reads
        return {len(self._graph.outputs) + k: position for k, position in reads.items()}

    def forward(self, inputs: Flat, tracked: Flags = ()) -> list[Tensor]:
        return call(_twin(self._graph, tracked), inputs)

    def backward(
        self,
        node: Record,
        upstream: Sequence[Gradient],
        kept: KeptValues | None = None,
        values: Flat = (),
    ) -> list[MaybeSparse]:
        graph = self._graph
        request = tuple(node.needs), present(upstream), tuple(node.sparse)
        backward, found = graph.derived(_trace_backward, *request, relevant_key(graph, node.asker))
        if not backward.outputs:
            return []
        seeds = [seed for seed in upstream if seed is not None]
        arguments = [*node.inputs, *node.outputs[len(graph.outputs) :], *seeds]
        if kept is not None and _is_unobserved():
            backward, arguments = kept.backward(backward), [*arguments, *values]
        return list(with_tensors(found, call(backward, arguments)))

    def of_result(
        self, node: Record, upstream: Sequence[Gradient], result: int, totals: Mapping[int, Tensor]
    ) -> Gradient:
        graph = self._graph
        request = present(upstream), result, tuple(totals), relevant_key(graph, node.asker)
        backward = graph.derived(_trace_of_result, *request)
        if not backward.outputs:
            return None
        seeds = [seed for seed in upstream if seed is not None]
        saved, value = node.outputs[len(graph.outputs) :], node.outputs[result]
        return call(backward, [*node.inputs, *saved, *seeds, value, *totals.values()])[0]


def _twin(graph: Graph, tracked: Flags) -> Graph:
    hint = (
        [tuple(tracked)] if any(tracked) and higher_order.has_loop(graph.derived(call_op)) else []
    )
    return graph.derived(ForwardWithResiduals, *hint).graph


def _is_unobserved() -> bool:
    """Whether a call now just runs. Nothing can differentiate it, and no pass sees what follows."""
    return not thread.interceptors and not isinstance(thread.context, TracingContext)


@higher_order.expand.register(Call)
def _expand_call(op: Call, inputs: Flat, tracked: Flags) -> tuple[list[Tensor], GradientRule]:
    """The kept values are no outputs of the record, so no gradient has to flow through them."""
    gradient = CallGradient(op)
    kept = op.f.derived(_kept_values, tracked) if _is_unobserved() else None
    if kept is None:
        return gradient.forward(inputs, tracked), higher_order.rule_for(op)
    outputs = call(kept.forward, inputs)
    values = [outputs[position] for position in kept.positions]

    def rule(emit: Any, node: Record, *upstream: Gradient) -> list[MaybeSparse]:
        return gradient.backward(node, upstream, kept, values)

    return outputs[: len(_twin(op.f, tracked).outputs)], rule


def _kept_values(graph: Graph, tracked: Flags) -> KeptValues | None:
    """What is needed for the gradients of all results, with respect to all that is tracked."""
    twin, width = _twin(graph, tracked), len(graph.outputs)
    given = tuple(
        i < width and x.type.dtype is not dtypes.resource and is_differentiable(x.type)
        for i, x in enumerate(twin.outputs)
    )
    try:
        expected, _ = graph.derived(_trace_backward, tracked, given, tracked, None)
    except Exception:
        return None  # It is raised again if that gradient is ever asked for.
    kept = KeptValues(twin, width, expected)
    return kept if kept.positions else None


def _backward_parameters(
    trace: TracingContext, graph: Graph, given: Flags
) -> tuple[Flat, Flat, list[Gradient]]:
    """The graph's inputs, its saved values, and the gradients that are given."""
    saving = graph.derived(ForwardWithResiduals)
    inputs = [trace.parameter(value.type, value.name) for value in graph.parameters]
    saved = [trace.parameter(type_, "saved") for type_ in saving.types]
    upstream = [
        trace.parameter(gradient_type(value.type), "upstream") if is_given else None
        for value, is_given in zip(saving.graph.outputs, given, strict=True)
    ]
    return inputs, saved, upstream


def _trace_backward(
    graph: Graph, needs: Flags, given: Flags, sparse: Flags, asker: object
) -> tuple[Graph, list[MaybeSparse]]:
    """The backward function, and the form of its results."""
    with new_trace(f"{graph.name}_backward") as trace:
        inputs, saved, upstream = _backward_parameters(trace, graph, given)
        gradients = pull_back(graph, inputs, saved, upstream, needs, asker, sparse)
    return trace.finish(tensors_in(gradients), jit_compile=graph.jit_compile), gradients


def _trace_of_result(
    graph: Graph, given: Flags, result: int, aliased: Sequence[int], asker: object
) -> Graph:
    with new_trace(f"{graph.name}_backward") as trace:
        inputs, saved, upstream = _backward_parameters(trace, graph, given)
        value = trace.parameter(graph.outputs[result].type, "result")
        totals = {i: trace.parameter(gradient_type(inputs[i].type), "total") for i in aliased}
        gradient = of_graph_result(graph, inputs, saved, upstream, result, value, totals, asker)
    return trace.finish(tensors_in(gradient), jit_compile=graph.jit_compile)


@higher_order.gradient_of.register(Branch)
class BranchGradient:
    """Every branch returns the saved values of all, with fillers for those of the others."""

    def __init__(self, op: Branch) -> None:
        self._op = op
        self._width = len(op.output_dtypes)
        self._savings = [graph.derived(ForwardWithResiduals) for graph in op.functions]

    def _selector(self, given: Tensor) -> Tensor:
        is_truth = isinstance(self._op, If) and not given.dtype.is_bool
        return emit.Cast(given, DstT=dtypes.bool) if is_truth else given

    def _saved_by(self, index: int, entries: Sequence[Entry]) -> Sequence[Entry]:
        """From an entry for each tensor that `forward` returned, those that one branch saved."""
        start = self._width + sum(len(saving.types) for saving in self._savings[:index])
        return entries[start : start + len(self._savings[index].types)]

    @property
    def reads(self) -> dict[int, int]:
        """Where a branch is not taken, its saved values are fillers and may be anything."""
        everything = range(self._width + sum(len(saving.types) for saving in self._savings))
        return {
            self._saved_by(index, everything)[k]: 1 + position
            for index, saving in enumerate(self._savings)
            for k, position in saving.reads.items()
        }

    def forward(self, inputs: Flat, tracked: Flags = ()) -> list[Tensor]:
        if not any(saving.types for saving in self._savings):
            return thread.context.apply(self._op, inputs)

        def run(index: int) -> Flat:
            outputs = call(self._savings[index].graph, inputs[1:])
            flat = outputs[: self._width]
            for other, saving in enumerate(self._savings):
                flat += outputs[self._width :] if other == index else map(_filler, saving.types)
            return flat

        sides = {f"forward_{i}": functools.partial(run, i) for i in range(len(self._savings))}
        return subgraphs.branch(self._selector(inputs[0]), sides)

    def backward(self, node: Record, upstream: Sequence[Gradient]) -> list[MaybeSparse]:
        selector, *inputs = node.inputs
        graphs, sparse = self._op.functions, node.sparse[1:]
        seeds = [
            [*upstream[: self._width], *self._saved_by(i, upstream)] for i in range(len(graphs))
        ]
        reach = map(
            higher_order.connected, graphs, map(present, seeds), itertools.repeat(node.asker)
        )
        needs = [needed and any(row) for needed, *row in zip(node.needs[1:], *reach, strict=True)]
        if not any(needs):
            return []

        def run(index: int) -> list[MaybeSparse]:
            saved = self._saved_by(index, node.outputs)
            return pull_back(graphs[index], inputs, saved, seeds[index], needs, node.asker, sparse)

        sides = [functools.partial(run, index) for index in range(len(graphs))]
        return [None, *choose_gradients(self._selector(selector), sides, inputs, sparse)]

    def of_result(
        self, node: Record, upstream: Sequence[Gradient], result: int, totals: Mapping[int, Tensor]
    ) -> Gradient:
        selector, *inputs = node.inputs
        value, seeds = node.outputs[result], upstream[: self._width]
        known = {position - 1: total for position, total in totals.items()}

        def run(index: int) -> list[Gradient]:
            graph, saved = self._op.functions[index], self._saved_by(index, node.outputs)
            return [of_graph_result(graph, inputs, saved, seeds, result, value, known, node.asker)]

        sides = [functools.partial(run, index) for index in range(len(self._savings))]
        return dense(choose_gradients(self._selector(selector), sides, [value], [False])[0])


def _filler(type_: TensorType) -> Tensor:
    content = type_.content or TensorType(dtypes.float32, SCALAR)
    if type_.dtype is dtypes.variant:
        return empty_list(content)
    if type_.dtype is dtypes.resource:
        return emit.VarHandleOp(dtype=content.dtype, shape=content.shape)
    nothing = np.full((), b"" if type_.dtype is dtypes.string else 0, type_.dtype.numpy)
    return emit.Fill([size or 0 for size in type_.shape.dims or ()], nothing)
