"""The pass behind the optimizer option `debug_stripper`."""

from __future__ import annotations

from collections.abc import Sequence

from ...graph.ir import Graph, Node, Value
from ...graph.passes.rewriter import Editor, rewrite


def strip_debugging(graph: Graph) -> Graph:
    """Drop prints and checks of numerics. Asserts stay, since a traced `raise` is one."""

    def rule(editor: Editor, node: Node) -> Sequence[Value] | Value | None:
        if node.op.name in ("CheckNumerics", "CheckNumericsV2"):
            return editor.add("Identity", node.inputs[0])
        return [] if node.op.name == "PrintV2" else None

    return rewrite(graph, rule)
