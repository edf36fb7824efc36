"""Describes a model's contents as a MetaGraphDef."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ....executor.core.tensor import Tensor
from ....executor.eager.variable import Variable
from ....graph.serde.tensors import dtype_to_proto, shape_to_proto
from ....graph.serde.to_proto import PRODUCER_VERSION
from ....protos.saved_model_pb2 import MetaGraphDef, SavedObject
from ...checkpoints.objects import ObjectNode, graph_bytes, variables_among
from ..assets import Asset
from ..load.objects import LoadedTuple
from .functions import SavedFunction, SavedTrace, encoded
from .library import Library
from .objects import Contents
from .session import SessionGraph
from .signatures import Signatures
from .tables import SavedTable

_IDENTIFIERS: dict[Any, str] = {
    Signatures: "signature_map",
    Mapping: "trackable_dict_wrapper",
    tuple | LoadedTuple: "trackable_tuple_wrapper",
    list: "trackable_list_wrapper",
    object: "_generic_user_object",
}


class Description:
    """Fills in a MetaGraphDef, and lists the files that belong in the assets folder."""

    def __init__(self, contents: Contents, proto: MetaGraphDef, with_gradients: bool) -> None:
        # By its name in the assets folder, where each file comes from.
        self.assets: dict[str, str] = {}
        self._contents = contents
        self._objects = proto.object_graph_def
        self._session = SessionGraph(proto, [x.obj for x in variables_among(contents.nodes)])
        self._library = Library(with_gradients)
        self._names: dict[SavedTrace, str] = {}
        # By object id, the node of the session's graph that a function is given for it.
        self._captured: dict[int, str] = {}
        proto.graph_def.versions.producer = PRODUCER_VERSION
        self._objects.nodes.extend(SavedObject() for _ in contents.nodes)
        for node_id, node in enumerate(contents.nodes):
            self._describe(node_id, node)
        self._add_entry_points()
        self._library.write_to(proto)

    def _describe(self, node_id: int, node: ObjectNode) -> None:
        obj, stored, session = node.obj, self._objects.nodes[node_id], self._session
        for name, child in node.children.items():
            stored.children.add(node_id=child, local_name=name)
        match obj:
            case Variable():
                stored.variable.dtype = dtype_to_proto(obj.dtype)
                stored.variable.shape.CopyFrom(shape_to_proto(obj.shape))
                stored.variable.trainable = obj.trainable
                stored.variable.synchronization = obj.synchronization.value  # type: ignore[assignment]
                stored.variable.aggregation = obj.aggregation.value  # type: ignore[assignment]
                stored.variable.name = obj.name.removesuffix(":0")
                self._captured[node_id] = session.variable(obj, node.key())
            case Tensor():
                array = np.asarray(obj, copy=False)
                self._captured[node_id] = stored.constant.operation = session.constant(array)
            case Asset():
                stored.asset.asset_file_def_index = len(self.assets)
                self._captured[node_id] = session.asset(self._asset_name(obj))
            case SavedTable():
                stored.resource.SetInParent()
                self._captured[node_id] = session.table(obj)
            case SavedFunction():
                stored.function.function_spec.CopyFrom(obj.spec)
                names = [self._add_trace(trace, node.label) for trace in obj.traces]
                stored.function.concrete_functions.extend(names)
            case SavedTrace():
                bare = stored.bare_concrete_function
                bare.concrete_function_name = self._add_trace(obj, node.label)
                bare.argument_keywords.extend(obj.keywords)
                bare.allowed_positional_arguments = int(obj.positional_count)
                if obj.spec is not None:
                    bare.function_spec.CopyFrom(obj.spec)
            case _:
                user = stored.user_object
                user.identifier = next(x for k, x in _IDENTIFIERS.items() if isinstance(obj, k))
                user.version.producer = user.version.min_consumer = 1

    def _asset_name(self, asset: Asset) -> str:
        path = os.fsdecode(asset.asset_path.numpy())
        name, count = os.path.basename(path), 0
        while name in self.assets:
            name = f"{os.path.basename(path)}{(count := count + 1)}"
        self.assets[name] = path
        return name

    def _add_trace(self, trace: SavedTrace, label: str) -> str:
        name = self._names[trace] = self._library.add_entry(trace.body, label)
        stored = self._objects.concrete_functions[name]
        stored.bound_inputs.extend(map(self._contents.id_of, trace.captures))
        stored.canonicalized_input_signature.CopyFrom(encoded(trace.inputs, label))
        stored.output_signature.CopyFrom(encoded(trace.outputs, label))
        return name

    def _add_entry_points(self) -> None:
        def call_of(trace: SavedTrace) -> tuple[str, SavedTrace, list[str]]:
            ids = map(self._contents.id_of, trace.captures)
            return self._names[trace], trace, [self._captured[node_id] for node_id in ids]

        for node in self._contents.nodes:
            if isinstance(node.obj, SavedTable):
                self._session.initialize(*call_of(node.obj.functions["_initialize"].traces[0]))
        for key, trace in self._contents.signatures.items():
            self._session.signature(key, *call_of(trace))
        self._session.finish(graph_bytes(self._contents.nodes))
