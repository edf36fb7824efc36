"""Finds out which of a library's functions some foreign code really calls.

From one Keras layer, the names that its methods mention lead to nearly all of Keras. Next to none
of that runs, and a function that does not run reads nothing.
"""

from __future__ import annotations

import contextlib
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from types import FrameType, FunctionType

from .user_code import is_installed

# Through these, work may pass to another thread, whose calls are not seen.
_HANDOVERS = frozenset(
    id(method.__code__)
    for method in (threading.Thread.start, threading.Condition.notify, threading.Condition.wait)
)


class CallWatch:
    """Holds back the `visit` of each installed function until just before it runs."""

    def __init__(self, visit: Callable[[FunctionType], None]) -> None:
        self._visit = weakref.WeakMethod(visit)  # Its object holds this one.
        # Both go by the id of the code.
        self._held: dict[int, list[FunctionType]] = {}
        self._called: set[int] = set()
        # A profiler's hook could not be put back.
        self._is_watching = sys.getprofile() is None

    def holds_back(self, function: FunctionType) -> bool:
        code = function.__code__
        if not self._is_watching or id(code) in self._called or not is_installed(code):
            return False
        self._held.setdefault(id(code), []).append(function)
        return True

    def release_all(self) -> None:
        """Any of them may now be called unseen."""
        self._is_watching = False
        while self._held:
            self._release(next(iter(self._held)))

    def _release(self, key: int) -> None:
        for function in self._held.pop(key, ()):
            self._visit()(function)  # type: ignore[misc]

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        if not self._held:
            yield
            return
        sys.setprofile(hook := self._on_event)
        try:
            yield
        finally:
            if sys.getprofile() is hook:
                sys.setprofile(None)
            else:  # It has been replaced, or has failed.
                self.release_all()

    def _on_event(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call" and (key := id(frame.f_code)) not in self._called:
            self._called.add(key)
            if key in _HANDOVERS:
                self.release_all()
            else:
                self._release(key)
