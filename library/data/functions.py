"""Traces the functions that a dataset applies to its elements."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.runtime.events import Traced
from ...graph import dtypes, observers
from ...graph.ir import Graph
from ...graph.locations import user_location
from ...graph.types import TensorType
from ...tracing.autograph.mode import converting
from ...tracing.autograph.runtime import converted
from ...tracing.core import subgraphs
from ...tracing.core.context import executing_eagerly
from ...tracing.guards.streams import RANDOM_GENERATOR
from ...tracing.hooks.calls import recording
from .elements import Layout, as_element, as_tensors, joined_spec, spec_of
from .stages.base import Element
from .stages.functions import EagerFunction

Encoder = Callable[[Layout, Any], list[Tensor]]

_is_debugging = False


class TracedFunction(NamedTuple):
    """A graph from the encoding of its arguments, and then its captures, to that of its result."""

    graph: Graph
    captures: Sequence[Tensor]
    result_spec: Any
    # In debug mode, what runs in place of the graph.
    eager: EagerFunction | None = None


def enable_debug_mode() -> None:
    """Run the functions of datasets that are built from now on as plain Python, after a trace."""
    global _is_debugging
    if not executing_eagerly():
        raise ValueError("Debug mode cannot be turned on while a function is traced.")
    _is_debugging = True


def apply(function: Callable[..., Any], element: Any) -> Any:
    """Call the user's function on an element. A plain tuple is taken for several arguments."""
    return converted(function)(*(element if type(element) is tuple else [element]))


def trace(
    function: Callable[..., Any], argument_spec: Any, encode: Encoder = Layout.encode
) -> TracedFunction:
    """Trace a function once. What it reads of Python's state, it reads now.

    Within another trace, those reads become that one's guards.
    """
    if not callable(function):
        raise TypeError(f"A function is needed, not {function!r:.60}.\n  at {user_location()}")
    layout = Layout(argument_spec)
    with subgraphs.open_traces("dataset_function") as (context,):
        context.is_function = True
        with context, converting(control_flow=True):
            types = (TensorType(x.dtype, x.shape) for x in layout.flat_specs)
            element = layout.decode([context.parameter(type_, "element") for type_ in types])
            advanced = len(recording().advanced)
            result = _as_result(apply(function, element))
            _warn_of_draws(recording().advanced[advanced:])
            result_spec = spec_of(result)
            outputs = encode(Layout(result_spec), result)
        graph = context.finish(outputs)
    observers.report(Traced(graph))

    def run(values: Element) -> Element:
        result = _as_result(apply(function, layout.decode(as_tensors(layout.flat_specs, values))))
        return [x.as_eager().host_value() for x in encode(Layout(result_spec), result)]

    eager = EagerFunction(run) if _is_debugging and executing_eagerly() else None
    return TracedFunction(graph, context.captures, result_spec, eager)


def _as_result(returned: Any) -> Any:
    try:
        return as_element(tuple(returned) if isinstance(returned, list) else returned)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"A dataset's function must return tensors, composite values, or tuples and dicts of "
            f"them, but returned {returned!r:.200}. {error}\n  at {user_location()}"
        ) from None


def _warn_of_draws(advanced: Sequence[tuple[Any, str]]) -> None:
    if any(what == RANDOM_GENERATOR for _, what in advanced):
        warnings.warn(
            f"A dataset's function uses {RANDOM_GENERATOR}, so all elements get the same draw. "
            f"Use fg.random, or fg.numpy_function.\n  at {user_location()}",
            stacklevel=2,
        )


def trace_scalar(
    function: Callable[..., Any], argument_spec: Any, dtype: dtypes.DType, name: str
) -> TracedFunction:
    """Trace a function that must give one value, such as a predicate or a key."""

    def with_dtype(*arguments: Any) -> Any:
        result = converted(function)(*arguments)
        return convert_to_tensor(result, dtype) if type(result) is int else result

    def checked(layout: Layout, result: Any) -> list[Tensor]:
        spec = layout.spec
        if not (isinstance(spec, TensorSpec) and spec.is_compatible_with(TensorSpec([], dtype))):
            raise ValueError(
                f"{name} must return one {dtype.name} scalar, but returns {spec!r}."
                f"\n  at {user_location()}"
            )
        return [emit.EnsureShape(result, shape=[]) if spec.shape.rank is None else result]

    return trace(with_dtype if dtype.is_integer else function, argument_spec, checked)


def trace_with_state(
    function: Callable[..., Any], state_spec: Any, element_spec: Any, has_result: bool = False
) -> tuple[TracedFunction, Any]:
    """Trace `function(state, element)`, and give the spec that its state settles on.

    It returns the next state, or if it `has_result`, a pair of that and a result.
    """
    while True:
        traced = trace(function, (state_spec, element_spec))
        returned = traced.result_spec
        if has_result and not (isinstance(returned, tuple) and len(returned) == 2):
            raise TypeError(
                f"scan_func must return a pair of the next state and an element, but returns "
                f"{returned!r}.\n  at {user_location()}"
            )
        both = [state_spec, returned[0] if has_result else returned]
        wider = joined_spec(both, "The initial state and the next")
        if wider == state_spec:
            return traced, state_spec
        state_spec = wider
