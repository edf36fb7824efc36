"""Models that TensorFlow 1 saved: one graph, from which signatures are cut."""

from __future__ import annotations

import functools
import types
from collections.abc import Sequence
from typing import Any

from ....executor.composite.tensor_spec import TensorSpec
from ....executor.composite.type_spec import TypeSpec
from ....executor.runtime.graph_function import GraphFunction
from ....graph.builder import GraphBuilder
from ....graph.errors import UnimplementedError
from ....graph.serde.from_proto import parse
from ....graph.serde.tensors import dtype_from_proto, shape_from_proto, without_ref
from ....graph.shapes import UNKNOWN
from ....protos.graph_pb2 import GraphDef
from ....protos.saved_model_pb2 import SignatureDef, TensorInfo, TypeSpecProto, VariableDef
from ....protos.tensor_pb2 import DT_FLOAT, TensorProto
from ....tracing.signature import nest
from ....tracing.signature.arguments import Arguments
from ..structures import OpaqueSpec, decode_type_spec, encode
from .functions import LoadedFunction
from .graph_state import INIT_SIGNATURE, GraphState
from .objects import LoadedObject, LoadedVariable
from .reach import Reached, node_of, placeholders_of, reached_from
from .stored_model import StoredModel

_TRAIN_SIGNATURE = "__saved_model_train_op"


class Cut(LoadedFunction):
    """The graph between fed and fetched tensors. A fetched node runs, and gives None."""

    def __init__(self, state: GraphState, label: str, feeds: Sequence[str], fetches: Any) -> None:
        super().__init__(state.model, label)
        self._state = state
        self._feeds = feeds
        self._fetches = fetches
        self._tensors = [name for name in nest.flatten(fetches) if ":" in name]
        self._targets = [name for name in nest.flatten(fetches) if ":" not in name]

    def reached_nodes(self) -> Reached:
        return reached_from(self._model.graph, nest.flatten(self._fetches), self._feeds)

    @property
    def unsupported_ops(self) -> list[str]:
        feeds = list(dict.fromkeys(self._feeds))
        lacking = set(self._model.graph.unsupported_ops(feeds, self._tensors, self._targets))
        if self._state.blocked:
            for function, name in self.reached_nodes():
                lacking.update(() if function else self._state.blocked.get(name, ()))
        return sorted(lacking)

    def _import(self) -> GraphFunction:
        # Two inputs may name one tensor. As in a session, the last is the one that counts.
        last = {name: position for position, name in enumerate(self._feeds)}
        cut = self._state.cut(list(last), self._tensors, self._targets, self.label)
        if len(last) == len(self._feeds):
            return cut
        fed, spare = dict(zip(last, cut.body.parameters, strict=False)), GraphBuilder()
        parameters = [
            fed[name] if last[name] == position else spare.parameter(fed[name].type, "overridden")
            for position, name in enumerate(self._feeds)
        ]
        parameters += cut.body.parameters[len(last) :]
        return GraphFunction(cut.body.replace(parameters=parameters), cut.captured_inputs)


class Pruned(Cut):
    """A cut that the user asked for. It takes its feeds by position or by their nodes' names."""

    def __init__(self, state: GraphState, label: str, feeds: Sequence[str], fetches: Any) -> None:
        super().__init__(state, label, feeds, fetches)
        self.keywords = list(map(node_of, feeds))
        self.positional_count = len(feeds)

    @property
    def opaque_specs(self) -> list[OpaqueSpec]:
        return []  # A name can only stand for a dense tensor.

    @functools.cached_property
    def structured_outputs(self) -> Any:
        """What it returns, with a TensorSpec for each tensor."""
        outputs = iter(self.outputs)
        return nest.map_structure(lambda x: next(outputs) if ":" in x else None, self._fetches)

    @property
    def structured_input_signature(self) -> Arguments:
        """`(args, kwargs)`, with a TensorSpec for each tensor."""
        return tuple(self.inputs[: len(self._feeds)]), {}


class Signature(Cut):
    """A cut that the model names. It takes keywords, or by position if it has just one input."""

    def __init__(self, state: GraphState, key: str, stored: SignatureDef) -> None:
        self.keywords = sorted(stored.inputs)
        self.positional_count = int(len(stored.inputs) == 1)
        self.method_name = stored.method_name
        self.defaults = {**_placeholder_defaults(state.model, stored), **stored.defaults}
        self._stored = stored
        feeds = [name for keyword in self.keywords for name in _names(stored.inputs[keyword])]
        fetches = {output: _names(info) for output, info in stored.outputs.items()}
        super().__init__(state, key, feeds, fetches)

    @functools.cached_property
    def structured_input_signature(self) -> Arguments:
        """`(args, kwargs)`, with a TensorSpec for each tensor."""
        return (), {key: _spec(self._stored.inputs[key], key) for key in self.keywords}

    @functools.cached_property
    def structured_outputs(self) -> Any:
        """What it returns, with a TensorSpec for each tensor."""
        outputs = self._stored.outputs
        return {key: _spec(outputs[key], key) for key in sorted(outputs)}

    def _components(self, keyword: str, value: Any) -> list[Any]:
        return nest.flatten_up_to(self.structured_input_signature[1][keyword], value, self.label)


def _placeholder_defaults(model: StoredModel, signature: SignatureDef) -> dict[str, TensorProto]:
    """The constants that a session would take for inputs that are not fed."""
    nodes, defaults = model.graph.nodes, {}
    for key, info in signature.inputs.items():
        node = nodes.get(node_of(info.name))
        if node is not None and node.op == "PlaceholderWithDefault" and node.input:
            source = nodes.get(node_of(node.input[0]))
            if source is not None and source.op == "Const" and "value" in source.attr:
                defaults[key] = source.attr["value"].tensor
    return defaults


def _names(info: TensorInfo) -> list[str]:
    """The tensors that an input or output consists of, or the node that stands in for them."""
    if info.HasField("coo_sparse"):
        parts = info.coo_sparse
        return [parts.indices_tensor_name, parts.values_tensor_name, parts.dense_shape_tensor_name]
    if info.HasField("composite_tensor"):
        return [name for part in info.composite_tensor.components for name in _names(part)]
    return [f"{info.name}:0" if info.dtype and ":" not in info.name else info.name]


def _spec(info: TensorInfo, key: str) -> TypeSpec | OpaqueSpec | None:
    if info.HasField("composite_tensor"):
        return decode_type_spec(info.composite_tensor.type_spec)
    shape = shape_from_proto(info.tensor_shape) if info.HasField("tensor_shape") else UNKNOWN
    dtype = dtype_from_proto(without_ref(info.dtype) or DT_FLOAT)
    if info.HasField("coo_sparse"):
        sparse = TypeSpecProto.SPARSE_TENSOR_SPEC
        return decode_type_spec(
            TypeSpecProto(type_spec_class=sparse, type_state=encode((shape, dtype)))
        )
    return TensorSpec(shape, dtype, key) if ":" in _names(info)[0] else None


class WholeGraph:
    """The stored graph, as users see it."""

    def __init__(self, model: StoredModel) -> None:
        self._model = model

    def as_graph_def(self) -> GraphDef:
        """A copy of the graph as it is in the file."""
        return parse(GraphDef, self._model.meta_graph.graph_def)

    def get_tensor_by_name(self, name: str) -> TensorSpec:
        """The dtype and shape of the tensor that is named like "node:0". `prune` takes it."""
        if ":" not in name:
            raise ValueError(f'{name!r} names a node. A tensor is named like "{name}:0".')
        if node_of(name) not in self._model.graph.nodes:
            raise KeyError(f"The graph of {self._model.file} has no tensor named {name!r}.")
        graph = self._model.graph
        with self._model.working_on(name):
            feeds = placeholders_of(graph, [name])
            # If it cannot be computed, it can still be fed, which gives its dtype.
            feeds = [name] if graph.unsupported_ops(feeds, [name]) else feeds
            (value,) = graph.function(feeds, [name]).body.outputs
        return TensorSpec(value.type.shape, value.type.dtype, name)

    as_graph_element = get_tensor_by_name


class GraphModel(LoadedObject):
    """A model with no Python objects. It has `signatures`, `variables`, `graph` and `prune`."""

    __slots__ = ("_state",)

    def __init__(self, state: GraphState) -> None:
        self._state = state
        stored = state.model.meta_graph.signature_def
        keys = sorted(stored.keys() - {INIT_SIGNATURE, _TRAIN_SIGNATURE})
        self.signatures = types.MappingProxyType({k: Signature(state, k, stored[k]) for k in keys})
        self.variables = _variables(state.model)
        self.asset_paths = [asset for _, asset in state.model.assets]

    @property
    def graph(self) -> WholeGraph:
        return WholeGraph(self._state.model)

    def prune(
        self, feeds: Any, fetches: Any, name: str | None = None, input_signature: None = None
    ) -> LoadedFunction:
        """A function from some tensors of the graph to others, which shares the model's variables.

        Tensors are named like "node:0". It returns the same structure as `fetches`.
        """
        if input_signature is not None:
            raise UnimplementedError("prune takes no input_signature; its feeds go by position.")
        names = nest.map_structure(_name_of, [feeds, fetches])
        pruned = Pruned(self._state, name or "pruned", nest.flatten(names[0]), names[1])
        pruned.check()
        return pruned


def _name_of(tensor: Any) -> str:
    name = getattr(tensor, "name", tensor)
    if not isinstance(name, str):
        raise TypeError(f'prune needs names such as "x:0", but got {tensor!r}.')
    return name


def _variables(model: StoredModel) -> list[LoadedVariable]:
    collections = model.meta_graph.collection_def

    def listed(collection: str) -> dict[str, VariableDef]:
        entries = collections[collection].bytes_list.value if collection in collections else ()
        definitions = [parse(VariableDef, entry) for entry in entries]
        return {node_of(definition.variable_name): definition for definition in definitions}

    trainable = listed("trainable_variables")
    found = []
    for name, definition in (listed("variables") | listed("local_variables")).items():
        handle = model.graph.handle(name)
        if handle.type.content is not None:
            is_trainable = definition.trainable or name in trainable
            found.append(LoadedVariable(handle, handle.type.content, name, is_trainable))
    return found
