"""A graph as users hold it: something to call, store and look at."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...graph import dumps
from ...graph.errors import UnimplementedError
from ...graph.ir import Graph, Node, Value
from ...graph.serde import to_proto
from ...graph.serde.tensors import shape_to_proto
from ...protos.graph_pb2 import FunctionDef, GraphDef
from ..composite.tensor_spec import TensorSpec
from ..core.tensor import Tensor
from ..core.thread_state import thread
from . import dump_formats

# A cell's output is stored in the notebook's file, and takes about a kilobyte for each node.
_MOST_NODES_IN_A_NOTEBOOK = 5000


def spec_of(value: Value) -> TensorSpec:
    """Describes a tensor of a graph, under the name by which the graph finds it."""
    return TensorSpec(value.type.shape, value.type.dtype, f"{value.node.name}:{value.index}")


class NodeView:
    """A node as users see it, with a spec for each of its tensors."""

    def __init__(self, node: Node) -> None:
        self.name, self.type, self.device = node.name, node.op.name, str(node.device)
        self.inputs = tuple(map(spec_of, node.inputs))
        self.outputs = list(map(spec_of, node.outputs))
        self._attrs = node.op.attrs

    def get_attr(self, name: str) -> Any:
        """The value of one of its op's attrs."""
        if name not in self._attrs:
            raise ValueError(f"{self.name} has no attr {name!r}. It has {list(self._attrs)}.")
        value = self._attrs[name]
        return value.encode() if isinstance(value, str) else value

    def __repr__(self) -> str:
        return f"<fg.Operation {self.name!r} type={self.type}>"


class GraphView:
    """A function's graph, as users see it."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @property
    def name(self) -> str:
        return self._graph.name

    @property
    def inputs(self) -> list[TensorSpec]:
        """Its parameters: the function's arguments, and then what that captured."""
        return list(map(spec_of, self._graph.finalized().parameters))

    @property
    def outputs(self) -> list[TensorSpec]:
        """Its results, as a flat list."""
        return list(map(spec_of, self._graph.finalized().outputs))

    def get_operations(self) -> list[NodeView]:
        """Its parameters and nodes, in program order."""
        return list(map(NodeView, self._graph.finalized().nodes_with_parameters()))

    def get_operation_by_name(self, name: str) -> NodeView:
        """The node of this name. KeyError if there is none."""
        return {node.name: node for node in self.get_operations()}[name]

    def get_tensor_by_name(self, name: str) -> TensorSpec:
        """The spec of the tensor `NODE:INDEX`. KeyError if there is none."""
        return {x.name: x for node in self.get_operations() for x in node.outputs}[name]

    def as_graph_def(self, from_version: None = None, add_shapes: bool = False) -> GraphDef:
        """The body as a GraphDef, whose library holds the functions that it calls.

        `add_shapes` gives each node the attr `_output_shapes`.
        """
        if from_version is not None:
            raise UnimplementedError("A graph never changes, so it takes no from_version.")
        proto, graph = to_proto.graph_def(self._graph), self._graph.finalized()
        if add_shapes:
            values = [node.outputs for node in graph.nodes_with_parameters()]
            values += ([result] for result in graph.outputs)
            for node, outputs in zip(proto.node, values, strict=True):
                shapes = [shape_to_proto(value.type.shape) for value in outputs]
                node.attr["_output_shapes"].list.shape.extend(shapes)
        return proto

    def to_networkx(self) -> Any:
        """A networkx.MultiDiGraph of the nodes as they were recorded."""
        return dumps.as_networkx(self._graph)


class GraphFunction:
    """A graph, with the tensors that it captured. They follow the arguments in each call."""

    def __init__(self, body: Graph, captures: Sequence[Tensor] = ()) -> None:
        self.body = body
        self.captured_inputs = list(captures)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call it in the current context with one tensor for each parameter; returns a list."""
        if kwargs:
            raise TypeError(f"{self.body.name} takes its inputs by position.")
        return thread.context.execute_function(self, args)

    @property
    def name(self) -> str:
        return to_proto.function_name(self.body)

    @property
    def graph(self) -> GraphView:
        return GraphView(self.body)

    @property
    def function_def(self) -> FunctionDef:
        return to_proto.function_def(self.body)

    def dump(self, format: str = "text", optimized: bool = False) -> str:
        """The graph as `text`, `pbtxt`, `dot`, `svg`, `html`, `stablehlo` or `hlo`.

        It is shown as it was traced, or if `optimized` as it is run. `html` holds both, and opens
        at the one asked for. `stablehlo` and `hlo` always show what is run.
        """
        return dump_formats.dump(self.body, self.captured_inputs, format, optimized)

    def _repr_html_(self) -> str | None:
        """The viewer, for a notebook."""
        return dumps.as_frame(self.dump("html")) if self._fits_a_notebook() else None

    def _repr_svg_(self) -> str | None:
        """A still picture, for a notebook that runs no scripts."""
        return self.dump("svg") if self._fits_a_notebook() else None

    def _fits_a_notebook(self) -> bool:
        return self.body.size <= _MOST_NODES_IN_A_NOTEBOOK

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.body.name}>"
