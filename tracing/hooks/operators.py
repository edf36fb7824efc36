"""Python's operators, with the methods of the user's classes converted."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from ...executor.core.composite import Composite
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ..core.symbolic import PythonBool
from ..guards.aliases import aliases_of
from ..guards.recorder import current
from ..guards.slots import find
from ..guards.user_code import Author, author_of_class
from ..guards.values import ABSENT, ATOMS, INERT, compares_by_identity, is_a, is_atom, rest_of
from .calls import call_ours, call_unseen, callee, recording, special
from .container_methods import extend_by
from .containers import hashed, is_true

Binary = Callable[[Any, Any], Any]

_ARITHMETIC = [
    *("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow"),
    *("lshift", "rshift", "and", "or", "xor"),
]
_SET_OPERATORS = (operator.or_, operator.and_, operator.sub, operator.xor)
_MIRRORS = {"lt": "gt", "le": "ge", "eq": "eq", "ne": "ne", "gt": "lt", "ge": "le"}


def _binary(name: str, mirror: str, is_in_place: bool = False) -> Binary:
    native = getattr(operator, f"__{'i' * is_in_place}{name}__")

    def apply(a: Any, b: Any) -> Any:
        if (type(a) in INERT and type(b) in INERT) or current.recorder is None:
            return native(a, b)
        if Author.USER in (author_of_class(type(a)), author_of_class(type(b))):
            attempts = [(a, name, b), (b, mirror, a)]
            if type(a) is not type(b) and is_a(b, type(a)) and _overrides(b, a, mirror):
                attempts.reverse()
            if is_in_place:
                attempts.insert(0, (a, f"i{name}", b))
            if any(special(x, f"__{method}__") for x, method, _ in attempts):
                return _first_answer(native, attempts, a, b)
        if name == "ne" and any(
            special(x, "__eq__") for x in (a, b) if not is_a(x, Operand | Composite)
        ):
            return not is_true(BINARY["eq"](a, b))
        return _natively(native, a, b)

    return apply


def _overrides(b: Any, a: Any, mirror: str) -> bool:
    return mirror in _MIRRORS or find(type(b), f"__{mirror}__") is not find(
        type(a), f"__{mirror}__"
    )


def _first_answer(native: Binary, attempts: list[tuple[Any, str, Any]], a: Any, b: Any) -> Any:
    for owner, name, other in attempts:
        method = find(type(owner), f"__{name}__")
        if method is ABSENT or type(owner) in (list, tuple, str, bytes):  # Those come last.
            continue
        if type(owner) in ATOMS or getattr(method, "__objclass__", None) is object:
            answer = method(owner, other)
        else:
            answer = (special(owner, f"__{name}__") or callee(method.__get__(owner)))(other)
        if answer is not NotImplemented:
            return answer
    return call_unseen(native, a, b)


def _natively(native: Binary, a: Any, b: Any) -> Any:
    recorder = recording()
    if is_a(a, list) and native is operator.iadd:
        extend_by(a, b)
        return a
    if is_a(a, list) and is_a(b, list) and native is operator.add:
        joined = recorder.made([])
        extend_by(joined, a)
        extend_by(joined, b)
        return joined
    if is_a(a, Operand | Composite) or is_a(b, Operand | Composite):
        return call_ours(native, a, b)
    if native in (operator.eq, operator.ne) and all(
        type(x) in ATOMS or compares_by_identity(x) for x in (a, b)
    ):
        return native(a, b)
    if native in (operator.eq, operator.ne) and _is_of_atoms(a) and _is_of_atoms(b):
        return native(a, b)
    if native is operator.or_ and type(a) is dict and type(b) is dict:
        return recorder.made(dict([*recorder.read_entries(a), *recorder.read_entries(b)]))
    if native in _SET_OPERATORS and {type(a), type(b)} <= {set, frozenset}:
        for member in (*recorder.read_elements(a), *recorder.read_elements(b)):
            hashed(member)
        return recorder.made(native(a, b))
    parts = [x for x in (a, b) if type(x) is not int]
    is_joined = all(type(x) in (list, tuple) and rest_of(x) is None for x in parts)
    if is_joined and native in (operator.add, operator.iadd, operator.mul):
        for part in parts:
            recorder.read_elements(part)
        return recorder.made(native(a, b))
    return call_unseen(native, a, b)


def _is_of_atoms(value: Any) -> bool:
    """Whether it is an atom or a list of them. Comparing lists reads none of their attributes."""
    return is_atom(recording().read_elements(value) if is_a(value, list) else value)


def _unary(name: str) -> Callable[[Any], Any]:
    native = getattr(operator, name)

    def apply(value: Any) -> Any:
        if type(value) in INERT or current.recorder is None:
            return native(value)
        method = special(value, f"__{name}__")
        return call_unseen(native, value) if method is None else method()

    return apply


BINARY: dict[str, Binary] = {
    **{name: _binary(name, f"r{name}") for name in _ARITHMETIC},
    **{f"i{name}": _binary(name, f"r{name}", is_in_place=True) for name in _ARITHMETIC},
    **{name: _binary(name, mirror) for name, mirror in _MIRRORS.items()},
}
UNARY = {name: _unary(name) for name in ("neg", "pos", "invert", "abs")}


def identical(a: Any, b: Any) -> Any:
    """`a is b`."""
    recorder = current.recorder
    if recorder is None:
        return a is b
    if (
        a is not b
        and all(type(x) in (bool, PythonBool) for x in (a, b))
        and PythonBool in (type(a), type(b))
    ):
        flag, other = (a, b) if type(a) is PythonBool else (b, a)
        return flag.is_same_as(other)
    sources = [recorder.copies.get(id(x)) or recorder.sources.get(id(x)) for x in (a, b)]
    if sources[0] is not None and sources[1] is not None:
        recorder.compared.append((sources[0], sources[1]))
        return sources[0].value is sources[1].value
    if a is not b and is_a(a, Tensor) and is_a(b, Tensor):
        return any(x is b for x in aliases_of(a))
    return a is b
