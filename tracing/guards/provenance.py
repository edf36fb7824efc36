"""Where each object that a trace meets has come from: from before the trace, or from within it."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...graph.dtypes import DType
from ...graph.errors import OperatorNotAllowedInGraphError
from ...graph.locations import user_location
from .images import Image
from .slots import (
    Slot,
)
from .values import (
    ARRAYS,
    INERT,
    is_a,
    is_atom,
    summary,
)


@dataclass(eq=False, slots=True)
class Source:
    """An object from before the trace."""

    value: Any
    label: str
    # Its place among the objects that the call's key describes, if it is one of those. For a
    # tensor that is fed, the complement of its place among those.
    argument: int | None = None
    # Whether the trace is of no use without it, though no read leads to it.
    is_root: bool = False
    # Whether it came out of code that is not rewritten.
    is_loose: bool = False
    reads: list[Read] = field(default_factory=list)
    image: Image | None = None


class Read(NamedTuple):
    slot: Slot
    value: Any
    # None for an atom.
    found: Source | None
    # Whether code that is not rewritten could have made it, and may not have.
    is_guess: bool


class Provenance:
    """Every table here is by id, and keeps its objects alive. It must not outlive the trace."""

    def __init__(self, varying: frozenset[str]) -> None:
        self.sources: dict[int, Source] = {}
        # The objects that the trace made, and the clock's reading when it did.
        self.births: dict[int, tuple[Any, int]] = {}
        self.clock = 0
        # The caller's own container, for each copy that the function was given as an argument.
        self.copies: dict[int, Source] = {}
        # The objects of which another of the same kind would not do.
        self.pinned: dict[int, Any] = {}
        # The pairs of objects that `is` was asked about.
        self.compared: list[tuple[Source, Source]] = []
        # Each parameter, with the tensor that was passed for it, and whether it matters to the
        # trace which of those are the same.
        self.passed: dict[int, tuple[Tensor, Tensor]] = {}
        self.depends_on_aliasing = False
        # By its id, the place and label of each tensor that was passed.
        self.fed_places: dict[int, tuple[int, str]] = {}
        # The labels of tensors and arrays that have been seen to change, and so are to be fed.
        self.varying = varying
        self.fed_arrays: dict[tuple[int, DType | None], tuple[Source, DType | None, Tensor]] = {}
        # The arrays that the op in progress was given, and has not made a tensor of.
        self.offered: dict[int, Any] = {}
        # The objects whose contents depend on a tensor in a way that no graph can hold.
        self.lost: dict[int, tuple[Any, Exception]] = {}
        # For each container, those that a tensor may have made the same one.
        self.twins: dict[int, dict[int, Any]] = {}
        self.refusal: Exception | None = None

    def refuse(self, problem: str | Exception) -> NoReturn:
        """Fail the trace, even if the user's code catches the error."""
        if isinstance(problem, str):
            problem = OperatorNotAllowedInGraphError(f"{problem}\n  at {user_location()}")
        self.refusal = self.refusal or problem
        raise problem

    def add_source(self, value: Any, label: str, **origin: Any) -> Source:
        if (source := self.sources.get(id(value))) is None:
            source = self.sources[id(value)] = Source(value, label, **origin)
        return source

    def add_loose(self, value: Any, label: str) -> None:
        """An older object that no read leads to. It is held weakly if it can be."""
        if id(value) not in self.births:
            self.add_source(value, label, is_root=not type(value).__weakrefoffset__, is_loose=True)

    def source_of(self, value: Any) -> Source | None:
        """None for an object that the trace made. One of unknown origin counts while it lives."""
        source = self.sources.get(id(value))
        if (place := self.fed_places.get(id(value))) is not None:
            source = self.add_source(value, place[1], argument=~place[0])
            self.depends_on_aliasing |= source.argument != ~place[0] or self._is_fed_twice(value)
        if source is None and id(value) not in self.births and type(value).__weakrefoffset__:
            name = value.__name__ if is_a(value, (type, FunctionType, ModuleType)) else None
            return self.add_source(value, name or summary(value), is_loose=True)
        return source

    def _is_fed_twice(self, tensor: Tensor) -> bool:
        return sum(given is tensor for _, given in self.passed.values()) > 1

    def made(self, value: Any) -> Any:
        if id(value) not in self.sources:
            self.births.setdefault(id(value), (value, self.clock))
        return value

    def returned(self, box: list[Any], label: str | None = None) -> Any:
        """Take in the result of unseen code, which only the box may hold for the caller.

        What nothing else refers to is new. Given a label, anything else is guarded under it.
        """
        if type(box[0]) in INERT or id(box[0]) in self.sources or id(box[0]) in self.births:
            return box[0]
        if sys.getrefcount(box[0]) == 2:
            self.made_whole(box[0])
        elif label is not None and not is_atom(box[0]):
            self.add_loose(box[0], label)
        return box[0]

    def made_whole(self, value: Any) -> Any:
        """It is new, and so is all that it alone refers to."""
        pending = [self.made(value)]
        while pending:
            parts = gc.get_referents(pending.pop())
            if not INERT.issuperset(map(type, parts)):
                own = [i for i in range(len(parts)) if sys.getrefcount(parts[i]) == 3]
                new = [parts[i] for i in own if not is_a(parts[i], Operand)]
                pending += [self.made(part) for part in new if type(part) not in INERT]
        return value

    def inherit_birth(self, part: Any, whole: Any) -> None:
        """An object's `__dict__` is as old as the object."""
        if id(whole) in self.births:
            self.births.setdefault(id(part), (part, self.births[id(whole)][1]))

    def pin(self, value: Any) -> None:
        """The trace depends on which object this is or, for an array, on what it holds."""
        if not is_a(value, ARRAYS):
            self.pinned[id(value)] = value
            return
        self.check_not_lost(memory_of(value))
        self.offered.pop(id(value), None)
        self.take_image(value)

    def must_feed(self, tensor: Tensor) -> bool:
        """Whether an eager tensor has been seen to change, and so must stay out of the graph."""
        source = self.sources.get(id(tensor))
        is_array = any(tensor is fed for _, _, fed in self.fed_arrays.values())
        return is_array or (source is not None and source.label in self.varying)

    def fed_array(
        self, array: Any, dtype: DType | None, convert: Callable[[], Tensor]
    ) -> Tensor | None:
        """The tensor to capture for an array, if the array is to be fed on each call."""
        source = self.sources.get(id(array))
        if source is None or source.label not in self.varying or source.image is not None:
            return None
        self.offered.pop(id(array), None)
        if (key := (id(array), dtype)) not in self.fed_arrays:
            self.fed_arrays[key] = source, dtype, convert()
        return self.fed_arrays[key][2]

    def take_image(self, value: Any) -> None:
        source = self.source_of(value)
        if source is not None and source.image is None:
            source.image = Image(value)

    def check_not_lost(self, value: Any) -> None:
        if id(value) in self.lost:
            self.refuse(self.lost[id(value)][1])

    def lose(self, value: Any, reason: Exception) -> None:
        self.lost.setdefault(id(value), (value, reason))

    def entangle(self, objects: Sequence[Any]) -> None:
        """A tensor decides which of these are one object, so a change to one spoils the others."""
        group = {id(x): x for x in objects}
        for other in [self.twins[key] for key in group if key in self.twins]:
            group |= other
        self.twins |= dict.fromkeys(group, group)

    def lose_twins(self, value: Any) -> None:
        for twin in self.twins.get(id(value), {}).values():
            if twin is not value:
                reason = OperatorNotAllowedInGraphError(
                    f"A {type(value).__name__} was changed at {user_location()}, and a tensor "
                    "decides whether another name refers to the same one. Change a copy of it."
                )
                self.lose(twin, reason)

    @contextlib.contextmanager
    def setting(self, **modes: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in modes}
        vars(self).update(modes)
        try:
            yield
        finally:
            vars(self).update(before)


def memory_of(array: Any) -> Any:
    """The array that a view is a view of."""
    while is_a(array, np.ndarray) and is_a(array.base, np.ndarray):
        array = array.base
    return array
