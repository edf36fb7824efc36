"""Where every layer reports what it does: spans for profiles, and events for dump folders."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from .util.forking import new_lock

Category = Literal[
    "trace", "pass", "compile", "function", "xla", "host", "op", "transfer", "wait", "user"
]


class Span(NamedTuple):
    """Something that one thread did, in nanoseconds of its process's `perf_counter_ns`."""

    category: str
    name: str
    start: int
    duration: int
    thread: int
    thread_name: str
    details: dict[str, int | str]


class Observer:
    """Is told what happens, on the thread where it happens. It must not raise."""

    # Timing takes execution off its fast paths, so it is done only for those who ask.
    wants_spans = False

    def on_span(self, span: Span) -> None:
        """A span has ended."""

    def on_event(self, event: object) -> None:
        """There is something to dump."""


class _Thread(threading.local):
    # Who is told of this thread's work, if not the process's observers.
    audience: Sequence[Observer] | None = None


# Whether anything in this process wants spans. Read it as `observers.is_timing`.
is_timing = False

_thread = _Thread()
_lock = new_lock()
_attached: tuple[Observer, ...] = ()
_timers = 0
_switches: list[Callable[[], None]] = []


def audience() -> Sequence[Observer]:
    """Those who are told of what this thread does."""
    return _attached if _thread.audience is None else _thread.audience


def is_dumping() -> bool:
    """Whether this thread's work is being dumped, so that a user expects to see its StableHLO."""
    return any(not observer.wants_spans for observer in audience())


@contextlib.contextmanager
def reporting_to(observers: Sequence[Observer]) -> Iterator[None]:
    """Tell only these of what this thread does in the block."""
    before, _thread.audience = _thread.audience, observers
    try:
        yield
    finally:
        _thread.audience = before


def dedicate_thread(observers: Sequence[Observer]) -> None:
    """Tell only these of what this thread does from now on, which is all for somebody else."""
    _thread.audience = observers


def attach(observer: Observer) -> None:
    """Tell it of the work of every thread."""
    global _attached
    with _lock:
        _attached += (observer,)
        count_timers(observer.wants_spans)


def detach(observer: Observer) -> None:
    global _attached
    with _lock:
        _attached = tuple(other for other in _attached if other is not observer)
        count_timers(-observer.wants_spans)


def count_timers(change: int) -> None:
    """Note that so many more observers want spans, or fewer."""
    global _timers, is_timing
    with _lock:
        _timers += change
        if is_timing != (_timers > 0):
            is_timing = not is_timing
            for switch in _switches:
                switch()


def when_timing_changes(switch: Callable[[], None]) -> Callable[[], None]:
    """Register a function that turns a fast path off or on, so that the path need not ask."""
    _switches.append(switch)
    return switch


def report(event: object) -> None:
    for observer in audience():
        observer.on_event(event)


class span:
    """Times a `with` block, which is given the details and may add to them."""

    __slots__ = ("_category", "_details", "_name", "_start")

    def __init__(self, category: Category, name: str, /, **details: int | str) -> None:
        self._category, self._name, self._details = category, name, details

    def __enter__(self) -> dict[str, int | str]:
        self._start = time.perf_counter_ns()
        return self._details

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        if not is_timing:
            return
        duration, thread = time.perf_counter_ns() - self._start, threading.current_thread()
        if kind is not None:
            self._details["error"] = kind.__name__
        place = (thread.native_id or 0, thread.name)
        ended = Span(self._category, self._name, self._start, duration, *place, self._details)
        for observer in audience():
            observer.on_span(ended)
