"""The modules of the product import one another in one direction."""

import ast
import graphlib
import importlib.util
import pkgutil
from pathlib import Path

import pytest

import funcgraph
from funcgraph import executor, graph, library, ops, storage, tracing


@pytest.fixture(scope="module")
def trees():
    names = {
        module.name
        for package in (funcgraph, graph, ops, executor, tracing, library, storage)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    }
    paths = {name: Path(importlib.util.find_spec(name).origin) for name in names}
    return {name: ast.parse(path.read_bytes()) for name, path in paths.items()}


def imported(node, modules):
    """What is imported when the code runs, at the top or inside a function."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names if alias.name in modules)
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            candidates = f"{node.module}.{alias.name}", node.module
            yield from [name for name in candidates if name in modules][:1]
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child, modules)


def test_there_is_no_import_cycle(trees):
    needs = {name: set(imported(tree, trees)) for name, tree in trees.items()}
    order = list(graphlib.TopologicalSorter(needs).static_order())
    assert order.index("funcgraph.graph.ir") < order.index("funcgraph.executor.context")
    assert "funcgraph.executor.remote.cluster" in needs["funcgraph.executor.device_owner"]
