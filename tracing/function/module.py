"""Module."""

from __future__ import annotations

import collections
import dataclasses
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...executor.core import thread_state
from ...executor.core.composite import Composite
from ...executor.eager.variable import Variable
from ..autograph.runtime import converted
from ..guards.recorder import current
from ..guards.slots import Count, Item, Member
from ..guards.unseen import given_to_us
from ..guards.user_code import once_per_object
from ..hooks.attributes import change_natively
from ..hooks.calls import family, passing_through
from ..signature import nest

_Leaves = Iterator[tuple[nest.Path, Any]]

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

    # The attributes that are not looked into for variables and modules. Subclasses add to these.
    _TF_MODULE_IGNORED_PROPERTIES: frozenset[str] = frozenset()

    def __init__(self, name: str | None = None) -> None:
        if name is not None and not name.isidentifier():
            raise ValueError(f"{name!r} cannot name a module; use a Python identifier.")
        self._name: str | None = name or _snake_case(type(self).__name__)
        self._scope_name = f"{thread_state.thread.name_prefix}{self._name}/"

    @property
    def name(self) -> str:
        """The name given, or else the class's in snake case."""
        # Earlier releases pickled it as `_module_name`.
        name = getattr(self, "_name", None) or getattr(self, "_module_name", None)
        return name or _snake_case(type(self).__name__)

    @property
    def name_scope(self) -> thread_state.name_scope:
        """The scope of its name, within the one in which it was made."""
        return thread_state.name_scope(getattr(self, "_scope_name", None) or self.name)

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
        return tuple(converted(self._flatten)(predicate=_is_variable, expand_composites=True))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(converted(self._flatten)(predicate=_is_trainable, expand_composites=True))

    @property
    def non_trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(converted(self._flatten)(predicate=_is_untrainable, expand_composites=True))

    @property
    def submodules(self) -> tuple[Module, ...]:
        """All modules below this one."""
        return tuple(converted(self._flatten)(predicate=_is_module))

    def _flatten(
        self,
        recursive: bool = True,
        predicate: Callable[[Any], Any] | None = None,
        attribute_traversal_key: Callable[[str], Any] | None = None,
        with_path: bool = False,
        expand_composites: bool = False,
    ) -> Iterator[Any]:
        """The leaves of its attributes that the predicate accepts, and then each submodule's.

        A leaf comes once. `with_path` gives `(path, leaf)` instead, for each way to reach it.
        """
        wants_parts = predicate in (_is_variable, _is_trainable, _is_untrainable, _is_module)
        walk = _Walk(
            recursive=recursive,
            order=attribute_traversal_key and converted(attribute_traversal_key),
            expand=expand_composites,
            seen=None if with_path else {id(self): self},
            is_part=_is_part if wants_parts else _is_anything,
        )
        accepts = predicate if wants_parts or predicate is None else converted(predicate)
        found = (x for x in walk.below(self, (), ()) if accepts is None or accepts(x[1]))
        return iter([x if with_path else x[1] for x in found])


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name).lower()


def _is_variable(leaf: Any) -> bool:
    return isinstance(leaf, Variable)


def _is_trainable(leaf: Any) -> bool:
    return isinstance(leaf, Variable) and leaf.trainable


def _is_untrainable(leaf: Any) -> bool:
    return isinstance(leaf, Variable) and not leaf.trainable


def _is_module(leaf: Any) -> bool:
    return isinstance(leaf, Module)


@dataclasses.dataclass
class _Walk:
    """One search for the leaves below a module."""

    recursive: bool
    order: Callable[[str], Any] | None
    expand: bool
    # The leaves so far, by id. None if each is to come as often as it is reached.
    seen: dict[int, Any] | None
    # Whether a value of this class could be, or hold, what is looked for. A trace guards those.
    is_part: Callable[[type], bool]

    def below(self, module: Module, path: nest.Path, above: tuple[int, ...]) -> _Leaves:
        """`above` has the ids of the modules on the way here, at which a cycle ends."""
        if (recorder := current.recorder) is not None:
            guard_parts(recorder.read(Member(module, "__dict__")), self.is_part)
        attributes = vars(module)
        ignored = converted(getattr)(module, "_TF_MODULE_IGNORED_PROPERTIES")
        descends, above = self.recursive and id(module) not in above, (*above, id(module))
        children = []
        for name in sorted((x for x in attributes if x not in ignored), key=self.order):
            for place, leaf in self._leaves(attributes[name], (*path, name)):
                if self.seen is not None:
                    if id(leaf) in self.seen:
                        continue
                    self.seen[id(leaf)] = leaf
                if self.expand and _is_module(leaf) and nest.is_composite(leaf):
                    yield from self.below(leaf, place, above) if id(leaf) not in above else ()
                    continue
                yield place, leaf
                if descends and _is_module(leaf):
                    children.append((place, leaf))
        for place, child in children:
            yield from self.below(child, place, above)

    def _leaves(self, value: Any, path: nest.Path) -> _Leaves:
        """A module is a leaf, even if it is a composite too."""
        if _is_module(value) or not nest.is_nested(value, self.expand):
            yield path, value
            return
        if nest.is_composite(value):
            path += (type(value).__name__,)
        for key, child in nest.items(value):
            yield from self._leaves(child, (*path, key))


def _is_anything(kind: Any) -> bool:
    return True


@once_per_object
def _is_part(kind: Any) -> bool:
    is_nest = issubclass(
        kind, list | tuple | Mapping | collections.deque
    ) or dataclasses.is_dataclass(kind)
    return is_nest or issubclass(kind, Variable | Module | Composite)


def guard_parts(container: Any, is_part: Callable[[type], bool]) -> None:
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
    for part in parts:
        if nest.is_nested(part) and not _is_module(part):
            guard_parts(part, is_part)


family(Trackable.__setattr__)(change_natively)
