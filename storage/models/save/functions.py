"""Functions of every kind, in the one form in which they are saved."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Sequence
from typing import Any

from ....executor.composite.tensor_spec import TensorSpec
from ....executor.core.tensor import Tensor
from ....executor.runtime.graph_function import GraphFunction
from ....graph import dtypes
from ....graph.ir import Graph, Value
from ....graph.serde.to_proto import serialize
from ....protos.saved_model_pb2 import FunctionSpec, SignatureDef, StructuredValue
from ....tracing.core.concrete import ConcreteFunction, parameters_of, with_tensors
from ....tracing.function.decorator import Function, uses_of
from ....tracing.signature import nest
from ....tracing.signature.arguments import Arguments, Parameters, flat_keywords
from ..load.functions import LoadedFunction
from ..load.matching import ANY_CALL, specs_in
from ..load.polymorphic import RestoredFunction
from ..structures import VariableSpec, encode

POLYMORPHIC = (Function, RestoredFunction)
PREDICT_METHOD = "tensorflow/serving/predict"


# Neither is a dataclass, which would be taken for a container, and its fields saved as children.
class SavedTrace:
    """A graph, what it captured, and how it is called. Specs stand for tensors."""

    def __init__(
        self,
        body: Graph,
        captures: Sequence[Tensor],
        inputs: Arguments,
        outputs: Any,
        keywords: Sequence[str],
        positional_count: int,
    ) -> None:
        self.body = body
        self.captures = captures
        self.inputs = inputs
        self.outputs = outputs
        # The name of each tensor that it takes, and how many of them may be passed by position.
        self.keywords = keywords
        self.positional_count = positional_count
        self.spec: FunctionSpec | None = None
        # For a signature: its method name and its defaults.
        self.serving = SignatureDef(method_name=PREDICT_METHOD)


class SavedFunction:
    """Traces among which a call chooses the first that fits."""

    def __init__(self, traces: Sequence[SavedTrace], spec: FunctionSpec) -> None:
        self.traces = traces
        self.spec = spec


def spec_for(value: Value, name: str | None = None) -> TensorSpec:
    return TensorSpec(value.type.shape, value.type.dtype, name)


def saved_trace(function: GraphFunction) -> SavedTrace:
    body, captures = function.body, function.captured_inputs
    parameters = body.parameters[: len(body.parameters) - len(captures)]
    results: list[Any] = list(map(spec_for, body.outputs))
    if not isinstance(function, ConcreteFunction):
        specs = tuple(spec_for(value, value.name) for value in parameters)
        keywords = [value.name for value in parameters]
        return SavedTrace(body, captures, (specs, {}), results, keywords, len(specs))
    values = iter(parameters)
    inputs = nest.map_structure(
        lambda leaf: _as_stored(leaf, next(values)) if isinstance(leaf, TensorSpec) else leaf,
        function.structured_input_signature,
    )
    outputs = with_tensors(function.structured_outputs, results)
    keywords, count = list(function.keywords), function.positional_count
    if len(keywords) < len(parameters) and isinstance(function, LoadedFunction):
        keywords = flat_keywords(Parameters(lambda **kwargs: None), inputs)  # Some are composites.
    return SavedTrace(body, captures, inputs, outputs, keywords, count)


def _as_stored(spec: TensorSpec, parameter: Value) -> TensorSpec:
    content = parameter.type.content
    if type(spec) is TensorSpec and spec.dtype is dtypes.resource and content is not None:
        return VariableSpec(content.shape, content.dtype)
    return spec


def saved_concrete_function(function: GraphFunction, label: str) -> SavedTrace | SavedFunction:
    if isinstance(function, LoadedFunction) and not _is_usable(function, label):
        return SavedFunction([], function_spec(ANY_CALL, None))
    trace = saved_trace(function)
    if isinstance(function, ConcreteFunction) and not isinstance(function, LoadedFunction):
        trace.spec = function_spec(parameters_of(function).signature, None)
    return trace


def saved_function(function: Function | RestoredFunction, label: str) -> SavedFunction:
    """Every trace that can be stored, the most specific first."""
    spec = function_spec(python_signature_of(function), function.input_signature)
    if isinstance(function, RestoredFunction):
        traces = [saved_trace(x) for x in function.concrete_functions if _is_usable(x, label)]
        return SavedFunction(traces, spec)
    by_inputs = {}
    for trace in map(saved_trace, _current_traces(function, label)):
        try:
            by_inputs[_vagueness(trace), serialize(encode(trace.inputs))] = trace
        except TypeError as error:
            warnings.warn(f"A trace of {label} is not saved. {error}", stacklevel=2)
    return SavedFunction([by_inputs[key] for key in sorted(by_inputs)], spec)


def python_signature_of(function: Function | RestoredFunction) -> inspect.Signature:
    if isinstance(function, RestoredFunction):
        return function.signature
    return Parameters(function.python_function).signature


def _is_usable(function: LoadedFunction, label: str) -> bool:
    """What we cannot run must not keep the rest of a loaded model from being saved."""
    if obstacle := function.obstacle():
        warnings.warn(f"A trace of {label} is not saved. {obstacle.message}", stacklevel=2)
    return obstacle is None


def _current_traces(function: Function, label: str) -> list[ConcreteFunction]:
    """One whose Python values have changed since is made again, as a call would make it."""
    current = []
    for (args, kwargs), trace in uses_of(function):
        if all(spec.dtype is not dtypes.resource for spec in specs_in((args, kwargs))):
            current.append(function.get_concrete_function(*args, **kwargs))
        elif trace is not None:
            current.append(trace)
        else:
            warnings.warn(
                f"A trace of {label} that takes a variable is out of date, and is not saved. "
                "Call the function again first.",
                stacklevel=2,
            )
    return current


def _vagueness(trace: SavedTrace) -> tuple[int, int]:
    shapes = [spec.shape.dims for spec in specs_in(trace.inputs)]
    return shapes.count(None), sum(dims.count(None) for dims in shapes if dims)


def function_spec(signature: inspect.Signature, input_signature: Any) -> FunctionSpec:
    parameters = signature.parameters.values()

    def names(*kinds: Any) -> list[str]:
        return [parameter.name for parameter in parameters if parameter.kind in kinds]

    kind = inspect.Parameter
    positional = names(kind.POSITIONAL_ONLY, kind.POSITIONAL_OR_KEYWORD)
    defaults = {p.name: _storable(p.default) for p in parameters if p.default is not p.empty}
    fields = inspect.FullArgSpec(
        args=positional,
        varargs=next(iter(names(kind.VAR_POSITIONAL)), None),
        varkw=next(iter(names(kind.VAR_KEYWORD)), None),
        defaults=tuple(defaults.pop(name) for name in positional if name in defaults) or None,
        kwonlyargs=names(kind.KEYWORD_ONLY),
        kwonlydefaults=defaults or None,
        annotations={},
    )
    return FunctionSpec(fullargspec=encode(fields), input_signature=encode(input_signature))


def _storable(default: Any) -> Any:
    """For a default that cannot be stored, a text that no trace takes and that errors show."""
    try:
        encode(default)
    except TypeError:
        return f"<a {type(default).__name__} that was not saved>"
    return default


def encoded(structure: Any, label: str) -> StructuredValue:
    try:
        return encode(structure)
    except TypeError as error:
        raise TypeError(f"Cannot save {label}. {error}") from None
