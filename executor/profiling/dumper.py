"""Turns events into the files of a dump, wherever those are to go."""

from __future__ import annotations

import contextlib
import functools
import itertools
import logging
import re
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from ...graph import observers
from ...graph.dumps import Placement, as_html, as_text
from ...graph.ir import Graph, Node
from ...graph.regions import is_constant
from ...graph.util.forking import new_lock
from ..host.pass_manager import optimize, stages
from ..runtime.events import Divided, Event, Lowered, Partitioned
from ..runtime.region_dumps import inner_placements, placements_in
from ..xla.partition import host_reason
from ..xla.xla_text import stablehlo_text

logger = logging.getLogger("funcgraph")

# A file's name and its text.
File = tuple[str, str]


def shown_name(name: str) -> str:
    """A worker knows a function by its stored name, and users by the stem of that."""
    return re.sub(r"__inference_(.+?)_[0-9a-f]{16}", r"\1", name)


class Section(NamedTuple):
    """Files that make one line of the index, under the function that has this number."""

    number: int
    function: str
    title: str
    files: list[File]


class Dumper(observers.Observer):
    """Hands sections to `store`: first a function's passes, then each new way of running it."""

    def __init__(self, store: Callable[[Section], None]) -> None:
        self._store = store
        self._numbers = itertools.count()
        # Each function's number, and the outlines of what has been dumped for it.
        self._seen: weakref.WeakKeyDictionary[Graph, tuple[int, set[Hashable]]]
        self._seen = weakref.WeakKeyDictionary()
        self._lock = new_lock()

    def on_event(self, event: object) -> None:
        if not isinstance(event, Event):
            return
        function, outline = event.function, _outline(event)
        with self._lock:
            if is_first := function not in self._seen:
                self._seen[function] = next(self._numbers), set()
            number, outlines = self._seen[function]
            is_new = outline not in outlines
            outlines.add(outline)
        if is_first:
            # The result is kept, so a profile must see this run. A failure is reported below.
            with contextlib.suppress(Exception):
                optimize(function)
            self._dump(number, function, "Passes", _passes(function))
        match event:
            case Partitioned() if is_new:
                self._dump(number, function, "Device partitions", _partitions(event))
            case Divided() if is_new:
                self._dump(number, function, f"Regions of {event.graph.name}", _regions(event))
            case Lowered():
                self._dump(number, function, f"StableHLO of {event.graph.name}", _module(event))

    def _dump(self, number: int, function: Graph, title: str, files: Iterator[File]) -> None:
        """Store as many of the files as can be made."""
        section = Section(number, shown_name(function.name), shown_name(title), [])
        try:
            with observers.reporting_to(()):  # The passes run again here, but only to be shown.
                try:
                    for file in files:
                        section.files.append(file)
                finally:
                    self._store(section)
        except Exception as error:
            logger.warning("The dump of %s is incomplete: %s", function.name, error)


def _outline(event: Event) -> Hashable:
    """What tells one way of running a function from another."""
    match event:
        case Partitioned():
            return tuple((part.kind, len(part.nodes)) for part in event.parts)
        case Divided():
            kinds = tuple(region.kind for region in event.regions)
            return event.graph.name, kinds, event.reason, event.obstacle and event.obstacle.name
    return None


def _passes(function: Graph) -> Iterator[File]:
    write = functools.cache(as_text)  # A pass that changes nothing returns the same graph.
    first = "optimized" if function.is_optimized else "traced"
    yield f"00-{first}.txt", write(function)  # Even if a pass is about to fail.
    graphs = stages(function)
    for number, (name, graph) in enumerate(graphs[1:], 1):
        yield f"{number:02}-{name}.txt", write(graph)
    yield "passes.html", as_html(graphs, placements_in([graph for _, graph in graphs]))


def _partitions(event: Partitioned) -> Iterator[File]:
    texts = []
    placed: dict[Node, Placement] = {}
    for part in event.parts:
        device = "several devices" if part.kind is None else str(part.kind)
        texts.append(f"# {part.body.name} runs on {device}\n{as_text(part.body)}")
        placed |= dict.fromkeys(part.nodes, Placement(region=part.body.name, device=device))
    yield "partitions.txt", "\n".join(texts)
    yield "partitions.html", as_html([("partitions", event.graph)], placed)


def _regions(event: Divided) -> Iterator[File]:
    texts, placed = [], {}
    for index, region in enumerate(event.regions):
        lines = [f"# {region.body.name} {'runs on the host' if region.kind else 'is compiled'}"]
        label = f"{'host' if region.kind else 'compiled'} {index}"
        for node in region.nodes:
            reason = _reason(node, event) if region.kind and not is_constant(node) else None
            placed[node] = Placement(region=label, host_reason=reason)
            if reason:
                placed |= inner_placements(node)
                lines.append("#   " + " ".join(f"{node.name} ({node.op.name}): {reason}".split()))
        texts.append("\n".join([*lines, as_text(region.body)]))
    yield "regions.txt", "\n".join(texts)
    if len(event.regions) > 1:
        yield "regions.html", as_html([("regions", event.graph)], placed)


def _reason(node: Node, event: Divided) -> str:
    return event.reason if node is event.obstacle else host_reason(node) or event.reason


def _module(event: Lowered) -> Iterator[File]:
    yield "stablehlo.mlir", stablehlo_text(event.lowered)
