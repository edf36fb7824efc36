"""Stages that work ahead of their consumer, on threads. Elements always keep their order."""

from __future__ import annotations

import atexit
import collections
import contextlib
import os
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....executor.core import thread_state
from ....executor.core.cancellation import Cancellation, stop_if_cancelled
from ....executor.core.cost_model import elements_in
from ....executor.core.daemon_executor import EXIT_SECONDS
from ....executor.core.thread_state import thread
from ....graph.util.forking import fork_error
from .base import AUTOTUNE, Element, OneForOne, Stage, State
from .mapping import Map

CORES = os.cpu_count() or 1
# How many elements `prefetch` holds if it is left to choose.
_PREFETCHED = 4
# Or so many, made in bursts, if they are small: waking a thread costs more than making one.
_PREFETCHED_IF_SMALL = 32
_SMALL_ELEMENT = 1 << 16
# How often a thread that waits looks whether its own work has been called off, or a signal has
# gone to another thread.
_POLL_SECONDS = 0.1
_PENDING = object()


class _Workers:
    """Threads that read a cursor in turn, and apply a function to its elements at the same time.

    Each slot is a list of one outcome: an element, an error, None for the end, or _PENDING.
    """

    def __init__(self, source: Stage, work: Callable[[Element], Element], capacity: int) -> None:
        self.slots: collections.deque[list[Any]] = collections.deque()
        self.threads: list[threading.Thread] = []
        self._source, self._work, self._capacity = source, work, capacity
        # They are woken when no more slots than this are left.
        self._low_water = capacity
        self._reading = threading.Lock()
        self._changed = threading.Condition()
        self._cancellation = Cancellation()
        self._is_paused = self._is_over = False
        self._process = os.getpid()

    def start(self, count: int) -> None:
        _running.add(self)
        for _ in range(count):
            args = (thread.context.eager,)
            worker = threading.Thread(None, self._serve, "funcgraph.data", args, daemon=True)
            worker.start()
            self.threads.append(worker)

    def work_in_bursts(self, capacity: int) -> None:
        self._capacity, self._low_water = capacity, capacity // 4

    def stop(self) -> None:
        if os.getpid() == self._process:
            self._cancellation.cancel()
            with self._changed:
                self._is_over = True
                self._changed.notify_all()

    def take(self) -> Element | None:
        if os.getpid() != self._process:
            raise fork_error("after this iterator had started its threads")
        slots = self.slots
        with self._changed:
            self._wait(lambda: slots and slots[0][0] is not _PENDING)
            if slots[0][0] is None:
                return None
            slot = slots.popleft()
            if len(slots) <= self._low_water:
                self._changed.notify_all()
        if isinstance(slot[0], BaseException):
            raise slot.pop()  # Left in a variable, it would keep the iterator alive in a cycle.
        return slot[0]  # type: ignore[no-any-return]

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """No element is under way during the block."""
        with self._changed:
            self._is_paused = True
            try:
                self._wait(lambda: all(slot[0] is not _PENDING for slot in self.slots))
                yield
            finally:
                self._is_paused = False
                self._changed.notify_all()

    def _wait(self, is_ready: Callable[[], Any]) -> None:
        while not is_ready():
            stop_if_cancelled()
            self._changed.wait(_POLL_SECONDS)

    def _serve(self, context: Any) -> None:
        with thread_state.changed(context=context, cancellation=self._cancellation):
            while self._fill_slot():
                pass

    def _fill_slot(self) -> bool:
        slot: list[Any] = [_PENDING]
        try:
            with self._reading:
                with self._changed:
                    self._changed.wait_for(self._may_go_on)
                    if self._is_over:
                        self._source = Stage()  # Let go of it, so that its own threads end too.
                        return False
                    self.slots.append(slot)
                if (element := self._source.next()) is None:
                    self._is_over = True
            slot[0] = None if element is None else self._work(element)
        except BaseException as error:
            traceback.clear_frames(error.__traceback__)  # Or they would keep the source alive.
            slot[0] = error
        with self._changed:
            self._changed.notify_all()
        return True

    def _may_go_on(self) -> bool:
        return self._is_over or (len(self.slots) < self._capacity and not self._is_paused)


_running: weakref.WeakSet[_Workers] = weakref.WeakSet()


@atexit.register
def _let_workers_end() -> None:
    """A thread that comes back from C++ while Python is shutting down aborts the process."""
    deadline, running = time.monotonic() + EXIT_SECONDS, list(_running)
    for workers in running:
        workers.stop()
    for worker in (worker for workers in running for worker in workers.threads):
        worker.join(max(0.0, deadline - time.monotonic()))


class _Ahead(OneForOne):
    """Its threads start with the first element, and end with the last or with the cursor."""

    def plan(self) -> tuple[Callable[[Element], Element], int, int]:
        """What is done to each element, by how many threads, and how many elements are held."""
        raise NotImplementedError

    def start(self) -> None:
        super().start()
        # The outcomes that a checkpoint held.
        self.ready: list[Any] = []
        self._workers: _Workers | None = None

    def run_ahead(self) -> _Workers:
        if self._workers is None:
            work, threads, capacity = self.plan()
            self._workers = _Workers(self.source, work, capacity)
            self._workers.slots.extend([outcome] for outcome in self.ready)
            self.ready = []
            weakref.finalize(self, self._workers.stop)
            self._workers.start(threads)
        return self._workers

    def next(self) -> Element | None:
        return self.run_ahead().take()

    def save(self) -> State:
        if self._workers is None:
            return super().save()
        with self._workers.paused():
            ready = [outcome for (outcome,) in self._workers.slots if outcome is not None]
            return super().save() | {"ready": ready}


@dataclass(eq=False, repr=False)
class Prefetch(_Ahead):
    size: int

    def plan(self) -> tuple[Callable[[Element], Element], int, int]:
        return tuple, 1, _PREFETCHED if self.size == AUTOTUNE else self.size

    def next(self) -> Element | None:
        is_first, element = self._workers is None, super().next()
        if is_first and self.size == AUTOTUNE and element and _is_small(element):
            self.run_ahead().work_in_bursts(_PREFETCHED_IF_SMALL)
        return element


def _is_small(element: Element) -> bool:
    """A string or a variant may be of any size."""
    are_numbers = all(type(x) is np.ndarray and not x.dtype.hasobject for x in element)
    return are_numbers and elements_in(element) <= _SMALL_ELEMENT


def prefetched(stage: Stage, size: int) -> Stage:
    if size < AUTOTUNE:
        raise Stage().error(f"buffer_size must be 0 or more, or AUTOTUNE, but is {size}.")
    return Prefetch(stage, size) if size else stage


def thread_count(stage: Stage, asked: int) -> int:
    if asked != AUTOTUNE:
        stage.require_positive(num_parallel_calls=asked)
    return CORES if asked == AUTOTUNE else asked


@dataclass(eq=False, repr=False)
class ParallelMap(_Ahead, Map):
    calls: int

    def __post_init__(self) -> None:
        self.calls = thread_count(self, self.calls)

    def plan(self) -> tuple[Callable[[Element], Element], int, int]:
        return self.function, 1 if self.function.is_sequential else self.calls, 2 * self.calls

    def next(self) -> Element | None:
        if self.function.is_brief and self._workers is None and not self.ready:
            return Map.next(self)
        return super().next()
