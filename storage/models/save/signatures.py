"""Signatures: functions from named tensors to named tensors, which need no Python to call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ....executor.composite.tensor_spec import TensorSpec
from ....executor.core.tensor import Tensor
from ....executor.runtime.graph_function import GraphFunction
from ....graph import dtypes
from ....graph.builder import GraphBuilder
from ....graph.calls import call_op
from ....graph.ir import Graph
from ....graph.serde.tensors import array_to_proto
from ....protos.tensor_pb2 import TensorProto
from ....tracing.signature import nest
from ..load.functions import LoadedFunction
from ..load.matching import by_parameter, specs_in
from ..load.polymorphic import RestoredFunction
from .functions import (
    POLYMORPHIC,
    SavedTrace,
    python_signature_of,
    saved_trace,
    spec_for,
)

DEFAULT_KEY = "serving_default"
# The member by which an object names its own default signature.
DEFAULT_SIGNATURE = "_default_save_signature"


class Signatures(dict[str, SavedTrace]):
    """What a loaded model has as `signatures`."""


def chosen_signatures(given: Any, members: Mapping[str, Any]) -> Signatures:
    """Those given. By default, those of a loaded model, or else the root's one fit function."""
    if given is None:
        given = (
            members.get("signatures") or members.get(DEFAULT_SIGNATURE) or _only_candidate(members)
        )
    named = given if isinstance(given, Mapping) else {DEFAULT_KEY: given}
    for key in named:
        if not isinstance(key, str) or not key or key.startswith("__saved_model_"):
            raise ValueError(f"{key!r} cannot be the key of a signature.")
    return Signatures({key: _signature(key, named[key]) for key in sorted(named)})


def _only_candidate(members: Mapping[str, Any]) -> dict[str, Any]:
    candidates = []
    for member in filter(_can_run, members.values()):
        function = _concrete(member)
        trace = None if function is None else saved_trace(function)
        if trace and trace.body.outputs and _fault(trace) is None:
            candidates.append(member)
    return {DEFAULT_KEY: candidates[0]} if len(candidates) == 1 else {}


def _can_run(member: Any) -> bool:
    traces = member.concrete_functions if isinstance(member, RestoredFunction) else [member]
    return not any(isinstance(trace, LoadedFunction) and trace.obstacle() for trace in traces)


def _concrete(function: Any) -> GraphFunction | None:
    if isinstance(function, RestoredFunction) and not function.concrete_functions:
        return None
    if isinstance(function, POLYMORPHIC) and function.input_signature is not None:
        return function.get_concrete_function()
    return function if isinstance(function, GraphFunction) else None


def _named_outputs(outputs: Any) -> dict[Any, Any]:
    if isinstance(outputs, Mapping) or hasattr(outputs, "_fields"):
        return dict(nest.items(outputs))
    listed = outputs if isinstance(outputs, list | tuple) else [outputs]
    return {f"output_{index}": output for index, output in enumerate(listed)}


def _fault(trace: SavedTrace) -> str | None:
    if any(spec.dtype is dtypes.resource for spec in specs_in(trace.inputs)):
        return "takes a variable"
    for key, output in _named_outputs(trace.outputs).items():
        if not isinstance(key, str):
            return f"returns a dict with the key {key!r}"
        if not isinstance(output, TensorSpec | None) and not nest.is_composite(output):
            return f"returns a {type(output).__name__} for {key!r}"
    return None


def _signature(key: str, function: Any) -> SavedTrace:
    concrete = _concrete(function)
    if concrete is None:
        raise ValueError(
            f"The signature {key!r} must be a concrete function, or a fg.function with an "
            f"input_signature, but is {function!r}."
        )
    trace = saved_trace(concrete)
    if fault := _fault(trace):
        raise ValueError(
            f"The signature {key!r} {fault}. A signature takes tensors, and returns a tensor, a "
            "flat list of them, or a flat dict with strings for keys."
        )
    named = {name: x for name, x in _named_outputs(trace.outputs).items() if x is not None}
    output_keys = [name for name, x in named.items() for _ in nest.flatten(x)]
    body = _in_key_order(trace.body, trace.keywords, output_keys)
    keywords = sorted(trace.keywords)
    inputs = {name: spec_for(x, name) for name, x in zip(keywords, body.parameters, strict=False)}
    pairs = zip(sorted(output_keys), body.outputs, strict=True)
    outputs = nest.disassembled(
        dict(sorted(named.items())), (spec_for(x, name) for name, x in pairs)
    )
    saved = SavedTrace(body, trace.captures, ((), inputs), outputs, keywords, len(keywords) == 1)
    if isinstance(function, LoadedFunction) and function.method_name is not None:
        saved.serving.method_name = function.method_name
    for name, default in _defaults(function, trace).items():
        if name in inputs:
            saved.serving.defaults[name].CopyFrom(default)
    return saved


def _defaults(function: Any, trace: SavedTrace) -> Mapping[str, TensorProto]:
    """By keyword: those that a signature was loaded with, or the tensors among Python's."""
    if isinstance(function, LoadedFunction):
        return function.defaults
    if not isinstance(function, POLYMORPHIC):
        return {}
    signature, keywords = python_signature_of(function), iter(trace.keywords)

    def keyed(leaf: Any) -> Any:
        is_spec = isinstance(leaf, TensorSpec)
        return TensorSpec(leaf.shape, leaf.dtype, next(keywords)) if is_spec else leaf

    defaults = {}
    for name, given in by_parameter(signature, *nest.map_structure(keyed, trace.inputs)).items():
        values = nest.flatten(signature.parameters[name].default)
        for spec, value in zip(nest.flatten(given), values, strict=False):
            is_fed = isinstance(spec, TensorSpec) and isinstance(value, Tensor)
            if is_fed and spec.is_compatible_with(value):
                defaults[spec.name] = array_to_proto(np.asarray(value))
    return defaults


def _in_key_order(body: Graph, input_keys: Sequence[str], output_keys: Sequence[str]) -> Graph:
    """A caller of the graph whose tensors come in the order in which dicts are flattened."""
    builder = GraphBuilder()
    by_key = dict(zip(input_keys, body.parameters, strict=False))
    given = {key: builder.parameter(by_key[key].type, key) for key in sorted(by_key)}
    captures = [builder.parameter(x.type, x.name) for x in body.parameters[len(input_keys) :]]
    types = [value.type for value in body.outputs]
    call = builder.add(call_op(body), [*map(given.get, input_keys), *captures], types=types)  # type: ignore[list-item]
    outputs = [call.outputs[i] for i in sorted(range(len(types)), key=output_keys.__getitem__)]
    return builder.finish("signature_wrapper", outputs, jit_compile=body.jit_compile)
