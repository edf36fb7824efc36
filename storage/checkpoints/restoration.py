"""Matches objects with those in a checkpoint, restores their variables, and reports on it."""

from __future__ import annotations

import collections
import functools
import logging
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

from ...executor.eager.variable import Variable
from ...graph import dtypes
from ...graph.errors import InvalidArgumentError
from ...graph.shapes import SCALAR, UNKNOWN
from ...protos.checkpoint_pb2 import TrackableObjectGraph
from ...tracing.function.module import Trackable
from . import waiting
from .objects import (
    OPTIONAL,
    Holder,
    ObjectNode,
    leading_to_values,
    stored_keys,
)
from .plain_objects import all_members
from .python_state import PythonState
from .reader import CheckpointReader
from .values import mutable_table_of, set_entries, set_value
from .waiting import Route

_MAX_LISTED = 10


class Match(NamedTuple):
    """An object, its id in the checkpoint, and how it is reached from the nearest Trackable."""

    obj: Any
    node_id: int
    owner: Trackable
    route: Route


class Restoration:
    """One reading of a checkpoint. It lives on while objects wait for its values."""

    def __init__(self, reader: CheckpointReader) -> None:
        self.reader = reader
        self.graph = graph = reader.object_graph()
        self.restored: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.unused = set(reader.entries)
        if graph is not None:
            self._wanted = leading_to_values(graph)
            needed = (x for x in graph.nodes if all(c.local_name != OPTIONAL for c in x.children))
            self.unused = {key for node in needed for key in stored_keys(node)}
        self.warning = weakref.finalize(self, _warn_of_unused, reader.prefix, self.unused)

    def restore_by_name(self, variables: Iterable[Variable]) -> None:
        """For a checkpoint from TensorFlow 1, whose keys are the variables' own names."""
        named = [(variable, variable.name.removesuffix(":0")) for variable in variables]
        self._assign([(x, [name]) for x, name in named if self.reader.has_tensor(name)])

    def restore(self, roots: Iterable[Match]) -> None:
        """Restore all that is reached from these by the same names as in the checkpoint."""
        assert self.graph is not None
        pending, seen = collections.deque(roots), set()
        values: dict[int, tuple[Any, list[str]]] = {}
        absent: list[Match] = []
        while pending:
            match = pending.popleft()
            obj, node = match.obj, self.graph.nodes[match.node_id]
            if (id(obj), match.node_id) in seen:
                continue
            seen.add((id(obj), match.node_id))
            keys = stored_keys(node)
            if not waiting.can_be_restored(obj) and (keys or not waiting.may_take_values(obj)):
                absent.append(match)  # None, or whatever else stands in until it is made.
                continue
            if len(keys) == _tensor_count(obj) > 0:
                values.setdefault(id(obj), (obj, keys))
            # A container that is the root lacks the checkpoint's own attributes, and always will.
            can_grow = not isinstance(obj, tuple) if match.node_id else isinstance(obj, Trackable)
            children = self._children(match, node)
            pending += (x for x in children if can_grow or waiting.may_take_values(x.obj))
        self._assign([pair for pair in values.values() if id(pair[0]) not in self.restored])
        for _, node_id, owner, route in absent:
            waiting.wait_for(owner, route, functools.partial(self._restore_late, node_id))

    def _children(self, match: Match, node: TrackableObjectGraph.TrackableObject) -> list[Match]:
        """One for each stored child that leads to values. Its object may be None."""
        obj, _, owner, route = match
        if isinstance(obj, Trackable):
            owner, route = obj, ()
        held = all_members(obj)
        return [
            Match(held.get(child.local_name), child.node_id, owner, (*route, child.local_name))
            for child in node.children
            if child.node_id in self._wanted and child.local_name != OPTIONAL
        ]

    def _restore_late(self, node_id: int, obj: Any, owner: Trackable, route: Route) -> None:
        self.restore([Match(obj, node_id, owner, route)])

    def _assign(self, values: Sequence[tuple[Any, list[str]]]) -> None:
        """Assign all or none. Verifying first is a second read, but needs no second copy."""
        try:
            for obj, keys in values:
                self._check_fit(obj, keys)
            for key in (key for _, keys in values for key in keys):
                self.reader.verify(key)
        except Exception:
            self.warning.detach()
            raise
        for obj, keys in values:
            if mutable_table_of(obj) is not None:
                set_entries(obj.resource_handle, *map(self.reader.read, keys))
            elif isinstance(obj, PythonState):
                obj.deserialize(self.reader.get_tensor(keys[0]))
            else:
                set_value(obj, self.reader.read(keys[0]))
            self.restored[id(obj)] = obj
            self.unused.difference_update(keys)

    def _check_fit(self, obj: Any, keys: Sequence[str]) -> None:
        if (table := mutable_table_of(obj)) is not None:
            name, types = "a table", [(table.key_dtype, UNKNOWN), (table.value_dtype, UNKNOWN)]
        elif isinstance(obj, PythonState):
            name, types = f"a {type(obj).__name__}", [(dtypes.string, SCALAR)]
        else:
            name, types = f"the variable {obj.name!r}", [(obj.dtype, obj.shape)]
        start = f"Cannot restore {name} from {self.reader.prefix}: it has"
        for key, (dtype, shape) in zip(keys, types, strict=True):
            entry = self.reader.entry(key)
            if entry.dtype is not dtype:
                raise InvalidArgumentError(
                    f"{start} dtype {dtype.name}, but {key!r} has {entry.dtype.name}."
                )
            if not shape.is_compatible_with(entry.dims):
                raise ValueError(f"{start} shape {shape}, but {key!r} has {entry.dims}.")


def _tensor_count(obj: Any) -> int:
    if isinstance(obj, Variable | PythonState):
        return 1
    return 0 if mutable_table_of(obj) is None else 2


def _warn_of_unused(prefix: str, keys: set[str]) -> None:
    if keys:
        logging.getLogger("funcgraph").warning(
            "%s was restored, but nothing took these values: %s. If that is intended, call "
            "expect_partial() on the result of restore().",
            prefix,
            _listed(keys),
        )


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    rest = len(ordered) - _MAX_LISTED
    return ", ".join(ordered[:_MAX_LISTED]) + (f" and {rest} more" if rest > 0 else "")


class RestoreStatus:
    """How well a checkpoint has matched so far. Each method returns the status itself."""

    def __init__(
        self, restoration: Restoration | None, objects: Callable[[], Sequence[ObjectNode]]
    ) -> None:
        self._restoration = restoration
        self._objects = objects

    def assert_consumed(self) -> Self:
        """Raise AssertionError unless every variable and every stored value has been matched."""
        self.assert_existing_objects_matched()
        restoration = self._so_far()
        if restoration.unused:
            raise AssertionError(
                f"Nothing has taken these values of {restoration.reader.prefix}: "
                f"{_listed(restoration.unused)}."
            )
        return self

    def assert_existing_objects_matched(self) -> Self:
        """Raise AssertionError unless every variable that exists now has been restored.

        Those in slots or plain objects are excused if the file's writer left all of them out.
        """
        restoration = self._so_far()
        variables = self._variables()
        missed = [x for x in variables if id(x.obj) not in restoration.restored]
        followed = {x.holder for x in variables if id(x.obj) in restoration.restored}
        lacks = f"{restoration.reader.prefix} has no value for"
        if needed := [x.label for x in missed if x.holder in (Holder.ATTRIBUTE, *followed)]:
            raise AssertionError(f"{lacks} {_listed(needed)}.")
        if missed:
            skipped = _listed(x.label for x in missed)
            logging.getLogger("funcgraph").warning("%s %s, so they are unchanged.", lacks, skipped)
        return self

    def assert_nontrivial_match(self) -> Self:
        """Raise AssertionError if none of the objects given has a place in the checkpoint."""
        restoration = self._so_far()
        stored = restoration.graph.nodes[0].children if restoration.graph else ()
        names = {child.local_name for child in stored} - {"root", "save_counter"}
        if names.isdisjoint(self._objects()[0].children) and not any(
            id(node.obj) in restoration.restored for node in self._variables()
        ):
            raise AssertionError(f"Nothing in {restoration.reader.prefix} has been matched.")
        return self

    def expect_partial(self) -> Self:
        """Do not warn, in the end, of stored values that nothing took."""
        if self._restoration is not None:
            self._restoration.warning.detach()
        return self

    def _variables(self) -> list[ObjectNode]:
        # `restore` makes a counter even if the checkpoint came from `write`, and so has none.
        return [x for x in self._objects() if _tensor_count(x.obj) and x.path != ("save_counter",)]

    def _so_far(self) -> Restoration:
        if self._restoration is None:
            raise AssertionError("Nothing was restored, since the path was None.")
        waiting.look_in_containers()
        return self._restoration
