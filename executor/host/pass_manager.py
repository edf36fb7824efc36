"""The passes that every function goes through before it is placed and run."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping

from ...graph.errors import AlreadyExistsError, NotFoundError
from ...graph.ir import Graph
from ...graph.passes.constant_folding import fold_constants
from ...graph.passes.control_edges import drop_implied_edges
from ...graph.passes.cse import merge_common
from ...graph.passes.dce import prune, sweep
from ...graph.passes.inlining import inline
from ...graph.passes.load_forwarding import reuse_reads
from ...graph.passes.loop_lists import drop_unused_lists
from ...graph.passes.pipeline import Pass, Pipeline, within_functions
from ...graph.passes.simplify import simplify
from ...graph.util.forking import new_lock
from ...ops.core.partial_eval import evaluate
from ..core.plan_cache import invalidate_plans


def optimize(graph: Graph) -> Graph:
    """The graph after the passes that are on now."""
    return current.optimize(graph)


def stages(graph: Graph) -> list[tuple[str, Graph]]:
    """The graph as it was traced and after each pass, with the pass's name."""
    return current.stages(graph)


def runnable(graph: Graph) -> Graph:
    """The graph that is run in place of this one."""
    return current.optimize(graph).finalized()


BUILT_IN = Pipeline(
    {
        "inline": inline,
        "prune": prune,
        "bodies": functools.partial(within_functions, change=optimize),
        "fold": functools.partial(fold_constants, evaluate=evaluate),
        "simplify": simplify,
        "reuse_reads": reuse_reads,
        "merge_common": merge_common,
        "sweep": lambda graph: drop_unused_lists(sweep(graph)),
        "control_edges": drop_implied_edges,
    }
)
# Read it as `pass_manager.current`. A change makes a new one, so that it can be a cache's key.
current = BUILT_IN

_lock = new_lock()
_known: dict[str, Pass] = dict(BUILT_IN.passes)
_off: frozenset[str] = frozenset()


def pass_states() -> dict[str, bool]:
    """Each pass's name, in running order, and whether it is on."""
    with _lock:
        return {name: name not in _off for name in _known}


def switch_passes(states: Mapping[str, bool]) -> None:
    with _lock:
        _require(states)
        _install(_known, {name for name in _known if not states.get(name, name not in _off)})


def add_pass(name: str, run: Pass, before: str) -> None:
    with _lock:
        _require([before])
        if name in _known:
            raise AlreadyExistsError(f"A pass named {name!r} is already registered.")
        entries = list(_known.items())
        entries.insert(list(_known).index(before), (name, run))
        _install(dict(entries), _off)


def remove_pass(name: str) -> None:
    with _lock:
        if name not in _known or name in BUILT_IN.passes:
            raise NotFoundError(f"No pass of your own is named {name!r}.")
        _install({other: run for other, run in _known.items() if other != name}, _off - {name})


def _require(names: Collection[str]) -> None:
    if unknown := [name for name in names if name not in _known]:
        raise NotFoundError(f"No pass is named {unknown[0]!r}. They are: {', '.join(_known)}.")


def _install(known: dict[str, Pass], off: Collection[str]) -> None:
    global _known, _off, current
    _known, _off = known, frozenset(off)
    passes = {name: run for name, run in known.items() if name not in _off}
    if passes != current.passes:
        current = BUILT_IN if passes == BUILT_IN.passes else Pipeline(passes)
        invalidate_plans()
