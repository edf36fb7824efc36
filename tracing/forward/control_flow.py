"""Forward derivatives of calls, branches and loops: the same op, on graphs that carry tangents.

Tangents follow the usual parameters and results, so a loop needs no more memory as it goes on.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence

from ...executor.core import thread_state
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph.calls import call_op, dtypes_of, while_op, with_functions
from ...graph.ir import Graph
from ...graph.op import Op
from ...graph.passes.dce import prune
from ...graph.registry import bind
from ...ops.control.control_flow import Branch, Call, While
from ..autodiff.cotangents import Gradient, gradient_type, or_zeros, present, spread
from ..autodiff.higher_order import Flags
from ..core.engines import new_trace
from ..core.subgraphs import Flat, replay
from .interceptor import Pushforward, Tangents, pushforward_of


@pushforward_of.register
def _of_call(op: Call, given: Flags) -> Pushforward:
    graph, produced = op.f.derived(_with_tangents, given, ())
    return _applying(graph.derived(call_op), given, produced)


@pushforward_of.register
def _of_branch(op: Branch, given: Flags) -> Pushforward:
    given = (False, *given[1:])
    sides = [graph.derived(_with_tangents, given[1:], ())[1] for graph in op.functions]
    produced = tuple(map(any, zip(*sides, strict=True)))
    changed = with_functions(op, lambda graph: _returning(graph, given[1:], produced))
    first = changed.functions[0]
    attrs = {key: x for key, x in changed.attrs.items() if "branch" in key}
    dtypes = [op.input_dtypes[0], *dtypes_of(first.parameters)]
    whole = bind(op.name, dtypes, {**attrs, "Tout": dtypes_of(first.outputs)})
    return _applying(whole, given, produced)


@pushforward_of.register
def _of_loop(op: While, given: Flags) -> Pushforward:
    # A variable of the loop may get its tangent from another, some iterations on.
    while (more := _union(given, op.body.derived(_with_tangents, given, ())[1])) != given:
        given = more
    cond = op.cond.derived(_ignoring_tangents, given)
    return _applying(while_op(cond, _returning(op.body, given, given)), given, given)


def _union(a: Flags, b: Flags) -> Flags:
    return tuple(map(operator.or_, a, b))


def _applying(op: Op, taken: Flags, produced: Flags) -> Pushforward:
    def apply(
        inputs: Flat, tangents: Sequence[Gradient], name: str | None
    ) -> tuple[Flat, Sequence[Gradient]]:
        pairs = itertools.compress(zip(tangents, inputs, strict=True), taken)
        outputs = thread.context.apply(op, [*inputs, *itertools.starmap(or_zeros, pairs)], name)
        return outputs[: len(produced)], spread(outputs[len(produced) :], produced)

    return apply


def _returning(graph: Graph, given: Flags, wanted: Flags) -> Graph:
    twin, produced = graph.derived(_with_tangents, given, ())
    return twin if produced == wanted else graph.derived(_with_tangents, given, wanted)[0]


def _with_tangents(graph: Graph, given: Flags, wanted: Flags) -> tuple[Graph, Flags]:
    """The graph's twin, and which results it has tangents for. If `wanted`, they may be zeros."""
    tangents = Tangents()
    with new_trace(f"{graph.name}_jvp") as trace:
        inputs = [trace.parameter(x.type, x.name) for x in graph.parameters]
        for value, tensor in itertools.compress(zip(graph.parameters, inputs, strict=True), given):
            tangents.of[tensor] = trace.parameter(
                gradient_type(value.type), f"{value.name}_tangent"
            )
        with thread_state.changed(interceptors=(tangents,)):
            outputs = replay(graph.derived(prune), inputs)
        found = list(map(tangents.require, outputs))
        produced = wanted or present(found)
        pairs = itertools.compress(zip(found, outputs, strict=True), produced)
        results = [*outputs, *itertools.starmap(_shaped_like, pairs)]
    return trace.finish(results, jit_compile=graph.jit_compile), produced


def _shaped_like(tangent: Gradient, primal: Tensor) -> Tensor:
    tangent = or_zeros(tangent, primal)
    if primal.dtype.is_plain and not tangent.shape.is_subtype_of(primal.shape):
        return emit.EnsureShape(tangent, shape=primal.shape)
    return tangent


def _ignoring_tangents(graph: Graph, given: Flags) -> Graph:
    with new_trace(f"{graph.name}_jvp") as trace:
        inputs = [trace.parameter(x.type, x.name) for x in graph.parameters]
        for value in itertools.compress(graph.parameters, given):
            trace.parameter(gradient_type(value.type), f"{value.name}_tangent")
        outputs = replay(graph, inputs)
    return trace.finish(outputs)
