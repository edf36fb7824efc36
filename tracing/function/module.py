"""Module."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...executor.core import thread_state
from ...executor.eager.variable import Variable
from ..autograph.runtime import converted
from ..guards.recorder import current
from ..guards.slots import Count, Item, Member
from ..guards.unseen import given_to_us
from ..guards.user_code import once_per_object
from ..hooks.attributes import change_natively
from ..hooks.calls import family, passing_through
from ..signature import nest

# By an object's id, what to call after any of its attributes is set.
attribute_watchers: dict[int, Callable[[], None]] = {}


class Trackable(nest.Leaf):
    """An object whose attributes are looked into when it is saved or restored."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if watcher := attribute_watchers.get(id(self)):
            watcher()

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        """All that is looked into. Override it to choose, for a "checkpoint" or a "savedmodel"."""
        return dict(vars(self))


class Module(Trackable):
    """A base class that finds the variables and modules among its attributes, however nested."""

    def __init__(self, name: str | None = None) -> None:
        if name is not None and not name.isidentifier():
            raise ValueError(f"{name!r} cannot name a module; use a Python identifier.")
        self._module_name = name
        self._scope_name = f"{thread_state.thread.name_prefix}{self.name}/"

    @property
    def name(self) -> str:
        """The name given, or else the class's in snake case."""
        words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__)
        return getattr(self, "_module_name", None) or words.lower()

    @property
    def name_scope(self) -> contextlib.AbstractContextManager[str]:
        return thread_state.name_scope(getattr(self, "_scope_name", self.name))

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        """Decorate a method so that what it makes is named after the module."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return converted(method)(self, *args, **kwargs)

        return passing_through(scoped)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """Its own, sorted by attribute name, and then those of each submodule in turn."""
        return tuple(leaf for leaf in self._walk({id(self)}) if isinstance(leaf, Variable))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if not variable.trainable)

    @property
    def submodules(self) -> tuple[Module, ...]:
        """All modules below this one."""
        return tuple(leaf for leaf in self._walk({id(self)}) if isinstance(leaf, Module))

    def _walk(self, seen: set[int]) -> Iterator[Variable | Module]:
        children = []
        if current.recorder is not None:
            guard_parts(current.recorder.read(Member(self, "__dict__")), _is_part)
        for leaf in nest.flatten(vars(self)):
            if isinstance(leaf, Variable | Module) and id(leaf) not in seen:
                seen.add(id(leaf))
                yield leaf
                if isinstance(leaf, Module):
                    children.append(leaf)
        for child in children:
            yield from child._walk(seen)


@once_per_object
def _is_part(kind: Any) -> bool:
    is_nest = issubclass(
        kind, list | tuple | Mapping | collections.deque
    ) or dataclasses.is_dataclass(kind)
    return is_nest or issubclass(kind, Variable | Module)


def guard_parts(container: Any, is_part: Callable[[Any], bool]) -> None:
    """Guard which objects of the classes that `is_part` accepts it holds, and no other values."""
    recorder = current.recorder
    assert recorder is not None
    if recorder.source_of(container) is None:
        parts = [x for _, x in nest.items(container)]
    elif type(container) in (dict, list, tuple):
        with recorder.setting(is_guessing=True):
            recorder.read(Count(container, is_part))
            entries = container.items() if type(container) is dict else enumerate(container)
            parts = [recorder.read(Item(container, key)) for key, x in entries if is_part(type(x))]
    else:
        with given_to_us(recorder, [container], as_arguments=True):
            return
    for part in filter(nest.is_nested, parts):
        guard_parts(part, is_part)


family(Trackable.__setattr__)(change_natively)
