"""Splits a call's arguments into the tensors that are fed and the rest, which a trace fixes."""

from __future__ import annotations

import collections
import datetime
import decimal
import inspect
import operator
import types
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.composite.trace_type import TraceType
from ...executor.core.tensor import LocalTensor, Tensor
from ...executor.core.thread_state import thread
from ...executor.eager.variable import Variable
from ...graph.builder import UniqueNames
from ...graph.shapes import Shape
from . import nest

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

# With more values than this, one look at all their types is quicker than a loop.
MANY = 4
_TENSOR = "tensor"
_EQUAL_BUT_UNLIKE = (
    np.generic,
    decimal.Decimal,
    datetime.datetime,
    datetime.time,
    datetime.tzinfo,
    range,
)
_LITERALS = {int, bool, str, bytes, type(None)}


def label(path: nest.Path) -> str:
    return f"{path[0]}{nest.path_text(path[1:])}"


class Parameters:
    """A Python signature, which gives every way of spelling a call one form."""

    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            self.signature = inspect.signature(function)
        except ValueError:  # Some built-ins do not say.
            self.signature = inspect.signature(lambda *args, **kwargs: None)
        self._definition = _definition_of(function)
        parameters = self.signature.parameters.values()
        self.positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        is_simple = len(self.positional) == len(parameters)
        # A call with this many positional arguments and no keywords has that form already.
        self.plain_count = len(parameters) if is_simple else -1
        self._defaults = tuple(parameter.default for parameter in self.positional)
        self._required = sum(default is inspect.Parameter.empty for default in self._defaults)

    def normalize(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        """Defaults filled in, and all that can go by position given by position."""
        if not kwargs and self._required <= len(args) <= self.plain_count:
            return args + self._defaults[len(args) :], kwargs
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.args, bound.kwargs

    def named(self, args: Sequence[Any]) -> Iterator[tuple[str, Any]]:
        for index, value in enumerate(args):
            yield (
                self.positional[index].name if index < len(self.positional) else f"args_{index}",
                value,
            )

    def is_current(self, function: Callable[..., Any]) -> bool:
        """False if the function has been edited in place, as notebooks do to reload one."""
        return all(map(operator.is_, self._definition, _definition_of(function)))

    def named_leaves(self, arguments: Arguments) -> Iterator[tuple[nest.Path, Any]]:
        """Each leaf in `nest` order, with a path that starts at its parameter's name."""
        args, kwargs = arguments
        for name, value in self.named(args):
            yield from nest.leaves_with_paths(value, (name,))
        yield from nest.leaves_with_paths(kwargs)


def flat_keywords(parameters: Parameters, inputs: Arguments) -> list[str]:
    """A name for each tensor: the one given to its spec, or else its parameter's, numbered."""
    names, keywords = UniqueNames(), []
    for path, leaf in parameters.named_leaves(inputs):
        if isinstance(leaf, TensorSpec):
            is_unnamed = leaf.name in (None, default_name(path))
            keywords.append(names.take(str(path[0] if is_unnamed else leaf.name)))
    return keywords


def default_name(path: nest.Path) -> str:
    """For the parameter of a tensor whose spec has no name."""
    return "_".join(map(str, path))


def _definition_of(function: Any) -> tuple[Any, ...]:
    function = function.__func__ if type(function) is types.MethodType else function
    if type(function) is not types.FunctionType:
        return ()
    return function.__code__, function.__defaults__, *(function.__kwdefaults__ or {}).values()


class Described:
    """A TensorSpec where it may stand for a tensor, which is in `get_concrete_function` only."""

    def __init__(self, spec: TensorSpec) -> None:
        self.spec = spec
        self.dtype = spec.dtype
        self.spec_key = spec.spec_key

    @staticmethod
    def if_spec(leaf: Any) -> Any:
        return Described(leaf) if isinstance(leaf, TensorSpec) else leaf


def is_fed(leaf: Any) -> bool:
    """Whether a leaf becomes a parameter of the graph."""
    if isinstance(leaf, Tensor | Variable | Described):
        return True
    if hasattr(type(leaf), "__tf_tensor__"):  # It may wrap a variable, so it stays an object.
        return False
    return hasattr(type(leaf), "__array__") and not isinstance(leaf, str | bytes)


class Identity:
    """Stands in a key for an object that is told apart by identity, without keeping it alive."""

    __slots__ = ("_id", "target")

    def __init__(self, target: Any) -> None:
        self._id = id(target)
        self.target: Callable[[], Any]
        try:
            self.target = weakref.ref(target)
        except TypeError:
            self.target = lambda: target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and self.target() is other.target() is not None

    def __hash__(self) -> int:
        return self._id


def are_local(values: Sequence[Any]) -> bool:
    return set(map(type, values)) == {LocalTensor}


def describe(values: Sequence[Any], fed: list[Any], held: list[Any]) -> tuple[Hashable, ...]:
    """A key for all but the dtypes and shapes of tensors.

    What is fed is appended to `fed`. Objects that an equal key could have others of go to `held`.
    """
    if len(values) > MANY and are_local(values):
        fed += values
        return (_TENSOR,) * len(values)
    key: list[Hashable] = []
    for value in values:
        kind: Any = type(value)
        if kind is LocalTensor:
            fed.append(value)
            key.append(_TENSOR)
        elif kind in _LITERALS:
            key.append((kind, value))
        elif kind is tuple or kind is list:
            if kind is list:
                held.append(value)
            key.append((kind, describe(value, fed, held)))
        elif kind is dict:
            held.append(value)
            names = nest.keys_in_order(value)
            key.append((kind, names, describe(list(map(value.get, names)), fed, held)))
        else:
            key.append(_describe_other(value, fed, held))
    return tuple(key)


def _describe_other(value: Any, fed: list[Any], held: list[Any]) -> Hashable:
    kind: Any = type(value)
    if isinstance(value, Variable):
        # A variable that is passed twice is one variable to the trace, and to its gradients.
        first = next((i for i, tensor in enumerate(fed) if tensor is value.handle), len(fed))
        fed.append(value.handle)
        held.append(value)
        return Variable, value.dtype, value.shape.dims, value.trainable, first
    if isinstance(value, TensorSpec):
        raise ValueError("A call needs tensors. A TensorSpec is for get_concrete_function.")
    if nest.is_composite(value):
        spec = nest.spec_of(value)
        if getattr(spec.value_type, "_is_mutable", False):
            held.append(value)
        return spec, describe([child for _, child in nest.items(value)], fed, held)
    if is_fed(value):
        is_ready = isinstance(value, Tensor | Described)
        fed.append(value if is_ready else thread.context.convert(value))
        return _TENSOR
    if kind is not float and not isinstance(value, tuple):
        held.append(value)
    if nest.is_nested(value):
        entries = nest.items(value)
        order = tuple(value) if isinstance(value, collections.OrderedDict) else ()
        children = describe([child for _, child in entries], fed, held)
        return kind, tuple([key for key, _ in entries]), order, children
    if has_tracing_type(value):
        return kind, _tracing_type(value)
    return describe_constant(value)


def has_tracing_type(value: Any) -> bool:
    return hasattr(type(value), "__tf_tracing_type__")


def _tracing_type(value: Any) -> TraceType:
    found = value.__tf_tracing_type__(None)
    if not (isinstance(found, TraceType) and isinstance(found, Hashable)):
        raise TypeError(
            f"{type(value).__name__}.__tf_tracing_type__ must return a hashable "
            f"fg.types.experimental.TraceType, not {found!r}."
        )
    return found


def general_specs(arguments: Arguments) -> list[TensorSpec | None]:
    """For each leaf that is fed, its spec as the component of a composite, if it is one."""
    specs: list[TensorSpec | None] = []
    for leaf in nest.flatten(arguments, expand=False):
        if nest.is_composite(leaf):
            pairs = zip(nest.flatten(leaf), nest.flatten(nest.spec_of(leaf)), strict=True)
            specs += [None if isinstance(x, Variable) else spec for x, spec in pairs]
        elif is_fed(leaf):
            specs.append(None)
    return specs


def describe_constant(value: Any) -> Hashable:
    kind: Any = type(value)
    if kind in _LITERALS:
        return kind, value
    if isinstance(value, float | complex):
        return kind, repr(value)  # Tells 0.0 from -0.0, and makes NaN equal itself.
    if isinstance(value, _EQUAL_BUT_UNLIKE):
        return kind, value if value == value else None, repr(value)
    if isinstance(value, set | frozenset):
        return kind, frozenset(map(describe_constant, value))
    if kind is tuple:
        return kind, *map(describe_constant, value)
    if isinstance(value, types.MethodType):
        return kind, value.__func__, Identity(value.__self__)
    if isinstance(value, Shape):
        return kind, value.dims
    if isinstance(value, slice):
        return kind, *map(describe_constant, (value.start, value.stop, value.step))
    if isinstance(value, bytearray):
        return kind, bytes(value)
    if has_tracing_type(value) and not isinstance(value, TraceType):
        # A graph alone holds the tensors of the object that it was traced with.
        found = _tracing_type(value)
        return Identity(value) if found.to_tensors(value) else (kind, found)
    if hasattr(kind, "__tf_tensor__"):  # Its `==` compares elements.
        return Identity(value)
    compares_by_value = kind.__eq__ is not object.__eq__ and kind.__hash__ is not None
    return (kind, value) if compares_by_value else Identity(value)


def identities_in(key: Any) -> Iterator[Identity]:
    if isinstance(key, Identity):
        yield key
    elif isinstance(key, tuple):
        for part in key:
            yield from identities_in(part)
