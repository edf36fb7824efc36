"""Batching of a node that carries a custom gradient: its backward function is batched too."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence

from ...executor.composite.indexed_slices import IndexedSlices
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph import dtypes
from ...graph.calls import call_op
from ...graph.custom_gradients import Backward, CustomGradient
from ...graph.ir import Graph
from ...graph.op import NoBatchingRule, Op
from ...graph.registry import bind
from ...graph.types import TensorType
from ...ops.core.batching import Size
from ..core.engines import new_trace
from .values import Batched, Stacked, stack, value_dtype

# A graph's stacked results, for its inputs and a count of rows.
MapGraph = Callable[[Graph, Sequence[Batched], Size], list[Tensor]]


def batch_carrier(op: Op, inputs: Sequence[Batched], count: Size, run: MapGraph) -> list[Batched]:
    """For an IdentityN. Its results are stacked, so that each row's gradient is kept apart."""
    gradient: CustomGradient = op.custom_gradient
    try:
        seeded = set(gradient.backward().arguments)
    except Exception:  # It is raised again if the gradient is asked for.
        seeded = None
    varies = [
        not isinstance(x, Tensor) or (i in (seeded or ()) and x.dtype in dtypes.INEXACT)
        for i, x in enumerate(inputs)
    ]
    pairs = list(zip(inputs, varies, strict=True))
    if any(flag and value_dtype(x) is dtypes.variant for x, flag in pairs):
        raise NoBatchingRule("it has a custom gradient, and a list that differs by row")
    tensors = [x if isinstance(x, Tensor) and not flag else stack(x, count) for x, flag in pairs]
    if seeded is not None and any(varies):
        types = [x.type.forget_value() for x in tensors]
        make = functools.partial(_batch_backward, gradient.backward(), types, varies, run)
        op = bind("IdentityN", op.input_dtypes)
        op.custom_gradient = CustomGradient(make, may_be_stored=gradient.stored is not None)
    outputs = thread.context.apply(op, tensors)
    return [Stacked(x) if flag else x for x, flag in zip(outputs, varies, strict=True)]


def _batch_backward(
    backward: Backward, types: Sequence[TensorType], varies: Sequence[bool], run: MapGraph
) -> Backward:
    width, function = len(types), backward.function
    # One stacked input is passed just for its number of rows.
    positions = [*backward.arguments, width + varies.index(True)]
    targets = [position for position, _ in backward.result_groups()]
    with new_trace(f"{function.name}_batched") as trace:
        declared = [*(x.content if x.dtype is dtypes.resource else x for x in types), *types]
        *given, sample = (trace.parameter(declared[i] or types[i], "arg") for i in positions)
        inputs = [
            Stacked(x) if varies[i % width] else x
            for x, i in zip(given, backward.arguments, strict=True)
        ]
        count = emit.Shape(sample)[0] if sample.shape[0] is None else sample.shape[0]
        pairs = zip(run(_with_dense_results(backward), inputs, count), targets, strict=True)
        results = [rows if varies[target] else emit.Sum(rows, 0) for rows, target in pairs]
    return Backward(trace.finish(results), positions, targets)


def _with_dense_results(backward: Backward) -> Graph:
    function = backward.function
    with new_trace(function.name) as trace:
        inputs = [trace.parameter(value.type, value.name) for value in function.parameters]
        results = iter(thread.context.apply(function.derived(call_op), inputs))
        groups = [list(itertools.islice(results, size)) for _, size in backward.result_groups()]
        dense = [x[0] if len(x) == 1 else IndexedSlices(*x).as_tensor() for x in groups]
    return trace.finish(dense)
