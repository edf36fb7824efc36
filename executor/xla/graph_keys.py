"""Keys for the cache on disk that can be worked out before a graph is lowered.

They cover all that lowering reads: the graph, its inputs, our own source and the libraries.
"""

from __future__ import annotations

import functools
import hashlib
import importlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...graph.ir import Graph
from ...graph.shapes import Shape
from ...graph.types import TensorType
from ...ops.control.control_flow import While
from ..core import cost_model
from ..core.jax_runtime import load_jax
from ..host import pass_manager
from .compiler import COMPILER_OPTIONS

# A smaller graph is lowered in less time than it takes to read our source, unless it has a loop.
MIN_NODES = 64
_LAYERS = ("graph", "ops", "executor")
_LIBRARIES = ("jax", "jaxlib", "ml_dtypes", "numpy", "opt_einsum", "scipy")
_ROOT = Path(__file__).parents[2]
# A file that has changed since may not be what this process runs. Imports take a few seconds.
_BEFORE_IMPORT = time.time() - 10


def graph_key(graph: Graph, inputs: Any) -> bytes | None:
    """A digest, or None if there can be none or it would not pay. `inputs` is plain data."""
    has_loop = any(isinstance(node.op, While) for node in graph.all_nodes())
    if graph.size < MIN_NODES and not has_loop:
        return None
    # An op, a pass or an engine of the user's is code that the key could not cover.
    modules = {type(node.op).__module__ for node in graph.all_nodes()}
    has_passes = pass_manager.current is not pass_manager.BUILT_IN
    has_engine = any(function.finalizer for function in graph.with_callees())
    if has_passes or has_engine or not all(name.startswith("funcgraph.") for name in modules):
        return None
    if (source := _source_digest()) is None or _is_mostly_constants(graph):
        return None
    versions = [importlib.import_module(name).__version__ for name in _LIBRARIES]
    # A setting that is an object would print as its address.
    settings = [x for x in load_jax().config.values.items() if isinstance(x[1], int | float | str)]
    software = source, sys.version, versions, sorted(settings), COMPILER_OPTIONS
    functions = {function: index for index, function in enumerate(graph.with_callees())}
    described = _plain([inputs, *_described(graph)], functions)
    return hashlib.sha256(repr((software, described)).encode()).digest()


def _is_mostly_constants(graph: Graph) -> bool:
    attrs = (attr for node in graph.all_nodes() for attr in node.op.attrs.values())
    size = sum(attr.nbytes for attr in attrs if isinstance(attr, np.ndarray))
    return size * cost_model.CACHING_PER_BYTE > cost_model.COMPILATION_PER_NODE * graph.size


def _described(graph: Graph) -> Iterator[Any]:
    """Each function and each of its nodes, without names and lines."""
    streams: dict[Any, int] = {}
    for function in graph.with_callees():
        nodes = function.nodes_with_parameters()
        values = (value for node in nodes for value in node.outputs)
        slot = {value: index for index, value in enumerate(values)}.__getitem__
        outputs = str(list(map(slot, function.outputs)))
        yield len(nodes), outputs, function.is_optimized, function.jit_compile
        for node in nodes:
            op, types = node.op, [value.type for value in node.outputs]
            stream = streams.setdefault(op.stream, len(streams))
            wiring = f"{op.name} {list(op.attrs)} {list(map(slot, node.inputs))} {node.device}"
            yield wiring, stream, *op.attrs.values(), *types


def _plain(x: Any, functions: dict[Graph, int]) -> Any:
    """What has a `repr` that tells any two apart, and is the same in every process."""
    match x:
        case str():
            return x
        case tuple() | list():
            return [_plain(item, functions) for item in x]
        case TensorType():
            return x.dtype.name, x.shape.dims, *(_plain(y, functions) for y in (x.known, x.content))
        case Shape():
            return "shape", x.dims
        case Graph():
            return "function", functions[x]
        case np.ndarray():
            data = repr(x.tolist()).encode() if x.dtype.hasobject else x.tobytes()
            return x.dtype.name, x.shape, hashlib.sha256(data).digest()
        case float():
            return np.float64(x).tobytes()
    return x


@functools.cache
def _source_digest() -> bytes | None:
    digest = hashlib.sha256()
    paths = sorted(path for layer in _LAYERS for path in (_ROOT / layer).rglob("*.py"))
    try:
        for path in paths:
            digest.update(hashlib.sha256(path.read_bytes()).digest())
            if path.stat().st_ctime > _BEFORE_IMPORT:
                return None
    except OSError:
        return None
    return digest.digest() if paths else None
