"""Traces a Python function for one row, in a trace or from eager code, and runs what it becomes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ...executor.core import thread_state
from ...executor.core.thread_state import thread
from ...graph.calls import call_op
from ...graph.errors import OpError
from ...graph.ir import Graph
from ...graph.op import Op
from ...graph.types import TensorType
from ...ops.core.rng_streams import SEED_LIMIT
from ..core.context import TracingContext, executing_eagerly
from ..core.deferred_errors import raise_deferred
from ..core.engines import new_trace
from ..core.random_ops import RandomOps
from ..core.subgraphs import Flat
from ..core.symbolic import SymbolicTensor
from ..guards.logs import Write, has_changed
from ..guards.recorder import Recorder, Speculation
from ..signature import nest
from .transform import flattened, replay

# From the tensors of a row to the structure of its results, and their tensors.
RowFunction = Callable[[Flat], tuple[Any, Flat]]


class TracedRow(NamedTuple):
    form: Any
    graph: Graph
    captures: Flat
    # The user's errors that checks in the graph stand for.
    deferred: Mapping[str, BaseException] = {}


class _EagerRandomOps(RandomOps):
    """An eager call is traced anew each time, and must not start its random numbers anew."""

    def next_seed(self) -> int:
        return int(thread.context.eager.random.op_seeds.randint(0, SEED_LIMIT))  # type: ignore[attr-defined]

    def for_node(self, op: Op) -> Op:
        return op


def _new_trace(name: str) -> TracingContext:
    trace = new_trace(name)
    trace.is_function = True
    if executing_eagerly():
        trace.random_ops = _EagerRandomOps()
    return trace


def trace_row(function: RowFunction, types: Sequence[TensorType]) -> TracedRow:
    trace = _new_trace("row")
    try:
        with trace:
            form, results = function([trace.parameter(type_, "row") for type_ in types])
            deferred = thread.recorder.deferred
        return TracedRow(form, trace.finish(results).derived(flattened), trace.captures, deferred)
    finally:
        trace.abandon()


def try_to_trace_row(function: RowFunction, types: Sequence[TensorType]) -> TracedRow | None:
    """From eager code. None if only Python can run it, in which case the attempt is undone."""
    recorder = Recorder(is_speculative=True)
    with thread_state.changed(recorder=recorder), contextlib.suppress(Exception, Speculation):
        row = trace_row(function, types)
        needs_python = any(node.op.needs_client for node in row.graph.nodes)
        if not (needs_python or recorder.refusal or any(map(_matters, _writes(recorder)))):
            return row
    recorder.logs[0].undo()
    return None


def _writes(recorder: Recorder) -> list[Write]:
    return [x for x in recorder.logs[0].writes.values() if has_changed(x) and not x.is_final]


def _matters(write: Write) -> bool:
    """Whether Python has to make it for each row. A counter of traces need not be."""
    held = nest.flatten(write.slot.get()) if write.is_tally else ()
    return not write.is_tally or any(isinstance(x, SymbolicTensor) for x in held)


def run_as_graph(emit_ops: Callable[[], Flat], deferred: Mapping[str, BaseException]) -> Flat:
    """Call what can only emit ops into a trace, even from eager code."""
    if not executing_eagerly():
        return emit_ops()
    with _new_trace("batched") as trace:
        results = emit_ops()
    # The graph is used once, so compiling it would not pay.
    graph = trace.finish(results, jit_compile=False)
    try:
        if graph.callees:
            return thread.context.apply(call_op(graph), trace.captures)
        return replay(graph, trace.captures)
    except OpError as failure:
        raise_deferred(failure, deferred)
        raise
