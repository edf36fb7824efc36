"""Runs a graph as compiled regions with host regions between them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from ...graph.ir import Graph, Node
from ...graph.regions import is_constant, split
from ...ops.core.namespace import Namespace
from ..core.cancellation import stop_if_cancelled
from ..core.cost_model import LOOP_CALL, XLA_CALL, meter
from ..host.glue import OnHostIfTiny, is_glue
from ..host.interpreter import Runner
from ..host.unrolled import Unrolled
from ..xla.partition import host_reason, is_list_loop, shape_derived

# By a region's kind. The interpreter counts its own work.
_WORK_OF_A_CALL = {True: 0, False: XLA_CALL, None: LOOP_CALL}


class Stages:
    """`runner_of` is given each region for XLA, and the positions of the inputs to compile in."""

    def __init__(
        self,
        graph: Graph,
        obstacles: Collection[Node],
        static: Collection[int],
        runner_of: Callable[[Graph, list[int]], Runner],
        passes_lists: bool,
    ) -> None:
        self._graph = graph
        self._constants = {n.outputs[0]: n.op.attrs["value"] for n in graph.nodes if is_constant(n)}
        derived = shape_derived(graph, static)
        self._steps = []

        def is_on_host(node: Node) -> bool | None:
            if node in obstacles or host_reason(node, passes_lists):
                return True
            # A third kind. Apart from what stacks their lists, such loops serve for many lengths.
            return None if is_list_loop(node) else False

        self.regions = split(graph, is_on_host)
        for region in self.regions:
            known = [position for position, value in enumerate(region.inputs) if value in derived]
            run = Unrolled(region.body) if region.kind else runner_of(region.body, known)
            if not region.kind and graph.jit_compile is None and is_glue(region.body, known):
                run = OnHostIfTiny(region.body, run)
            self._steps.append((region, run))
        self._work = sum(_WORK_OF_A_CALL[region.kind] for region in self.regions)

    def __call__(self, xp: Namespace, arguments: Sequence[Any]) -> list[Any]:
        if meter.readers:
            meter.work += self._work
        values = self._constants | dict(zip(self._graph.parameters, arguments, strict=True))
        for region, run in self._steps:
            stop_if_cancelled()
            results = run(xp, list(map(values.__getitem__, region.inputs)))
            values.update(zip(region.outputs, results, strict=True))
        return [values[value] for value in self._graph.outputs]
