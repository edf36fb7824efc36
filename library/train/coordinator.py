"""Coordinator."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

from ...graph.errors import OutOfRangeError

_POLL_SECONDS = 0.05


class Coordinator:
    """Lets any of some threads ask all to stop, and hands the first error to whoever joins them.

    An error of one of `clean_stop_exception_types`, by default OutOfRangeError, only stops them.
    """

    def __init__(self, clean_stop_exception_types: Iterable[type] | None = None) -> None:
        given = clean_stop_exception_types
        self._clean_stops = (OutOfRangeError,) if given is None else tuple(given)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._error: BaseException | None = None
        self._threads: set[threading.Thread] = set()
        self._is_joined = False

    @property
    def joined(self) -> bool:
        """Whether `join` has ended."""
        return self._is_joined

    def request_stop(self, ex: Any = None) -> None:
        """Ask the threads to stop, perhaps for an exception or a `sys.exc_info()`."""
        error = ex[1] if isinstance(ex, tuple) and len(ex) == 3 else ex
        if not isinstance(error, BaseException | None):
            error = ValueError(f"request_stop takes an exception or sys.exc_info(), not {ex!r}.")
        if isinstance(error, self._clean_stops):
            error = None
        with self._lock:
            if self._is_joined and error is not None:
                raise error  # Nobody is left to report it.
            if not self._stop.is_set():
                self._error = error
                self._stop.set()

    def should_stop(self) -> bool:
        """Whether a stop has been requested."""
        return self._stop.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Wait until a stop is requested, and return False if the time ran out first."""
        return self._stop.wait(timeout)

    def clear_stop(self) -> None:
        """Forget the request and its error."""
        with self._lock:
            self._error, self._is_joined = None, False
            self._stop.clear()

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """Turn an exception of a `with` block into a request to stop."""
        try:
            yield
        except BaseException as error:
            self.request_stop(error)

    def raise_requested_exception(self) -> None:
        """Raise the error that the stop was requested for, if there is one."""
        if (error := self._error) is not None:
            raise error

    def register_thread(self, thread: threading.Thread) -> None:
        """Have `join` wait for this thread too."""
        with self._lock:
            self._threads.add(thread)

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Wait for the threads, and raise the error that stopped them, if any did.

        After a request to stop they have the grace period. To outlive it is a RuntimeError.
        """
        with self._lock:
            awaited = self._threads.union(threads or ())
        for thread in awaited:
            while thread.is_alive() and not self.should_stop():
                thread.join(_POLL_SECONDS)
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in filter(threading.Thread.is_alive, awaited):
            thread.join(max(deadline - time.monotonic(), 0))
        with self._lock:
            self._threads, self._is_joined = set(), True
        self.raise_requested_exception()
        if late := sorted(thread.name for thread in awaited if thread.is_alive()):
            problem = f"These threads were asked to stop, and are still running: {', '.join(late)}."
            if not ignore_live_threads:
                raise RuntimeError(problem)
            logging.getLogger("funcgraph").info("%s", problem)
