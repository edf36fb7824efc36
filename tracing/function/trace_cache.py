"""The traces of one function."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from ...executor.composite.type_spec import TypeSpec
from ...graph.op import Op
from ...graph.shapes import Shape
from ..core.call_cache import CallCache
from ..core.concrete import inputs_of
from ..guards.checks import Guards, Live
from ..guards.guard_graph import Passed
from ..signature import nest
from ..signature.arguments import Arguments, identities_in
from .retracing import FOR_VOLATILE, Difference, History, Signature, guard_differences
from .trace import Trace
from .trace_lock import TraceLock

MAX_TRACES = 128

# The engine, all of the arguments but their tensors, then each tensor's dtype and sizes.
Key = tuple[Any, ...]


def shapes_in(key: Key) -> list[Shape]:
    return [Shape(dims) for _, dims in key[2:]]


def family_of(key: Key) -> Hashable:
    """What keys that differ only in shapes have in common."""
    return key[:2], tuple(dtype for dtype, _ in key[2:])


class _Use(NamedTuple):
    """A key that has been traced. It outlasts traces that are out of date."""

    arguments: Arguments
    watchers: list[weakref.ref[Any]]


class _Past(NamedTuple):
    """What is left of a trace that was dropped or never kept, to explain the next."""

    family: Hashable
    shapes: Sequence[Shape]
    signature: Signature
    guards: Guards
    volatility: str | None


class TraceCache:
    """Finds the trace that fits a call. Hold `lock` for all but a look in `call_cache`."""

    def __init__(self) -> None:
        self.lock = TraceLock()
        self.count = 0
        self.lineage = object()
        self.history = History()
        self.in_progress: list[tuple[int, Key]] = []
        # The labels of tensors and arrays that were built into a graph, and then changed.
        self.varying: frozenset[str] = frozenset()
        self._traces: dict[Trace, None] = {}  # The least recently found comes first.
        self._uses: dict[Key, _Use] = {}
        self._random_ops: dict[Hashable, list[Op]] = {}
        self._composite_specs: dict[int, TypeSpec] = {}
        self._latest: _Past | None = None
        _CACHES.add(self)

    @functools.cached_property
    def call_cache(self) -> CallCache:
        """The trace that each recent call led to."""
        return CallCache()

    def __contains__(self, trace: Trace) -> bool:
        return trace in self._traces

    def find(
        self, key: Key, held: Sequence[Any], fed: Sequence[Any], exact: bool
    ) -> tuple[Trace, Live] | None:
        """The valid trace for these shapes or, unless `exact`, the narrowest that covers them."""
        wanted = shapes_in(key)
        best: tuple[Trace, Live] | None = None
        for trace in self._family(key):
            fits = trace.shapes == wanted if exact else _covers(trace.shapes, wanted)
            is_better = fits and (best is None or _covers(best[0].shapes, trace.shapes))
            if is_better and (live := trace.guards.hold(held, fed)):
                best = trace, live
        if best is not None and self._traces.pop(best[0], True) is None:
            self._traces[best[0]] = None
        return best

    def uses(self) -> list[tuple[Arguments, Trace | None]]:
        """The arguments of each key, as specs, and its latest trace if that is up to date."""
        found = []
        for key, use in list(self._uses.items()):
            traces = [x for x in self._family(key) if x.shapes == shapes_in(key)]
            traces = [x for x in traces if not x.guards.expects_aliased_arguments]
            found.append(
                (
                    use.arguments,
                    next((x for x in reversed(traces) if not x.guards.changes(None)), None),
                )
            )
        return found

    def has_traced(self, key: Key) -> bool:
        family = family_of(key)
        return any(family_of(other) == family for other in list(self._uses))

    def _family(self, key: Key) -> list[Trace]:
        family = family_of(key)
        return [trace for trace in list(self._traces) if trace.family == family]

    def relaxed_shapes(self, key: Key) -> list[Shape]:
        """Shapes that cover this call and every earlier one of its family."""
        relaxed = shapes_in(key)
        for trace in self._family(key):
            relaxed = list(map(Shape.most_specific_compatible_shape, relaxed, trace.shapes))
        return relaxed

    def relaxed_composite(self, position: int, leaf: Any) -> Any:
        """A composite argument, under a spec that covers the earlier ones at this position."""
        if not nest.is_composite(leaf):
            return leaf
        spec = nest.spec_of(leaf)
        earlier = self._composite_specs.get(position, spec)
        joined = self._composite_specs[position] = (
            earlier.most_specific_common_supertype([spec]) or spec
        )
        if joined == spec or leaf._is_mutable:
            return leaf
        return nest.disassembled(joined, iter(nest.flatten(leaf)))

    def random_ops(self, key: Key) -> list[Op]:
        """Those of the traces that differ from this one only in Python state and floats."""
        if len(self._random_ops) > MAX_TRACES:
            del self._random_ops[next(iter(self._random_ops))]
        return self._random_ops.setdefault(_without_floats(key), [])

    def explain_miss(self, key: Key, passed: Passed, signature: Signature) -> list[Difference]:
        """How a call differs from the trace that comes closest, or else from the latest."""
        if self._latest is None:
            return []
        family, wanted = family_of(key), shapes_in(key)
        candidates, is_explained = [], False
        earlier: list[Trace | _Past] = [self._latest, *reversed(list(self._traces))]
        for trace in earlier:
            if is_explained and not trace.guards.has_feedable:
                continue  # None comes closer than by one difference.
            is_related = trace.family == family
            changes = trace.guards.changes(passed if is_related else None)
            differences = guard_differences(changes)
            if isinstance(trace, _Past) and trace.volatility:
                differences = [Difference(trace.volatility, FOR_VOLATILE)]
            is_covered = is_related and _covers(trace.shapes, wanted)
            if is_covered and not differences and trace.guards.depends_on_aliasing:
                differences = [Difference("other tensors are one and the same")]
            if not (is_covered and differences):
                assert trace.signature is not None
                differences[:0] = trace.signature.differences(signature)
            candidates.append(differences)
            is_explained |= len(differences) == 1
            if labels := {change.label for change in changes if change.could_be_fed}:
                self.varying |= labels
                if isinstance(trace, Trace):
                    self._drop(trace)  # It holds contents that are not likely to come back.
        otherwise = "the arguments' structure has changed, or the earlier trace was not kept"
        return min(filter(None, candidates), key=len, default=[Difference(otherwise)])

    def add(self, key: Key, trace: Trace, is_reusable: bool, volatility: str | None) -> None:
        """`key` has the shapes of the trace."""
        assert trace.signature is not None
        self._latest = _Past(trace.family, trace.shapes, trace.signature, trace.guards, volatility)
        if trace.can_be_kept:
            self._note_use(key, trace)
        if not (is_reusable and trace.can_be_kept):
            trace.guards.release()
            return
        if len(self._traces) >= MAX_TRACES:
            self._drop(next(iter(list(self._traces))))
        if not all(shape.is_fully_defined() for shape in trace.shapes):
            self.call_cache.clear()  # It may be narrower than the trace that they lead to.
        self._traces[trace] = None
        trace.guards.activate(functools.partial(_evict, weakref.ref(self), weakref.ref(trace)))

    def _note_use(self, key: Key, trace: Trace) -> None:
        forget = functools.partial(_forget, weakref.ref(self), key)
        targets = [identity.target for identity in identities_in(key)]
        watchers = [weakref.ref(x(), forget) for x in targets if isinstance(x, weakref.ref)]
        self._uses.pop(key, None)
        if len(self._uses) >= MAX_TRACES:
            kept = {(x.family, *(shape.dims for shape in x.shapes)) for x in list(self._traces)}
            unused = (
                k
                for k in list(self._uses)
                if (family_of(k), *(dims for _, dims in k[2:])) not in kept
            )
            self._uses.pop(next(unused, ()), None)
        self._uses[key] = _Use(inputs_of(trace.function), watchers)

    def _drop(self, trace: Trace) -> None:
        self._traces.pop(trace, None)
        self.call_cache.clear()
        trace.guards.release()


_CACHES: weakref.WeakSet[TraceCache] = weakref.WeakSet()


def drop_all_traces() -> None:
    """For a change to what operators mean, on which every trace depends."""
    for cache in list(_CACHES):
        for trace in list(cache._traces):
            cache._drop(trace)


def _covers(wide: Sequence[Shape], narrow: Sequence[Shape]) -> bool:
    return all(map(Shape.is_subtype_of, narrow, wide))


def _without_floats(key: Any) -> Hashable:
    if type(key) is not tuple:
        return key  # type: ignore[no-any-return]
    return float if key and key[0] is float else tuple(map(_without_floats, key))


# These two run when an object dies, in any thread.
def _evict(cache_ref: weakref.ref[TraceCache], trace_ref: weakref.ref[Trace]) -> None:
    if (cache := cache_ref()) is not None and (trace := trace_ref()) is not None:
        cache._drop(trace)


def _forget(cache_ref: weakref.ref[TraceCache], key: Key, dead: object) -> None:
    if (cache := cache_ref()) is not None:
        cache._uses.pop(key, None)
