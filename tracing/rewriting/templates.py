"""Builds syntax trees from snippets of Python."""

from __future__ import annotations

import ast
import functools
import pickle
from collections.abc import Sequence
from typing import Any

# Every generated name starts with this.
PREFIX = "_fg_"
# A constant that stands for the runtime until the code is compiled, so that no scope holds it.
RUNTIME = "<funcgraph runtime>"
# The parameter that marks a lambda as a mere part of the function around it.
PART = f"{PREFIX}part"


def statements(template: str, at: ast.AST, **parts: Any) -> list[Any]:
    """The template's statements at the position of `at`, with `parts` in place of their names.

    A part is an expression or a block. Each `lambda:` is marked as a mere part of its function.
    """
    return _filled(_parsed(template), parts, _header_of(at))  # type: ignore[no-any-return]


def _filled(node: Any, parts: dict[str, Any], place: dict[str, Any]) -> Any:
    """A copy of a template's node, or of a list of them."""
    kind = type(node)
    if kind is list:
        items = [_filled(item, parts, place) for item in node]
        return [x for item in items for x in (item if type(item) is list else [item])]
    if not getattr(node, "_fields", None):
        return node
    name = getattr(node.value if kind is ast.Expr else node, "id", None)
    if name in parts:
        return parts[name]
    if kind is ast.Name and name == "RUNTIME":
        return ast.Constant(RUNTIME, **place)
    fields = [_filled(getattr(node, field, None), parts, place) for field in node._fields]
    return kind(*fields, **place) if node._attributes else kind(*fields)


@functools.lru_cache(maxsize=512)
def _parsed(template: str) -> list[ast.stmt]:
    return ast.parse(template.replace("lambda:", f"lambda {PART}=None:")).body


def _header_of(at: Any) -> dict[str, Any]:
    """A method call is reported at its last line, which for a block is far from its header."""
    line, column = at.lineno, at.col_offset
    end = at.end_col_offset if at.end_lineno == line else column
    return {"lineno": line, "col_offset": column, "end_lineno": line, "end_col_offset": end}


def expression(template: str, at: ast.AST, **parts: Any) -> Any:
    return statements(f"_ = {template}", at, **parts)[0].value


def tuple_of(elements: Sequence[ast.expr], at: ast.AST) -> ast.expr:
    return ast.copy_location(ast.Tuple(list(elements), ast.Load()), at)


def literal(value: Any, at: ast.AST) -> Any:
    return ast.copy_location(ast.Constant(value), at)


def hook(name: str, at: Any, *arguments: ast.expr) -> Any:
    """A call of the runtime. It is what `expression` would give, but there are many of these."""
    function = ast.copy_location(ast.Attribute(literal(RUNTIME, at), name, ast.Load()), at)
    if at.end_lineno != at.lineno:
        function.end_lineno, function.end_col_offset = at.lineno, at.col_offset
    return ast.copy_location(ast.Call(function, list(arguments), []), at)


def deferred(value: ast.expr) -> Any:
    """A lambda that returns this, marked as a mere part of its function."""
    parameter = ast.copy_location(ast.arg(PART), value)
    parameters = ast.arguments([], [parameter], None, [], [], None, [literal(None, value)])
    return ast.copy_location(ast.Lambda(parameters, value), value)


def variable(name: str, at: ast.AST, context: type[ast.expr_context] = ast.Load) -> Any:
    return ast.copy_location(ast.Name(name, context()), at)


def copied(node: Any) -> Any:
    """A deep copy. `copy.deepcopy` would run out of stack on a long chain of `elif`."""
    return pickle.loads(pickle.dumps(node))
