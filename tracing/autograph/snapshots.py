"""A value as it is at one moment, since the containers within it may yet change."""

from __future__ import annotations

import collections
import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..core.traced_list import TracedList
from ..guards.recorder import current
from ..guards.slots import instance_dict
from ..guards.values import blank_like, is_a, is_plain_object, rest_of
from ..signature import nest


class Snapshot(NamedTuple):
    value: Any
    # For a structure: its parts, and a copy from which another like it can be built.
    children: dict[Any, Snapshot] | None = None
    shell: Any = None
    # For a list whose length depends on a tensor.
    rest: TracedList | None = None
    # Whether it is a container that can change, and that the program can refer to.
    is_mutable: bool = False
    # Whether it is such a container from before the innermost branch or loop.
    is_older: bool = False

    @property
    def is_list(self) -> bool:
        return self.rest is not None or (self.children is not None and is_a(self.value, list))

    def leaves(self) -> Iterator[Any]:
        if self.children is None:
            yield self.value
        for child in (self.children or {}).values():
            yield from child.leaves()

    def rebuilt(self, children: dict[Any, Any]) -> Any:
        if nest.is_nested(self.shell):
            return nest.rebuild(self.shell, children)
        twin = blank_like(self.shell)
        instance_dict(twin).update(children)
        return twin


def snapshot(value: Any, is_copy: bool = False, within: tuple[int, ...] = ()) -> Snapshot:
    recorder = current.recorder
    assert recorder is not None
    is_nested = nest.is_nested(value)
    is_new = id(value) in recorder.births and not recorder.is_older(value)
    if id(value) in within or not (is_nested or (is_new and is_plain_object(value))):
        return Snapshot(value)
    is_frozen = is_a(value, tuple) or (
        nest.is_composite(value) and not getattr(value, "_is_mutable", False)
    )
    is_mutable = not (is_copy or is_frozen)
    is_older = is_mutable and recorder.is_older(value)
    if (rest := rest_of(value)) is not None:
        return Snapshot(value, None, None, rest, is_mutable, is_older)
    parts = nest.items(value) if is_nested else instance_dict(value).items()
    children = {key: snapshot(part, within=(*within, id(value))) for key, part in parts}
    shell = copy.copy(value) if is_a(value, (dict, collections.deque)) else value
    return Snapshot(value, children, shell, None, is_mutable, is_older)
