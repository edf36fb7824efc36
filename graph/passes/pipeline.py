"""Runs passes in order, and checks the graph after each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .. import observers
from ..calls import with_functions
from ..errors import InternalError
from ..ir import Graph, Node
from ..util.collector import collector_paused
from ..verifier import verify_successor
from .rewriter import Editor, rewrite

Pass = Callable[[Graph], Graph]


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Named passes. What it makes of a graph is kept with that graph, so each runs once."""

    passes: dict[str, Pass]

    def optimize(self, graph: Graph) -> Graph:
        return graph if graph.is_optimized else graph.derived(_optimized, self)

    def stages(self, graph: Graph) -> list[tuple[str, Graph]]:
        """The graph as it was given and after each pass. The last is what `optimize` returns."""
        if graph.is_optimized:
            return [("optimized", graph)]
        stages = [("traced", graph), *self.steps(graph)]
        last = stages[-1][1]
        optimized = graph.remember(_mark(last), _optimized, self)
        return [stages[0], *((name, optimized if x is last else x) for name, x in stages[1:])]

    def steps(self, graph: Graph) -> Iterator[tuple[str, Graph]]:
        for name, run in self.passes.items():
            with observers.span("pass", name, function=graph.name, nodes=len(graph.nodes)):
                graph = _checked(name, run, graph)
            yield name, graph


def _optimized(graph: Graph, pipeline: Pipeline) -> Graph:
    result = graph
    for _, result in pipeline.steps(graph):  # noqa: B007  (only the last is kept alive)
        pass
    return _mark(result)


def _mark(graph: Graph) -> Graph:
    return graph.replace(is_optimized=True)


def _checked(name: str, run: Pass, graph: Graph) -> Graph:
    try:
        with collector_paused():  # A pass copies each node, and drops the copy at its end or never.
            result = run(graph)
        if not isinstance(result, Graph):
            raise TypeError(f"It returned {type(result).__name__}, not a graph.")
        if result is not graph:
            verify_successor(result, graph)
    except Exception as error:
        raise InternalError(f"The pass {name!r} failed on {graph.name}: {error}") from error
    return result


def within_functions(graph: Graph, change: Pass) -> Graph:
    """The graph with `change` applied to the functions of its branches, loops and calls."""

    def rebind(editor: Editor, node: Node) -> Any:
        return editor.replace_op(with_functions(node.op, change)) if node.op.functions else None

    return rewrite(graph, rebind) if graph.callees else graph
