"""Makes the trace for a call that has none, and a second one if the first creates variables."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

from ...executor.core.tensor import Tensor
from ...graph.locations import user_location
from ...graph.shapes import Shape
from ...graph.types import TensorType
from ..autograph.mode import converting
from ..core import engines
from ..core.random_ops import RandomOps
from ..guards.checks import Live
from ..guards.recorder import Recorder, Restart, Speculation, current
from . import first_call
from .given_arguments import Request
from .recording import Recording
from .retracing import Difference, Signature
from .trace import Trace
from .trace_cache import Key, TraceCache, family_of


class Tracer:
    """The cache's lock is held for as long as one of these is at work."""

    def __init__(
        self, name: str, autograph: bool, cache: TraceCache, key: Key, request: Request
    ) -> None:
        self._name = name
        self._autograph = autograph
        self._cache = cache
        self._request = request
        shapes = [x.shape for x in request.inputs]
        self._key = (
            *key[:2],
            *((dtype, shape.dims) for (dtype, _), shape in zip(key[2:], shapes, strict=True)),
        )
        leaves = request.parameters.named_leaves(request.arguments)
        self._signature = Signature(
            engines.selected, leaves, (TensorType(dtype, Shape(dims)) for dtype, dims in key[2:])
        )
        self._differences = cache.explain_miss(key, (request.held, request.fed), self._signature)
        self._may_create = cache.count == 0 or cache.has_traced(key)

    def for_call(self, fed: Sequence[Tensor]) -> tuple[Trace, Callable[[], Any]]:
        """The trace to remember, and what gives the call's result once the lock is free."""
        first = self._first(is_call=True)
        if first.error is not None or not first.recorder.variables_created:
            return first.trace, functools.partial(first.first_call().call, fed)
        # Other threads must not see the variables before this call has done its writes.
        if any(effect.is_outstanding for effect in first.trace.effects):
            result = first.first_call().call(fed)
            return (self._second(first) or first).trace, lambda: result
        second = self._second(first)
        if second is not None and first_call.compute_the_same(first.trace.flat, second.trace.flat):
            flat = first.trace.flat._replace(
                op=second.trace.flat.op, captures=second.trace.flat.captures
            )
            return second.trace, functools.partial(first.first_call(flat).call, fed)
        result = first.first_call().call(fed)
        return (second or first).trace, lambda: result

    def for_graph(self) -> tuple[Trace, Live]:
        """The trace for `get_concrete_function`, which makes no call."""
        first = self._first(is_call=False)
        if first.error is not None:
            raise first.error
        if not first.recorder.variables_created:
            if current.recorder is None:
                first.effects.undo(only_if_read=True)
            return first.trace, first.live
        second = self._second(first, is_speculative=False)
        assert second is not None
        if first_call.count_effects(first.trace.flat) > first_call.count_effects(second.trace.flat):
            raise ValueError(
                f"{self._name}() has effects beside creating its variables, which only a call "
                f"can have. Call it once, before you ask for its graph.\n  at {user_location()}"
            )
        return second.trace, second.live

    def _first(self, is_call: bool) -> Recording:
        cache = self._cache
        recording = self._record(is_speculative=False)
        if recording.recorder.variables_created and not self._may_create:
            raise self._creates_again()
        if current.recorder is not None:
            recording.pass_on(current.recorder)
        self._add(recording)
        if self._differences:
            cache.history.record(self._differences)
            if is_call:
                cache.history.warn_if_frequent(
                    self._name, cache.call_cache.count, self._differences
                )
        return recording

    def _second(self, first: Recording, is_speculative: bool = True) -> Recording | None:
        """What the function does once its variables exist, or None if that must wait for a call."""
        try:
            second = self._record(is_speculative)
        except (Speculation, Exception):  # If the next call fails, that is for it to say.
            if not is_speculative:
                raise
            return None
        second.effects.undo()
        if second.recorder.variables_created:
            raise self._creates_again()
        lazy = first.recorder.built_lazily
        for key in lazy.keys() & second.recorder.merged:
            raise ValueError(
                f"{self._name}() creates a variable under a tensor condition, beside a change that "
                f"each call makes. Create the variable before.\n  at {lazy[key]}"
            )
        self._cache.history.record([Difference("the first trace created variables")])
        self._add(second)
        return second

    def _creates_again(self) -> Exception:
        return ValueError(
            f"{self._name}() creates a variable on a call other than its first. Create it outside, "
            f"or only once: `if self.v is None: self.v = fg.Variable(...)`.\n  at {user_location()}"
        )

    def _record(self, is_speculative: bool) -> Recording:
        cache, attempt = self._cache, (threading.get_ident(), self._key)
        if attempt in cache.in_progress:
            raise RecursionError(
                f"{self._name}() calls itself with the same signature, so its trace would never "
                f"end. Use a loop.\n  at {user_location()}"
            )
        cache.in_progress.append(attempt)
        known_state: set[Any] = set()
        try:
            while True:
                with contextlib.suppress(Restart), converting(self._autograph):
                    recording = self._attempt(is_speculative, known_state)
                    break
        finally:
            cache.in_progress.pop()
        cache.count += 1
        return recording

    def _attempt(self, is_speculative: bool, known_state: set[Any]) -> Recording:
        context, outer = engines.new_trace(self._name), current.recorder
        context.random_ops = RandomOps(self._cache.random_ops(self._key), context.random_ops)
        is_speculative |= outer is not None and outer.is_speculative
        recorder = Recorder(self._cache.varying, is_speculative)
        recorder.known_state = known_state
        return Recording(self._request, context, recorder)

    def _add(self, recording: Recording) -> None:
        trace, recorder = recording.trace, recording.recorder
        trace.family, trace.signature = family_of(self._key), self._signature
        trace.shapes = [x.shape for x in self._request.inputs]
        is_reusable = not (recorder.volatility or recorder.variables_created)
        if recording.error is None:
            self._cache.add(self._key, trace, is_reusable, recorder.volatility)
