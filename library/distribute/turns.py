"""Runs the Python of several replicas eagerly. They take turns, and wait where they must meet."""

from __future__ import annotations

import functools
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Meeting(NamedTuple):
    """A replica waits until `resolve`, given what each has brought, returns an answer for each."""

    what: str
    brought: Any
    resolve: Callable[[list[Any]], Sequence[Any]]


class _Outcome(NamedTuple):
    value: Any = None
    error: BaseException | None = None

    def get(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class _Abandoned(BaseException):
    """Unwinds a replica when another has failed."""


Meet = Callable[[Meeting], Any]


class _Coroutine:
    """A replica on a thread of its own, which runs only while `resume` waits for it."""

    def __init__(self, replica: Callable[[Meet], Any]) -> None:
        self.answer = _Outcome()
        self._answers: queue.SimpleQueue[_Outcome] = queue.SimpleQueue()
        self._events: queue.SimpleQueue[Meeting | _Outcome] = queue.SimpleQueue()
        self._end: _Outcome | None = None
        threading.Thread(target=self._run, args=[replica], name="funcgraph", daemon=True).start()

    def _run(self, replica: Callable[[Meet], Any]) -> None:
        try:
            self._answers.get().get()
            self._events.put(_Outcome(replica(self._meet)))
        except BaseException as error:
            self._events.put(_Outcome(error=error))

    def _meet(self, meeting: Meeting) -> Any:
        self._events.put(meeting)
        return self._answers.get().get()

    def resume(self) -> Meeting | _Outcome:
        if self._end is None:
            self._answers.put(self.answer)
            if isinstance(event := self._events.get(), Meeting):
                return event
            self._end = event
        self._end.get()
        return self._end

    def abandon(self) -> None:
        self._answers.put(_Outcome(error=_Abandoned()))


def run_in_turns(replicas: Sequence[Callable[[Meet], Any]]) -> list[Any]:
    """Each replica's result. The first runs on this thread, and so has its settings."""
    others = list(map(_Coroutine, replicas[1:]))
    try:
        events = _advance(_Outcome(replicas[0](functools.partial(_meet, others))), others)
        return [event.value for event in events]
    finally:
        for other in others:
            other.abandon()


def _advance(first: Meeting | _Outcome, others: Sequence[_Coroutine]) -> list[Any]:
    events = [first, *(other.resume() for other in others)]
    places = [getattr(event, "what", "its end") for event in events]
    if len(set(places)) > 1:
        listing = "; ".join(f"replica {index} is at {what}" for index, what in enumerate(places))
        raise RuntimeError(f"The replicas must meet in the same order, but {listing}.")
    return events


def _meet(others: Sequence[_Coroutine], meeting: Meeting) -> Any:
    try:
        first, *rest = meeting.resolve([event.brought for event in _advance(meeting, others)])
    except Exception as error:
        for other in others:
            other.answer = _Outcome(error=error)
        raise
    for other, answer in zip(others, rest, strict=True):
        other.answer = _Outcome(answer)
    return first
