"""The interpreter's loop, unrolled into Python source for a graph that is run again and again.

The source makes the same checks and calls the same kernels. It spares each node the look-ups.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from ...graph import observers
from ...graph.ir import Graph, Node
from ...graph.op import Effect, Op
from ...graph.regions import is_constant
from ...ops.core.namespace import QUIET_NUMPY, Namespace
from ...ops.core.partial_eval import MAX_FOLDED_SIZE
from ..core.cost_model import meter
from ..core.thread_state import thread
from .interpreter import failure, interpret, on_host, result_types, run_op

# By then, the interpreter's own work has cost about as much as generating the source does.
RUNS_BEFORE_UNROLLING = 50
# Python's compiler is slow on longer functions.
MAX_NODES = 2_000
_MAX_SHAPES_PER_NODE = 256
_NUMPY = Namespace()


class Unrolled:
    """Interprets a graph at first, and whenever ops are timed, counted or may be called off."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._runs = 0
        self._code: Callable[..., list[Any]] | None = None

    def __call__(self, xp: Namespace, arguments: Sequence[Any]) -> list[Any]:
        if observers.is_timing or meter.readers or thread.cancellation is not None:
            return interpret(self._graph, xp, arguments)
        if self._code is None:
            self._runs += 1
            if self._runs <= RUNS_BEFORE_UNROLLING or len(self._graph.nodes) > MAX_NODES:
                return interpret(self._graph, xp, arguments)
            self._code = _Writer(self._graph).function()
        return QUIET_NUMPY.copy().run(self._code, xp, *map(on_host, arguments))


class _Writer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        values = (value for node in graph.nodes_with_parameters() for value in node.outputs)
        self._names = {value: f"v{index}" for index, value in enumerate(values)}
        self._scope: dict[str, Any] = {}

    def function(self) -> Callable[..., list[Any]]:
        graph, names = self._graph, self._names
        nodes = [node for node in graph.nodes if not is_constant(node)]
        for node in filter(is_constant, graph.nodes):
            self._scope[names[node.outputs[0]]] = node.op.attrs["value"]
        last_user = {value: node for node in nodes for value in [*node.outputs, *node.inputs]}
        kept, body = set(graph.outputs), []
        for index, node in enumerate(nodes):
            body += [f"at = {index}", *self._statements(node)]
            for value in dict.fromkeys([*node.inputs, *node.outputs]):
                if last_user[value] is node and value not in kept and not is_constant(value.node):
                    body.append(f"del {names[value]}")
        body.append(f"return [{', '.join(names[value] for value in graph.outputs)}]")

        def attributed(error: Exception, index: int, variables: dict[str, Any]) -> Exception:
            node = nodes[index]
            inputs = [
                x.node.op.attrs["value"] if is_constant(x.node) else variables[names[x]]
                for x in node.inputs
            ]
            return failure(error, node.op, inputs, node.location)

        lines = [
            f"def run(xp, {', '.join(names[value] for value in graph.parameters)}):",
            "    try:",
            *(f"        {line}" for line in body),
            "    except Exception as error:",
            f"        attributed = {self._global(attributed)}(error, at, locals())",
            "        raise attributed from attributed.__cause__",
        ]
        self._scope |= {"asarray": np.asarray, "ndarray": np.ndarray, "run_op": run_op}
        exec(compile("\n".join(lines), "<unrolled graph>", "exec"), self._scope)
        return self._scope.pop("run")  # type: ignore[no-any-return]

    def _global(self, value: Any) -> str:
        name = f"g{len(self._scope)}"
        self._scope[name] = value
        return name

    def _statements(self, node: Node) -> Iterator[str]:
        op = node.op
        inputs, outputs = ([self._names[x] for x in side] for side in (node.inputs, node.outputs))
        if not _is_on_arrays_alone(op):
            yield f"{_listed(outputs)} = run_op(xp, {self._global(op)}, {_listed(inputs)})"
            return
        yield from self._shape_check(node, _listed(inputs))
        operands = ", ".join(x if isinstance(x, str) else _listed(x) for x in op.group(inputs))
        if op.checked and type(op).check is not Op.check:
            yield f"{self._global(op.check)}(xp, {operands})"
        targets = outputs[0] if op.returns_bare else _listed(outputs)
        others = [x.node.op.attrs["value"] for x in node.inputs[1:] if is_constant(x.node)]
        decodes = type(op).kernel_for is not Op.kernel_for and len(others) == len(inputs) - 1
        if decodes and not node.is_bound_to_fail:
            yield f"{targets} = {self._global(op.kernel_for(_NUMPY, *others))}({inputs[0]})"
        else:
            yield f"{targets} = {self._global(op.kernel)}(xp, {operands})"
        for name, dtype in zip(outputs, op.output_dtypes, strict=True):
            wanted = self._global(dtype.numpy)
            yield f"if type({name}) is not ndarray or {name}.dtype is not {wanted}:"
            yield f"    {name} = asarray({name}, {wanted})"

    def _shape_check(self, node: Node, inputs: str) -> Iterator[str]:
        """The shape rule runs once for each key: what it sees of the inputs that can vary."""
        parts = []
        for position, value in enumerate(node.inputs):
            if not is_constant(value.node):
                name = self._names[value]
                parts.append(f"{name}.shape, ")
                if position in node.op.valued_positions:
                    parts.append(
                        f"{name}.tobytes() if {name}.size <= {MAX_FOLDED_SIZE} else None, "
                    )
        checked = _CheckedKeys(node.op)
        yield f"if (key := ({''.join(parts)})) not in {self._global(checked)}:"
        yield f"    {self._global(checked.check)}(key, {inputs})"


class _CheckedKeys(set[Hashable]):
    def __init__(self, op: Op) -> None:
        self._op = op

    def check(self, key: tuple[Any, ...], inputs: Sequence[Any]) -> None:
        result_types(self._op, inputs)
        if len(self) >= _MAX_SHAPES_PER_NODE:
            self.clear()
        if None not in key:
            self.add(key)


def _is_on_arrays_alone(op: Op) -> bool:
    kinds = {dtype.name for dtype in [*op.input_dtypes, *op.output_dtypes]}
    is_pure = op.effect is Effect.PURE and op.is_light and bool(op.output_dtypes)
    return is_pure and kinds.isdisjoint({"resource", "variant"})


def _listed(names: Sequence[str]) -> str:
    return f"[{', '.join(names)}]"
