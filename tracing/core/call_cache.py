"""The call cache of every kind of function: decorated, concrete, loaded and restored."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ...executor.core.plan_cache import Plan
from ...executor.core.tensor import LocalTensor, Tensor
from ...executor.core.thread_state import thread
from ...graph.device_names import ANYWHERE
from ...graph.error_context import at_line
from ...graph.errors import OpError
from ...graph.evaluation import Picker, picker
from ...graph.locations import user_location
from ...graph.op import Op
from ..guards.checks import Guards, Live
from ..guards.recorder import current
from . import engines
from .deferred_errors import raise_deferred

MAX_CALLS = 1024
_NOTHING: Live = (((), ()),)

# Whether decorated functions run as plain Python. Read it as `call_cache.runs_eagerly`.
runs_eagerly = False


class FlatFunction(NamedTuple):
    """A call op, the tensors that follow the arguments, and what gives results their structure."""

    op: Op
    captures: Sequence[Tensor]
    unflatten: Callable[[Iterator[Tensor]], Any]
    # The user's errors that some of its checks stand for.
    deferred: Mapping[str, BaseException] = {}
    # Those of the captures that no guard leads to, if not all.
    unguarded: Sequence[Tensor] | None = None

    def call(self, tensors: Sequence[Tensor]) -> Any:
        if (recorder := current.recorder) is not None:
            for tensor in self.captures if self.unguarded is None else self.unguarded:
                recorder.pin(tensor)
            for text, error in () if recorder.is_final else self.deferred.items():
                recorder.defer(text, error)
        try:
            outputs = thread.context.apply(self.op, [*tensors, *self.captures])
        except OpError as failure:
            raise_deferred(failure, self.deferred)
            raise
        return self.unflatten(iter(outputs))


class GuardedFunction(Protocol):
    """A trace of a decorated function."""

    guards: Guards
    # Whether a call needs nothing from the guards but their answer.
    is_static: bool

    def bind(self, live: Live) -> FlatFunction:
        """The function for one call, given what its guards have found."""


class CachedCall:
    """What a key leads to. It is good for as long as its guards hold."""

    __slots__ = ("_function", "_guarded", "_planned", "_reorder", "guards")

    def __init__(
        self, function: FlatFunction, guarded: GuardedFunction | None, reorder: Picker | None
    ):
        self.guards = None if guarded is None else guarded.guards
        self._function = function
        self._guarded = guarded
        self._reorder = reorder
        # The epoch of a device's plan cache, and this call's plan on that device if it has one.
        self._planned: tuple[object, Plan | None] = None, None

    def run(self, tensors: Sequence[Any], live: Live) -> Any:
        if self._reorder is not None:
            tensors = self._reorder(tensors)
        context, function, guarded = thread.context, self._function, self._guarded
        varying = tensors
        if guarded is not None and not (guarded.is_static and current.recorder is None):
            function = guarded.bind(live)
            if function.captures is not self._function.captures:
                varying = [*tensors, *function.captures]
        device = context.planning_device
        if device is None or thread.interceptors or thread.device is not ANYWHERE:
            return function.call(tensors)
        for tensor in varying:
            if type(tensor) is not LocalTensor or tensor.runtime_device is not device:
                return function.call(tensors)
        captures = function.captures
        inputs = [*tensors, *captures] if captures else tensors
        epoch, plan = self._planned
        if epoch is not device.plans.epoch:
            epoch, plan = self._planned = device.plans.epoch, context.plan(function.op, inputs)
        if plan is None:
            return function.call(tensors)
        try:
            outputs = plan(inputs)
        except OpError as error:
            at_line(error, user_location())
            raise_deferred(error, function.deferred)
            raise
        return function.unflatten(iter(outputs))


class CallCache(dict[Hashable, CachedCall]):
    __slots__ = ("count",)

    def __init__(self) -> None:
        # How many calls there have been, whether or not it had them.
        self.count = 0

    def remember(
        self,
        key: Hashable,
        function: FlatFunction,
        guarded: GuardedFunction | None = None,
        reorder: Picker | None = None,
    ) -> None:
        if len(self) >= MAX_CALLS:
            self.clear()
        self[key] = CachedCall(function, guarded, reorder)


class TensorCall(NamedTuple):
    """A call whose arguments are all local tensors, by position or by keyword."""

    key: Hashable
    tensors: Sequence[Tensor]
    has_keywords: bool

    def remember(
        self,
        cache: CallCache,
        function: FlatFunction,
        fed: Sequence[Tensor],
        guarded: GuardedFunction | None = None,
    ) -> bool:
        """Cache it, if it is clear which of its tensors became which of those that were fed."""
        given, wanted = list(map(id, self.tensors)), list(map(id, fed))
        is_ambiguous = len(set(given)) < len(given)
        if given == wanted and not (is_ambiguous and self.has_keywords):
            cache.remember(self.key, function, guarded)
        elif sorted(given) == sorted(wanted) and not is_ambiguous:
            cache.remember(self.key, function, guarded, picker(list(map(given.index, wanted))))
        else:
            return False
        return True


class CachingCallable:
    """Answers from its cache a call that passes only tensors, as most do."""

    @functools.cached_property
    def _calls(self) -> CallCache:
        return CallCache()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        key: tuple[Any, ...] = (engines.selected, runs_eagerly)
        tensors = args
        if kwargs:
            key, tensors = (*key, *kwargs), (*args, *kwargs.values())
        for tensor in tensors:
            if type(tensor) is not LocalTensor:
                return self._call_uncached(args, kwargs, None)
            key += tensor.spec
        calls = self._calls
        call = calls.get(key)
        if call is not None and (
            live := _NOTHING if call.guards is None else call.guards.hold((), tensors)
        ):
            calls.count += 1
            return call.run(tensors, live)
        return self._call_uncached(args, kwargs, TensorCall(key, tensors, bool(kwargs)))

    def _call_uncached(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], call: TensorCall | None
    ) -> Any:
        function, fed = self._resolve(args, kwargs)
        if call is not None:
            call.remember(self._calls, function, fed)
        return function.call(fed)

    def _resolve(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> tuple[FlatFunction, Sequence[Tensor]]:
        """The function that answers a call, and the tensors to feed it. It checks the arguments."""
        raise NotImplementedError
