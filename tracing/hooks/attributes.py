"""Python's rules for attributes, step by step, so that each step is recorded and converted."""

from __future__ import annotations

import functools
import threading
import types
import weakref
from collections import namedtuple
from typing import Any

import numpy as np

from ...executor.core.operators import Operand, Reference
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...executor.eager.variable import Variable
from ..core.symbolic import SymbolicTensor
from ..guards.aliases import origin
from ..guards.recorder import current
from ..guards.slots import Attribute, ClassAttribute, Member, Slot, find, has_hooks, lookup_of
from ..guards.snapshots import guard_snapshot
from ..guards.user_code import Author, author_of, author_of_class
from ..guards.values import ABSENT, INERT, is_a, is_atom
from .calls import (
    call_unseen,
    callee,
    class_attribute,
    class_of,
    family,
    model,
    recording,
    special,
)

_FIELDS = (types.MemberDescriptorType, type(namedtuple("Pair", "first").first))  # type: ignore[attr-defined]
# What guards check of any array, and what a call's key has of any variable.
_OF_EVERY_ARRAY = {"dtype", "itemsize", "nbytes", "ndim", "shape", "size"}
_NOT_IN_KEY = {"aggregation", "device", "experimental_ref", "handle", "name", "synchronization"}
_OF_EVERY_VARIABLE = {*dir(Variable), "dtype"} - _NOT_IN_KEY
_NATIVE_BASES = (
    object,
    type,
    types.ModuleType,
    types.SimpleNamespace,
    threading.local,
    dict,
    list,
    tuple,
    set,
)


def _descriptors(name: str) -> list[Any]:
    return [vars(base)[name] for base in _NATIVE_BASES if name in vars(base)]


def load(owner: Any, name: str) -> Any:
    kind, recorder = type(owner), current.recorder
    if recorder is not None and issubclass(kind, Tensor) and not hasattr(kind, name):
        found = recorder.read(Attribute(_holder_of_attributes(owner), name))
        return object.__getattribute__(owner, name) if found is ABSENT else found
    if recorder is None or (kind in INERT and (kind is not Variable or name in _OF_EVERY_VARIABLE)):
        return getattr(owner, name)
    if kind is types.ModuleType:
        found = owner.__dict__.get(name, ABSENT)
        if found is ABSENT and author_of(owner.__dict__) is Author.FUNCGRAPH:
            found = getattr(owner, name, ABSENT)  # It may load on first use, which is no change.
        if found is not ABSENT:
            recorder.note(Attribute(owner, name), owner.__dict__.get(name, ABSENT))
            return found
    if kind in weakref.ProxyTypes:
        return load(owner.__repr__.__self__, name)
    if issubclass(kind, Variable) and name not in _OF_EVERY_VARIABLE:
        recorder.pin(owner)
    if guard_snapshot(recorder, owner):
        return recorder.returned([getattr(owner, name)])
    if not has_hooks(kind):
        return _load(owner, name)
    try:
        return (special(owner, "__getattribute__") or functools.partial(_load, owner))(name)
    except AttributeError:
        if (fallback := class_attribute(class_of(owner), "__getattr__")) is ABSENT:
            raise
    return callee(_bound(fallback, "__getattr__", owner, kind))(name)


def _holder_of_attributes(tensor: Tensor) -> Any:
    """A parameter has the attributes of the tensor that was passed for it."""
    recorder, holder = recording(), origin(tensor)
    if not is_a(holder, Tensor):
        holder = tensor
    if is_a(holder, SymbolicTensor):
        scope: Any = thread.context
        for log in reversed(recorder.logs):  # Each open branch or loop has a log and a trace.
            if scope is holder.trace:  # type: ignore[attr-defined]
                recorder.births.setdefault(id(holder), (holder, log.opened))
            scope = getattr(scope, "parent", None)
    return holder


@model(*_descriptors("__getattribute__"))
def _load(owner: Any, name: str) -> Any:
    kind, recorder = type(owner), recording()
    if kind is super:
        return _load_through_super(owner, name)
    if issubclass(kind, np.ndarray) and name in _OF_EVERY_ARRAY:
        return getattr(owner, name)
    found = find(kind, name)
    if not (_is_data_descriptor(found) and find(type(found), "__get__") is not ABSENT):
        if issubclass(kind, type):
            if (found := class_attribute(owner, name)) is not ABSENT:
                return _bound(found, name, None, owner)
        else:
            found = recorder.read(Attribute(owner, name)) if lookup_of(kind).has_dict else ABSENT
            if found is not ABSENT:
                return found
    if (found := class_attribute(class_of(owner), name)) is not ABSENT:
        return _bound(found, name, owner, kind)
    if issubclass(kind, types.ModuleType) and "__getattr__" in vars(owner):
        return callee(load(owner, "__getattr__"))(name)
    return lookup_of(kind).native(owner, name)


def _load_through_super(proxy: Any, name: str) -> Any:
    owner, kind = proxy.__self__, proxy.__self_class__
    found = ABSENT if kind is None else class_attribute(kind, name, after=proxy.__thisclass__)
    if found is ABSENT or name == "__class__":
        return getattr(proxy, name)
    return _bound(found, name, None if owner is kind else owner, kind)


def _is_data_descriptor(found: Any) -> bool:
    return found is not ABSENT and find(type(found), "__set__") is not ABSENT


def _bound(found: Any, name: str, owner: Any, kind: type) -> Any:
    """What a class's attribute gives for one of its objects, or for None."""
    recorder, bind = recording(), find(type(found), "__get__")
    if bind is ABSENT:
        return found
    if author_of_class(type(found)) is Author.USER and (get := special(found, "__get__")):
        return get(owner, kind)
    if owner is None:
        return bind(found, None, kind)
    if is_a(found, property) and found.fget is not None:
        return callee(found.fget)(owner)
    if is_a(found, functools.cached_property) and lookup_of(kind).has_dict:
        value = callee(found.func)(owner)
        with recorder.setting(is_final=recorder.is_final or not is_a(value, Operand)):
            recorder.write(Attribute(owner, name), value)
        return value
    value = bind(found, owner, kind)
    if is_a(owner, np.ndarray) and _is_data_descriptor(found):
        recorder.pin(owner)
    elif name == "__class__":
        class_of(owner)
    elif is_a(found, _FIELDS) or (
        type(found) is types.GetSetDescriptorType
        and (is_atom(value) or bind(found, owner, kind) is value)
    ):
        recorder.note(Member(owner, name), value)
        if name == "__dict__":
            recorder.inherit_birth(value, owner)
    elif type(found) is types.GetSetDescriptorType:
        return call_unseen(bind, found, owner)
    return value


def plain_slot(owner: Any, name: str) -> Slot | None:
    """Where an attribute is stored, unless a descriptor decides that."""
    kind = type(owner)
    found = find(kind, name)
    if type(found) is types.MemberDescriptorType or (
        kind is types.FunctionType and _is_data_descriptor(found)
    ):
        return Member(owner, name)
    if _is_data_descriptor(found):
        return None
    if issubclass(kind, type):
        return ClassAttribute(owner, name)
    return Attribute(owner, name) if lookup_of(kind).has_dict else None


def store(owner: Any, name: str, value: Any) -> None:
    _change("__setattr__", owner, name, value)


def delete(owner: Any, name: str) -> None:
    _change("__delattr__", owner, name)


def _change(method: str, owner: Any, name: str, *value: Any) -> None:
    original = find(type(owner), method)
    if current.recorder is None:
        original(owner, name, *value)
    elif type(original) is types.FunctionType:
        class_attribute(class_of(owner), method)
        callee(original)(owner, name, *value)
    else:
        change_natively(original, owner, name, *value)


@family(*_descriptors("__setattr__"), *_descriptors("__delattr__"))
def change_natively(original: Any, owner: Any, name: str, *value: Any) -> None:
    """A model for a `__setattr__` or `__delattr__` that only does what `object`'s does."""
    recorder = recording()
    if is_a(owner, Variable):
        recorder.pin(owner)
    if is_a(owner, Tensor) and not hasattr(type(owner), name):
        owner = _holder_of_attributes(owner)
    if (slot := plain_slot(owner, name)) is not None:
        with recorder.writing(slot):
            original(owner, name, *value)
        return
    found = class_attribute(class_of(owner), name)
    accessor = getattr(found, "fset" if value else "fdel") if is_a(found, property) else None
    if accessor is not None:
        callee(accessor)(owner, *value)
    elif method := special(found, "__set__" if value else "__delete__"):
        method(owner, *value)
    elif is_a(owner, Operand) or is_a(found, property):
        original(owner, name, *value)
    else:
        call_unseen(original, owner, name, *value)


model(setattr)(store)
model(delattr)(delete)


@model(getattr)
def _getattr(owner: Any, name: Any, /, *default: Any) -> Any:
    if len(default) > 1 or not isinstance(name, str):
        return getattr(owner, name, *default)
    try:
        return load(owner, name)
    except AttributeError:
        if not default:
            raise
    return default[0]


@model(hasattr)
def _hasattr(owner: Any, name: Any, /) -> bool:
    return _getattr(owner, name, ABSENT) is not ABSENT


@model(Operand.ref)
def _ref(operand: Operand) -> Reference:
    recording().pin(operand)
    return operand.ref()


@model(Reference.deref)
def _deref(reference: Reference) -> Any:
    recording().pin(reference.deref())
    return reference.deref()
