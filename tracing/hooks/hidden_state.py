"""Models of standard objects whose state no attribute shows: caches, flags, ABCs, streams."""

from __future__ import annotations

import abc
import functools
import io
import logging
import operator
import threading
import types
import typing
from typing import Any

from ..core.symbolic import SymbolicTensor
from ..guards.slots import Attribute, Slot, find, lookup_of
from ..guards.user_code import Author, author_of, author_of_class
from ..guards.values import compares_by_identity, is_a, is_atom, summary
from ..signature import nest
from .calls import call_unseen, callee, class_attribute, class_of, family, model, recording

_CACHE: Any = type(functools.cache(id))
_STREAMS = (io.StringIO, io.BytesIO, io.TextIOWrapper, io.BufferedReader, io.FileIO, io.IOBase)
_READS = ("read", "read1", "readinto", "readline", "readlines")


class Subclass(Slot):
    """Whether a class counts as a subclass of the ABC that is the slot's name."""

    __slots__ = ()

    def get(self) -> Any:
        return issubclass(self.owner, self.name)

    def label(self, owner: str) -> str:
        return f"issubclass({owner}, {self.name.__name__})"


class Answer(Slot):
    """What a function gives for the owner and further arguments. The name holds it and them."""

    __slots__ = ()

    def get(self) -> Any:
        function, args, keywords = self.name
        return function(self.owner, *args, **dict(keywords))

    def label(self, owner: str) -> str:
        function, args, _ = self.name
        method = "" if function is operator.call else f".{function.__name__}"
        return f"{owner}{method}({', '.join(map(summary, args))})"


@family(
    *(threading.Event.is_set, threading.Thread.is_alive, io.StringIO.getvalue, io.BytesIO.getvalue),
    *(logging.Logger.isEnabledFor, logging.Logger.getEffectiveLevel),
)
def _query(original: Any, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """These objects are otherwise taken to change no result."""
    return recording().read(Answer(owner, (original, args, tuple(kwargs.items()))))


@model(type.__subclasses__)
def _subclasses(kind: type, /) -> list[type]:
    recorder = recording()
    found = recorder.read(Answer(kind, (subclasses, (), ())))
    return recorder.made(list(recorder.read_elements(found)))  # type: ignore[no-any-return]


def subclasses(kind: type) -> tuple[type, ...]:
    return tuple(type.__subclasses__(kind))


@model(_CACHE.__call__)
def _cached(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The guard asks the cache too. After `cache_clear` that runs the function, as Python would."""
    result = call_unseen(function, *args, **kwargs)
    if (
        function.cache_parameters()["maxsize"] != 0
        and all(is_atom(x) or _is_older_object(x) for x in (*args, *kwargs.values()))
        and not any(is_a(x, SymbolicTensor) for x in nest.flatten(result))
    ):
        recording().note(Answer(function, (operator.call, args, tuple(kwargs.items()))), result)
    return result


def _is_older_object(value: Any) -> bool:
    return compares_by_identity(value) and id(value) in recording().sources


def _guard_unrelated(kind: type, other: Any) -> None:
    """`register` can make a subclass of any class. Nothing undoes that."""
    is_users = Author.USER in (author_of_class(kind), author_of_class(other))
    if is_users and type(other) is abc.ABCMeta:
        recording().note(Subclass(kind, other), False)


@model(isinstance)
def _isinstance(value: Any, kinds: Any, /) -> bool:
    kind, metaclass = class_of(value), type(kinds)
    if metaclass is type:
        return isinstance(value, kinds)
    if is_a(kinds, tuple):
        return any(_isinstance(value, member) for member in recording().read_elements(kinds))
    check = find(metaclass, "__instancecheck__")
    if type(check) is types.FunctionType and author_of(check.__globals__) is Author.USER:
        return bool(callee(check)(kinds, value))
    if metaclass is type(typing.Protocol):
        for name in sorted({*dir(kinds), *kinds.__annotations__} - {*dir(typing.Protocol)}):
            class_attribute(kind, name)
            if lookup_of(kind).has_dict:
                recording().read(Attribute(value, name))
    answer = isinstance(value, kinds)
    if not answer and is_a(kinds, type):
        _guard_unrelated(kind, kinds)
    return answer


@model(issubclass)
def _issubclass(kind: Any, kinds: Any, /) -> bool:
    if is_a(kinds, tuple):
        return any(_issubclass(kind, member) for member in recording().read_elements(kinds))
    answer = issubclass(kind, kinds)
    if not answer and is_a(kinds, type):
        _guard_unrelated(kind, kinds)
    return answer


@family(*(find(kind, name) for kind in _STREAMS for name in _READS if hasattr(kind, name)))
def _read(original: Any, stream: Any, /, *args: Any, **kwargs: Any) -> Any:
    recording().advance(stream, "an open file")
    return call_unseen(original, stream, *args, **kwargs)
