"""Common subexpression elimination: merges pure nodes with the same op, attrs and inputs."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..ir import Graph, Node, Value
from ..op import Effect, Op
from .rewriter import Editor, rewrite

# Constants with more bytes than this are not worth comparing.
_MAX_COMPARED = 4096


def merge_common(graph: Graph) -> Graph:
    """Use one node for all pure nodes that have the same op, inputs and device."""
    seen: dict[Hashable, Node] = {}
    keys: dict[Op, Hashable] = {}

    def merge(editor: Editor, node: Node) -> Sequence[Value] | None:
        op = node.op
        if op not in keys:
            keys[op] = op_key(op)
        if keys[op] is None:
            return None
        first = seen.setdefault((keys[op], node.device, *node.inputs), node)
        return None if first is node else first.outputs

    return rewrite(graph, merge)


def op_key(op: Op) -> Hashable:
    """Equal for ops that give the same results for the same inputs. None if two runs may differ."""
    if op.effect is not Effect.PURE or op.needs_client or op.needs_group:
        return None
    return (op.name, *((name, _key(value)) for name, value in op.attrs.items()))


def _key(attr: Any) -> Hashable:
    """Equal only for attrs that behave alike, which 0.0 and -0.0 do not."""
    match attr:
        case np.ndarray() if attr.nbytes > _MAX_COMPARED:
            return id(attr)
        case np.ndarray():
            elements = tuple(attr.flat) if attr.dtype.hasobject else attr.tobytes()
            return attr.dtype, attr.shape, elements
        case float():
            return attr.hex()
        case tuple():
            return tuple(map(_key, attr))
    hashable: Hashable = attr
    return hashable
