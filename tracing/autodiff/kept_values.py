"""Common subexpression elimination across a function and its backward function.

A backward function recomputes what it needs from the forward one's inputs. Within one graph the
passes merge the two. Between two calls, one must return those values and the other take them.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from ...executor.xla.partition import shape_derived
from ...graph import dtypes
from ...graph.ir import Graph, Node, Value
from ...graph.op import Effect, Role
from ...graph.passes.cse import op_key
from ...graph.passes.dce import prune
from ...graph.passes.inlining import inline
from ...graph.passes.loop_lists import drop_unused_lists
from ...graph.passes.pipeline import within_functions
from ...graph.passes.rewriter import finish_copy, start_copy


class KeptValues:
    """`forward` is the graph with further results: the values that the `expected` backward uses.

    A backward function's first parameters are the graph's own, then its results from `width` on.
    Any other backward function uses those of the values that it can, and recomputes the rest.
    """

    def __init__(self, graph: Graph, width: int, expected: Graph) -> None:
        graph = prune(inline(graph))
        self._backward: dict[Graph, Graph] = {}
        self._nodes: dict[Hashable, Node] = {}
        same = self._number(graph, {x: x for x in graph.parameters}, is_forward=True)
        results = [same[value] for value in graph.outputs]
        self._given = [*graph.parameters, *results[width:]]
        candidates = [x for x in _worth_keeping(graph) if same[x] is x and x not in self._given]
        trial = self._taking(expected, candidates)
        used = {*trial.outputs, *(value for node in trial.nodes for value in node.inputs)}
        offered = trial.parameters[len(expected.parameters) :]
        self._kept = [x for x, taken in zip(candidates, offered, strict=True) if taken in used]
        more = [value for value in self._kept if value not in results]
        self.forward = graph.replace(outputs=[*graph.outputs, *more])
        position = {value: i for i, value in enumerate([*results, *more])}
        self.positions = [position[value] for value in self._kept]

    def backward(self, graph: Graph) -> Graph:
        """The function with further parameters, for the results of `forward` at `positions`."""
        if graph not in self._backward:
            self._backward[graph] = self._taking(graph, self._kept)
        return self._backward[graph]

    def _taking(self, graph: Graph, kept: Sequence[Value]) -> Graph:
        graph = prune(inline(graph))
        same = self._number(graph, dict(zip(graph.parameters, self._given, strict=False)))
        builder, copies = start_copy(graph)
        taken = {value: builder.parameter(value.type.forget_value(), "kept") for value in kept}
        for node in graph.nodes:
            builder.copy([node], copies)
            copies.update({x: taken[same[x]] for x in node.outputs if same[x] in taken})
        return _stripped(finish_copy(graph, builder, [copies[value] for value in graph.outputs]))

    def _number(
        self, graph: Graph, known: Mapping[Value, Value], is_forward: bool = False
    ) -> dict[Value, Value]:
        """For each value, the first that is sure to equal it in the forward graph, or itself."""
        same = {value: known.get(value, value) for value in graph.parameters}
        for node in graph.nodes:
            inputs, equal = [same[value] for value in node.inputs], node.outputs
            if node.op.ir_role is Role.IDENTITY and len(inputs) == 1:
                equal = inputs
            elif (key := op_key(node.op)) is not None:
                find = self._nodes.setdefault if is_forward else self._nodes.get
                equal = find((key, *inputs), node).outputs
            same.update(zip(node.outputs, equal, strict=True))
        return same


def _stripped(graph: Graph) -> Graph:
    """The graph with no use of a value that makes no difference, even within a loop."""
    return drop_unused_lists(within_functions(prune(inline(graph)), _stripped))


def _worth_keeping(graph: Graph) -> list[Value]:
    """Not what follows from constants and shapes, which the compiler must be able to work out."""
    settled = shape_derived(graph, ())
    found = []
    for node in graph.nodes:
        if node.op.effect is Effect.PURE and not node.op.functions:
            settled.update(node.outputs if settled.issuperset(node.inputs) else ())
        found += [x for x in node.outputs if x not in settled and x.type.value is None]
    return [value for value in found if value.type.dtype is not dtypes.resource]
