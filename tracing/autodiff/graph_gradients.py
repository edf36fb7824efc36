"""`gradients` and `hessians`, which need no tape since a trace has the nodes."""

from __future__ import annotations

import dataclasses
from typing import Any

from ...executor.core import thread_state
from ...executor.core.context import convert_to_tensor
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph.errors import UnimplementedError
from ...graph.ir import Node
from ...graph.locations import user_location
from ..core.context import TracingContext, nodes_of
from ..core.subgraphs import Flat
from ..core.symbolic import SymbolicTensor
from ..signature import nest
from . import jacobians, result_gradients
from .backprop import Record, Tape
from .cotangents import Gradient, in_structure_of, zero_gradient
from .higher_order import gradient_of
from .subgraph_records import SubgraphRecords, add_residuals
from .tape import UnconnectedGradients, identity_of, seed_for


class AggregationMethod:
    """Ways to add up the terms of a gradient. They all give the same sum."""

    ADD_N = 0
    DEFAULT = ADD_N
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str | None = "gradients",
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
    stop_gradients: Any = None,
    unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
) -> list[Any]:
    """In a traced function: a list of the gradient of the sum of `ys` for each of `xs`.

    `grad_ys` weights the elements of `ys`. Nothing flows back from the tensors in `stop_gradients`.
    """
    traces = _open_traces("gradients", aggregation_method)
    fill = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    ys, xs = _as_list(ys), _as_list(xs)
    given = [None] * len(ys) if grad_ys is None else _as_list(grad_ys)
    if len(given) != len(ys):
        raise ValueError(f"There are {len(ys)} ys, but {len(given)} grad_ys.")
    pairs = [pair for y, weight in zip(ys, given, strict=True) for pair in _weighted(y, weight)]
    sources = list(map(identity_of, nest.flatten(xs)))
    stops = list(map(identity_of, nest.flatten([] if stop_gradients is None else stop_gradients)))
    with thread_state.name_scope(name or "gradients"):
        tape, ends, starts = _as_tape(traces, [y for y, _ in pairs], sources, stops)
        seeds = [seed_for(y, weight) for y, weight in pairs]
        found = result_gradients.gradients(tape, ends, seeds, starts, [True] * len(starts))
        if fill:
            found = [
                zero_gradient(x) if g is None else g for g, x in zip(found, starts, strict=True)
            ]
        return list(in_structure_of(xs, found))


def hessians(
    ys: Any,
    xs: Any,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
    name: str | None = "hessians",
) -> list[Any]:
    """In a traced function: for each `x`, the second derivatives of the sum of `ys`.

    They have the shape `x.shape + x.shape`.
    """
    traces, xs = _open_traces("hessians", aggregation_method), _as_list(xs)
    found = []
    with thread_state.name_scope(name or "hessians"):
        for x, slope in zip(xs, gradients(ys, xs, unconnected_gradients="zero"), strict=True):
            tape, (end,), starts = _as_tape(traces, [convert_to_tensor(slope)], [identity_of(x)])
            found += jacobians.full(tape, end, starts, fill=True, chunk_size=None)
    return found


def _open_traces(caller: str, aggregation_method: int | None) -> list[TracingContext]:
    """That of the current function, and then those of the branches and loops around the call."""
    if not isinstance(trace := thread.context, TracingContext):
        raise RuntimeError(
            f"fg.{caller} works only inside a traced function. In eager code, use fg.GradientTape."
        )
    if aggregation_method not in (None, 0, 1, 2):
        raise ValueError(f"{aggregation_method!r} is not one of fg.AggregationMethod's values.")
    traces = [trace]
    while not trace.is_function and trace.parent is not None:
        traces.insert(0, trace := trace.parent)
    return traces


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _weighted(y: Any, weight: Any) -> list[tuple[Tensor, Any]]:
    """The tensors of one target, each with its weight."""
    if nest.is_composite(y):
        parts = nest.flatten(y)
        weights = [None] * len(parts) if weight is None else nest.flatten(weight)
        return list(zip(parts, weights, strict=True))
    target = convert_to_tensor(y)
    if target.dtype.is_complex and weight is None:
        raise TypeError(f"The gradient of a {target.dtype.name} tensor needs grad_ys.")
    return [(target, weight)]


def _as_tape(
    traces: list[TracingContext], targets: Flat, sources: Flat, stops: Flat = ()
) -> tuple[Tape, Flat, Flat]:
    """A tape of the nodes between the sources and the targets, and both as it knows them."""
    records = SubgraphRecords(Tape(watches_variables=False), traces, sources, for_gradients=False)
    ends, starts = list(map(records.known_as, targets)), list(map(records.known_as, sources))
    stopped = {id(records.known_as(x)) for x in stops}
    tape = Tape(watches_variables=False)
    tape.has_callbacks = records.tape.has_callbacks
    for source in starts:
        tape.watch(source)
    for record in reversed(records.tape.leading_to(ends)):
        first = record.outputs[0]
        if isinstance(first, SymbolicTensor) and record.op and record.op.functions:
            if add_residuals(first.value.node, record.inputs):
                record = records.record_of(first.trace, first.value.node)
            else:
                record = _run_again(record, first.value.node, traces)
        tape.add(_without(record, stopped))
    return tape, ends, starts


def _without(record: Record, stopped: set[int]) -> Record:
    """The record, with a rule that ignores the gradients of these outputs."""
    if stopped.isdisjoint(map(id, record.outputs)):
        return record

    def rule(emit: Any, node: Record, *upstream: Gradient) -> Any:
        pairs = zip(node.outputs, upstream, strict=True)
        rest = [None if id(x) in stopped else seed for x, seed in pairs]
        return record.rule(emit, node, *rest) if any(x is not None for x in rest) else []

    return dataclasses.replace(record, rule=rule)


def _run_again(record: Record, node: Node, traces: list[TracingContext]) -> Record:
    """The record, with residuals from a second run, which the active tapes and accumulators see."""
    op = record.op
    assert op is not None
    nodes = [x for trace in traces for x in nodes_of(trace)]
    inner = [x for function in op.functions for x in function.all_nodes()]
    is_stale = op.handle_positions and any(
        x.op.updates_resources for x in nodes[nodes.index(node) :]
    )
    if is_stale or any(x.op.stream or x.op.needs_client for x in inner):
        raise UnimplementedError(
            "A tape or accumulator cannot follow fg.gradients through a call, branch or loop that "
            "draws random numbers, runs Python, or uses variables that have been written since. "
            f"Take the gradient with a tape.\n  at {user_location()}"
        )
    count = len(op.output_dtypes)
    residuals = gradient_of(op).forward(record.inputs)[count:]
    return dataclasses.replace(record, outputs=[*record.outputs[:count], *residuals])
