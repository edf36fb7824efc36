"""Sorts Python values by how they can change. It never runs the user's code."""

from __future__ import annotations

import array
import collections
import dataclasses
import operator
import types
import weakref
from typing import Any, NoReturn

import numpy as np

from ...executor.core.composite import Composite
from ...executor.core.operators import Operand, Reference
from ...executor.core.tensor import LocalTensor
from ...executor.eager.variable import Variable
from ...graph.dtypes import DType
from ...graph.shapes import Shape
from ...graph.types import TensorType
from ..signature import nest
from ..signature.arguments import describe_constant
from .user_code import Author, author_of_class, is_immutable_class, once_per_object

ATOMS: frozenset[type] = frozenset(
    [bool, int, float, complex, str, bytes, range, DType, Shape]
    + [type(constant) for constant in (None, ..., NotImplemented)]
)
# The exact types through which an op reaches no Python state. Other tensors add themselves.
INERT: set[type] = {*ATOMS, LocalTensor, Variable}
SEQUENCES = (list, tuple, collections.deque)
COLLECTIONS = (*SEQUENCES, set, frozenset)
ARRAYS = (np.ndarray, bytearray, array.array)
METHODS = (types.MethodType, types.BuiltinFunctionType, types.MethodWrapperType)

# These define `==`, but by way of objects that can change.
_NOT_VALUES = (
    *(*COLLECTIONS, *METHODS, type, weakref.ref),
    *(memoryview, np.void, types.MappingProxyType, Reference),
)
# All of their state can be read through slots.
_TRANSPARENT = {
    *(*COLLECTIONS, *ARRAYS, object, dict, slice, types.SimpleNamespace, types.CellType),
    *(collections.OrderedDict, collections.defaultdict),
}


class Unbound:
    """What a slot holds when it holds nothing. `reason` is raised if it is read all the same."""

    def __init__(self, reason: Exception | None = None, leaked: Any = None) -> None:
        self.reason = reason
        # A value from inside a branch or loop. Its tensors say so if they are used after the call.
        self.leaked = leaked


ABSENT = Unbound()


def is_conflict(value: Any) -> bool:
    return type(value) is Unbound and value is not ABSENT


class Rest(Operand):
    """The sole element of a list whose length depends on a tensor. It stands for all its items."""

    __slots__ = ()

    def refuse(self, *unused: Any) -> NoReturn:
        raise NotImplementedError


def rest_of(value: Any) -> Any:
    """The Rest of such a list, and None for any other value."""
    if (
        is_a(value, list)
        and list.__len__(value) == 1
        and is_a(rest := list.__getitem__(value, 0), Rest)
    ):
        return rest
    return None


def is_a(value: Any, kinds: Any) -> bool:
    """`isinstance`, without asking the object for its `__class__`."""
    return issubclass(type(value), kinds)


def is_atom(value: Any) -> bool:
    """Whether it can never change, so that an equal value will do as well."""
    kind = type(value)
    if kind in ATOMS or value is ABSENT:
        return True
    if kind is tuple or kind is frozenset:
        return ATOMS.issuperset(map(type, value)) or all(map(is_atom, value))
    if kind is slice:
        return is_atom((value.start, value.stop, value.step))
    return _is_value_class(kind)


@once_per_object
def _is_value_class(kind: Any) -> bool:
    if issubclass(kind, _NOT_VALUES) or author_of_class(kind) is Author.USER:
        return False
    if hasattr(kind, "__wrapped__"):  # A proxy compares as what it wraps does.
        return False
    has_equality = kind.__eq__ is not object.__eq__ and kind.__hash__ is not None
    is_array = hasattr(kind, "__array__") or issubclass(kind, Operand | Composite)
    return issubclass(kind, np.generic) or (has_equality and not is_array)


def is_same_atom(a: Any, b: Any) -> bool:
    """Stricter than `==`: it tells 1 from 1.0 and 0.0 from -0.0, and NaN is itself."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is tuple:
        return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(is_same_atom, a, b)))
    return is_atom(a) and is_atom(b) and describe_constant(a) == describe_constant(b)


@once_per_object
def is_structural(kind: Any) -> bool:
    """Whether its objects are guarded by what was read from them, and not by identity."""
    if next(filter(is_immutable_class, kind.__mro__)) not in _TRANSPARENT:
        return False
    is_data = issubclass(kind, (*COLLECTIONS, *ARRAYS, dict)) or kind.__eq__ is not object.__eq__
    is_handle = kind is object or issubclass(kind, Operand | Composite)
    return not is_handle and (is_data or not kind.__weakrefoffset__)


def compares_by_identity(value: Any) -> bool:
    equality: Any = type(value).__eq__
    return equality is object.__eq__


def is_plain_object(value: Any) -> bool:
    """Whether it is the user's, or a dataclass, and differs from a copy only in its `__dict__`."""
    kind: Any = type(value)
    if kind is types.SimpleNamespace:
        return True
    if kind.__new__ is not object.__new__ or not kind.__dictoffset__:
        return False
    if issubclass(kind, Composite):
        return kind._is_mutable  # type: ignore[no-any-return]
    if author_of_class(kind) is not Author.USER and not issubclass(kind, nest.Leaf):
        return dataclasses.is_dataclass(kind)
    return not any(vars(base).get("__slots__") for base in kind.__mro__)


def blank_like(value: Any) -> Any:
    """For a plain object: one like it, with nothing in its `__dict__`."""
    kind: Any = type(value)
    blank = kind.__new__(kind)
    for name in (name for base in kind.__mro__ for name in vars(base).get("__slots__", ())):
        object.__setattr__(blank, name, getattr(value, name))
    return blank


def summary(value: Any) -> str:
    """A few words for a value, in a label or a reason for retracing."""
    if is_a(value, Operand):
        name = f"variable {value.name!r}" if is_a(value, Variable) else "tensor"
        return f"{name} {TensorType(value.dtype, value.shape)}"
    if is_a(value, np.ndarray):
        return f"array {value.dtype}{list(value.shape)}"
    if type(value) is Unbound:
        return "undefined"
    if is_a(value, int) and int.bit_length(value) > 200:
        return "a huge integer"
    if is_atom(value):
        return f"{value[:20] if type(value) is tuple else value!r:.60}"
    named = value if is_a(value, (type, types.FunctionType)) else type(value)
    return f"<{named.__qualname__} at {id(value):#x}>"
