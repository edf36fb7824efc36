"""Finds the variables that saved objects hold through plain Python objects.

Only the paths to variables that have no other are recorded. So a checkpoint with none of those is
the one that TensorFlow would write.
"""

from __future__ import annotations

import collections
import functools
import io
import logging
import threading
import types
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...executor.core.operators import Reference
from ...executor.eager.variable import Variable
from ...library.random.generator import Generator
from .attributes import attributes_of, has_attributes
from .objects import (
    STATEFUL,
    Holder,
    Kinds,
    ObjectNode,
    chooses_children,
    members,
    require_string_keys,
    unwrapped,
)

_SEQUENCES = (list, tuple, collections.deque)
_SETS = (set, frozenset)
# Other mappings may fetch their values from anywhere, so only their attributes are looked at.
_DICTS = (dict, types.MappingProxyType)
_CONTAINERS = (*_SEQUENCES, *_SETS, *_DICTS, np.ndarray)
# These belong to the process, and lead to most that is in it.
_SHARED = (
    type,
    types.ModuleType,
    types.FunctionType,
    io.IOBase,
    logging.Filterer,
    threading.Thread,
)


@dataclass(frozen=True)
class _Unnamed:
    """A place with no name that another process could find it by."""

    text: str
    reason: str


_IN_SET = _Unnamed("{...}", "a set's members have no names")
_AS_KEY = _Unnamed(".keys()", "it is in a dict's key")


@dataclass(slots=True)
class _Step:
    """How the search came to an object. Its `node_id` is set once it is recorded."""

    obj: Any
    parent: _Step | None = None
    name: str | _Unnamed = ""
    node_id: int | None = None


def may_hold_variables(obj: Any) -> bool:
    """Whether the object is looked into. Our own functions, tapes and managers are not."""
    kind: type = type(obj)  # `isinstance` could run the object's code.
    return is_searched(kind)


@functools.lru_cache(maxsize=1024)
def is_searched(kind: type) -> bool:
    if issubclass(kind, (*STATEFUL, *_CONTAINERS, Reference)):
        return True
    is_ours = str(kind.__module__).partition(".")[0] == "funcgraph"
    return has_attributes(kind) and not is_ours and not issubclass(kind, _SHARED)


def all_members(obj: Any) -> Mapping[Any, Any]:
    """An object's `members`, and what else a stored name may lead to."""
    return {**{name: unwrapped(x) for name, x in _edges(obj)}, **members(obj)}


def add_plain_objects(nodes: list[ObjectNode], attached: Mapping[str, Any]) -> list[str]:
    """Extend a walk to the variables that it missed, and describe any that no names lead to.

    The root has the `attached` members beside its own.
    """
    return _Search(nodes).run(attached)


def require_saved(nodes: list[ObjectNode], unsaved: list[str], kinds: Kinds = STATEFUL) -> None:
    """Refuse a save that would leave something out. `unsaved` is from `add_plain_objects`."""
    require_string_keys(nodes, kinds)
    if unsaved:
        raise ValueError(
            f"Cannot save {unsaved[0]}. Hold it in an attribute, a list, or a dict with strings "
            "for keys; or, if it is not this object's to save, through a weakref.ref."
        )


class _Search:
    """Breadth first, and by names as far as they go, so that each variable gets its best path."""

    def __init__(self, nodes: list[ObjectNode]) -> None:
        self._nodes = nodes
        self._tracked = {id(x.obj): _Step(x.obj, node_id=i) for i, x in enumerate(nodes)}
        self._seen = dict(self._tracked)
        self._unnamed: list[_Step] = []
        # The ids of the outermost plain objects that lead back to what holds them.
        self._owners: set[int] = set()

    def run(self, attached: Mapping[str, Any]) -> list[str]:
        starts = [_Step(dict(attached), node_id=0), *self._tracked.values()]
        unsaved = []
        for step in list(self._variables_from(starts)):
            parent, steps = self._unrecorded(step)
            if steps[0].name in parent.children:
                steps[0].name = _taken(steps[0].name)
            if isinstance(steps[0].name, _Unnamed):
                unsaved.append(self._describe(step))
            else:
                self._record(parent, steps)
        for step in self._unnamed:  # It grows meanwhile.
            if self._seen.setdefault(id(step.obj), step) is step:
                unsaved += map(self._describe, self._variables_from([step]))
        return unsaved

    def _variables_from(self, starts: list[_Step]) -> Iterator[_Step]:
        pending = collections.deque((step, step) for step in starts)
        while pending:
            step, outermost = pending.popleft()
            if step.node_id is None and issubclass(type(step.obj), Variable):
                yield step
            for name, held in _edges(step.obj):
                child = unwrapped(held)
                if not may_hold_variables(child):
                    continue
                if id(child) in self._seen:
                    if self._leads_to(child, outermost.parent):
                        self._owners.add(id(outermost.obj))
                elif isinstance(name, _Unnamed):
                    self._unnamed.append(_Step(child, step, name))
                else:
                    found = self._seen[id(child)] = _Step(child, step, name)
                    pending.append((found, outermost if step.node_id is None else found))

    def _leads_to(self, obj: Any, step: _Step | None) -> bool:
        """Whether the object is on the path to a step of the first walk."""
        start = self._tracked.get(id(obj))
        if start is None or start.node_id is None or step is None or step.node_id is None:
            return False
        path = self._nodes[start.node_id].path
        return self._nodes[step.node_id].path[: len(path)] == path

    def _record(self, parent: ObjectNode, steps: list[_Step]) -> None:
        for step in steps:
            assert isinstance(step.name, str)
            is_owned = parent.holder is Holder.OWNER or id(step.obj) in self._owners
            holder = Holder.OWNER if is_owned else Holder.PLAIN_OBJECT
            step.node_id = parent.children[step.name] = len(self._nodes)
            parent = ObjectNode(step.obj, (*parent.path, step.name), holder=holder)
            self._nodes.append(parent)

    def _describe(self, last: _Step) -> str:
        parent, steps = self._unrecorded(last)
        names = [step.name for step in steps]
        path = "".join(x.text if isinstance(x, _Unnamed) else f".{x}" for x in names)
        reason = next(x.reason for x in names if isinstance(x, _Unnamed))
        return f"the variable {last.obj.name!r} at {parent.label}{path}: {reason}"

    def _unrecorded(self, step: _Step) -> tuple[ObjectNode, list[_Step]]:
        """The last node on the way to a step, and the steps from there."""
        steps = []
        while step.node_id is None:
            assert step.parent is not None
            steps.append(step)
            step = step.parent
        return self._nodes[step.node_id], steps[::-1]


def _edges(obj: Any) -> Iterator[tuple[str | _Unnamed, Any]]:
    """Containers are copied first, since another thread may be adding to them."""
    kind = type(obj)
    if not may_hold_variables(obj):
        return
    if issubclass(kind, Generator) or chooses_children(kind):
        yield from members(obj).items()
        return
    if issubclass(kind, _CONTAINERS):
        yield from _items(obj)
    if not has_attributes(kind):
        return
    for name, value in attributes_of(obj).items():
        if issubclass(kind, list) or (issubclass(kind, dict) and name in obj):
            yield _taken(name), value
        # Another checkpoint's count numbers its files, which a restore must not make it reuse.
        elif name != "save_counter" or not issubclass(kind, STATEFUL):
            yield name, value


def _items(container: Any) -> Iterator[tuple[str | _Unnamed, Any]]:
    if isinstance(container, _DICTS):
        entries = {} if "__builtins__" in container else dict(container)  # A module's globals.
        yield from ((_AS_KEY, key) for _, key in _candidates(entries))
        if found := _candidates(entries.values()):
            keys = list(entries)
            yield from ((_name_of(keys[index]), value) for index, value in found)
    elif isinstance(container, _SETS):
        yield from ((_IN_SET, member) for _, member in _candidates(list(container)))
    elif not isinstance(container, np.ndarray) or container.dtype == object:
        items = list(container.flat if isinstance(container, np.ndarray) else container)
        yield from ((str(index), item) for index, item in _candidates(items))


def _candidates(values: Collection[Any]) -> list[tuple[int, Any]]:
    """Those that may hold variables, by position. A million numbers take no step in Python."""
    kinds = set(filter(is_searched, set(map(type, values))))
    return [(index, x) for index, x in enumerate(values) if type(x) in kinds] if kinds else []


def _taken(name: object) -> _Unnamed:
    return _Unnamed(f".{name}", "its holder's names are taken by other members")


def _name_of(key: Any) -> str | _Unnamed:
    return key if isinstance(key, str) else _Unnamed(f"[{key!r:.60}]", "the key is not a string")
