"""One trace of a Python function."""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...executor.eager.variable import Variable, variable_of
from ...executor.runtime.graph_function import GraphFunction, spec_of
from ...graph import dtypes
from ...graph.calls import call_op
from ...graph.errors import InvalidArgumentError
from ...graph.ir import Graph
from ...graph.locations import user_location
from ...graph.types import TensorType
from ..guards.recorder import current
from ..guards.unseen import given_to_us
from ..guards.values import INERT, Rest
from ..signature import nest
from ..signature.arguments import (
    Arguments,
    Parameters,
    default_name,
    describe_constant,
    flat_keywords,
    is_fed,
    label,
)
from ..signature.function_type import FunctionType
from .call_cache import CachingCallable, CallCache, FlatFunction


def as_results(structure: Any, source: str) -> Any:
    """What a traced function returned, with every leaf but None made a tensor."""

    def convert(leaf: Any) -> Tensor | None:
        if isinstance(leaf, Rest):
            leaf.refuse()
        try:
            return None if leaf is None else thread.context.convert(leaf)
        except ValueError:
            raise TypeError(
                f"{source} returned a {type(leaf).__name__}. A traced function can return "
                "tensors, values that convert to them, None, and structures of these."
            ) from None

    if (recorder := current.recorder) is None or type(structure) in INERT:
        return nest.map_structure(convert, structure)
    with given_to_us(recorder, [structure]):
        return nest.map_structure(convert, structure)


def tensors_in(results: Any) -> list[Tensor]:
    return [leaf for leaf in nest.flatten(results) if leaf is not None]


def with_tensors(results: Any, tensors: Sequence[Tensor]) -> Any:
    """The inverse of `tensors_in`."""
    return unflattener(results)(iter(tensors))


def unflattener(results: Any) -> Callable[[Iterator[Tensor]], Any]:
    """What builds the structure from its tensors. A function looks at its own only once."""
    if not nest.is_nested(results):
        return (lambda tensors: None) if results is None else next
    parts = [(key, unflattener(child)) for key, child in nest.items(results)]
    if (kind := type(results)) in (tuple, list):
        return lambda tensors: kind([fill(tensors) for _, fill in parts])
    if kind is dict and all(fill is next for _, fill in parts):
        keys, order = [key for key, _ in parts], dict.fromkeys(results)
        return lambda tensors: order | dict(zip(keys, tensors, strict=False))
    return lambda tensors: nest.rebuild(results, {key: fill(tensors) for key, fill in parts})


def conform(value: Any, spec: TensorSpec, path: nest.Path, owner: str) -> Any:
    """The tensor or spec that is passed for a parameter that has a spec."""
    try:
        if not isinstance(value, TensorSpec):
            wants_handle = spec.dtype is dtypes.resource and isinstance(value, Variable)
            value = value.handle if wants_handle else thread.context.convert(value, spec.dtype)
        if spec.is_compatible_with(value):
            return value
        given = str(TensorType(value.dtype, value.shape))
    except (TypeError, ValueError):
        is_typed = isinstance(value, Operand)
        given = str(TensorType(value.dtype, value.shape)) if is_typed else f"{value!r:.60}"
    raise TypeError(
        f"{owner}() needs {TensorType(spec.dtype, spec.shape)} for `{label(path)}`, "
        f"but got {given}.\n  at {user_location()}"
    )


class TensorMismatchError(InvalidArgumentError, TypeError):
    """A concrete function got a tensor that does not fit. TensorFlow finds that out as it runs."""


def _without_default_name(path: nest.Path, leaf: Any) -> Any:
    is_default = isinstance(leaf, TensorSpec) and leaf.name == default_name(path)
    return TensorSpec(leaf.shape, leaf.dtype) if is_default else leaf


class Fixed:
    """A Python argument that the trace took as it was. Objects are not kept alive."""

    def __init__(self, value: Any) -> None:
        self.key = describe_constant(value)
        self.value: Callable[[], Any] = lambda: value
        if hasattr(value, "__self__") and hasattr(value, "__func__"):
            self.value = _weakly(weakref.WeakMethod, value)
        elif not isinstance(self.key, tuple):
            self.value = _weakly(weakref.ref, value)


def _weakly(reference: Any, value: Any) -> Any:
    try:
        return reference(value)
    except TypeError:
        return lambda: value


class ConcreteFunction(CachingCallable, GraphFunction):
    """The graph for one signature. Python arguments are fixed, and may be left out of a call.

    It is called as its Python function is, or else flat: with just its tensors.
    """

    _check: Callable[[Sequence[Tensor]], None] | None = None

    def __init__(
        self,
        body: Graph,
        captures: Sequence[Tensor],
        parameters: Parameters,
        inputs: Arguments,
        results: Any,
        flat: FlatFunction | None = None,
        check: Callable[[Sequence[Tensor]], None] | None = None,
    ) -> None:
        """`check` raises for tensors that fit their specs, but not the trace."""
        super().__init__(body, captures)
        self.structured_outputs = results
        self._parameters = parameters
        self._inputs = inputs
        self._flat = flat or FlatFunction(call_op(body), self.captured_inputs, unflattener(results))
        self._check = check

    def _call_uncached(self, args: tuple[Any, ...], kwargs: dict[str, Any], call: Any) -> Any:
        return super()._call_uncached(args, kwargs, call if self._check is None else None)

    def with_captures(self, captures: Sequence[Tensor]) -> ConcreteFunction:
        """The same graph, fed other tensors in place of those that it captured."""
        twin = copy.copy(self)
        twin.captured_inputs = list(captures)
        twin._flat, twin._calls = self._flat._replace(captures=twin.captured_inputs), CallCache()
        return twin

    def add_to_graph(self, g: None = None, overwrite: bool = False) -> None:
        """A graph holds the functions that it calls, so there is nothing to register."""

    def add_gradient_functions_to_graph(self, g: None = None) -> None:
        """Gradients are derived when they are asked for, so there is nothing to register."""

    @functools.cached_property
    def keywords(self) -> Sequence[str]:
        """The name of each tensor that it takes, for a flat call."""
        return flat_keywords(self._parameters, self._inputs)

    @functools.cached_property
    def positional_count(self) -> int:
        """How many of them a flat call may pass by position."""
        return sum(isinstance(leaf, TensorSpec) for leaf in nest.flatten(self._inputs[0]))

    def _by_keyword(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any] | None:
        """The value for each keyword, if the call gives just those."""
        keywords = self.keywords
        if len(args) > self.positional_count or kwargs.keys() != set(keywords[len(args) :]):
            return None
        return [*args, *(kwargs[keyword] for keyword in keywords[len(args) :])]

    def _resolve(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> tuple[FlatFunction, Sequence[Tensor]]:
        try:
            tensors = self._match_structured(args, kwargs)
        except TypeError:
            values = self._by_keyword(args, kwargs)
            if values is None or not all(map(is_fed, values)):
                raise
            specs = [leaf for leaf in nest.flatten(self._inputs) if isinstance(leaf, TensorSpec)]
            rows = zip(values, specs, self.keywords, strict=True)
            try:
                tensors = [conform(x, spec, (key,), self.body.name) for x, spec, key in rows]
            except TypeError as error:
                raise TensorMismatchError(str(error)) from None
        if self._check is not None:
            self._check(tensors)
        return self._flat, tensors

    def _match_structured(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> list[Tensor]:
        name, signature = self.body.name, self._parameters.signature
        bound = signature.bind_partial(*args, **kwargs)
        for parameter, traced in signature.bind(
            *self._inputs[0], **self._inputs[1]
        ).arguments.items():
            if parameter not in bound.arguments:
                if any(isinstance(leaf, TensorSpec) for leaf in nest.flatten(traced)):
                    default = signature.parameters[parameter].default
                    if default is signature.empty:
                        raise TypeError(f"{name}() is missing its argument `{parameter}`.")
                    traced = default
                bound.arguments[parameter] = traced
        given = nest.flatten_up_to(self._inputs, (bound.args, bound.kwargs), name)
        tensors = []
        for (path, traced), value in zip(
            self._parameters.named_leaves(self._inputs), given, strict=True
        ):
            if isinstance(traced, TensorSpec):
                tensors.append(conform(value, traced, path, name))
            elif value is not traced and (is_fed(value) or describe_constant(value) != traced.key):
                raise TypeError(
                    f"This trace of {name}() has `{label(path)}` fixed at {traced.value()!r}, "
                    f"but got {value!r}.\n  at {user_location()}"
                )
        return tensors

    @property
    def inputs(self) -> list[TensorSpec]:
        """The graph's parameters: its arguments, and then what it captured."""
        return list(map(spec_of, self.body.parameters))

    @property
    def outputs(self) -> list[TensorSpec]:
        """The graph's results, as a flat list."""
        return list(map(spec_of, self.body.outputs))

    @property
    def function_type(self) -> FunctionType:
        """Its parameters with their specs, and the specs of its results and captures."""
        signature, leaves = self._parameters.signature, self._parameters.named_leaves(self._inputs)
        inputs = nest.disassembled(self._inputs, itertools.starmap(_without_default_name, leaves))
        args, kwargs = with_values(inputs)
        return self._type_with(signature, signature.bind(*args, **kwargs).arguments)

    def _type_with(
        self, signature: inspect.Signature, arguments: Mapping[str, Any]
    ) -> FunctionType:
        captures = {id(x): TensorSpec.from_tensor(x) for x in self.captured_inputs}
        return FunctionType.of(signature, arguments, self.structured_outputs, captures)

    def pretty_printed_signature(self, verbose: bool = True) -> str:
        """Its type, on several lines or on one."""
        return repr(self.function_type) if verbose else str(self.function_type)

    def __str__(self) -> str:
        return f"ConcreteFunction {self.function_type!r}"

    @property
    def structured_input_signature(self) -> Arguments:
        """`(args, kwargs)`, with a TensorSpec for each tensor."""
        return with_values(self._inputs)

    @property
    def output_shapes(self) -> Any:
        return nest.map_structure(
            lambda x: getattr(x, "shape", None), self.structured_outputs, expand=False
        )

    @property
    def output_dtypes(self) -> Any:
        return nest.map_structure(
            lambda x: getattr(x, "dtype", None), self.structured_outputs, expand=False
        )

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The captured variables."""
        found = map(variable_of, self.captured_inputs)
        return tuple(variable for variable in found if variable is not None)

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)


def parameters_of(function: ConcreteFunction) -> Parameters:
    """Those of the Python function that was traced."""
    return function._parameters


def inputs_of(function: ConcreteFunction) -> Arguments:
    """Its arguments, as a TensorSpec or Fixed for each leaf."""
    return function._inputs


def with_values(inputs: Arguments) -> Arguments:
    leaves = nest.flatten(shown := nest.with_specs(inputs), expand=False)
    values = (x.value() if isinstance(x, Fixed) else x for x in leaves)
    return nest.fill(shown, values, expand=False)  # type: ignore[no-any-return]


def flat_function(function: ConcreteFunction) -> FlatFunction:
    """It takes the tensors of arguments that are known to fit."""
    return function._flat
