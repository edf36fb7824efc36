"""The writes of a function, branch or loop, each with what it replaced."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...graph.locations import Location
from .images import Image
from .slots import (
    Contents,
    Key,
    Slot,
)
from .values import (
    ARRAYS,
    is_a,
)


@dataclass(slots=True)
class Write:
    """The first write to a slot within a function, branch or loop."""

    slot: Slot
    before: Any
    location: Location | None
    is_tally: bool = False
    # Whether it is to happen only while tracing, as under `init_scope`.
    is_final: bool = False
    # For a tally: whether a tensor decides how often Python would have made it.
    is_conditional: bool = False
    # For a tally: the log that was innermost at each of its updates, if that was always one.
    home: Log | None = None


@dataclass(eq=False)
class Log:
    """The writes to objects that are older than a function, branch or loop."""

    opened: int
    # How many variables the trace had built by then.
    variables_built: int = 0
    writes: dict[Key, Write] = field(default_factory=dict)
    # The lists that got tallies meanwhile, and their lengths before.
    tallied: dict[int, tuple[list[Any], int]] = field(default_factory=dict)
    # What to raise for it, unless it turns out to have been building something lazily.
    problem: Exception | None = None

    def undo(self) -> None:
        for write in reversed(self.writes.values()):
            if has_changed(write):
                write.slot.set(write.before)


def has_changed(write: Write) -> bool:
    if type(write.slot) is not Contents:
        return write.slot.get() is not write.before
    if is_a(write.before, ARRAYS):
        return not Image(write.before).matches(write.slot.owner)
    now, before = (list(map(id, x)) for x in (write.slot.get(), write.before))
    return set(now) != set(before) if type(write.before) is set else now != before
