"""Writes docs/reference.md from the public modules, and from TensorFlow's for comparison."""

import functools
import sys
import textwrap
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import funcgraph as fg
from funcgraph.graph.registry import op_types

PAGE = Path(__file__).with_name("reference.md")
# Python makes every imported subpackage an attribute, though these are no part of the API.
INTERNAL = {"cli", "executor", "graph", "library", "ops", "protos", "storage", "tracing"}

INTRODUCTION = """\
# Reference

Every public name and op type, compared with TensorFlow {version}. `make reference` generates this
page from the code, and `help(fg.name)` describes a name. [Differences](differences.md) says
what to use in place of the larger things that are missing.

A name that TensorFlow also has takes the same arguments, except that dtypes come from `as_dtype`
and not from the constructor.
"""


def lookup(root: Any, path: str) -> Any:
    """The object at a dotted path, or None."""
    return functools.reduce(
        lambda owner, name: getattr(owner, name, None), filter(None, path.split(".")), root
    )


def public_names(module: Any) -> set[str]:
    names = {name for name in dir(module) if not name.startswith("_")}
    if module is fg:
        return names - INTERNAL
    is_ours = getattr(module, "__name__", "").startswith("funcgraph")
    return set(getattr(module, "__all__", names)) if is_ours else names


def public_modules(path: str = "") -> list[str]:
    """The dotted paths of the modules, starting with "" for the top level."""
    module, found = lookup(fg, path), [path]
    for name in sorted(public_names(module)):
        if isinstance(getattr(module, name), types.ModuleType) and name != "raw_ops":
            found += public_modules(f"{path}.{name}".lstrip("."))
    return found


def listing(label: str, names: Iterable[str]) -> list[str]:
    ordered = sorted(names, key=lambda name: (name.lower(), name))
    text = f"**{label} ({len(ordered)}):** " + ", ".join(f"`{name}`" for name in ordered)
    return [textwrap.fill(text, 100) + "\n"] if ordered else []


def module_section(tf: Any, path: str) -> list[str]:
    counterpart = lookup(tf, path)
    ours, theirs = public_names(lookup(fg, path)), public_names(counterpart)
    return [
        f"## `{f'fg.{path}'.rstrip('.')}`\n",
        *listing("As in TensorFlow", ours & theirs),
        *listing("Only in funcgraph", ours - theirs),
        *listing("Missing", theirs - ours),
    ]


def op_section() -> list[str]:
    return [
        "## Op types\n",
        "Each can be in a loaded graph, and is a function in `fg.raw_ops`.\n",
        *listing("Ops", op_types()),
    ]


def page() -> str:
    import tensorflow as tf

    version = ".".join(tf.__version__.split(".")[:2])
    sections = [line for path in public_modules() for line in module_section(tf, path)]
    return "\n".join([INTRODUCTION.format(version=version), *sections, *op_section()])


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else PAGE).write_text(page())
