"""The compile policy: when a graph is interpreted rather than compiled."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from ...graph.ir import Graph
from ...graph.op import has_numpy_kernel
from ...graph.regions import is_constant
from ...ops.core.namespace import Namespace
from ...ops.core.ufuncs import ufunc_of
from ..core import cost_model
from ..core.cost_model import meter
from ..host.interpreter import Runner

# Inputs with more elements than this are compiled for at once.
SMALL_INPUT = 1 << 16
# In a host loop, so few nodes on so few elements take less time than a call into XLA does.
TINY_INPUT = 1 << 12
FEW_NODES = 8
# An integer argument with no more elements than this may be a count or a shape.
FEW_SIZES = 8
# A loop with lists is compiled at once for so many shapes, and for others when they prove hot.
FEW_SHAPES = 3


def is_trivial(graph: Graph, input_size: int) -> bool:
    ops = [node.op for node in graph.nodes if not is_constant(node)]
    if input_size > TINY_INPUT or len(ops) > FEW_NODES or graph.needs_group:
        return only_copies(graph)
    return all(has_numpy_kernel(op) and not op.functions for op in ops)


def only_copies(graph: Graph) -> bool:
    """Whether each result is one op's copy of some inputs, which XLA could not make any quicker."""
    nodes = list(itertools.filterfalse(is_constant, graph.nodes))
    given = {*graph.parameters, *(x.outputs[0] for x in filter(is_constant, graph.nodes))}
    return all(
        x.op.moves_data and has_numpy_kernel(x.op) and given.issuperset(x.inputs) for x in nodes
    )


def is_quicker_in_numpy(graph: Graph) -> bool:
    """Whether it is all ufuncs, which give XLA's bits and are done before XLA could be called."""
    arrays = [*graph.parameters, *graph.outputs]
    if not all(value.type.dtype.is_plain for value in arrays):
        return False
    budget = cost_model.XLA_CALL + cost_model.XLA_CALL_PER_ARRAY * len(arrays)
    for node in itertools.filterfalse(is_constant, graph.nodes):
        if ufunc_of(node.op) is None or node.is_bound_to_fail:
            return False
        sizes = [value.type.shape.num_elements() for value in [*node.inputs, *node.outputs]]
        if None in sizes or (budget := budget - cost_model.UFUNC - (sizes[-1] or 0)) < 0:
            return False
    return True


def possible_sizes(graph: Graph) -> list[int]:
    """The positions of the parameters whose values may decide shapes."""
    types = (value.type for value in graph.parameters)
    return [
        position
        for position, type_ in enumerate(types)
        if type_.dtype.is_integer and 0 < (type_.shape.num_elements() or 0) <= FEW_SIZES
    ]


class InterpretUntilHot:
    """Runs one shape without compiling for it, until that has cost as much as compiling."""

    def __init__(self, run: Runner, graph: Graph) -> None:
        self._run = run
        self._work_left = cost_model.COMPILATION + cost_model.COMPILATION_PER_NODE * graph.size

    @property
    def is_hot(self) -> bool:
        return self._work_left <= 0

    def __call__(self, xp: Namespace, arguments: Sequence[Any]) -> list[Any]:
        start = meter.work
        meter.readers += 1
        try:
            return self._run(xp, arguments)
        finally:
            meter.readers -= 1
            self._work_left -= cost_model.HOST_OP + meter.work - start
