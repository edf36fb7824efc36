"""A stage describes one step of a pipeline. A cursor is a copy of it that has state."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from ....executor.core.thread_state import thread
from ....graph.error_context import at_line
from ....graph.errors import FailedPreconditionError, InvalidArgumentError, OpError
from ....graph.locations import Location, user_location
from ....ops.core.base import Array

# The flat encoding of an element: NumPy arrays, and the values of variant tensors.
Element = Sequence[Array]
State = dict[str, Any]

INFINITE = -1
UNKNOWN = -2
AUTOTUNE = -1


def _building_line() -> Location | None:
    return thread.location or user_location()


class Described:
    """A part of a pipeline that is not a stage."""

    # What it consists of, so far as that decides the elements.
    description: Sequence[Any] = ()


@dataclass(eq=False, repr=False)
class Stage:
    """Its fields never change. The attributes that `start` adds are the state of one cursor.

    A checkpoint holds all of that state, but for names that begin with an underscore.
    """

    location: Location | None = field(default_factory=_building_line, kw_only=True)

    # As the value of a variant tensor.
    shape: ClassVar[tuple[int, ...]] = ()
    declared: ClassVar[None] = None

    def cardinality(self) -> int:
        """The number of elements, INFINITE or UNKNOWN."""
        return UNKNOWN

    def open(self) -> Stage:
        """A cursor at the first element."""
        cursor = copy.copy(self)
        cursor.start()
        return cursor

    def start(self) -> None:
        """Give a new cursor its state. It reads nothing yet."""

    def next(self) -> Element | None:
        """The next element, or None from the end on. After an error it carries on."""
        raise NotImplementedError

    def __iter__(self) -> Iterator[Element]:
        return iter(self.open().next, None)

    def save(self) -> State:
        """The state of a cursor, which shares nothing that the cursor will change."""
        state = {name: _saved(getattr(self, name)) for name in self._state_names()}
        return state | {"stage": type(self).__name__}

    def restore(self, state: State) -> Self:
        """Take a new cursor to where another was when it was saved."""
        if state["stage"] != type(self).__name__:
            raise FailedPreconditionError(
                f"The iterator was saved from another pipeline: that had a {state['stage']} stage "
                f"where this one has a {type(self).__name__}."
            )
        for name in self._state_names():
            setattr(self, name, _restored(getattr(self, name), state[name]))
        return self

    def _state_names(self) -> list[str]:
        fixed = {x.name for x in dataclasses.fields(self)}
        return [name for name in vars(self) if name not in fixed and not name.startswith("_")]

    def error(self, message: str, kind: type[OpError] = InvalidArgumentError) -> OpError:
        """An error that names the line where the stage was added."""
        return at_line(kind(message), self.location)

    def require_positive(self, **counts: int) -> None:
        for name, count in counts.items():
            if count <= 0:
                raise self.error(f"{name} must be greater than zero, but is {count}.")


class Cursors(list[Any]):
    """The cursors of several inputs. Each is None once it has been let go."""


def _saved(value: Any) -> Any:
    if isinstance(value, Cursors):
        return list(map(_saved, value))
    if isinstance(value, Stage):
        return value.save()
    return list(value) if isinstance(value, list) else value


def _restored(new: Any, saved: Any) -> Any:
    if isinstance(new, Cursors):
        if len(new) != len(saved):
            raise FailedPreconditionError(
                f"The iterator was saved from another pipeline: that combined {len(saved)} "
                f"datasets where this one combines {len(new)}."
            )
        return Cursors(map(_restored, new, saved))
    return new.restore(saved) if isinstance(new, Stage) and saved is not None else saved


@dataclass(eq=False, repr=False)
class Transform(Stage):
    """A stage with one input, whose cursor is its `source`."""

    input: Stage

    def start(self) -> None:
        self.source = self.input.open()


@dataclass(eq=False, repr=False)
class OneForOne(Transform):
    """A stage that gives as many elements as it takes."""

    def cardinality(self) -> int:
        return self.input.cardinality()
