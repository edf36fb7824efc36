"""Models of the methods of dicts, lists, sets and deques, which say just what each touches."""

from __future__ import annotations

import collections
import os
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from ..guards.slots import Contents, ContextValue, Item
from ..guards.unseen import Exposure
from ..guards.values import ABSENT, compares_by_identity, is_atom, rest_of
from .attributes import load
from .calls import call_unseen, callee, family, model, recording
from .containers import change, entries_of, extend, hashed, iterate, load_item

_DICTS = (dict, collections.OrderedDict, collections.defaultdict)
_Deque = collections.deque


def _methods(kinds: tuple[type, ...], *names: str) -> list[Any]:
    return [vars(kind)[name] for kind in kinds for name in names if name in vars(kind)]


@model(dict.get)
def _get(mapping: Any, key: Any, default: Any = None, /) -> Any:
    found = recording().read(Item(mapping, hashed(key)))
    return default if found is ABSENT else found


@model(Mapping.get)
def _get_by_subscript(mapping: Any, key: Any, default: Any = None) -> Any:
    try:
        return load_item(mapping, key)
    except KeyError:
        return default


@model(os.getenv)
def _getenv(key: str, default: Any = None) -> Any:
    return _get(load(os, "environ"), key, default)


@model(*_methods(_DICTS, "setdefault"))
def _setdefault(mapping: Any, key: Any, default: Any = None) -> Any:
    if (found := _get(mapping, key, ABSENT)) is ABSENT:
        recording().write(Item(mapping, key), found := default)
    return found


@model(*_methods(_DICTS, "pop"))
def _pop_key(mapping: Any, key: Any, default: Any = ABSENT) -> Any:
    if (found := _get(mapping, key, ABSENT)) is not ABSENT:
        recording().write(Item(mapping, key), ABSENT)
        return found
    if default is ABSENT:
        raise KeyError(key)
    return default


def pairs_in(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[Any, Any]:
    """What the arguments of `dict` stand for."""
    given = [
        entries_of(x) if hasattr(type(x), "keys") else [tuple(iterate(pair)) for pair in iterate(x)]
        for x in args
    ]
    return {hashed(key): value for key, value in dict(*given, **kwargs).items()}


@model(*_methods(_DICTS[:2], "update", "__init__"))
def _update(mapping: Any, /, *args: Any, **kwargs: Any) -> None:
    for key, value in pairs_in(args, kwargs).items():
        recording().write(Item(mapping, key), value)


@family(*_methods(_DICTS, "keys", "__reversed__"))
def _keys(original: Any, mapping: Any) -> Any:
    recording().read_elements(mapping)
    return recording().made(original(mapping))


@family(*_methods(_DICTS, "values", "items", "copy"))
def _entries(original: Any, mapping: Any) -> Any:
    recording().read_entries(mapping)
    return recording().made(original(mapping))


@family(*_methods((list, set, _Deque), "copy", "__reversed__"))
def _copy(original: Any, container: Any) -> Any:
    recording().read_elements(container)
    return recording().made(original(container))


@model(list.append, _Deque.append)
def _append(container: Any, item: Any, /) -> None:
    if rest_of(item) is not None:
        rest_of(item).refuse()
    extend(container, [item])


def append_length(log: Any) -> None:
    """`log.append(len(log))`, which may only count traces."""
    is_plain = type(log) is list and rest_of(log) is None
    callee(load(log, "append"))(len(log) if is_plain else callee(len)(log))


@model(set.add)
def _add(container: Any, item: Any, /) -> None:
    extend(container, [hashed(item)])


def _members(items: Any) -> list[Any]:
    return list(map(hashed, iterate(items)))


@family(set, frozenset)
def _set(original: Any, /, *items: Any) -> Any:
    return recording().made(original(*map(_members, items)))


@model(set.__init__)
def _fill_set(container: Any, items: Any = (), /) -> None:
    _clear(container)
    extend(container, _members(items))


@family(set.discard, set.remove)
def _discard(original: Any, container: Any, item: Any, /) -> None:
    change(original, container, hashed(item))


@family(set.update, set.difference_update, set.intersection_update)
def _update_set(original: Any, container: Any, /, *others: Any) -> None:
    change(original, container, *map(_members, others))


@family(*_methods((set, frozenset), "union", "difference", "intersection", "isdisjoint"))
@family(*_methods((set, frozenset), "issubset", "issuperset", "symmetric_difference"))
def _combine_sets(original: Any, container: Any, /, *others: Any) -> Any:
    recording().read_elements(container)
    return recording().returned([original(container, *map(_members, others))])


@family(*_methods((list, tuple, _Deque), "index", "count", "remove"))
def _search(original: Any, container: Any, item: Any, /, *bounds: Any) -> Any:
    if rest_of(container) is None:
        compared = [item, *recording().read_elements(container), *bounds]
        if all(is_atom(x) or compares_by_identity(x) for x in compared):
            return change(original, container, item, *bounds)
    return call_unseen(original, container, item, *bounds)


@model(list.extend, _Deque.extend)
def extend_by(container: Any, items: Any, /) -> None:
    rest = rest_of(items)
    extend(container, list(iterate(items)) if rest is None else rest)


@model(_Deque.extendleft)
def _extend_left(container: Any, items: Any, /) -> None:
    change(_Deque.extendleft, container, list(iterate(items)))


@model(list.__init__)
def _fill(container: Any, items: Any = (), /) -> None:
    _clear(container)
    extend_by(container, items)


@model(list.clear, set.clear, _Deque.clear)
def _clear(container: Any) -> None:
    recording().write(Contents(container), [])


@model(list.pop)
def _pop(container: Any, index: Any = -1, /) -> Any:
    if (rest := rest_of(container)) is None or type(index) is not int or index != -1:
        return change(list.pop, container, index)
    rest, last = rest.popped()
    recording().write(Contents(container), [rest])
    return last


family(
    *_methods((list, _Deque), "insert", "reverse", "appendleft", "popleft", "rotate"),
    *_methods(_DICTS, "clear", "popitem"),
    *(_Deque.pop, set.pop),
)(change)


def sort_key(key: Any) -> Any:
    """With a key, sorting looks into what that gives, and not into the items."""
    convert = callee(key)

    def exposed(item: Any) -> Any:
        Exposure(recording()).add([value := convert(item)])
        return value

    return exposed


@model(list.sort)
def _sort(container: Any, /, *, key: Any = None, reverse: Any = False) -> None:
    change(list.sort, container, key=sort_key(key or (lambda item: item)), reverse=reverse)


@model(ContextVar.get)
def _context_value(variable: Any, /, *default: Any) -> Any:
    found = recording().read(ContextValue(variable))
    if found is not ABSENT or default:
        return default[0] if found is ABSENT else found
    return recording().returned([variable.get()], f"{variable.name}.get()")


@family(ContextVar.set, ContextVar.reset)
def _set_context_value(original: Any, variable: Any, value: Any, /) -> Any:
    slot = ContextValue(variable)
    recording().read(slot)  # The token holds it.
    with recording().writing(slot):
        return original(variable, value)
