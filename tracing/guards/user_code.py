"""Tells the code that is rewritten from the code that is called as it is."""

from __future__ import annotations

import abc
import enum
import functools
import importlib.machinery
import os
import sys
import sysconfig
import types
import weakref
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

Result = TypeVar("Result")

# In the globals of a module that is ours under another name.
OURS = "__funcgraph__"

_STANDARD_LIBRARY = (sysconfig.get_path("stdlib") + os.sep, "<frozen ")
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_NUMERICAL_PACKAGES = {"jax", "jaxlib", "ml_dtypes", "numpy", "scipy"}
_EXTENSIONS = tuple(importlib.machinery.EXTENSION_SUFFIXES)
_IMMUTABLE_TYPE = 1 << 8
# A class that is made by a call, such as `make_dataclass`, may name one of these as its module.
_CLASS_FACTORIES = (abc, types)


def once_per_object(compute: Callable[[Any], Result]) -> Callable[[Any], Result]:
    """Remember the result for each code object or class, for as long as that lives."""
    # By identity, since code objects from different files can be equal.
    results: dict[int, Result] = {}

    @functools.wraps(compute)
    def look_up(subject: Any) -> Result:
        if id(subject) not in results:
            results[id(subject)] = compute(subject)
            weakref.finalize(subject, results.pop, id(subject), None)
        return results[id(subject)]

    return look_up


class Author(enum.Enum):
    # The program, and the libraries that are written in Python alone. Their code is rewritten.
    USER = enum.auto()
    # The standard library, NumPy, JAX, and other packages with compiled parts.
    FOREIGN = enum.auto()
    FUNCGRAPH = enum.auto()


def author_of(namespace: Mapping[str, Any]) -> Author:
    """Whose module has these globals. One that imports funcgraph is the user's, wherever it is."""
    if OURS in namespace:
        return Author.FUNCGRAPH
    name, file = str(namespace.get("__name__")), namespace.get("__file__")
    author = _author(name.partition(".")[0], file if isinstance(file, str) else None)
    if author is not None:
        return author
    api = sys.modules["funcgraph"]
    uses_api = any(
        x is api or x is api.function or (type(x) is ModuleType and OURS in vars(x))
        for x in list(namespace.values())
    )
    return Author.USER if uses_api else Author.FOREIGN


@functools.lru_cache(maxsize=4096)
def _author(package: str, file: str | None) -> Author | None:
    """None for a module of an installed package that has compiled parts."""
    if package == "funcgraph":
        return Author.FUNCGRAPH
    if package in _NUMERICAL_PACKAGES or package.startswith("namedtuple_"):
        return Author.FOREIGN
    if file is None:
        return Author.FOREIGN if package in sys.builtin_module_names else Author.USER
    if _PACKAGE_FOLDERS.isdisjoint(file.split(os.sep)):
        return Author.FOREIGN if file.startswith(_STANDARD_LIBRARY) else Author.USER
    return None if _has_compiled_parts(package, len(sys.modules)) else Author.USER


@functools.lru_cache(maxsize=256)
def _has_compiled_parts(package: str, module_count: int) -> bool:
    """Of those that have been imported. The count tells when to look again."""
    parts = [x for name, x in list(sys.modules.items()) if name.partition(".")[0] == package]
    files = (str(getattr(part, "__dict__", {}).get("__file__")) for part in parts)
    return any(name.endswith(_EXTENSIONS) for name in files)


def is_installed(value: Any) -> bool:
    """Whether it is a package's module, class, function or code, which is never freed."""
    kind = type(value)
    if kind is FunctionType:
        return "<" not in value.__code__.co_qualname and is_installed(value.__code__)
    if kind is CodeType:
        return _is_installed_file(value.co_filename)
    if issubclass(kind, type):
        module = sys.modules.get(str(vars(value).get("__module__")))
        return is_installed(module) and vars(module).get(value.__name__) is value
    return kind is ModuleType and _is_installed_file(str(vars(value).get("__file__")))


@functools.lru_cache(maxsize=4096)
def _is_installed_file(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) or not _PACKAGE_FOLDERS.isdisjoint(file.split(os.sep))


def is_immutable_class(kind: type) -> bool:
    return bool(kind.__flags__ & _IMMUTABLE_TYPE)


@once_per_object
def author_of_class(kind: type) -> Author:
    if is_immutable_class(kind):
        return Author.FOREIGN
    module = sys.modules.get(str(vars(kind).get("__module__")))
    if module is None or (module in _CLASS_FACTORIES and not is_installed(kind)):
        return Author.USER
    return author_of(vars(module))


def with_nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of every function, class and comprehension within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_nested(constant)
