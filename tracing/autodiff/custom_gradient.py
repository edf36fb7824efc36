"""custom_gradient."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any

from ...executor.composite.indexed_slices import IndexedSlices
from ...executor.core import thread_state
from ...executor.core.context import convert_to_tensor
from ...executor.core.conversion import has_tensor_protocol
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...executor.eager.variable import Variable
from ...graph.custom_gradients import Backward, CustomGradient
from ...graph.op import Op
from ...graph.registry import bind
from ...graph.types import TensorType
from ..autograph.runtime import converted
from ..core.concrete import as_results, tensors_in, with_tensors
from ..core.context import executing_eagerly
from ..core.subgraphs import Flat, open_traces
from ..signature import nest
from .backprop import Record, Tape, active_tapes
from .cotangents import (
    Gradient,
    MaybeSparse,
    gradient_type,
    in_structure_of,
    is_differentiable,
    or_zeros,
    sparse_total,
)
from .higher_order import recording

Function = Callable[..., Any]
# From a gradient for each result to one for each argument and variable.
FlatBackward = Callable[[Sequence[Gradient]], list[MaybeSparse]]


def custom_gradient(f: Function | None = None) -> Any:
    """Decorate a function that returns its results and the function for their gradient.

    The gradient function takes one gradient for each result, and returns one for each argument, in
    the order of the parameters. It may leave out those that were passed by keyword. If `f` reads
    trainable variables, it must also take a list `variables`, and return a pair: the arguments'
    gradients, and a list of the variables'.
    """
    return custom_gradient if f is None else _WithCustomGradient(f)


class _WithCustomGradient:
    def __init__(self, function: Function) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        # `self` gets no gradient, so a method is bound first.
        if instance is None:
            return self
        return _WithCustomGradient(types.MethodType(self._function, instance))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args = nest.map_structure(_as_argument, args)
        if any(map(has_tensor_protocol, nest.flatten(kwargs))):
            kwargs = nest.map_structure(
                lambda x: convert_to_tensor(x) if has_tensor_protocol(x) else x, kwargs
            )
        reads = _VariableReads(watches_variables=True)
        with thread_state.changed(interceptors=recording([*active_tapes(), reads])):
            results, gradient = converted(self._function)(*args, **kwargs)
        results = as_results(results, "A function with a custom gradient")
        outputs, layouts = tensors_in(results), _layouts(self._function, args, kwargs)
        variables = reads.variables
        if not _takes_variables(gradient):  # One that was passed by keyword is an argument.
            variables = [v for v in variables if not any(v is x for x in nest.flatten(kwargs))]
        arguments = [x for x in nest.flatten((args, kwargs)) if isinstance(x, Tensor | Variable)]
        given = list({id(x): x for x in [*arguments, *variables]}.values())
        backward = _flat_backward(gradient, results, layouts, variables, given)
        sources = [x.handle if isinstance(x, Variable) else x for x in given]
        attach = _attach_to_tapes if executing_eagerly() else _attach_to_graph
        return with_tensors(results, attach(backward, outputs, sources))


def _as_argument(leaf: Any) -> Any:
    is_read = isinstance(leaf, Variable) or has_tensor_protocol(leaf)
    stays = leaf is None or (executing_eagerly() and not is_read)
    return leaf if stays else convert_to_tensor(leaf)


def _layouts(function: Function, args: Any, kwargs: dict[str, Any]) -> list[list[Any]]:
    """The lists of arguments that the gradients may be for. Their number tells which it is."""
    positional = nest.flatten(args)
    if not kwargs:
        return [positional]
    bound = inspect.signature(function).bind(*args, **kwargs)
    passed = nest.flatten([*bound.args, *bound.kwargs.values()])
    tensors = [x for x in passed[len(positional) :] if isinstance(x, Tensor | Variable)]
    bound.apply_defaults()
    every = nest.flatten([*bound.args, *bound.kwargs.values()])
    return [passed, positional, [*positional, *tensors], every]


def _takes_variables(gradient: Function) -> bool:
    parameters = inspect.signature(gradient).parameters
    return "variables" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


class _VariableReads(Tape):
    """Takes note of trainable variables, and of nothing else."""

    def is_interested(self, op: Op, inputs: Sequence[Tensor]) -> bool:
        super().is_interested(op, inputs)
        return False


def _flat_backward(
    gradient: Function,
    results: Any,
    layouts: Sequence[Sequence[Any]],
    variables: Sequence[Variable],
    sources: Sequence[Tensor | Variable],
) -> FlatBackward:
    if variables and not _takes_variables(gradient):
        raise TypeError(
            f"The function reads the variables {[v.name for v in variables]}, so its custom "
            "gradient must take the keyword `variables` and return their gradients too."
        )
    gradient = converted(gradient)

    def backward(upstream: Sequence[Gradient]) -> list[MaybeSparse]:
        rest = iter(upstream)
        flat = [None if leaf is None else next(rest) for leaf in nest.flatten(results)]
        seeds = nest.flatten(in_structure_of(results, flat), expand=False)
        if variables:
            found, of_variables = gradient(*seeds, variables=list(variables))
        else:
            found, of_variables = gradient(*seeds), []
        found = _gradients_in(found)
        arguments = next((x for x in layouts if len(x) == len(found)), layouts[0])
        found = _counted(found, len(arguments), "arguments")
        of_variables = _counted(_gradients_in(of_variables), len(variables), "variables")
        terms: dict[int, list[MaybeSparse]] = {id(x): [] for x in sources}
        for given, x in zip([*found, *of_variables], [*arguments, *variables], strict=True):
            if given is not None and id(x) in terms:
                terms[id(x)].append(
                    given if isinstance(given, IndexedSlices) else _converted(given, x)
                )
        return list(map(sparse_total, terms.values()))

    return backward


def _gradients_in(structure: Any) -> list[Any]:
    """One for each tensor. A composite that stands for a dense tensor is one gradient."""
    leaves = nest.flatten(structure, expand=False)
    return [
        x for leaf in leaves for x in ([leaf] if isinstance(leaf, Operand) else nest.flatten(leaf))
    ]


def _counted(gradients: list[Any], count: int, kind: str) -> list[Any]:
    if len(gradients) != count:
        raise ValueError(
            f"A custom gradient must return one gradient for each of the {count} {kind}, "
            f"but returned {len(gradients)}."
        )
    return gradients


def _converted(gradient: Any, source: Tensor | Variable) -> Tensor:
    return convert_to_tensor(gradient, dtype_hint=source.dtype)


def _seeds(upstream: Sequence[Gradient], outputs: Flat) -> list[Gradient]:
    return [
        or_zeros(seed, x) if is_differentiable(x.type) else None
        for seed, x in zip(upstream, outputs, strict=False)
    ]


def _attach_to_tapes(backward: FlatBackward, results: Flat, sources: Flat) -> Flat:
    with thread_state.changed(interceptors=()):
        outputs = list(map(emit.Identity, results))

    def rule(emit: Any, node: Record, *upstream: Gradient) -> list[MaybeSparse]:
        return backward(_seeds(upstream, outputs))

    for interceptor in thread.interceptors:
        interceptor.note(rule, sources, outputs)
    return outputs


def _attach_to_graph(backward: FlatBackward, results: Flat, sources: Flat) -> Flat:
    """Pass the results through an IdentityN that has a gradient of its own."""
    try:
        wired, inputs = trace_backward("custom_gradient", backward, results, sources)
        gradient = CustomGradient(lambda: wired)
    except Exception as error:
        gradient, inputs = CustomGradient.failing(error), [*results, *sources]
    return thread.context.apply(carrier_of(gradient, inputs), inputs)[: len(results)]


def trace_backward(
    name: str, backward: FlatBackward, results: Flat, sources: Flat
) -> tuple[Backward, Flat]:
    """The gradient for a carrier of these results, and that carrier's inputs.

    The backward function is traced now, while the tensors that it refers to can still be made
    inputs of that node. So the gradient works wherever the node is replayed or loaded.
    """
    with open_traces(name) as (trace,), trace:
        seeds = [
            trace.parameter(gradient_type(x.type), "upstream")
            if is_differentiable(x.type)
            else None
            for x in results
        ]
        found = backward(seeds)
        function = trace.finish(tensors_in(found))
    inputs = [*results, *sources, *trace.captures]
    seeded = [position for position, seed in enumerate(seeds) if seed is not None]
    captured = range(2 * len(inputs) - len(trace.captures), 2 * len(inputs))
    targets = [i for i, gradient in enumerate(found, len(results)) for _ in tensors_in(gradient)]
    return Backward(function, [*seeded, *captured], targets), inputs


def carrier_of(gradient: CustomGradient, inputs: Sequence[Tensor | TensorType]) -> Op:
    """An IdentityN of these inputs that has this gradient."""
    op = bind("IdentityN", [x.dtype for x in inputs])
    op.custom_gradient = gradient
    return op
