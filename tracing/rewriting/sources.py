"""From a code object to its syntax tree, and back."""

from __future__ import annotations
import __future__

import ast
import bisect
import contextlib
import dis
import functools
import inspect
import itertools
import linecache
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from ...graph.util.forking import new_lock
from ..guards.user_code import with_nested
from .templates import copied

_Function = ast.FunctionDef | ast.Lambda
# The definition is compiled under this name, so that its own name still means what it did.
_STAND_IN = "<definition>"
_PADDING = {"EXTENDED_ARG", "NOP", "PUSH_NULL"}
_warnings_lock = new_lock()


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The user has seen the compiler's warnings once already."""
    with _warnings_lock, warnings.catch_warnings(action="ignore"):
        yield


@dataclass
class Source:
    """A function's definition, without the parts that were evaluated when it was defined."""

    tree: ast.FunctionDef
    class_name: str | None
    code: CodeType

    def compile(self) -> CodeType:
        """Code for the tree as it is now, to be run with the original's globals and cells."""
        original = self.code
        # The class is there to mangle private names, which ignores its leading underscores.
        header = f"class ___{self.class_name}:" if self.class_name else "if True:"
        module: Any = ast.parse(f"def scope({', '.join(original.co_freevars)}):\n {header} pass")
        module.body[0].body[0].body = [self.tree]
        flags = original.co_flags & __future__.annotations.compiler_flag
        with _quietly():
            compiled = compile(module, original.co_filename, "exec", flags, dont_inherit=True)
        code = next(code for code in with_nested(compiled) if code.co_name == _STAND_IN)
        code = _requalified(code, code.co_qualname, original.co_qualname)
        return code.replace(co_name=original.co_name)

    def is_current(self) -> bool:
        """Whether the code came from this text, which may since have been edited."""
        codes = list(with_nested(self.code))
        was_rewritten_by_pytest = any("@pytest_ar" in code.co_names for code in codes)
        if was_rewritten_by_pytest and any(isinstance(x, ast.Assert) for x in ast.walk(self.tree)):
            return True
        fresh = list(with_nested(self.compile()))
        return len(fresh) == len(codes) and all(
            _spelling(a) == _spelling(b) or _meaning(a) == _meaning(b)
            for a, b in zip(fresh, codes, strict=True)
        )


def source_of(code: CodeType) -> Source | None:
    """The definition that the code was compiled from, if it can still be found."""
    for _ in range(2):
        for node, class_name in _candidates(code, linecache.getlines(code.co_filename)):
            source = Source(_bare(node), class_name, code)
            if source.is_current():
                return source
        linecache.checkcache(code.co_filename)  # Its module may have been reloaded.
    return None


def _candidates(code: CodeType, lines: list[str]) -> Iterator[tuple[_Function, str | None]]:
    """A library's files are long, so a `def` is first looked for in its own lines alone."""
    if code.co_name != "<lambda>" and (node := _definition_of(code, lines)):
        scopes = itertools.pairwise(code.co_qualname.split("."))
        classes = [name for name, after in scopes if "<locals>" not in (name, after)]
        yield node, classes[-1] if classes else None
    # Only lambdas can share a name and a line.
    found = _definitions("".join(lines)).get((code.co_name, code.co_firstlineno), [])
    yield from ((copied(node), class_name) for node, class_name in found)


def _definition_of(code: CodeType, lines: list[str]) -> ast.FunctionDef | None:
    """It ends where, after the last line that has code, the text is no further indented."""
    line = code.co_firstlineno
    end = max(number or line for *_, number in code.co_lines())
    try:
        margin = _margin(lines[line - 1])
        while end < len(lines) and _margin(lines[end]) > margin:
            end += 1
        text = "".join(lines[line - 1 : end])
        header = "if True:\n" if text[:1].isspace() else ""
        with _quietly():
            node: Any = ast.parse("\n" * (line - 1 - bool(header)) + header + text).body[0]
    except (SyntaxError, ValueError, IndexError):
        return None
    node = node.body[0] if header else node
    return node if isinstance(node, ast.FunctionDef) else None


def _margin(line: str) -> int:
    text = line.lstrip()
    return len(line) - len(text) if text and not text.startswith("#") else sys.maxsize


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[str, int], list[tuple[_Function, str | None]]]:
    try:
        with _quietly():
            pending: list[tuple[ast.AST, str | None]] = [(ast.parse(text), None)]
    except (SyntaxError, ValueError):
        return {}
    found: dict[tuple[str, int], list[tuple[_Function, str | None]]] = {}
    while pending:
        node, class_name = pending.pop()
        if isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append((node, class_name))
        elif isinstance(node, ast.FunctionDef):
            line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            found[node.name, line] = [(node, class_name)]
        elif isinstance(node, ast.ClassDef):
            class_name = node.name
        pending += [(child, class_name) for child in ast.iter_child_nodes(node)]
    return found


def _bare(node: _Function) -> ast.FunctionDef:
    tree = ast.parse("def _(): pass").body[0]
    assert isinstance(tree, ast.FunctionDef)
    tree.name, tree.args = _STAND_IN, node.args
    tree.args.defaults, tree.args.kw_defaults = [], [None] * len(tree.args.kwonlyargs)
    if isinstance(node, ast.Lambda):
        tree.body = [ast.copy_location(ast.Return(node.body), node.body)]
    else:
        tree.body = node.body
    return ast.copy_location(tree, node)


def _requalified(code: CodeType, old: str, new: str) -> CodeType:
    def rename(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _requalified(constant, old, new)
        # A class's body holds its own qualified name.
        return constant.replace(old, new) if isinstance(constant, str) else constant

    constants = tuple(map(rename, code.co_consts))
    return code.replace(co_qualname=rename(code.co_qualname), co_consts=constants)


def _spelling(code: CodeType) -> tuple[Any, ...]:
    """Quicker to work out than `_meaning`, which it decides."""
    constants = [None if isinstance(x, CodeType) else repr(x) for x in code.co_consts]
    names = code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars
    return _parameters(code), code.co_code, constants, names


def _parameters(code: CodeType) -> tuple[Any, ...]:
    starred = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    counts = code.co_posonlyargcount, code.co_argcount, code.co_kwonlyargcount, starred
    return counts, code.co_varnames[
        : code.co_argcount + code.co_kwonlyargcount + starred.bit_count()
    ]


def _meaning(code: CodeType) -> list[tuple[str, Any]]:
    """The parameters and instructions, less all that depends on the module around them."""
    kept = [x for x in dis.get_instructions(code) if x.opname not in _PADDING]
    offsets = [instruction.offset for instruction in kept]

    def operand(instruction: dis.Instruction) -> Any:
        value = instruction.argval
        if instruction.opcode in dis.hasjrel:
            return bisect.bisect_left(offsets, value)
        if isinstance(value, frozenset):
            return sorted(map(repr, value))
        return None if isinstance(value, CodeType) else repr(value)  # Tells 1 from 1.0.

    steps = [(x.opname.replace("LOAD_METHOD", "LOAD_ATTR"), operand(x)) for x in kept]
    return [("parameters", _parameters(code)), *steps]
