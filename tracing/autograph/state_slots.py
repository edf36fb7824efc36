"""What a traced branch or loop can change: variables, and the slots of older objects."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ...executor.core.tensor import Tensor
from ...graph.errors import OperatorNotAllowedInGraphError
from ..guards.logs import Write
from ..guards.recorder import Recorder
from ..guards.slots import Contents
from ..guards.values import ABSENT, ARRAYS, Unbound, is_a, is_conflict, rest_of
from ..rewriting.jumps import ANY_EXIT, Exit
from .snapshots import Snapshot, snapshot

States = Callable[[], Iterable["State"]]


class State:
    """Somewhere to keep a value. This base class is simply a box for one."""

    # The ways out of the statement after which the value matters.
    needed: Exit = ANY_EXIT
    # Whether it is one of the function's own variables.
    is_local = False

    def __init__(self, label: str, value: Any = None) -> None:
        self.label = label
        self._value = value

    def read(self) -> Any:
        return self._value

    def write(self, value: Any) -> None:
        if is_conflict(value):
            raise value.reason
        self._value = value

    def snapshot(self) -> Snapshot:
        return snapshot(self.read())

    def is_read_after_loop(self) -> bool:
        return True

    def depend_on_value(self) -> None:
        """What it holds now goes into the graph."""


class Name(State):
    """A variable, reached through the closure of a lambda that mentions it."""

    is_local = True

    def __init__(self, mention: Any, needed: int, is_shared: bool) -> None:
        self.label = mention.__code__.co_freevars[0]
        self._cell = mention.__closure__[0]
        self._read_directly = Exit(needed)
        self.needed = ANY_EXIT if is_shared else Exit(needed)

    def read(self) -> Any:
        try:
            return self._cell.cell_contents
        except ValueError:
            return ABSENT

    def write(self, value: Any) -> None:
        if type(value) is Unbound:
            del self._cell.cell_contents
        else:
            self._cell.cell_contents = value

    def is_read_after_loop(self) -> bool:
        return Exit.BREAK in self._read_directly


class Written(State):
    """A slot that the statement was seen to write. A value that it cannot have waits for a read."""

    def __init__(self, recorder: Recorder, write: Write) -> None:
        source = recorder.sources.get(id(write.slot.owner)) or recorder.copies.get(
            id(write.slot.owner)
        )
        self.label = write.slot.label(
            type(write.slot.owner).__name__ if source is None else source.label
        )
        self.slot = write.slot
        self.location = write.location
        self._recorder = recorder

    @property
    def is_whole(self) -> bool:
        return type(self.slot) is Contents

    def read(self) -> Any:
        return self.slot.get()

    def snapshot(self) -> Snapshot:
        return snapshot(self.read(), is_copy=self.is_whole)

    def write(self, value: Any) -> None:
        owner = self.slot.owner
        is_list = rest_of(value) is not None
        if self.is_whole and (is_a(owner, ARRAYS) or (is_list and not is_a(owner, list))):
            problem = (
                f"A {type(owner).__name__} is changed in place at {self.location}, under a tensor "
                "condition, and is used afterwards. Compute a new value instead, as in `a = a + b`."
            )
            value = Unbound(OperatorNotAllowedInGraphError(problem))
        if not is_conflict(value):
            self._recorder.write(
                self.slot, ABSENT if type(value) is Unbound else value, self.location
            )
        elif self.is_whole:
            self._recorder.lose(self.slot.owner, value.reason)
        else:
            self._recorder.write(self.slot, value, self.location)

    def depend_on_value(self) -> None:
        if not self.is_whole:
            if not is_conflict(value := self.read()):
                # Only the join reads it, and the graph will show whether a tensor is needed.
                recorder = self._recorder
                with recorder.setting(is_guessing=recorder.is_guessing or is_a(value, Tensor)):
                    recorder.read(self.slot)
        elif not is_a(self.slot.owner, ARRAYS):
            self._recorder.read_elements(self.slot.owner)
