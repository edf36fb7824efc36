"""Writes a graph of ufuncs as a Python function, with a line for each node."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

import numpy as np

from ...graph import observers
from ...graph.ir import Graph, Value
from ...graph.regions import is_constant
from ...ops.core.namespace import QUIET_NUMPY, Namespace
from ...ops.core.ufuncs import ufunc_of
from ..core.cost_model import meter
from .interpreter import interpret, on_host


class StraightLine:
    """Runs a graph whose shapes are all known and sound, so that nothing is left to check."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # It takes NumPy arrays and gives a list of them. Call it in a copy of QUIET_NUMPY.
        self.code = _generate(graph)

    def __call__(self, xp: Namespace, arguments: Sequence[Any]) -> list[Any]:
        if observers.is_timing or meter.readers:
            return interpret(self._graph, xp, arguments)
        return QUIET_NUMPY.copy().run(self.code, *map(on_host, arguments))


def _generate(graph: Graph) -> Callable[..., list[Any]]:
    name = {node.outputs[0]: f"v{at}" for at, node in enumerate(graph.nodes_with_parameters())}
    scope: dict[str, Any] = {"asarray": np.asarray}

    def listed(values: Sequence[Value]) -> str:
        return ", ".join(name[value] for value in values)

    lines = [f"def run({listed(graph.parameters)}):"]
    for node in graph.nodes:
        (value,) = node.outputs
        if is_constant(node):
            scope[name[value]] = node.op.attrs["value"]
            continue
        scope[node.op.name] = ufunc_of(node.op)
        call = f"{node.op.name}({listed(node.inputs)})"
        # For a result with no axes, a ufunc gives one of NumPy's scalars.
        lines.append(f"    {name[value]} = {call if value.type.shape.rank else f'asarray({call})'}")
    lines.append(f"    return [{listed(graph.outputs)}]")
    exec(_compiled("\n".join(lines)), scope)
    return scope.pop("run")  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=256)
def _compiled(source: str) -> CodeType:
    """The traces for each value of a Python number have one source."""
    return compile(source, "<straight-line code>", "exec")
