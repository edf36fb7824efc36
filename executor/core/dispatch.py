"""Lets a composite value choose its own implementation of a public function."""

from __future__ import annotations

import functools
import inspect
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from .composite import Composite
from .thread_state import thread

Function = Callable[..., Any]
Api = TypeVar("Api", bound=Function)


class Override(NamedTuple):
    """`run(api, call)` may return NotImplemented, to leave the call to the next in line."""

    # The type that each of some arguments must have, by the name or position of its parameter.
    types: Mapping[Any, Any]
    run: Callable[[Function, inspect.BoundArguments], Any]
    # The function that was registered.
    target: Function


class _Api(NamedTuple):
    signature: Callable[[], inspect.Signature]
    shared: list[Override]
    own: list[Override]


_APIS: dict[Function, _Api] = {}
# The overrides that all elementwise functions share, by the number of their operands.
_ELEMENTWISE: dict[int, list[Override]] = {1: [], 2: []}
_ASSERTIONS: list[Override] = []
# The elementwise functions of two operands, among which Python's operators find theirs by name.
BINARY: dict[str, Function] = {}
# How often users have changed the overrides. A trace that consults them is guarded on it.
REVISIONS = {"overrides": 0}


def overridden(api: Function, /, *args: Any, **kwargs: Any) -> Any:
    """What the latest override that takes this call gives, or NotImplemented."""
    if thread.recorder is not None:
        thread.recorder.read_registry(REVISIONS, "overrides", "dispatch")
    signature, shared, own = _APIS[api]
    call = signature().bind(*args, **kwargs)
    for override in reversed([*shared, *own]):
        if _accepts(override, call) and (result := override.run(api, call)) is not NotImplemented:
            return result
    return NotImplemented


def _declare(api: Function, shared: list[Override]) -> _Api:
    _APIS[api] = _Api(functools.cache(functools.partial(inspect.signature, api)), shared, [])
    return _APIS[api]


def declare_elementwise(api: Api, operand_count: int) -> Api:
    """For a function that asks `overridden` itself, to spare its dense calls a frame."""
    _declare(api, _ELEMENTWISE[operand_count])
    if operand_count == 2:
        BINARY[api.__name__] = api
    return api


def _dispatching(function: Api, shared: list[Override]) -> Api:
    @functools.wraps(function)
    def api(*args: Any, **kwargs: Any) -> Any:
        if (own or shared) and _has_composite((*args, *kwargs.values()) if kwargs else args):
            result = overridden(api, *args, **kwargs)
            if result is not NotImplemented:
                return result
        return function(*args, **kwargs)

    own = _declare(api, shared).own
    return typing.cast(Api, api)


def dispatchable(function: Api) -> Api:
    """Mark a public function as one that composite values can override."""
    return _dispatching(function, [])


def unary_elementwise(function: Api) -> Api:
    """`dispatchable`, for a function that works on each element of its first argument alone."""
    return _dispatching(function, _ELEMENTWISE[1])


def binary_elementwise(function: Api) -> Api:
    """`dispatchable`, for a function of each pair of elements of its first two arguments."""
    BINARY[function.__name__] = api = _dispatching(function, _ELEMENTWISE[2])
    return api


def binary_assertion(function: Api) -> Api:
    """`dispatchable`, for a function that raises unless each pair of elements is as it claims."""
    return _dispatching(function, _ASSERTIONS)


def is_dispatchable(api: Function) -> bool:
    return api in _APIS


def overrides(api: Function, *signatures: Mapping[Any, Any]) -> Callable[[Api], Api]:
    """Decorate what `api` is to call when its arguments have the types of any one signature.

    A type is a class, `Any`, a union, or `list[T]` for a list or tuple. The decorated function has
    the parameters of `api`, of which it may leave out `name`.
    """

    def register(target: Api) -> Api:
        takes_name = "name" in inspect.signature(target).parameters

        def run(api: Function, call: inspect.BoundArguments) -> Any:
            if not takes_name:
                call.arguments.pop("name", None)
            return target(*call.args, **call.kwargs)

        _APIS[api].own.extend(Override(signature, run, target) for signature in signatures)
        return target

    return register


def overrides_elementwise(*operand_types: Any) -> Callable[[Api], Api]:
    """Decorate a `handler(apply, *operands)` for all elementwise functions of so many operands.

    `apply` is the function that was called, with its other arguments bound.
    """
    return _overrides_all(_ELEMENTWISE[len(operand_types)], operand_types)


def overrides_assertions(x_type: Any, y_type: Any) -> Callable[[Api], Api]:
    """`overrides_elementwise`, for all assertions that compare two tensors."""
    return _overrides_all(_ASSERTIONS, (x_type, y_type))


def _overrides_all(table: list[Override], operand_types: tuple[Any, ...]) -> Callable[[Api], Api]:
    def register(handler: Api) -> Api:
        def run(api: Function, call: inspect.BoundArguments) -> Any:
            names = list(call.signature.parameters)[: len(operand_types)]
            rest = {name: x for name, x in call.arguments.items() if name not in names}
            apply = functools.partial(api, **rest)
            return handler(apply, *(call.arguments[name] for name in names))

        table.append(Override(dict(enumerate(operand_types)), run, handler))
        return handler

    return register


def unregister(is_gone: Callable[[Function], bool]) -> int:
    """Remove the overrides whose registered function meets the test, and count them."""
    count = 0
    for table in (*(api.own for api in _APIS.values()), *_ELEMENTWISE.values(), _ASSERTIONS):
        kept = [override for override in table if not is_gone(override.target)]
        count += len(table) - len(kept)
        table[:] = kept
    return count


def _has_composite(values: Iterable[Any]) -> bool:
    for value in values:
        if isinstance(value, Composite):
            return True
        if type(value) in (list, tuple):
            for kind in set(map(type, value)):
                if issubclass(kind, Composite):
                    return True
    return False


def _accepts(override: Override, call: inspect.BoundArguments) -> bool:
    names = list(call.signature.parameters)
    wanted = {names[key] if type(key) is int else key: x for key, x in override.types.items()}
    if not wanted.keys() <= call.arguments.keys():
        return False
    given = [call.arguments[name] for name in wanted]
    return _has_composite(given) and all(map(_is_of_type, given, wanted.values()))


def _is_of_type(value: Any, kind: Any) -> bool:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return any(_is_of_type(value, part) for part in parts)
    if origin is list:
        return isinstance(value, list | tuple) and all(_is_of_type(x, parts[0]) for x in value)
    return kind is Any or isinstance(value, kind)
