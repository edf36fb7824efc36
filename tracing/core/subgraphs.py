"""Records branches and loops over flat lists of tensors."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from ...executor.core import thread_state
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph import dtypes
from ...graph.calls import branch_op, while_op
from ...graph.device_names import ANYWHERE
from ...graph.evaluation import eval_graph
from ...graph.ir import Graph, Node
from ...graph.locations import user_location
from ...graph.op import Op
from ...graph.types import TensorType
from .context import TracingContext
from .engines import new_trace

Flat = Sequence[Tensor]


def _unobserved(
    op: Op, traces: Sequence[TracingContext], inputs: Flat
) -> AbstractContextManager[None]:
    return contextlib.nullcontext()


# Entered while a branch or loop that has just been traced is applied. Tapes replace it.
around_statement = _unobserved


def as_condition(value: Any) -> Tensor:
    tensor = convert_to_tensor(value)
    if tensor.shape.num_elements() not in (None, 1):
        raise ValueError(
            f"A condition must be one value, but has shape {tensor.shape}.\n  at {user_location()}"
        )
    if tensor.shape.rank != 0:
        tensor = emit.Reshape(tensor, [])
    return tensor if tensor.dtype.is_bool else emit.Cast(tensor, DstT=dtypes.bool)


@contextlib.contextmanager
def open_traces(*names: str) -> Iterator[list[TracingContext]]:
    """New traces, which are abandoned unless the `with` block finishes them."""
    traces = list(map(new_trace, names))
    try:
        yield traces
    finally:
        for trace in traces:
            trace.abandon()


def _record(
    trace: TracingContext, function: Callable[[Flat], Flat], types: Sequence[TensorType]
) -> Flat:
    with trace:
        return function([trace.parameter(type_, "state") for type_ in types])


def _shared_captures(traces: Sequence[TracingContext], outputs: Sequence[Flat]) -> list[Tensor]:
    """All that any of these graphs takes from outside, even just to return it."""
    for trace, flat in zip(traces, outputs, strict=True):
        for output in flat:
            trace.value_of(output)
    return list({id(x): x for trace in traces for x in trace.captures}.values())


def branch(
    selector: Tensor, branches: Mapping[str, Callable[[], Flat]], name: str | None = None
) -> list[Tensor]:
    """An If on a bool or a Case on an int32. The branches return the same dtypes."""
    with open_traces(*branches) as traces:
        outputs = [
            _record(trace, lambda _, run=run: run(), ())  # type: ignore[misc]
            for trace, run in zip(traces, branches.values(), strict=True)
        ]
        return finish_branch(selector, traces, outputs, name)


def finish_branch(
    selector: Tensor,
    traces: Sequence[TracingContext],
    outputs: Sequence[Flat],
    name: str | None = None,
) -> list[Tensor]:
    """`branch`, for branches that have been recorded already."""
    captures = _shared_captures(traces, outputs)
    graphs = [trace.finish(flat, captures) for trace, flat in zip(traces, outputs, strict=True)]
    op, inputs = branch_op(graphs, selector.dtype), [selector, *captures]
    with around_statement(op, traces, inputs):
        return thread.context.apply(op, inputs, name)


def loop(
    condition: Callable[[Flat], Tensor],
    step: Callable[[Flat], Flat],
    initial: Flat,
    types: Sequence[TensorType],
    name: str | None = None,
) -> list[Tensor]:
    """A While whose state has these types in every iteration."""
    with open_traces("while_body") as (trace,):
        return finish_loop(
            condition, trace, lambda: _record(trace, step, types), initial, types, name
        )


def finish_loop(
    condition: Callable[[Flat], Tensor],
    body_trace: TracingContext,
    results: Callable[[], Flat],
    initial: Flat,
    types: Sequence[TensorType],
    name: str | None = None,
) -> list[Tensor]:
    """`loop`, for a body that the caller records. `results` is asked after the condition."""
    with open_traces("while_cond") as (cond_trace,):
        go = _record(cond_trace, lambda state: [condition(state)], types)
        after = results()
        captures = _shared_captures([cond_trace, body_trace], [go, after])
        cond = cond_trace.finish(go, captures)
        body = body_trace.finish([*after, *captures], captures)
    op, inputs = while_op(cond, body), [*initial, *captures]
    with around_statement(op, [cond_trace, body_trace], inputs):
        return thread.context.apply(op, inputs, name)[: len(initial)]


def replay(graph: Graph, inputs: Flat, keeps_lines: bool = True) -> list[Tensor]:
    """Apply the graph's nodes one by one, so that the interceptors see each."""

    def apply(node: Node, arguments: Flat) -> Flat:
        if not keeps_lines and node.device is ANYWHERE:
            return thread.context.apply(node.op, arguments)
        device = thread.device.overridden_by(node.device)
        with thread_state.changed(device=device, location=node.location):
            return thread.context.apply(node.op, arguments, node.name)

    return eval_graph(graph, inputs, apply)
