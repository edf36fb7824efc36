"""Models of optree's functions, which look into containers and leave the leaves alone."""

from __future__ import annotations

import sys
from typing import Any

from ...executor.core.operators import Operand
from ..guards.unseen import expose
from ..guards.values import COLLECTIONS, INERT, is_a, rest_of
from .calls import MODELS_BY_NAME, callee, recording
from .containers import iterate

_MODULE = "optree.ops"
_PLAIN = {dict, list, tuple}


def _read_structure(tree: Any, namespace: str) -> None:
    """Guard the containers. A registered class is guarded on what its function could read."""
    recorder, pending = recording(), [tree]
    while pending:
        node = pending.pop()
        kind = type(node)
        if kind in INERT or issubclass(kind, Operand):
            continue
        if (rest := rest_of(node)) is not None:
            rest.refuse()
        if is_a(node, dict):
            pending += (value for _, value in recorder.read_entries(node))
        elif is_a(node, COLLECTIONS):
            pending += recorder.read_elements(node)
        if kind not in _PLAIN:
            entry = sys.modules["optree"].register_pytree_node.get(kind, namespace=namespace)
            if entry is not None:
                expose(recorder, (entry.flatten_func, node))


def _call(original: Any, *args: Any, is_leaf: Any = None, **options: Any) -> Any:
    if is_leaf is not None:
        options["is_leaf"] = callee(is_leaf)
    return recording().returned([original(*args, **options)])


def _flatten(original: Any, tree: Any, /, is_leaf: Any = None, **options: Any) -> Any:
    _read_structure(tree, options.get("namespace", ""))
    return _call(original, tree, is_leaf=is_leaf, **options)


def _is_leaf(original: Any, tree: Any, /, is_leaf: Any = None, **options: Any) -> Any:
    return _call(original, tree, is_leaf=is_leaf, **options)


def _map(original: Any, function: Any, /, *trees: Any, **options: Any) -> Any:
    for tree in trees:
        _read_structure(tree, options.get("namespace", ""))
    return _call(original, callee(function), *trees, **options)


def _unflatten(original: Any, treespec: Any, leaves: Any) -> Any:
    return _call(original, treespec, iterate(leaves))


for _model, _names in {
    _flatten: ("flatten", "flatten_with_path", "leaves", "paths", "structure"),
    _is_leaf: ("is_leaf",),
    _map: ("map", "map_with_path"),
    _unflatten: ("unflatten",),
}.items():
    MODELS_BY_NAME.update({(_MODULE, f"tree_{name}"): _model for name in _names})
