"""Which variables each branch and loop must hand on, because something may still read them."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .jumps import NO_EXIT, Caught, Chain, Exit, Guarded, Leave, Loop, Scope, UnlessJumped

Names = frozenset[str]
_NOTHING: Names = frozenset()


def own_nodes(*roots: ast.AST) -> Iterator[ast.AST]:
    """The nodes that belong to the roots' scope. Nested scopes appear, but are not entered."""
    pending = list(reversed(roots))
    while pending:
        yield (node := pending.pop())
        if type(node) is ast.comprehension:
            pending += [*node.ifs, node.iter]
            continue
        for field in _fields_to_enter(type(node)):  # type: ignore[arg-type]
            child = getattr(node, field, None)
            if type(child) is list:
                pending += [x for x in reversed(child) if isinstance(x, ast.AST)]
            elif isinstance(child, ast.AST):
                pending.append(child)


@functools.cache
def _fields_to_enter(kind: type[ast.AST]) -> Sequence[str]:
    """The last first. Rewriting spends much of its time in this walk, so it skips what it can."""
    if issubclass(kind, Scope | ast.Name | ast.Constant):
        return ()
    return [x for x in reversed(kind._fields) if x not in ("ctx", "op", "ops", "attr")]


def bound_by(*roots: ast.AST) -> Names:
    """The variables that these nodes assign or delete."""
    names: list[str | None] = []
    for node in own_nodes(*roots):
        if isinstance(node, ast.expr):
            if type(node) is ast.Name and type(node.ctx) is not ast.Load:
                names.append(node.id)
            continue
        match node:
            case ast.alias():
                names.append(node.asname or node.name.partition(".")[0])
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
                names.append(node.name)
            case ast.MatchAs(name=name) | ast.MatchStar(name=name) | ast.MatchMapping(rest=name):
                names.append(name)
    return frozenset(filter(None, names))


def read_by(*roots: ast.AST) -> Names:
    """The variables that these nodes may read, now or through the functions that they define."""
    names: set[str] = set()
    for node in own_nodes(*roots):
        if type(node) is ast.Name and type(node.ctx) is not ast.Store:
            names.add(node.id)
        elif type(node) is ast.AugAssign and type(node.target) is ast.Name:
            names.add(node.target.id)
        elif isinstance(node, Scope):
            names |= read_by(*ast.iter_child_nodes(node)) - locals_of(node)
    return frozenset(names)


def is_introspective(*roots: ast.AST) -> bool:
    """Whether these nodes call a built-in that can read any variable of its caller's."""
    for node in own_nodes(*roots):
        match node:
            case ast.Name("eval" | "exec" | "locals") | ast.Call(ast.Name("vars" | "dir"), []):
                return True
    return False


def declared_outer(nodes: Iterable[ast.AST]) -> Names:
    declarations = (node for node in nodes if isinstance(node, ast.Global | ast.Nonlocal))
    return frozenset(name for node in declarations for name in node.names)


def _parameters_of(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Names:
    return frozenset(x.arg for x in ast.iter_child_nodes(function.args) if isinstance(x, ast.arg))


def locals_of(scope: Scope) -> Names:
    if isinstance(scope, ast.ClassDef):
        return _NOTHING
    return own_variables(scope) - read_by(scope.args)  # Defaults are read outside.


def own_variables(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Names:
    body = [function.body] if isinstance(function, ast.Lambda) else function.body
    return (_parameters_of(function) | bound_by(*body)) - declared_outer(own_nodes(*body))


def assigned_by_calls(function: ast.FunctionDef) -> Names:
    """Its variables that a function within it may assign."""
    nested = [node for node in own_nodes(*function.body) if isinstance(node, Scope)]
    declared = declared_outer(node for scope in nested for node in ast.walk(scope))
    return declared and declared & own_variables(function)


class _Targets(NamedTuple):
    """What is live where each kind of jump would land."""

    on_continue: Names = _NOTHING
    on_break: Names = _NOTHING
    on_error: Names = _NOTHING
    on_leave: Names = _NOTHING

    def by_exit(self, after: Names) -> dict[Exit, Names]:
        return {
            Exit.NEXT: after,
            Exit.CONTINUE: self.on_continue | self.on_error,
            Exit.BREAK: self.on_break | self.on_error,
            Exit.RETURN: self.on_error,
            Exit.RAISE: self.on_error,
            Exit.LEAVE: self.on_leave | self.on_error,
        }


class Liveness:
    """A backward analysis of one function's body."""

    def __init__(self, body: Sequence[ast.stmt]) -> None:
        self._live: dict[tuple[ast.stmt, bool], dict[Exit, Names]] = {}
        self._block(body, _NOTHING, _Targets())

    def exits_needing(self, name: str, statement: ast.stmt, is_else: bool) -> Exit:
        """The ways of leaving a branch, or an iteration, after which the variable may be read.

        `is_else` asks about a loop's `else` clause, which is a branch of its own.
        """
        live = self._live[statement, is_else]
        return Exit(sum((exit_ for exit_, names in live.items() if name in names), NO_EXIT))

    def _block(self, block: Sequence[ast.stmt], live: Names, targets: _Targets) -> Names:
        for statement in reversed(block):
            live = self._statement(statement, live | targets.on_error, targets)
        return live

    def _statement(self, node: ast.stmt, after: Names, targets: _Targets) -> Names:
        match node:
            case ast.Return() | ast.Raise():
                return read_by(node) | targets.on_error
            case ast.Continue():
                return targets.on_continue | targets.on_error
            case ast.Break():
                return targets.on_break | targets.on_error
            case Leave():
                return targets.on_leave
            case Chain():
                return self._block(node.body, after, targets._replace(on_leave=after))
            case Guarded():
                return self._block(node.body, after, targets)
            case Caught():
                self._branch(node, after, targets)
                return after  # What a handler reads is live where its error is raised.
            case ast.If():
                return self._branch(node, after, targets)
            case ast.For() | ast.While():
                return self._loop(node, after, targets)
            case ast.With():
                inside = self._block(node.body, after, targets)
                return inside - bound_by(*node.items) | read_by(*node.items)
            case ast.Try() | ast.TryStar():
                return self._try(node, after, targets)
            case ast.Match():
                cases = [self._block(case.body, after, targets) for case in node.cases]
                return after.union(read_by(node), *cases)
        # An assignment expression may be skipped, and a bare annotation assigns nothing.
        is_certain = not any(isinstance(x, ast.NamedExpr) for x in own_nodes(node))
        is_certain &= getattr(node, "value", node) is not None
        return (after - bound_by(node) if is_certain else after) | read_by(node)

    def _branch(self, node: ast.If, after: Names, targets: _Targets) -> Names:
        self._live[node, False] = targets.by_exit(after)
        taken = self._block(node.body, after, targets)
        if isinstance(node, UnlessJumped):
            return taken
        return read_by(node.test) | taken | self._block(node.orelse, after, targets)

    def _loop(self, node: Loop, after: Names, targets: _Targets) -> Names:
        finished = self._block(node.orelse, after, targets)
        header = node.test if isinstance(node, ast.While) else node.target
        top, previous = finished | read_by(header), None
        while top != previous:
            inside = self._block(node.body, top, _Targets(top, after, targets.on_error))
            top, previous = top | (inside - bound_by(header)), top
        self._live[node, False] = _Targets(top, after | finished, targets.on_error).by_exit(top)
        self._live[node, True] = targets.by_exit(after)
        return top | read_by(node.iter) if isinstance(node, ast.For) else top

    def _try(self, node: ast.Try | ast.TryStar, after: Names, targets: _Targets) -> Names:
        cleanup = self._block(node.finalbody, _NOTHING, _Targets())
        # A `finally` also runs on the way to wherever a jump lands.
        beyond = after.union(targets.on_continue, targets.on_break, targets.on_error)
        self._block(node.finalbody, beyond, targets)
        after, targets = after | cleanup, targets._replace(on_error=targets.on_error | cleanup)
        handled = [self._block(handler.body, after, targets) for handler in node.handlers]
        guarded = targets._replace(on_error=targets.on_error.union(*handled))
        return self._block(node.body, self._block(node.orelse, after, targets), guarded)
