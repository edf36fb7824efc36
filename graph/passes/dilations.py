"""Makes a dilated convolution of one between SpaceToBatchND and BatchToSpaceND.

TensorFlow spells them so. Each result is the same sum, and the padding is no longer convolved.
"""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

from ..ir import Graph, Node, Value
from .rewriter import Editor, rewrite

_CONVOLUTIONS = ("Conv2D", "DepthwiseConv2dNative")
_OUTERMOST = _START, _END = "SpaceToBatchND", "BatchToSpaceND"
_PLAIN = {"strides": (1,) * 4, "dilations": (1,) * 4, "padding": "VALID", "data_format": "NHWC"}
# Where a signal gains a height of 1, to be convolved as an image.
_HEIGHT = ([1], [-3])


def undo_space_to_batch(graph: Graph) -> Graph:
    ends = [node for node in graph.nodes if node.op.name == _END]
    if not ends:
        return graph
    uses = collections.Counter([*graph.outputs, *(x for node in graph.nodes for x in node.inputs)])
    # By the name of each node in a chain, the attrs of that chain's convolution.
    changes: dict[str, dict[str, Any]] = {}
    for chain in filter(None, map(_chain, ends)):
        is_private = all(uses[node.outputs[0]] == 1 for node in chain[:-1])
        if is_private and (attrs := _dilated(chain)):
            changes |= dict.fromkeys((node.name for node in chain), attrs)

    def rule(editor: Editor, node: Node) -> Sequence[Value] | None:
        op = node.op
        if node.name not in changes:
            return None
        if op.name in _CONVOLUTIONS:
            return [editor.add(op.name, *node.inputs, **op.attrs | changes[node.name])]
        return [node.inputs[0] if op.name in _OUTERMOST else editor.add(op, *node.inputs)]

    return rewrite(graph, rule) if changes else graph


def _chain(end: Node) -> list[Node] | None:
    """The nodes from a SpaceToBatchND to this one, if they only convolve."""
    chain = [end]
    while chain[0].op.name != _START and chain[0].inputs and len(chain) < 5:
        chain.insert(0, chain[0].inputs[0].node)
    match [node.op.name for node in chain]:
        case ["SpaceToBatchND", name, _] if name in _CONVOLUTIONS:
            return chain
        case ["SpaceToBatchND", "ExpandDims", name, "Squeeze", _] if name in _CONVOLUTIONS:
            axes = chain[1].inputs[1].type.elements(), list(chain[3].op.attrs["squeeze_dims"])
            return chain if all(axis in _HEIGHT for axis in axes) else None
    return None


def _dilated(chain: Sequence[Node]) -> dict[str, Any] | None:
    """The attrs with which the convolution alone does what the chain does, and fails as it does."""
    start, convolution, end = chain[0], chain[len(chain) // 2], chain[-1]
    known: list[Any] = [x.type.value for x in (*start.inputs[1:], *end.inputs[1:])]
    shapes = start.inputs[0].type.shape[1:], convolution.inputs[1].type.shape
    if any(x is None for x in known) or not all(shape.is_fully_defined() for shape in shapes):
        return None
    if any(node.is_bound_to_fail or node.device != end.device for node in chain):
        return None
    blocks, paddings, blocks_after, crops = known
    is_plain = all(convolution.op.attrs[name] == value for name, value in _PLAIN.items())
    spans_image = len(blocks) + 1 == shapes[0].rank and blocks.tolist() == blocks_after.tolist()
    has_room = all(end.outputs[0].type.shape[1:])
    if not (is_plain and spans_image and has_room) or (crops > paddings).any():
        return None
    height = 2 - len(blocks)
    return {
        "dilations": [1, *[1] * height, *blocks.tolist(), 1],
        "padding": "EXPLICIT",
        "explicit_paddings": [0, 0, *[0, 0] * height, *(paddings - crops).ravel().tolist(), 0, 0],
    }
