"""The decorators by which a user's composite type overrides public functions."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ...executor.core import dispatch
from ...tracing.autograph.runtime import converted

Function = Callable[..., Any]
Target = TypeVar("Target", bound=Function)


def _traceable(target: Function) -> Function:
    @functools.wraps(target)
    def call(*args: Any, **kwargs: Any) -> Any:
        return converted(target)(*args, **kwargs)

    return call


def _registering(register: Callable[[Function], Any]) -> Callable[[Target], Target]:
    def decorate(target: Target) -> Target:
        register(_traceable(target))
        dispatch.REVISIONS["overrides"] += 1
        return target

    return decorate


def dispatch_for_api(api: Function, *signatures: Mapping[Any, Any]) -> Callable[[Target], Target]:
    """Decorate what `api` is to call when its arguments have the types of any one signature.

    A signature maps parameters to classes, unions or `List[T]`. With none, the function's own
    annotations are its signature. It has the parameters of `api`, and may leave out `name`.
    """
    if not dispatch.is_dispatchable(api):
        raise ValueError(f"{getattr(api, '__name__', api)} cannot be overridden for a type.")
    theirs = [name for name in inspect.signature(api).parameters if name != "name"]

    def register(target: Function) -> None:
        parameters = inspect.signature(target).parameters
        is_open = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        ours = [name for name in parameters if name != "name"]
        if ours != theirs and not is_open:
            raise ValueError(f"An override of {api.__name__} must take {theirs}, not {ours}.")
        hints = {} if signatures else typing.get_type_hints(inspect.unwrap(target))
        hints.pop("return", None)
        if not (signatures or hints):
            raise ValueError(f"The override of {api.__name__} needs signatures or annotations.")
        for key in (key for signature in signatures for key in signature):
            if key not in theirs and key not in range(len(theirs)):
                raise ValueError(f"{api.__name__} has no parameter {key!r}.")
        dispatch.overrides(api, *(signatures or [hints]))(target)

    return _registering(register)


def dispatch_for_unary_elementwise_apis(x_type: Any) -> Callable[[Target], Target]:
    """Decorate a `handler(api_func, x)` for all elementwise functions of one tensor."""
    return _registering(dispatch.overrides_elementwise(x_type))


def dispatch_for_binary_elementwise_apis(x_type: Any, y_type: Any) -> Callable[[Target], Target]:
    """Decorate a `handler(api_func, x, y)` for all elementwise functions of two tensors."""
    return _registering(dispatch.overrides_elementwise(x_type, y_type))


def dispatch_for_binary_elementwise_assert_apis(
    x_type: Any, y_type: Any
) -> Callable[[Target], Target]:
    """Decorate a `handler(assert_func, x, y)` for all assertions that compare two tensors."""
    return _registering(dispatch.overrides_assertions(x_type, y_type))


def unregister_dispatch_for(dispatch_target: Function) -> None:
    """Undo the decorators above, for one function."""
    if not dispatch.unregister(lambda x: getattr(x, "__wrapped__", None) is dispatch_target):
        raise ValueError(f"{dispatch_target!r} is no override.")
    dispatch.REVISIONS["overrides"] += 1
