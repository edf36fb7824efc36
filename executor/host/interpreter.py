"""Runs ops one at a time with NumPy. It is the reference that compiled code is tested against."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ...graph import dtypes, observers
from ...graph.dtypes import DType
from ...graph.error_context import describe_call, while_running
from ...graph.errors import OpError, ShapeError
from ...graph.evaluation import eval_graph
from ...graph.ir import Graph, Node
from ...graph.locations import Location
from ...graph.op import Effect, Op
from ...graph.shapes import Shape
from ...graph.types import TensorType
from ...ops.core.namespace import QUIET_NUMPY, Namespace
from ...ops.core.partial_eval import MAX_FOLDED_SIZE
from ...ops.io.origins import origin_of
from ...ops.lists.variants import boxed, rearranges_variants, unboxed
from ..core.cancellation import stop_if_cancelled
from ..core.conversion import MAX_RANK
from ..core.cost_model import HOST_OP, elements_in, meter
from ..core.host_or_device import view_of
from ..core.plan_cache import Plan
from ..core.thread_state import thread
from ..core.variable_storage import Handle, Locked

Runner = Callable[[Namespace, Sequence[Any]], list[Any]]

# In a key, for an input that the shape rule must see each time.
_NO_KEY = object()


def type_of(dtype: DType, value: Any) -> TensorType:
    """The type of a run-time value. It knows the elements of NumPy arrays only."""
    known = value if type(value) is np.ndarray else None
    return TensorType(dtype, Shape(value.shape), known, getattr(value, "declared", None))


def failure(error: Exception, op: Op, values: Sequence[Any], at: Location | None) -> OpError:
    operands = map(type_of, op.input_dtypes, values)
    call = describe_call(op.name, operands)
    if values and (path := origin_of(values[0])):
        call += f" on the contents of {path!r}"
    return while_running(error, call, at, op.communicates)


def run_op(xp: Namespace, op: Op, values: Sequence[Any]) -> list[Any]:
    """Check the shapes and run the kernel. The caller attributes any error, with `failure`."""
    parts: list[Any] = [op]
    for value in values:
        parts.append(value.shape)
    for position in op.valued_positions:
        value = values[position]
        parts.append(value.tobytes() if value.size <= MAX_FOLDED_SIZE else _NO_KEY)
    for position in op.handle_positions:
        parts.append(declared_spec(values[position]))
    key = tuple(parts)
    plan = xp.plans.get(key)
    if plan is None:
        result_types(op, values)
        plan = kernel_of(op)
        if op.is_light and _NO_KEY not in key:
            xp.plans.remember(key, plan)
    results: list[Any] = plan(xp, op, values)
    return results


def declared_spec(handle: Any) -> Hashable:
    """All that a shape rule sees of a handle."""
    declared = getattr(handle, "declared", None)
    return None if declared is None else (declared.dtype, declared.shape.dims)


def kernel_of(op: Op) -> Plan:
    """What runs an op whose shapes have been checked, as `(xp, op, values) -> results`."""
    if op.effect is not Effect.PURE and not op.functions:
        return _run_stateful
    if rearranges_variants(op):
        return _run_boxed
    is_bare = op.returns_bare and op.output_dtypes[0].is_plain and not op.schema.has_list_input
    return _run_bare if is_bare and not op.checked and not op.functions else _run_quietly


def run_timed_op(xp: Namespace, op: Op, values: Sequence[Any]) -> list[Any]:
    with observers.span("op", op.name):
        return run_op(xp, op, values)


def result_types(op: Op, values: Sequence[Any]) -> list[TensorType]:
    """What the shape rule says for these inputs, provided that arrays can have those shapes."""
    types = op.infer(list(map(type_of, op.input_dtypes, values)))
    for type_ in types:
        if (rank := type_.shape.rank or 0) > MAX_RANK:
            raise ShapeError(
                f"a result would have {rank} axes, and at most {MAX_RANK} are supported"
            )
    return types


def _run_bare(xp: Namespace, op: Op, values: Sequence[Any]) -> list[Any]:
    """For a function from arrays to one array."""
    quietly, dtype = QUIET_NUMPY.copy().run, op.output_dtypes[0].numpy
    result = quietly(op.kernel, xp, *values)
    if type(result) is not np.ndarray or result.dtype is not dtype:
        result = quietly(np.asarray, result, dtype)
    return [result]


def _run_quietly(xp: Namespace, op: Op, values: Sequence[Any]) -> list[Any]:
    return QUIET_NUMPY.copy().run(_compute, xp, op, values)


def _run_boxed(xp: Namespace, op: Op, values: Sequence[Any]) -> list[Any]:
    pairs = zip(op.input_dtypes, values, strict=True)
    arrays = [boxed(value) if dtype is dtypes.variant else value for dtype, value in pairs]
    return list(map(unboxed, _compute(xp, op, arrays)))


def _run_stateful(xp: Namespace, op: Op, values: Sequence[Any]) -> list[Any]:
    values = [value.cell() if isinstance(value, Handle) else value for value in values]
    cells = [values[position] for position in op.handle_positions]
    with Locked(cells if op.stream is None else [*cells, xp.random_state(op.stream)]):
        return QUIET_NUMPY.copy().run(_compute, xp, op, values)


def _compute(xp: Namespace, op: Op, values: Sequence[Any]) -> list[Any]:
    inputs = op.group(values)
    if op.checked:
        op.check(xp, *inputs)
    result = op.kernel(xp, *inputs)
    if op.returns_bare:
        return [_as_value(op.output_dtypes[0], result)]
    return [_as_value(*pair) for pair in zip(op.output_dtypes, op.flatten(result), strict=True)]


def _as_value(dtype: DType, result: Any) -> Any:
    if dtype is dtypes.resource or dtype is dtypes.variant:
        return result
    return np.asarray(result, dtype.numpy)


def on_host(value: Any) -> Any:
    """A NumPy view of a JAX array; anything else as it is."""
    is_foreign = type(value) is not np.ndarray and hasattr(value, "__array__")
    return view_of(value) if is_foreign else value


def interpreter_of(graph: Graph) -> Runner:
    return functools.partial(interpret, graph)


def interpret(graph: Graph, xp: Namespace, arguments: Sequence[Any]) -> list[Any]:
    run, is_metered = run_timed_op if observers.is_timing else run_op, meter.readers
    cancellation = thread.cancellation

    def apply(node: Node, inputs: Sequence[Any]) -> list[Any]:
        if cancellation is not None:
            stop_if_cancelled()
        try:
            results = run(xp, node.op, inputs)
        except Exception as error:
            attributed = failure(error, node.op, inputs, node.location)
            raise attributed from attributed.__cause__
        if is_metered:
            meter.work += HOST_OP + elements_in([*inputs, *results])
        return results

    arrays = list(map(on_host, arguments))
    if not observers.is_timing:
        return eval_graph(graph, arrays, apply, constants_as_arrays=True)
    with observers.span("host", graph.name):
        return eval_graph(graph, arrays, apply, constants_as_arrays=True)
