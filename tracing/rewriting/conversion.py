"""Gives a function's rewritten twin."""

from __future__ import annotations

import inspect
from types import CodeType, FunctionType
from typing import Any

from ...graph.util.collector import collector_paused
from ..guards.user_code import once_per_object, with_nested
from . import templates
from .rewriter import Rewriter
from .sources import source_of


class Runtime:
    """Rewritten code holds this as a constant. `autograph/runtime.py` gives it its attributes."""


def rewritten(function: FunctionType) -> Any:
    """The same function, with the same globals and cells. None if its source cannot be had."""
    original = function.__code__
    if _is_rewritten(original):
        return function
    if (code := _rewritten(original)) is None:
        return None
    cells = dict(zip(original.co_freevars, function.__closure__ or (), strict=True))
    closure = tuple(cells[name] for name in code.co_freevars)
    twin = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


@once_per_object
def _is_rewritten(code: CodeType) -> bool:
    """True for code that was rewritten along with the function that it is nested in."""
    return any(constant is Runtime for part in with_nested(code) for constant in part.co_consts)


@once_per_object
def _rewritten(code: CodeType) -> CodeType | None:
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        return None
    try:
        with collector_paused():  # Syntax trees are large, and soon freed.
            return _from_source(code)
    except (SyntaxError, RecursionError):  # The text has changed, or is now nested too deeply.
        return None


def _from_source(code: CodeType) -> CodeType | None:
    if (source := source_of(code)) is None:
        return None
    Rewriter(source.tree, source.class_name).rewrite()
    return _linked(source.compile())


def _linked(code: CodeType) -> CodeType:
    """The code with the runtime in place, and with generated lambdas named after it."""

    def link(constant: Any) -> Any:
        if not isinstance(constant, CodeType):
            is_stand_in = isinstance(constant, str) and constant == templates.RUNTIME
            return Runtime if is_stand_in else constant
        if constant.co_name == "<lambda>" and templates.PART in constant.co_varnames:
            constant = constant.replace(co_name=code.co_name, co_qualname=code.co_qualname)
        return _linked(constant)

    return code.replace(co_consts=tuple(map(link, code.co_consts)))
