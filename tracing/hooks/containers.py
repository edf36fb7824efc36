"""Subscripts, iteration, length, truth and membership, recorded and converted."""

from __future__ import annotations

import abc
import collections
import gc
import itertools
import operator
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...executor.core.operators import Operand
from ...executor.eager.variable import Variable
from ..core.symbolic import SymbolicTensor
from ..core.traced_list import TracedList
from ..guards.recorder import Recorder, current
from ..guards.slots import (
    Contents,
    Item,
    Length,
    Membership,
    container_class,
    find,
    is_keyed,
)
from ..guards.streams import is_iterator
from ..guards.unseen import Exposure, expose
from ..guards.values import (
    ABSENT,
    ARRAYS,
    ATOMS,
    COLLECTIONS,
    INERT,
    SEQUENCES,
    compares_by_identity,
    is_a,
    is_atom,
    is_conflict,
    rest_of,
)
from ..signature import nest
from .calls import call_ours, call_unseen, callee, model, recording, special

_VIEWS = tuple(
    type(getattr(kind(), name)())
    for kind in (dict, collections.OrderedDict)
    for name in ("keys", "values", "items")
)

# Hashing and comparing these reads nothing that can change.
_SELF_EVIDENT_KEYS = ATOMS | {type, abc.ABCMeta, types.FunctionType}


def _methods(name: str, *kinds: type) -> list[Any]:
    return [vars(kind)[name] for kind in kinds if name in vars(kind)]


def _own(owner: Any, name: str) -> Any:
    """`special`, for all but `os.environ`, whose entries are slots."""
    return None if is_keyed(owner) and not is_a(owner, dict) else special(owner, name)


def hashed(key: Any) -> Any:
    """A value that is about to be a key."""
    if type(key) not in _SELF_EVIDENT_KEYS and current.recorder is not None:
        expose(current.recorder, key, "__hash__", "__eq__")
    return key


def load_item(owner: Any, key: Any) -> Any:
    if current.recorder is None or (type(owner) in INERT and type(key) in INERT):
        return owner[key]
    if is_a(owner, Operand):
        return call_ours(operator.getitem, owner, key)
    if (method := _own(owner, "__getitem__")) is not None:
        return method(key)
    return _load_item(owner, key)


@model(*_methods("__getitem__", dict, *SEQUENCES))
def _load_item(owner: Any, key: Any) -> Any:
    recorder = recording()
    if (rest := rest_of(owner)) is not None:
        found = rest[key]
        return found.as_list() if isinstance(found, TracedList) else found
    if is_keyed(owner):
        found = recorder.read(Item(owner, hashed(key)))
        return _missing(owner, key) if found is ABSENT else found
    if is_a(owner, list | tuple) and type(key) is int:
        is_moved = key < 0 and recorder.has_written_items(owner)
        found = recorder.read(_element(owner, key) if is_moved else Item(owner, key))
        if found is not ABSENT:
            return found
    if is_a(owner, SEQUENCES):
        recorder.read_elements(owner)
        expose(recorder, key, "__index__")
        return recorder.returned([container_class(owner).__getitem__(owner, key)])
    if is_a(owner, ARRAYS):
        recorder.pin(owner)
        expose(recorder, key, "__index__", "__array__")
        return recorder.returned([owner[key]])
    return owner[key] if is_a(owner, type) else call_unseen(operator.getitem, owner, key)


def _missing(mapping: Any, key: Any) -> Any:
    if (method := special(mapping, "__missing__")) is not None:
        return 0 if type(mapping) is collections.Counter else method(key)
    if is_a(mapping, collections.defaultdict) and mapping.default_factory is not None:
        store_item(mapping, key, value := callee(mapping.default_factory)())
        return value
    raise KeyError(key)


def _element(sequence: Any, index: int) -> Item:
    """The same slot however the index is spelled."""
    if index < 0 and (position := index + recording().read(Length(sequence))) >= 0:
        return Item(sequence, position)
    return Item(sequence, index)


def plain_item(owner: Any, key: Any) -> Item | None:
    """Where an item is stored, unless the container's own code decides that."""
    methods = (find(type(owner), name) for name in ("__getitem__", "__setitem__"))
    if not all(hasattr(method, "__objclass__") for method in methods):
        return None
    if is_a(owner, dict):
        return Item(owner, hashed(key))
    is_element = is_a(owner, list) and type(key) is int and rest_of(owner) is None
    return _element(owner, key) if is_element else None


def store_item(owner: Any, key: Any, value: Any) -> None:
    if current.recorder is None:
        owner[key] = value
    else:
        (_own(owner, "__setitem__") or (lambda *x: _store_item(owner, *x)))(key, value)


@model(*_methods("__setitem__", dict, collections.OrderedDict, list))
def _store_item(owner: Any, key: Any, value: Any) -> None:
    recorder = recording()
    if (rest := rest_of(owner)) is not None:
        recorder.write(
            Contents(owner), [(rest.refuse if type(key) is slice else rest.replaced)(key, value)]
        )
    elif is_keyed(owner):
        recorder.write(Item(owner, hashed(key)), value)
    elif is_a(owner, list) and type(key) is int:
        recorder.write(_element(owner, key), value)
    elif is_a(owner, list):
        change(list.__setitem__, owner, key, list(iterate(value)) if type(key) is slice else value)
    else:
        call_unseen(operator.setitem, owner, key, value)


def delete_item(owner: Any, key: Any) -> None:
    if current.recorder is None:
        del owner[key]
    else:
        is_counter = type(owner) is collections.Counter
        ((not is_counter and _own(owner, "__delitem__")) or (lambda x: _delete_item(owner, x)))(key)


@model(*_methods("__delitem__", dict, collections.OrderedDict, list))
def _delete_item(owner: Any, key: Any) -> None:
    if is_keyed(owner):
        if has_key(owner, key):
            recording().write(Item(owner, key), ABSENT)
        else:
            del owner[key]
    elif is_a(owner, list):
        change(list.__delitem__, owner, key)
    else:
        call_unseen(operator.delitem, owner, key)


def change(method: Any, container: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a method that moves a container's items about, and does not look into them."""
    if (rest := rest_of(container)) is not None:
        rest.refuse()
    exposure = Exposure(recording()).watch(container)
    try:
        return method(container, *args, **kwargs)
    finally:
        exposure.log_writes()


def extend(container: Any, items: list[Any] | TracedList) -> None:
    """Add to the end of a list or deque, or to a set."""
    recorder, slot, rest = recording(), Contents(container), rest_of(container)
    if rest is None and isinstance(items, TracedList):
        if not is_a(container, list):
            items.refuse()
        rest = TracedList.of(recorder.read_elements(container), items.element)
    if rest is not None:
        recorder.write(slot, [rest.extended(items)])
        return
    kind = container_class(container)
    added = nest.flatten(items) if len(recorder.logs) > 1 else ()
    # Variables and modules that are collected under a tensor condition are a lazy build.
    is_build = recorder.variables_built and any(map(_may_have_variables, added))
    if kind is set and len(recorder.logs) > 1:  # Keras notes the ids of what it builds.
        is_build = is_build or recorder.variables_built > recorder.logs[-1].variables_built
    is_state = is_build or any(map(_is_symbolic, added))
    if id(container) in recorder.lost or (not is_state and recorder.begin_tally(slot)):
        (kind.update if kind is set else kind.extend)(container, items)
        return
    if id(container) in recorder.sources:
        _read_once(recorder, container)
    with recorder.writing(slot):
        (kind.update if kind is set else kind.extend)(container, items)


def _read_once(recorder: Recorder, container: Any) -> None:
    write = recorder.write_to(Contents(container).key)
    if write is None or write.is_tally:
        recorder.read_elements(container)


def _may_have_variables(value: Any) -> bool:
    return is_a(value, Variable | nest.Leaf) or hasattr(type(value), "__tf_tensor__")


def _is_symbolic(value: Any) -> bool:
    return is_a(value, SymbolicTensor | TracedList)


@model(iter)
def iterator_of(value: Any, *sentinel: Any) -> Any:
    recorder = recording()
    if sentinel:
        return recorder.made(iter(callee(value), *sentinel))
    if is_iterator(value):
        return iter(value)
    if (method := _own(value, "__iter__")) is not None and not is_a(value, Operand):
        return method()
    return _native_iterator(value)


@model(*_methods("__iter__", dict, collections.OrderedDict, *COLLECTIONS))
def _native_iterator(value: Any) -> Any:
    recorder = recording()
    if (rest := rest_of(value)) is not None:
        rest.refuse()
    if is_keyed(value) or is_a(value, COLLECTIONS):
        recorder.read_elements(value)
        return recorder.made(container_class(value).__iter__(value))
    if is_a(value, ARRAYS):
        recorder.pin(value)
    elif is_a(value, _VIEWS):
        if id(value) not in recorder.births:
            Exposure(recorder).add([value])
    elif find(type(value), "__iter__") is ABSENT and special(value, "__getitem__"):
        return recorder.made(_by_index(value))
    elif not (is_atom(value) or is_a(value, Operand)):
        return call_unseen(iter, value)
    return recorder.made(iter(value))


def _by_index(sequence: Any) -> Iterator[Any]:
    for index in itertools.count():
        try:
            yield load_item(sequence, index)
        except (IndexError, StopIteration):
            return


@model(next)
def next_of(iterator: Any, *default: Any) -> Any:
    if (method := special(iterator, "__next__")) is None:
        recording().advance(iterator, "an iterator")
        return next(iterator, *default)
    try:
        return method()
    except StopIteration:
        if not default:
            raise
    return default[0]


def iterate(value: Any) -> Any:
    """What Python is to go through in place of this."""
    if current.recorder is None or type(value) in INERT:
        return value
    iterator = iterator_of(value)
    if type(find(type(iterator), "__next__")) is type(iterate):
        return current.recorder.made(_by_next(iterator))
    current.recorder.advance(iterator, "an iterator")
    return iterator


def _by_next(iterator: Any) -> Iterator[Any]:
    while (item := next_of(iterator, ABSENT)) is not ABSENT:
        yield item


def unpack(value: Any, pattern: tuple[Any, ...]) -> Any:
    """`iterate`, for an assignment. A pattern has None for a name, "*", and patterns in turn."""
    if current.recorder is None or all(part is None for part in pattern):
        return iterate(value)
    if "*" not in pattern:
        items = list(itertools.islice(iterate(value), len(pattern) + 1))
        parts: Iterable[Any] = pattern
    else:
        items = list(iterate(value))
        star = pattern.index("*")
        parts = (*pattern[:star], *[None] * (len(items) - len(pattern) + 1), *pattern[star + 1 :])
    return [
        unpack(item, part) if type(part) is tuple else item
        for item, part in zip(items, itertools.chain(parts, [None]), strict=False)
    ]


def unpack_each(values: Any, pattern: tuple[Any, ...]) -> Iterator[Any]:
    return (unpack(value, pattern) for value in values)


def entries_of(mapping: Any) -> Any:
    """What `**` is to take in place of this."""
    recorder = current.recorder
    if recorder is None or not hasattr(type(mapping), "keys"):
        return mapping
    if is_keyed(mapping) and _own(mapping, "__iter__") is None:
        return dict(recorder.read_entries(mapping))
    return {key: load_item(mapping, key) for key in iterate(callee(mapping.keys)())}


def length(value: Any) -> Any:
    if (rest := rest_of(value)) is not None:
        return rest.length()
    return (_own(value, "__len__") or (lambda: _length(value)))()


@model(*_methods("__len__", dict, *COLLECTIONS))
def _length(value: Any) -> Any:
    recorder = recording()
    if is_keyed(value) or is_a(value, COLLECTIONS):
        recorder.check_no_conflict(value)
        return recorder.read(Length(value))
    return len(value) if type(value) in INERT or hasattr(value, "ndim") else call_unseen(len, value)


def is_true(value: Any, or_tensor: Callable[[Any], Any] = bool) -> Any:
    """`or_tensor` takes the truth of what `__bool__` gives, which may be a tensor by now."""
    if type(value) in INERT or current.recorder is None or is_a(value, Operand):
        return bool(value)
    if (rest := rest_of(value)) is not None:
        rest.refuse()
    if (method := _own(value, "__bool__")) is not None:
        return or_tensor(method())
    if find(type(value), "__bool__") is not ABSENT:
        return bool(value) if is_atom(value) else call_unseen(bool, value)
    return find(type(value), "__len__") is ABSENT or bool(length(value) > 0)


def tested(value: Any) -> Any:
    """A value whose truth Python itself is about to take."""
    if current.recorder is not None and type(value) not in INERT:
        expose(current.recorder, value, "__bool__", "__len__")
    return value


@model(*_methods("__contains__", dict, set, frozenset))
def has_key(container: Any, key: Any) -> bool:
    recorder, question = recording(), Membership(container, hashed(key))
    if is_keyed(container):
        entry = Item(container, key)
        if recorder.write_to(entry.key) or is_conflict(entry.get()):
            return recorder.read(entry) is not ABSENT
    return recorder.read(question)  # type: ignore[no-any-return]


def contains(item: Any, container: Any) -> Any:
    if current.recorder is None or type(container) in ATOMS:
        return item in container
    if (method := _own(container, "__contains__")) is not None:
        return is_true(method(item))
    if is_keyed(container) or is_a(container, set | frozenset):
        return has_key(container, item)
    if is_a(container, _VIEWS[::3]):
        return has_key(gc.get_referents(container)[0], item)
    if is_a(container, SEQUENCES) and rest_of(container) is None:
        compared = [item, *current.recorder.read_elements(container)]
        if all(is_atom(x) or compares_by_identity(x) for x in compared):
            return item in container
    return call_unseen(operator.contains, container, item)
