"""Follows a call through a decorator made with `wrapt`, whose wrappers are written in C."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..guards.recorder import Recorder
from ..guards.slots import Member, find

_CLASSES = {("_wrappers", "_FunctionWrapperBase"), ("_wrappers", "BoundFunctionWrapper")}
# The bindings under which `Class.method(instance)` gives the decorator its first argument.
_PLAIN_METHODS = ("function", "instancemethod", "callable")


def is_wrapt_decorated(kind: type) -> bool:
    """Whether calling an object of this class runs wrapt's own `__call__`."""
    owner = getattr(find(kind, "__call__"), "__objclass__", None)
    return owner is not None and (owner.__module__, owner.__name__) in _CLASSES


def call_through_wrapt(
    recorder: Recorder, callee: Callable[[Any], Any], function: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """Call the decorator with `(wrapped, instance, args, kwargs)`, as wrapt would."""
    # A bound wrapper is made anew at each lookup, so the guards go by way of its parent.
    parent = function._self_parent
    for part in (function,) if parent is None else (parent, function):
        wrapped, wrapper, enabled, instance = (
            recorder.read(Member(part, name))
            for name in ("__wrapped__", "_self_wrapper", "_self_enabled", "_self_instance")
        )
    if enabled is not None and not (callee(enabled)() if callable(enabled) else enabled):
        return callee(wrapped)(*args, **kwargs)
    if parent is not None and function._self_binding in _PLAIN_METHODS:
        if instance is None and args and isinstance(args[0], function._self_owner):
            instance, args = args[0], args[1:]
            wrapped = functools.update_wrapper(functools.partial(wrapped, instance), wrapped)
    elif function._self_binding != "builtin":
        instance = getattr(wrapped, "__self__", None)
    return callee(wrapper)(wrapped, instance, args, recorder.made(kwargs))
