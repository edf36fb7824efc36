"""Shows how a function would be compiled, from its types alone. Nothing runs or changes."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.builder import GraphBuilder, node_name
from ...graph.dumps.escaping import printable
from ...graph.errors import REJECTIONS, InvalidArgumentError
from ...graph.evaluation import eval_graph
from ...graph.ir import Graph, Node, Value
from ...graph.passes.rewriter import finish_copy
from ...graph.regions import is_constant, split
from ...graph.shapes import Shape
from ...graph.types import TensorType
from ...ops.control.asserts import EnsureShape
from ...ops.core.namespace import QUIET_NUMPY, NeedsHost
from ...ops.core.partial_eval import fold
from ..core.jax_runtime import load_jax
from ..core.jax_settings import own_settings
from ..core.tensor import Tensor
from ..host.pass_manager import runnable
from ..xla.compiler import compile_strictly
from ..xla.executable import streams_of
from ..xla.lowering import Lowering, Opaque, TracedVariable
from ..xla.partition import first_host_node, host_reason, shape_derived
from ..xla.xla_text import hlo_text, stablehlo_text

# XLA compiles for each size, so an unknown one is shown by an example.
EXAMPLE_SIZE = 8
_STREAM_STATE = TensorType(dtypes.uint64, Shape([3]))
_ADVICE = "State its shape, in the spec for a concrete function or with `funcgraph dump --shape`."


def as_stablehlo(graph: Graph, captures: Sequence[Tensor] = ()) -> str:
    """A StableHLO module for each compiled region, with comments on what runs between them."""
    return _listing(graph, captures, stablehlo_text)


def as_hlo(graph: Graph, captures: Sequence[Tensor] = ()) -> str:
    """As `as_stablehlo`, after XLA's own passes."""
    return _listing(graph, captures, lambda lowered: hlo_text(compile_strictly(lowered)))


def _listing(graph: Graph, captures: Sequence[Tensor], write: Callable[[Any], str]) -> str:
    graph = runnable(graph)
    declared = [value.type for value in graph.parameters]
    for position, tensor in enumerate(captures, len(declared) - len(captures)):
        declared[position] = tensor.type.forget_value()
    return "\n".join(_sections(graph, declared, write))


def _sections(
    graph: Graph, declared: Sequence[TensorType], write: Callable[[Any], str]
) -> Iterator[str]:
    if graph.jit_compile is False:
        yield _comment("With jit_compile=False it runs op by op. This is what XLA would be given.")
    graph, guesses = _for_examples(graph, declared)
    if guesses:
        yield _comment(f"XLA compiles for each shape. Shown for {guesses}.")
    # Each entry is a graph to compile, with the values that it compiles in, or a finished comment.
    pending: collections.deque[tuple[Graph, dict[int, Any]] | str] = collections.deque()
    pending.append((graph, {}))
    while pending:
        if isinstance(step := pending.popleft(), str):
            yield step
            continue
        try:
            yield _module(*step, write)
        except NeedsHost as obstacle:
            pending.extendleft(reversed(list(_cut(*step, obstacle))))


def specialized(graph: Graph, types: Sequence[TensorType]) -> Graph:
    """The graph for parameters of these types, with all that they tell of its nodes' shapes."""
    if [str(value.type) for value in graph.parameters] == list(map(str, types)):
        return graph
    builder = GraphBuilder(fold)

    def infer_anew(node: Node, inputs: Sequence[Value]) -> Sequence[Value]:
        try:
            return builder.add_like(node, inputs, types=None).outputs
        except REJECTIONS as error:
            raise InvalidArgumentError(f"in {node.name}, {error}") from None

    pairs = zip(graph.parameters, types, strict=True)
    parameters = [builder.parameter(type_, value.name) for value, type_ in pairs]
    return finish_copy(graph, builder, eval_graph(graph, parameters, infer_anew))


def _for_examples(graph: Graph, declared: Sequence[TensorType]) -> tuple[Graph, str]:
    """The graph with every size of its parameters known, and a list of those that were guessed."""
    examples, guesses = [], []
    for value, type_ in zip(graph.parameters, declared, strict=True):
        if (example := _example(type_)) is None:
            raise InvalidArgumentError(
                f"XLA needs the rank of every input, but `{value.name}` of {graph.name} is "
                f"{type_}. {_ADVICE}"
            )
        examples.append(example)
        guesses += [f"{value.name}: {example}"] if str(example) != str(type_) else []
    try:
        return specialized(graph, examples), ", ".join(guesses)
    except InvalidArgumentError as error:
        if not guesses:
            return graph, ""  # The node that is bound to fail will be left to the host.
        raise InvalidArgumentError(
            f"XLA needs every size, and {graph.name} does not accept the example "
            f"{', '.join(guesses)}: {error}. {_ADVICE}"
        ) from None


def _example(type_: TensorType) -> TensorType | None:
    """A type with no unknown size that fits this one, or None if XLA would need its rank."""
    if type_.dtype is dtypes.resource and type_.content is not None:
        content = _example(type_.content)
        return content and TensorType(type_.dtype, type_.shape, content=content)
    if not type_.dtype.is_plain:
        return type_
    if type_.shape.dims is None:
        return None
    sizes = [EXAMPLE_SIZE if size is None else size for size in type_.shape.dims]
    return TensorType(type_.dtype, Shape(sizes))


def _cut(
    graph: Graph, static: dict[int, Any], obstacle: NeedsHost
) -> Iterator[tuple[Graph, dict[int, Any]] | str]:
    """The regions that the executor would run in the graph's place."""

    def reason(node: Node) -> str | None:
        if node.op.needs_group:
            return "it is compiled for the group that runs it"
        if node is not obstacle.node:
            return host_reason(node)
        is_vague = any(node.inputs[i].type.content is None for i in node.op.handle_positions)
        return "the type of its variable is not declared" if is_vague else str(obstacle)

    derived = shape_derived(graph, static)
    for region in split(graph, lambda node: (bool(reason(node)), node.device)):
        if not region.kind[0]:
            known = {i: v.type.value for i, v in enumerate(region.inputs) if v in derived}
            yield region.body, {i: value for i, value in known.items() if value is not None}
            continue
        for node in filter(reason, region.nodes):
            yield _comment(f"Not compiled here: {node.name} ({node.op.name}): {reason(node)}.")
            yield from ((runnable(function), {}) for function in node.op.functions)


def _module(graph: Graph, static: dict[int, Any], write: Callable[[Any], str]) -> str:
    """Raises NeedsHost if the graph is not one region."""
    devices = {node.device for node in graph.nodes if not is_constant(node)}
    if graph.derived(first_host_node) or graph.needs_group or len(devices) > 1:
        raise NeedsHost("it has several regions")
    # What comes from the host may have no shape but the one that it is then checked for.
    checks = [node for node in graph.nodes if isinstance(node.op, EnsureShape)]
    checked = {node.inputs[0]: node.outputs[0].type for node in checks}
    declared = [checked.get(value, value.type) for value in graph.parameters]
    types = [example for example in map(_example, declared) if example is not None]
    if len(types) < len(declared):
        ops = ", ".join(dict.fromkeys(node.op.name for node in graph.nodes))
        return _comment(f"{graph.name} ({ops}) is compiled when its inputs' ranks are known.")
    notes = [f"On {device}." for device in map(str, devices) if device]
    if list(map(str, types)) != list(map(str, declared)):
        notes.append(f"Sizes that are known only when it runs are shown as {EXAMPLE_SIZE}.")
    return "".join(map(_comment, notes)) + write(_lower(graph, types, static))


def _lower(graph: Graph, types: Sequence[TensorType], static: dict[int, Any]) -> Any:
    """With an Executable's signature: (*variables, *arrays) -> (*written, *results, [status])."""
    jax, streams = load_jax(), streams_of(graph)
    held = {i: t.content for i, t in enumerate(types) if t.dtype is dtypes.resource and t.content}
    held = {i: content for i, content in held.items() if content.dtype.is_plain}
    held |= dict.fromkeys(range(len(types), len(types) + len(streams)), _STREAM_STATE)
    fed = held | {i: t for i, t in enumerate(types) if t.dtype.is_plain and i not in static}
    donated: list[int] = []

    def trace(*tracers: Any) -> list[Any]:
        xp, given = Lowering(), dict(zip(fed, tracers, strict=True))
        xp.allow_guesses(graph, {})
        variables = {i: TracedVariable(xp, "variable", t.dtype, given[i]) for i, t in held.items()}
        xp.streams = {stream: variables[i] for i, stream in enumerate(streams, len(types))}
        values = {i: Opaque(i) for i in range(len(types))} | static | given | variables
        results = xp.evaluate(graph, [values[i] for i in range(len(types))])
        written = {i: v.current for i, v in enumerate(variables.values()) if v.is_written}
        donated.extend(i for i, after in written.items() if after.shape == tracers[i].shape)
        arrays = [result for result in results if isinstance(result, jax.Array | np.ndarray)]
        computed = [array for array in arrays if not array.dtype.hasobject]
        return [*written.values(), *computed, *([] if xp.status is None else [xp.status])]

    inputs = [jax.ShapeDtypeStruct(t.shape.dims, t.dtype.numpy) for t in fed.values()]
    with own_settings():
        jaxpr = QUIET_NUMPY.copy().run(jax.make_jaxpr(trace), *inputs)

        def function(*arguments: Any) -> Any:
            return jax.extend.core.jaxpr_as_fun(jaxpr)(*arguments)

        function.__name__ = node_name(graph.name)
        return jax.jit(function, donate_argnums=donated, keep_unused=True).lower(*inputs)


def _comment(text: str) -> str:
    return f"// {printable(text)}\n"
