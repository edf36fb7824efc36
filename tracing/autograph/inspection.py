"""The conversion of a function's control flow, by itself and as text."""

from __future__ import annotations

import ast
import enum
import functools
import inspect
from collections.abc import Callable
from typing import Any

from ...graph.errors import UnimplementedError
from ..hooks.calls import passing_through
from ..rewriting.rewriter import Rewriter
from ..rewriting.sources import source_of
from ..rewriting.templates import PREFIX, RUNTIME
from .mode import converting
from .runtime import converted


class Feature(enum.Enum):
    """TensorFlow's optional conversions. Python's meaning is kept with or without them."""

    ALL = "ALL"
    ASSERT_STATEMENTS = "ASSERT_STATEMENTS"
    AUTO_CONTROL_DEPS = "AUTO_CONTROL_DEPS"
    BUILTIN_FUNCTIONS = "BUILTIN_FUNCTIONS"
    EQUALITY_OPERATORS = "EQUALITY_OPERATORS"
    LISTS = "LISTS"
    NAME_SCOPES = "NAME_SCOPES"


def check_features(features: Any) -> None:
    several = features if isinstance(features, tuple | list | set | frozenset) else [features]
    if not all(isinstance(x, Feature | None) for x in several):
        raise TypeError(f"Expected members of fg.autograph.experimental.Feature, not {features!r}.")


def _check_options(recursive: bool, features: Any) -> None:
    check_features(features)
    if not recursive:
        raise UnimplementedError(
            "Conversion always takes in a function's callees. "
            "To leave out a callee, decorate it with fg.autograph.experimental.do_not_convert."
        )


def to_graph(
    entity: Callable[..., Any], recursive: bool = True, experimental_optional_features: Any = None
) -> Callable[..., Any]:
    """A function whose `if`, `while` and `for` work on tensors in any trace that calls it."""
    _check_options(recursive, experimental_optional_features)

    @functools.wraps(entity)
    def with_conversion(*args: Any, **kwargs: Any) -> Any:
        with converting(control_flow=True):
            return converted(entity)(*args, **kwargs)

    return passing_through(with_conversion)


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """Accepted, since conversion has nothing to log. `to_code` shows what it does."""


class _NameRuntime(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Name(f"{PREFIX}runtime") if node.value == RUNTIME else node


def to_code(
    entity: Callable[..., Any], recursive: bool = True, experimental_optional_features: Any = None
) -> str:
    """The source of what runs in a function's place while it is traced. It is for reading."""
    _check_options(recursive, experimental_optional_features)
    code = getattr(inspect.unwrap(entity), "__code__", None)
    if code is None or (source := source_of(code)) is None:
        raise ValueError(f"The source of {entity!r} cannot be found, so it is not converted.")
    Rewriter(source.tree, source.class_name).rewrite()
    source.tree.name = code.co_name
    return ast.unparse(_NameRuntime().visit(source.tree)) + "\n"
