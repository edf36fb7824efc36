"""The formats in which a function can be dumped."""

from __future__ import annotations

from collections.abc import Sequence

from ...graph import dumps
from ...graph.errors import InvalidArgumentError
from ...graph.ir import Graph
from ..core.tensor import Tensor
from ..host import pass_manager
from . import region_dumps, xla_dumps

_OF_ONE_GRAPH = {
    "text": dumps.as_text,
    "pbtxt": dumps.as_pbtxt,
    "dot": dumps.as_dot,
    "svg": dumps.as_svg,
}
_OF_COMPILED_CODE = {"stablehlo": xla_dumps.as_stablehlo, "hlo": xla_dumps.as_hlo}
FORMATS = [*_OF_ONE_GRAPH, "html", *_OF_COMPILED_CODE]


def dump(graph: Graph, captures: Sequence[Tensor], format: str, optimized: bool) -> str:
    """The function in one of `FORMATS`."""
    if format not in FORMATS:
        raise InvalidArgumentError(
            f"Unknown dump format {format!r}. The formats are {', '.join(FORMATS)}."
        )
    if format in _OF_COMPILED_CODE:
        return _OF_COMPILED_CODE[format](graph, captures)
    if format == "html":
        return _viewer(graph, optimized)
    return _OF_ONE_GRAPH[format](pass_manager.runnable(graph) if optimized else graph)


def _viewer(graph: Graph, optimized: bool) -> str:
    stages = pass_manager.stages(graph)
    placements = region_dumps.placements_in([graph for _, graph in stages])
    last = stages[-1][1].finalized()
    if last is not stages[-1][1]:
        stages = [*stages, ("finalize", last)]
        placements |= region_dumps.placements(last)
    return dumps.as_html(stages, placements, opens_at=-1 if optimized else 0)
