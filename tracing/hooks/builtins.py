"""Models of built-in and standard functions, which say just what each looks at."""

from __future__ import annotations

import abc
import collections
import contextlib
import copy
import dataclasses
import functools
import inspect
import itertools
import logging
import operator
import sys
import types
import typing
import uuid
import warnings
import weakref
from typing import Any

from ...graph.locations import user_location
from ..guards.recorder import current
from ..guards.slots import find, is_keyed, lookup_of
from ..guards.unseen import Exposure, expose
from ..guards.user_code import Author, author_of_class
from ..guards.values import ABSENT, COLLECTIONS, INERT, is_a, rest_of
from ..rewriting.templates import PREFIX
from . import attributes, containers
from .calls import (
    MODELS,
    call_maker,
    call_unseen,
    callee,
    class_of,
    family,
    model,
    recording,
    special,
)
from .container_methods import extend_by, pairs_in, sort_key
from .containers import is_true, iterate
from .operators import BINARY, UNARY

_LEVELS = ("debug", "info", "warning", "error", "exception", "critical", "log")
# They only report, so what they are given changes no result.
_REPORTERS = {
    id(function): function
    for function in (
        *(print, warnings.warn),
        *(
            getattr(x, level)
            for x in (logging, logging.Logger, logging.LoggerAdapter)
            for level in _LEVELS
        ),
    )
}
# These look at no contents, or must be called straight from the user's frame.
_AS_THEY_ARE = (
    *(callable, slice, super, globals, breakpoint, typing.cast, weakref.ref),
    *(object.__init__, sys._getframe, sys.exc_info, inspect.currentframe, inspect.stack),
    *(logging.getLogger, inspect.signature, dataclasses.is_dataclass, dataclasses.fields),
    *(functools.wraps, functools.update_wrapper, abc.abstractmethod, collections.namedtuple),
    *(inspect.isclass, inspect.isfunction, inspect.ismethod, inspect.ismodule, inspect.isroutine),
    *(
        inspect.isbuiltin,
        inspect.getfullargspec,
        inspect.getmro,
        inspect.BoundArguments.apply_defaults,
    ),
)
MODELS.update(_REPORTERS | {id(function): function for function in _AS_THEY_ARE})
family(
    *(object, object.__new__, dict.__new__, list.__new__, set.__new__),
    *(types.SimpleNamespace, functools.partial, types.MethodType),
    *(property, staticmethod, classmethod, contextlib.contextmanager, contextlib.nullcontext),
    *(dataclasses.dataclass, itertools.repeat, types.FunctionType.__get__),
    *(inspect.Signature.bind, inspect.Signature.bind_partial),
)(call_maker)
model(abs, operator.abs)(UNARY["abs"])
model(operator.neg)(UNARY["neg"])
model(operator.getitem)(containers.load_item)
for _name in ("add", "sub", "mul", "truediv", "matmul"):
    model(getattr(operator, _name))(BINARY[_name])


def only_reports(function: Any) -> bool:
    """Whether the arguments of a call need no guards."""
    return id(function.__func__ if type(function) is types.MethodType else function) in _REPORTERS


@model(uuid.uuid4)
def _uuid4() -> Any:
    drawn = call_maker(uuid.uuid4)
    recording().draw_uuid(str(drawn))
    return drawn


@model(locals)
def _locals(depth: int = 1) -> dict[str, Any]:
    found = sys._getframe(depth).f_locals
    return recording().made({name: x for name, x in found.items() if not name.startswith(PREFIX)})  # type: ignore[no-any-return]


@model(vars)
def _vars(*owner: Any) -> Any:
    if not owner:
        return _locals(depth=2)
    vars(*owner)  # For its errors.
    return attributes.load(owner[0], "__dict__")


@family(eval, exec)
def _evaluate(original: Any, code: Any, /, *scopes: Any, **options: Any) -> Any:
    frame = sys._getframe(1)
    if not scopes and not options:
        scopes = frame.f_globals, frame.f_locals
    text = code.strip() if isinstance(code, str | bytes) and original is eval else code
    compiled: Any = (
        text if is_a(text, types.CodeType) else compile(text, "<string>", original.__name__)
    )
    exposure = Exposure(recording())
    for scope in (*scopes, *options.values()):
        if scope is not None:
            exposure.add([scope[name] for name in compiled.co_names if name in scope])
    if compiled.co_names:
        recording().make_volatile(f"{original.__name__} is called at {user_location()}")
    try:
        return original(code, *scopes, **options)
    finally:
        exposure.log_writes()


@model(type)
def _type(*args: Any, **kwargs: Any) -> Any:
    return class_of(args[0]) if len(args) == 1 else call_maker(type, *args, **kwargs)


@model(id)
def _id(value: Any, /) -> int:
    recording().pinned[id(value)] = value
    return id(value)


@model(dir)
def _dir(*value: Any) -> list[str]:
    if not value:
        return sorted(_locals(depth=2))
    if lookup_of(type(value[0])).has_dict and not is_a(value[0], type):
        recording().read_elements(attributes.load(value[0], "__dict__"))
    return call_maker(dir, *value)  # type: ignore[no-any-return]


@model(bool)
def _bool(value: Any = False, /) -> bool:
    return bool(is_true(value))


def _converter(original: Any, *names: str) -> None:
    """Model a built-in that asks its first argument for the first of these methods that it has."""

    @model(original)
    def convert(*args: Any, **kwargs: Any) -> Any:
        if args and type(args[0]) not in INERT:
            name = next(
                (x for x in names if find(type(args[0]), x) not in (ABSENT, find(object, x))), None
            )
            if name and not kwargs and (method := special(args[0], name)):
                return method(*args[1:] or ([""] if name == "__format__" else []))
            expose(recording(), args[0], *names)
        return original(*args, **kwargs)


_converter(int, "__int__", "__index__")
_converter(float, "__float__")
_converter(str, "__str__", "__repr__")
_converter(repr, "__repr__")
_converter(round, "__round__")
model(len)(containers.length)


@model(hash)
def _hash(value: Any, /) -> int:
    return hash(containers.hashed(value))


def formatted(value: Any) -> Any:
    """A value that is about to be part of an f-string."""
    if type(value) not in INERT and current.recorder is not None and rest_of(value) is None:
        expose(current.recorder, value, "__format__", "__str__", "__repr__")
    return value


@model(list)
def _list(*items: Any) -> list[Any]:
    result: list[Any] = recording().made([])
    if items:
        extend_by(result, *items)
    return result


@family(dict, collections.OrderedDict)
def _dict(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    return recording().made(original(pairs_in(args, kwargs)))


@family(tuple, enumerate, collections.deque, itertools.islice, itertools.cycle, itertools.pairwise)
def _iterating_first(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    return call_maker(original, *map(iterate, args[:1]), *args[1:], **kwargs)


@family(zip, itertools.chain, itertools.zip_longest, itertools.product)
def _iterating_all(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    return call_maker(original, *map(iterate, args), **kwargs)


@model(reversed)
def _reversed(sequence: Any, /) -> Any:
    if (rest := rest_of(sequence)) is not None:
        return rest[::-1].as_list()
    if (method := special(sequence, "__reversed__")) is not None:
        return method()
    if is_keyed(sequence) or is_a(sequence, COLLECTIONS):
        recording().read_elements(sequence)
        return call_maker(reversed, sequence)
    return call_unseen(reversed, sequence)


@model(map)
def _map(function: Any, /, *iterables: Any, **options: Any) -> Any:
    return call_maker(map, callee(function), *map(iterate, iterables), **options)


@family(filter, itertools.filterfalse, itertools.takewhile, itertools.dropwhile)
def _filter(original: Any, predicate: Any, iterable: Any, /) -> Any:
    test = (lambda item: item) if predicate is None else callee(predicate)
    return call_maker(original, lambda item: is_true(test(item)), iterate(iterable))


@model(itertools.starmap)
def _starmap(function: Any, iterable: Any, /) -> Any:
    return _map(lambda args: callee(function)(*iterate(args)), iterable)


@model(functools.reduce)
def _reduce(function: Any, iterable: Any, /, *initial: Any, **options: Any) -> Any:
    return functools.reduce(callee(function), iterate(iterable), *initial, **options)


@model(sum)
def _sum(iterable: Any, /, start: Any = 0) -> Any:
    if (rest := rest_of(iterable)) is not None:
        return rest.total() if type(start) is int and start == 0 else start + rest.total()
    items = list(iterate(iterable))
    if INERT.issuperset(map(type, [start, *items])):
        return sum(items, start)  # It adds floats with more care than `+` does.
    return functools.reduce(BINARY["add"], items, start)


@family(any, all)
def _quantifier(original: Any, iterable: Any, /) -> bool:
    return original(map(is_true, iterate(iterable)))  # type: ignore[no-any-return]


@family(sorted, min, max)
def _ordering(original: Any, /, *args: Any, key: Any = None, **options: Any) -> Any:
    given = (iterate(args[0]),) if len(args) == 1 else args
    box = [original(*given, key=sort_key(key or _itself), **options)]
    return recording().returned(box)


def _itself(item: Any) -> Any:
    return item


model(_itself)(_itself)


@model(copy.copy)
def _copy(value: Any) -> Any:
    recorder = recording()
    if (method := special(value, "__copy__")) is not None:
        return method()
    if is_a(value, dict):
        recorder.read_entries(value)
    elif is_a(value, COLLECTIONS):
        recorder.read_elements(value)
    elif author_of_class(type(value)) is Author.USER and not hasattr(value, "__slots__"):
        if lookup_of(type(value)).has_dict and not is_a(value, type):
            recorder.read_entries(attributes.load(value, "__dict__"))
    else:
        return call_unseen(copy.copy, value)
    return recorder.returned([copy.copy(value)])


@model(dataclasses.replace)
def _replace(value: Any, /, **changes: Any) -> Any:
    fields = dataclasses.fields(value)
    if len(fields) != len(value.__dataclass_fields__) or not all(x.init for x in fields):
        return call_unseen(dataclasses.replace, value, **changes)
    kept = {x.name: attributes.load(value, x.name) for x in fields if x.name not in changes}
    return callee(class_of(value))(**kept, **changes)
