"""Guards all that code which is not rewritten could read, and finds what it has written.

Such code is the standard library's, NumPy's, our own, or the user's where there is no source.
"""

from __future__ import annotations

import contextlib
import dis
import enum
import gc
import io
import logging
import os
import pickle
import random
import sys
import threading
import types
import weakref
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from ...executor.core.operators import Operand, Reference
from ...graph.locations import user_location
from ..signature import nest
from ..signature.arguments import is_fed
from .call_watch import CallWatch
from .logs import Write, has_changed
from .provenance import memory_of
from .recorder import Recorder
from .slots import (
    Attribute,
    Cell,
    ClassAttribute,
    Closure,
    Constant,
    Contents,
    ContextValue,
    Item,
    Key,
    Length,
    Member,
    Slot,
    Type,
    find,
    instance_dict,
    is_keyed,
    lookup_of,
)
from .snapshots import guard_decimal_settings, guard_snapshot, has_snapshot
from .streams import (
    RANDOM_GENERATOR,
    SYSTEM_ENTROPY,
    draws_entropy,
    is_iterator,
    is_random_generator,
)
from .user_code import (
    Author,
    author_of,
    author_of_class,
    is_immutable_class,
    once_per_object,
    with_nested,
)
from .values import ABSENT, ARRAYS, ATOMS, COLLECTIONS, METHODS, Rest, is_a, is_atom

# Beyond this, retracing for each call costs less than the guards would.
MAX_OBJECTS = 50_000
MAX_FUNCTIONS = 1_000
# Their effects happen only while tracing, and their state changes no result.
_BYSTANDERS = (
    *(logging.Filterer, logging.LoggerAdapter, io.IOBase, enum.Enum, BaseException),
    *(threading.Event, threading.Barrier, threading.Condition, threading.Thread),
    *(types.CodeType, types.FrameType, types.TracebackType),
)
# What the compiled classes of these modules hold is guarded by other means, or changes no result.
_UNDERSTOOD = {
    *("builtins", "array", "collections", "types", "weakref", "functools", "operator", "itertools"),
    *("_contextvars", "_struct", "_thread", "_multiprocessing", "re", "numpy", "jax", "jaxlib"),
}
_CODE = (types.FunctionType, type, types.ModuleType, *METHODS)
_WRAPPERS = (property, staticmethod, classmethod)
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
_LOOKUPS = {"__getattr__", "__getattribute__"}
# What our own functions look for in an object that is no tensor or container.
_CONVERSIONS = {
    f"__{x}__" for x in ("tf_tensor", "array", "index", "float", "len", "getitem", "iter")
}


def reach_cells(recorder: Recorder, function: Any) -> None:
    """Give an older function's globals and cells their sources."""
    if recorder.source_of(function) is not None:
        recorder.read(Member(function, "__code__"))
        recorder.read(Constant(function, "__globals__"))
        for name in function.__code__.co_freevars:
            recorder.read(Closure(function, name))


class Exposure:
    """What some unseen code is given.

    Foreign code may read or write all that it can reach. Otherwise only the attributes in `names`
    count, with those that their code mentions in turn.
    """

    def __init__(self, recorder: Recorder, names: Iterable[str] | None = None) -> None:
        self._recorder = recorder
        self._is_foreign = names is None
        self._names = set(names or ())
        self._seen: dict[int, Any] = {}
        self._pending: list[Any] = []
        # The modules, classes and objects that have an attribute which nothing has named yet.
        self._waiting: dict[str, list[Any]] = {}
        self._watched: list[Write] = []
        self._generators: list[tuple[Any, bytes]] = []
        # Only what containers hold is sure to be read.
        self._is_guessing = recorder.is_guessing
        self._dicts: list[tuple[Any, dict[Any, Any]]] = []
        self._keys_read: set[Key] = set()
        self._functions_read = 0

    def add(self, values: Iterable[Any]) -> Exposure:
        recorder = self._recorder
        for value in values:
            if is_random_generator(value):
                recorder.advance(value, RANDOM_GENERATOR)
            self._pending.append(value)
        while self._pending:
            value = self._pending.pop()
            if type(value) not in ATOMS and id(value) not in self._seen:
                self._seen[id(value)] = value
                if len(self._seen) > MAX_OBJECTS or self._functions_read > MAX_FUNCTIONS:
                    self._give_up()
                    break
                self._visit(value)
        return self

    def _give_up(self) -> None:
        self._recorder.make_volatile(f"too much is given to other code at {user_location()}")

    def _visit(self, value: Any) -> None:
        recorder, kind = self._recorder, type(value)
        recorder.check_not_lost(value)
        guard_decimal_settings(recorder, value)
        if is_atom(value) or issubclass(kind, _BYSTANDERS) or _is_test_report(kind):
            return
        if guard_snapshot(recorder, value):
            return
        if kind in weakref.ProxyTypes:
            self._pending.append(value.__repr__.__self__)
        elif issubclass(kind, Rest):
            value.refuse()
        elif issubclass(kind, Reference):
            recorder.pin(value.deref())
        elif issubclass(kind, Operand) and not nest.is_nested(value):
            if self._is_foreign:
                recorder.pin(value)
        elif issubclass(kind, ARRAYS):
            self._visit_array(value)
        elif kind is memoryview:
            self._read(Member(value, "obj"))
        elif is_random_generator(value):
            self.watch_generator(value)
        elif is_iterator(value):
            recorder.advance(value, "an iterator")
        elif draws_entropy(value):
            recorder.advance(None, SYSTEM_ENTROPY)
        elif kind is types.FunctionType:
            self._visit_function(value)
        elif issubclass(kind, METHODS):
            self._visit_method(value)
        elif kind is ContextVar:
            self._read(ContextValue(value), may_change=True)
        elif issubclass(kind, types.ModuleType):
            self._offer(value, list(vars(value)))
        elif issubclass(kind, type):
            self._visit_class(value, may_be_called=self._is_guessing)
        else:
            with recorder.setting(is_guessing=self._is_guessing):
                self._visit_contents(value)
            self._visit_object(value)

    def _read(self, slot: Slot, may_change: bool = False) -> None:
        if self._is_guessing and slot.key in self._keys_read:
            return
        self._keys_read.add(slot.key)
        with self._recorder.setting(is_guessing=self._is_guessing):
            value = self._recorder.read(slot)
        self._pending.append(value)
        if may_change and self._is_foreign and self._recorder.is_older(slot.owner):
            self._recorder.keep_keys(slot)
            self._watched.append(Write(slot, value, None))

    def _visit_method(self, method: Any) -> None:
        names = ["__func__"] if type(method) is types.MethodType else []
        names += [] if is_a(method.__self__, types.ModuleType) else ["__self__"]
        for name in names:
            if id(method) in self._recorder.sources:
                self._read(Constant(method, name))
            else:  # It was bound just now.
                self._pending.append(getattr(method, name))

    def _visit_array(self, array: Any) -> None:
        recorder, memory = self._recorder, memory_of(array)
        if not self._is_foreign:
            recorder.check_not_lost(memory)
            recorder.offered[id(array)] = array
            return
        recorder.pin(array)
        if is_a(array, np.ndarray) and lookup_of(type(array)).has_dict:  # It may have a mask.
            self._pending.append(recorder.read(Member(array, "__dict__")))
        if is_a(array, np.ndarray) and array.dtype == object:
            self._pending += array.flat
        if getattr(getattr(array, "flags", None), "writeable", True):
            recorder.take_image(memory)
            with recorder.writing(Contents(memory)):
                pass  # Comparing after each call would cost too much. The log's end does that.

    def _visit_contents(self, value: Any) -> None:
        recorder = self._recorder
        may_change = self._is_foreign and (recorder.is_older(value) or id(value) in recorder.twins)
        if is_keyed(value):
            entries = recorder.read_entries(value)
            self._pending += (part for entry in entries for part in entry)
            if may_change and is_a(value, dict):
                self._dicts.append((value, dict(entries)))
        elif is_a(value, COLLECTIONS):
            elements = recorder.read_elements(value)
            if not ATOMS.issuperset(map(type, elements)):
                self._pending += elements
            if may_change and not is_a(value, tuple | frozenset):
                self._watched.append(Write(Contents(value), Contents(value).get(), None))

    def watch_generator(self, generator: Any) -> None:
        if is_a(generator, random.SystemRandom):
            self._recorder.advance(None, RANDOM_GENERATOR)
        elif self._recorder.is_older(generator):
            self._generators.append((generator, pickle.dumps(generator)))

    def watch(self, container: Any) -> Exposure:
        """Foreign code may change this container, but does not look into what it holds."""
        self._seen[id(container)] = container
        self._visit_contents(container)
        self._pending.clear()
        return self

    def _visit_object(self, value: Any) -> None:
        kind = type(value)
        if kind in (dict, *COLLECTIONS) or kind is type(os.environ):
            return
        author = Author.USER if is_a(value, nest.Leaf) else author_of_class(kind)
        if author is Author.FUNCGRAPH:
            if not issubclass(kind, tuple):  # An op's named results are only their elements.
                self._visit_ours(value)
        elif author is Author.FOREIGN and _is_array_like(kind):
            if not kind.__module__.startswith("jax"):
                self._recorder.take_image(value)
        elif self._is_foreign or _is_structure(value) or issubclass(kind, _WRAPPERS):
            self._visit_all_of(value)
        else:
            attributes = instance_dict(value) if lookup_of(kind).has_dict else {}
            self._offer(value, [*attributes, *_members_of(kind)])
            if author is Author.USER and lookup_of(kind).has_dict and self._may_run_method(kind):
                # The method may look for an attribute that the object does not have yet.
                self._recorder.read(Length(self._recorder.read(Member(value, "__dict__"))))
        if author is Author.USER and self._is_foreign:
            self._read(Type(value))
        if author is Author.USER and id(kind) not in self._seen:
            self._seen[id(kind)] = kind
            self._visit_class(kind, may_be_called=False)

    def _may_run_method(self, kind: type) -> bool:
        return any(type(find(kind, name)) is types.FunctionType for name in self._names)

    def _visit_ours(self, value: Any) -> None:
        """Its tensors and settings, and for foreign code any function of the user's."""
        fields = getattr(type(value), "__dataclass_fields__", {})
        for name in list(fields | getattr(value, "__dict__", {})):
            part = getattr(value, name, None)
            is_setting = is_atom(part) and not name.startswith("_")
            is_code = self._is_foreign and name in ("python_function", "__wrapped__")
            if is_setting or is_code or is_a(part, Operand):
                self._read((Member if name in _members_of(type(value)) else Attribute)(value, name))

    def _visit_class(self, kind: type, may_be_called: bool) -> None:
        bases = [base for base in kind.__mro__ if author_of_class(base) is Author.USER]
        found = {name: x for base in reversed(bases) for name, x in vars(base).items()}
        used = {name for name, x in found.items() if self._is_foreign and _is_implicit(name, x)}
        used |= _CONSTRUCTORS if may_be_called else set()
        used |= _LOOKUPS if used or not self._names.isdisjoint(found) else set()
        for name in sorted(used.intersection(found)):
            self._try(kind, name)
        self._offer(kind, [name for name in found if name not in used])

    def _visit_all_of(self, value: Any) -> None:
        kind = type(value)
        self._is_guessing = True
        if has_dict := lookup_of(kind).has_dict and not issubclass(kind, _WRAPPERS):
            attributes = self._recorder.read(Member(value, "__dict__"))
            self._recorder.inherit_birth(attributes, value)
            self._pending.append(attributes)
        members = _members_of(kind)
        for name in members:
            self._read(Member(value, name), may_change=not is_immutable_class(kind))
        if not (has_dict or members or is_a(value, (dict, *COLLECTIONS))):
            for part in gc.get_referents(value):  # Such as the dict behind a view.
                if is_a(part, (dict, list)) and id(part) not in self._recorder.births:
                    self._recorder.add_source(part, f"a {kind.__name__}", is_root=True)
                self._pending.append(part)

    def _visit_function(self, function: Any) -> None:
        recorder, author = self._recorder, author_of(function.__globals__)
        if author is Author.FUNCGRAPH and not hasattr(function, "__wrapped__"):
            return
        if author is not Author.USER:
            if "environ" in function.__code__.co_names:
                self._read(Attribute(os, "environ"))
            # It may wrap one of the user's.
            cells = (Cell(cell).get() for cell in function.__closure__ or ())
            self._pending += (x for x in cells if type(x) in (types.FunctionType, types.MethodType))
            return
        reach_cells(recorder, function)
        self._is_guessing = True
        for name in ("__defaults__", "__kwdefaults__"):
            self._read(Member(function, name))
        self._visit_body(function)

    def _visit_body(self, function: Any) -> None:
        self._functions_read += 1
        variables, mentioned = _names_in(function.__code__)
        for name in variables:
            self._read(Item(function.__globals__, name), may_change=True)
        for cell in function.__closure__ or ():
            self._read(Cell(cell), may_change=True)
        for name in sorted(mentioned - self._names):
            self._names.add(name)
            self._pending.append(sys.modules.get(name))  # It may import it.
            for owner in self._waiting.pop(name, ()):
                self._try(owner, name)

    def _offer(self, owner: Any, attributes: Iterable[str]) -> None:
        for name in attributes:
            if name in self._names:
                self._try(owner, name)
            else:
                self._waiting.setdefault(name, []).append(owner)

    def _try(self, owner: Any, name: str) -> None:
        self._is_guessing = True
        if is_a(owner, type):
            for base in owner.__mro__:
                if author_of_class(base) is Author.USER:
                    self._read(ClassAttribute(base, name), may_change=True)
        elif is_a(owner, types.ModuleType) and author_of(vars(owner)) is not Author.USER:
            found = vars(owner).get(name)
            behind = found.__self__ if is_a(found, METHODS) else None
            is_state = found is os.environ or draws_entropy(found)
            if is_state or is_a(found, types.ModuleType) or is_random_generator(behind):
                self._read(Attribute(owner, name))
            elif found is os.getenv:
                self._read(Attribute(os, "environ"))
        else:
            is_member = name in _members_of(type(owner))
            self._read((Member if is_member else Attribute)(owner, name), may_change=True)

    def log_writes(self) -> None:
        """The code has run."""
        recorder = self._recorder
        for generator, state in self._generators:
            if pickle.dumps(generator) != state:
                recorder.advance(generator, RANDOM_GENERATOR)
        changed = list(filter(has_changed, self._watched))
        for mapping, before in self._dicts:
            now = dict.items(mapping)
            keys = [key for key, x in now if before.get(key, ABSENT) is not x]
            keys += [key for key in before if not dict.__contains__(mapping, key)]
            changed += [Write(Item(mapping, key), before.get(key, ABSENT), None) for key in keys]
        for write in changed:
            recorder.lose_twins(write.slot.owner)
            if recorder.is_older(write.slot.owner):
                recorder.log(write.slot, write.before)


class WatchedExposure(Exposure):
    """For one call of foreign code, which is to be made within `calls.watching()`."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self.calls = CallWatch(self._visit_now)

    def _visit_body(self, function: Any) -> None:
        if not self.calls.holds_back(function):
            super()._visit_body(function)

    def _visit_now(self, function: Any) -> None:
        if self._functions_read <= MAX_FUNCTIONS:
            super()._visit_body(function)
            self.add(())
        else:
            self._give_up()


class _Operands(Exposure):
    """Our own functions convert any function that they call."""

    def _visit(self, value: Any) -> None:
        if hasattr(type(value), "__tf_tensor__") and not is_a(value, Operand):
            self._recorder.check_not_lost(value)  # That method is followed when it is called.
        elif self._is_guessing or not is_a(value, _CODE):
            super()._visit(value)


class _Arguments(_Operands):
    """A traced function's key describes structures and arrays, and takes all else as it is."""

    def _visit(self, value: Any) -> None:
        if is_a(value, dict) and id(value) in self._recorder.copies:
            self._pending += (x for _, x in self._recorder.read_entries(value, in_order=False))
        elif nest.is_nested(value) or is_fed(value) or is_a(value, set) or self._is_guessing:
            super()._visit(value)


def is_opaque_to(function: Any, value: Any) -> bool:
    """Whether this is a compiled method of an object whose state no guard can see."""
    kind: Any = type(value)
    if is_atom(value) or is_a(value, (*_BYSTANDERS, *_CODE, Operand)) or has_snapshot(value):
        return False
    if _is_array_like(kind) or is_random_generator(value):
        return False
    name = getattr(function, "__name__", "__call__")
    home = next((base for base in kind.__mro__ if name in vars(base)), None)
    if home is None or type(vars(home)[name]) is types.FunctionType:
        return False
    return str(home.__module__).partition(".")[0] not in _UNDERSTOOD


def _is_structure(value: Any) -> bool:
    """`nest.is_nested`, which would ask a module's `__getattribute__` for its class."""
    return nest.is_composite(value) if is_a(value, nest.Leaf) else nest.is_nested(value)


def _is_array_like(kind: type) -> bool:
    return hasattr(kind, "__array__") or hasattr(kind, "__array_interface__")


def _is_test_report(kind: type) -> bool:
    """Through its report a test case reaches the test runner, and so most of the process."""
    return kind.__name__ == "_Outcome" and kind.__module__ == "unittest.case"


@once_per_object
def _members_of(kind: Any) -> list[str]:
    found = {name: x for base in reversed(kind.__mro__) for name, x in vars(base).items()}
    members = (name for name, x in found.items() if type(x) is types.MemberDescriptorType)
    return [name for name in members if name not in ("__dict__", "__weakref__")]


@once_per_object
def _names_in(code: types.CodeType) -> tuple[list[str], set[str]]:
    """The globals that it uses, and all the words that it could use as attributes."""
    parts = list(with_nested(code))
    steps = (step for part in parts for step in dis.get_instructions(part))
    variables = {x.argval for x in steps if x.opname.endswith(("_GLOBAL", "LOAD_NAME"))}
    words = {x for part in parts for x in (*part.co_names, *part.co_consts) if type(x) is str}
    return sorted(variables), words


def _is_implicit(name: str, attribute: Any) -> bool:
    """Whether code may use a class's attribute without the user's code naming it."""
    if name.startswith("__") and name.endswith("__"):
        is_for_classes = name in (*_CONSTRUCTORS, "__init_subclass__", "__del__")
        return type(attribute) is types.FunctionType and not is_for_classes
    return type(attribute) is not types.FunctionType and not name.startswith("_abc")


@contextlib.contextmanager
def given_to_us(
    recorder: Recorder, values: Iterable[Any], as_arguments: bool = False
) -> Iterator[None]:
    """For a `with` block in which our own code takes these for tensors, shapes or attrs."""
    with recorder.setting(offered={}):
        given = [x for x in values if not is_a(x, _CODE)]
        (_Arguments if as_arguments else _Operands)(recorder, _CONVERSIONS).add(given)
        try:
            yield
        finally:
            for array in list(recorder.offered.values()):
                recorder.pin(array)


def expose(recorder: Recorder, value: Any, *names: str) -> None:
    """Python is about to read a value, by way of these special methods if it has them."""
    if type(value) in ATOMS:
        return
    with recorder.setting(offered={}):
        Exposure(recorder, names).add([value])
        for array in list(recorder.offered.values()):
            recorder.pin(array)
