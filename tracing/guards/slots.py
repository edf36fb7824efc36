"""The places where Python keeps state, read and written without running the user's code."""

from __future__ import annotations

import collections
import contextlib
import copy
import keyword
import os
import weakref
from collections.abc import Callable
from types import FunctionType, WrapperDescriptorType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...executor.core.tensor import LocalTensor
from .user_code import once_per_object
from .values import ABSENT, ARRAYS, ATOMS, COLLECTIONS, SEQUENCES, is_a, summary

Key = tuple[int, Any]
# Classes that hold nothing for a Count to accept.
LEAVES = frozenset([*ATOMS, FunctionType, LocalTensor, np.ndarray])
_BUILT_IN = frozenset([type(os.environ), collections.OrderedDict, dict, *COLLECTIONS])


def find(kind: type, name: str) -> Any:
    """A class's own or inherited attribute, as it is stored."""
    for base in kind.__mro__:
        if (found := base.__dict__.get(name, ABSENT)) is not ABSENT:
            return found
    return ABSENT


class Lookup(NamedTuple):
    """How a class's objects find their attributes."""

    # The nearest `__getattribute__` that is written in C.
    native: Callable[[Any, str], Any]
    has_dict: bool


@once_per_object
def lookup_of(kind: Any) -> Lookup:
    getters = [vars(base).get("__getattribute__") for base in kind.__mro__]
    native = next(x for x in getters if type(x) is WrapperDescriptorType)
    has_dict = kind.__dictoffset__ != 0 or native.__objclass__.__name__ == "_local"
    return Lookup(native, has_dict)


def has_hooks(kind: type) -> bool:
    """Whether a class computes attributes. It is not cached, since a class can be patched."""
    is_native = find(kind, "__getattribute__") is lookup_of(kind).native
    return not is_native or find(kind, "__getattr__") is not ABSENT


def _is_word(name: Any) -> bool:
    return (
        type(name) is str and name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    )


def instance_dict(owner: Any) -> dict[str, Any]:
    return lookup_of(type(owner)).native(owner, "__dict__")  # type: ignore[no-any-return]


def container_class(container: Any) -> Any:
    """The built-in class that holds its items."""
    if type(container) in _BUILT_IN:
        return type(container)
    kinds = (collections.OrderedDict, dict, *COLLECTIONS)
    return next(kind for kind in kinds if is_a(container, kind))


def _call_on(container: Any, plain: str, through_base: str) -> str:
    """A guard's source for a built-in container, or for a subclass, whose methods must not run."""
    base = container_class(container)
    return plain if type(container) is base else through_base.format(base.__name__)


class Slot:
    """A place in an object. A guard keeps the class and the name, and finds the owner anew."""

    __slots__ = ("name", "owner")
    # Whether it holds one thing for as long as its owner lives.
    is_constant: ClassVar[bool] = False

    def __init__(self, owner: Any, name: Any = None) -> None:
        self.owner = owner
        self.name = name

    @property
    def key(self) -> Key:
        """The same for all slots that are one and the same place."""
        return id(self.owner), (type(self), self.name)

    def get(self) -> Any:
        """The value, or ABSENT."""
        raise NotImplementedError

    def set(self, value: Any) -> None:
        raise NotImplementedError

    def label(self, owner: str) -> str:
        return f"{owner}.{self.name}"

    def source(self, value: Any) -> str | None:
        """A quicker `get` for a guard that expects this value: code in {owner}, {name} and {kind}.

        {vars} is the owner's `__dict__`. The code may raise where `get` gives ABSENT. If that is
        what is expected, it is instead the condition that the slot is empty.
        """
        return None


class Member(Slot):
    """An attribute behind a descriptor that is written in C, such as those of `__slots__`."""

    __slots__ = ()

    def get(self) -> Any:
        try:
            return lookup_of(type(self.owner)).native(self.owner, self.name)
        except AttributeError:
            return ABSENT

    def set(self, value: Any) -> None:
        descriptor = find(type(self.owner), self.name)
        if value is not ABSENT:
            descriptor.__set__(self.owner, value)
        elif self.get() is not ABSENT:
            descriptor.__delete__(self.owner)

    def source(self, value: Any) -> str | None:
        is_direct = value is not ABSENT and not has_hooks(type(self.owner))
        return f"{{owner}}.{self.name}" if is_direct and _is_word(self.name) else None


class Attribute(Member):
    """An entry of an object's `__dict__`."""

    __slots__ = ()

    @property
    def key(self) -> Key:
        return id(instance_dict(self.owner)), self.name

    def get(self) -> Any:
        return dict.get(instance_dict(self.owner), self.name, ABSENT)

    def set(self, value: Any) -> None:
        Item(instance_dict(self.owner), self.name).set(value)

    def source(self, value: Any) -> str | None:
        kind = type(self.owner)
        if find(kind, "__getattribute__") is not lookup_of(kind).native:
            return None
        if value is ABSENT:
            return "{name} not in {vars}"
        return super().source(value) or "dict.get({vars}, {name}, ABSENT)"


class ClassAttribute(Slot):
    """An attribute that a class itself defines."""

    __slots__ = ()

    def get(self) -> Any:
        return self.owner.__dict__.get(self.name, ABSENT)

    def set(self, value: Any) -> None:
        if value is not ABSENT:
            type.__setattr__(self.owner, self.name, value)
        elif self.get() is not ABSENT:
            type.__delattr__(self.owner, self.name)

    def label(self, owner: str) -> str:
        return f"{self.owner.__name__}.{self.name}"

    def source(self, value: Any) -> str:
        return "{name} not in {vars}" if value is ABSENT else "{vars}[{name}]"


class Item(Slot):
    """An entry of a dict or of `os.environ`, or an element of a sequence."""

    __slots__ = ()

    @property
    def key(self) -> Key:
        return id(self.owner), self.name

    def get(self) -> Any:
        owner = self.owner
        if is_a(owner, dict):
            return dict.get(owner, self.name, ABSENT)
        try:
            return container_class(owner).__getitem__(owner, self.name)
        except LookupError:
            return ABSENT

    def set(self, value: Any) -> None:
        kind = container_class(self.owner)
        if value is not ABSENT:
            kind.__setitem__(self.owner, self.name, value)
        elif self.get() is not ABSENT:
            kind.__delitem__(self.owner, self.name)

    def label(self, owner: str) -> str:
        if owner.endswith(".__globals__"):
            return str(self.name)
        if owner.endswith(".__dict__"):
            return f"{owner.removesuffix('__dict__')}{self.name}"
        return f"{owner}[{summary(self.name)}]"

    def source(self, value: Any) -> str | None:
        kind = type(self.owner)
        if kind is dict:
            return "{name} not in {owner}" if value is ABSENT else "{owner}[{name}]"
        if issubclass(kind, dict):
            return "dict.get({owner}, {name}, ABSENT)" + (" is ABSENT" if value is ABSENT else "")
        if value is ABSENT:
            return None
        return _call_on(self.owner, "{owner}[{name}]", "{}.__getitem__({{owner}}, {{name}})")


class Cell(Slot):
    """The contents of a closure's cell."""

    __slots__ = ()

    def get(self) -> Any:
        try:
            return self.owner.cell_contents
        except ValueError:
            return ABSENT

    def set(self, value: Any) -> None:
        if value is ABSENT:
            del self.owner.cell_contents
        else:
            self.owner.cell_contents = value

    def label(self, owner: str) -> str:
        return owner

    def source(self, value: Any) -> str | None:
        return None if value is ABSENT else "{owner}.cell_contents"


class ContextValue(Slot):
    """The value of a context variable."""

    __slots__ = ()

    def get(self) -> Any:
        return self.owner.get(ABSENT)

    def set(self, value: Any) -> None:
        if value is not ABSENT:  # Only a token can unset it.
            self.owner.set(value)

    def label(self, owner: str) -> str:
        return f"{owner}.get()"


class Contents(Slot):
    """All that a list, set, deque or array holds. Its value is a copy. It is only ever written."""

    __slots__ = ()

    def get(self) -> Any:
        if is_a(self.owner, ARRAYS):
            return copy.copy(self.owner)
        kind = container_class(self.owner)
        return (set if kind is set else list)(kind.__iter__(self.owner))

    def set(self, value: Any) -> None:
        owner = self.owner
        if is_a(owner, ARRAYS):
            owner[... if is_a(owner, np.ndarray) else slice(None)] = value
            return
        kind = container_class(owner)
        kind.clear(owner)
        (kind.update if kind is set else kind.extend)(owner, value)

    def label(self, owner: str) -> str:
        return owner


class Closure(Slot):
    """A function's cell for the free variable of this name."""

    __slots__ = ()
    is_constant = True

    def get(self) -> Any:
        with contextlib.suppress(ValueError):
            return self.owner.__closure__[self.owner.__code__.co_freevars.index(self.name)]
        return ABSENT

    def label(self, owner: str) -> str:
        return str(self.name)

    def source(self, value: Any) -> str:
        return f"{{owner}}.__closure__[{self.owner.__code__.co_freevars.index(self.name)}]"


class Constant(Member):
    """A member that cannot be set, such as a function's globals or a method's object."""

    __slots__ = ()
    is_constant = True


class Referent(Slot):
    """What a weak reference refers to."""

    __slots__ = ()

    def get(self) -> Any:
        return weakref.ref.__call__(self.owner)

    def label(self, owner: str) -> str:
        return f"{owner}()"


class Type(Slot):
    __slots__ = ()

    def get(self) -> Any:
        return type(self.owner)

    def label(self, owner: str) -> str:
        return f"type({owner})"

    def source(self, value: Any) -> str:
        return "type({owner})"


class Length(Slot):
    __slots__ = ()

    def get(self) -> Any:
        return container_class(self.owner).__len__(self.owner)

    def label(self, owner: str) -> str:
        return f"len({owner})"

    def source(self, value: Any) -> str | None:
        return _call_on(self.owner, "len({owner})", "{}.__len__({{owner}})")


class Elements(Slot):
    """What a container yields, in order, as a tuple."""

    __slots__ = ()

    def get(self) -> Any:
        return tuple(container_class(self.owner).__iter__(self.owner))

    def label(self, owner: str) -> str:
        return owner if is_a(self.owner, SEQUENCES) else f"list({owner})"

    def source(self, value: Any) -> str | None:
        return _call_on(self.owner, "tuple({owner})", "tuple({}.__iter__({{owner}}))")


class Values(Slot):
    """The values of a dict, as a tuple."""

    __slots__ = ()

    def get(self) -> Any:
        return tuple(dict.values(self.owner))

    def label(self, owner: str) -> str:
        return f"{owner}.values()"


class Membership(Slot):
    """Whether a set or dict has the key that is the slot's name."""

    __slots__ = ()

    def get(self) -> Any:
        return container_class(self.owner).__contains__(self.owner, self.name)

    def label(self, owner: str) -> str:
        return f"{summary(self.name)} in {owner}"

    def source(self, value: Any) -> str | None:
        return _call_on(self.owner, "({name} in {owner})", "{}.__contains__({{owner}}, {{name}})")


class Count(Slot):
    """How many of a container's values have a class that the slot's name, a predicate, accepts."""

    __slots__ = ()

    def get(self) -> Any:
        owner = self.owner
        values = dict.values(owner) if is_a(owner, dict) else Elements(owner).get()
        return sum(map(self.name, map(type, values)))

    def source(self, value: Any) -> str | None:
        """Other guards find those that it accepts, so it is enough to check all the others."""
        owner = self.owner
        entries = owner.items() if type(owner) is dict else enumerate(owner)
        others = {key: x for key, x in entries if not self.name(type(x))}
        if not LEAVES.issuperset(map(type, others.values())):
            return None
        if type(owner) is dict and len(others) < 16 and all(map(_is_word, others)):
            checks = [f"type({{owner}}[{key!r}]) in LEAVES" for key in others]
        elif type(owner) is not dict and (not value or not others):
            checks = ["LEAVES.issuperset(map(type, {owner}))"] if others else []
        else:
            return None
        usual = " and ".join([f"len({{owner}}) == {len(owner)}", *checks])
        return f"({value} if {usual} else {{kind}}({{owner}}, {{name}}).get())"

    def label(self, owner: str) -> str:
        return f"the number of parts of {owner.removesuffix('.__dict__')}"


def variable_in(mention: FunctionType) -> Slot:
    """The global or cell that is all that a lambda returns."""
    if mention.__closure__ and not mention.__code__.co_names:  # `super` has both.
        return Cell(mention.__closure__[0])
    return Item(mention.__globals__, mention.__code__.co_names[0])


def is_keyed(value: Any) -> bool:
    """Whether Item slots reach its entries by key."""
    return is_a(value, dict) or type(value) is type(os.environ)
