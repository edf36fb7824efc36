"""Notices objects that appear, after a restore, where the checkpoint has values for them.

Setting an attribute is seen at once. Lists, dicts and plain objects tell nobody of a change, so
while one is waited on, it is looked at before any variable or table is used.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any

from ...executor.eager.variable import before_each_use
from ...library.lookup.resource import TrackableResource
from ...tracing.function.module import Trackable, attribute_watchers
from ...tracing.signature import nest
from .objects import STATEFUL, unwrapped
from .plain_objects import all_members, may_hold_variables

# From an owner: the name of an attribute, and then any names within containers and plain objects.
Route = tuple[str, ...]
Arrival = Callable[[Any, Trackable, Route], None]

_lock = threading.RLock()
_WAITS: dict[int, _Waits] = {}
_IN_CONTAINERS: set[_Waits] = set()


class _Waits:
    """What one object still lacks. It does not keep the object alive."""

    def __init__(self, owner: Trackable) -> None:
        self._id = id(owner)
        self._owner = weakref.ref(owner, lambda _: self._end())
        self._is_looking = False
        self.routes: dict[Route, Arrival] = {}
        _WAITS[self._id] = self
        attribute_watchers[self._id] = self.look

    def look(self) -> None:
        with _lock:
            owner = self._owner()
            # Restoring uses variables, which leads back here.
            if owner is None or self._is_looking:
                return
            self._is_looking = True
            try:
                for route, found in _found(owner, list(self.routes)):
                    self.routes.pop(route)(found, owner, route)
            finally:
                self._is_looking = False
                self.settle()

    def settle(self) -> None:
        """Watch no more than the remaining routes need."""
        if not self.routes:
            self._end()
        elif all(len(route) == 1 for route in self.routes):
            _poll(self, False)

    def _end(self) -> None:
        _WAITS.pop(self._id, None)
        attribute_watchers.pop(self._id, None)
        _poll(self, False)


def _found(owner: Trackable, routes: list[Route]) -> list[tuple[Route, Any]]:
    held: dict[Route, Any] = {}

    def at(route: Route) -> Any:
        parent = route[:-1]
        if parent not in held:
            held[parent] = all_members(at(parent) if parent else owner)
        return held[parent].get(route[-1])

    return [(route, value) for route in routes if may_take_values(value := at(route))]


def can_be_restored(value: Any) -> bool:
    """Any container can, since it may yet be given a variable."""
    return isinstance(unwrapped(value), STATEFUL) or nest.is_nested(value, expand=False)


def may_take_values(value: Any) -> bool:
    """A plain object may too, though a checkpoint cannot be made of one."""
    return may_hold_variables(value) or can_be_restored(value)


def _poll(waits: _Waits, is_wanted: bool) -> None:
    if is_wanted != (waits in _IN_CONTAINERS):
        _IN_CONTAINERS.symmetric_difference_update([waits])
        look = TrackableResource._before_each_use = look_in_containers if _IN_CONTAINERS else None
        before_each_use(look)


def look_in_containers() -> None:
    for waits in list(_IN_CONTAINERS):
        waits.look()


def wait_for(owner: Trackable, route: Route, arrival: Arrival) -> None:
    """Call `arrival` once there is something at the route. It replaces an earlier wait there."""
    with _lock:
        waits = _WAITS.get(id(owner)) or _Waits(owner)
        waits.routes[route] = arrival
        if len(route) > 1:
            _poll(waits, True)
