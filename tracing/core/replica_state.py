"""Where a thread is among the replicas of a distribution strategy. Traces read it under guards."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from ..guards.recorder import current
from ..guards.slots import Attribute

# Outside every scope, a thread is the one replica of the default strategy.
OUTSIDE: dict[str, Any] = {
    "strategy": None,
    "in_replica": True,
    # Which of this process's replicas the code runs for, or None if it runs once for all.
    "index": None,
    # Whether a write goes to that replica's copy of a variable just as it is given.
    "is_update": False,
    # Of a replica: its position among all, and their number.
    "rank": 0,
    "size": 1,
    # In a saved function, a distributed variable is an ordinary one.
    "is_saving": False,
}


class _State(threading.local):
    def __init__(self) -> None:
        vars(self).update(OUTSIDE)


_state = _State()


def get(name: str) -> Any:
    if (recorder := current.recorder) is None:
        return getattr(_state, name)
    recorder.add_loose(_state, "fg.distribute")
    return recorder.read(Attribute(_state, name))


@contextlib.contextmanager
def changed(**settings: Any) -> Iterator[None]:
    """Change it for a `with` block. A trace neither reads nor writes what is put back."""
    recorder = current.recorder
    with contextlib.ExitStack() as undo:
        for name, value in settings.items():
            slot = Attribute(_state, name)
            undo.callback(slot.set, slot.get())
            if recorder is None:
                slot.set(value)
                continue
            recorder.add_loose(_state, "fg.distribute")
            writes = recorder.logs[0 if recorder.is_final else -1].writes
            if slot.key not in writes:
                undo.callback(writes.pop, slot.key, None)
            recorder.write(slot, value)
        yield
