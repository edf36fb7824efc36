"""The pass behind the optimizer option `debug_stripper`."""

from __future__ import annotations

from collections.abc import Sequence

from ...graph.ir import Graph, Node, Value
from ...graph.passes.rewriter import Editor, rewrite
from ...ops.control.asserts import CheckNumerics
from ...ops.control.printing import PrintV2


def strip_debugging(graph: Graph) -> Graph:
    """Drop prints and checks of numerics. Asserts stay, since a traced `raise` is one."""

    def rule(editor: Editor, node: Node) -> Sequence[Value] | Value | None:
        if isinstance(node.op, CheckNumerics):
            unchecked: Value = editor.add("Identity", node.inputs[0])
            return unchecked
        return [] if isinstance(node.op, PrintV2) else None

    return rewrite(graph, rule)
