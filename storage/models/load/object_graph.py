"""Rebuilds the Python objects that TensorFlow 2 saved."""

from __future__ import annotations

import types
from collections.abc import Mapping, Sequence
from typing import Any

from ....executor.core.op_functions import emit
from ....graph.serde.tensors import array_from_proto, dtype_from_proto, shape_from_proto
from ....graph.types import TensorType
from ....graph.util.text import whole_number
from ....library.distribute.strategy import get_strategy
from ....protos.saved_model_pb2 import SavedObject, SavedVariable
from .library_functions import LibraryFunction
from .mirrored import MirroredLibraryFunction, MirroredRestoredFunction
from .objects import (
    CallableObject,
    LoadedObject,
    LoadedResource,
    LoadedTuple,
    LoadedVariable,
)
from .polymorphic import RestoredFunction
from .stored_model import StoredModel

# Items that were not saved leave gaps in lists, which are filled with None.
MAX_GAPS = 2**22

_CONTAINERS: dict[str, type] = {
    "trackable_list_wrapper": list,
    "trackable_tuple_wrapper": LoadedTuple,
    "trackable_dict_wrapper": dict,
}


class ObjectGraph:
    """The objects by their ids. Variables have no values yet, and tables do not exist."""

    def __init__(self, model: StoredModel) -> None:
        self._model = model
        self._stored = model.meta_graph.object_graph_def
        self.nodes: Sequence[SavedObject] = self._stored.nodes
        self._check_ids()
        self._labels = {c.node_id: c.local_name for node in self.nodes for c in node.children}
        self._traces: list[LibraryFunction] = []
        self._gaps = 0
        self._is_mirrored = len(get_strategy().extended.worker_devices) > 1
        self.objects = [self._create(node_id, node) for node_id, node in enumerate(self.nodes)]
        for node, made in zip(self.nodes, self.objects, strict=True):
            self._fill(made, {c.local_name: self.objects[c.node_id] for c in node.children})
        for trace in self._traces:
            trace.bound = [self.objects[node_id] for node_id in trace.stored.bound_inputs]

    def root(self) -> Any:
        """The object that was saved. A list or dict comes back as it is, with no signatures."""
        root = self.objects[0]
        if isinstance(root, LoadedObject):
            root.signatures = types.MappingProxyType(self._signatures())
        return root

    def label(self, node_id: int) -> str:
        """The name of an attribute that holds the object."""
        return self._labels.get(node_id, "function")

    def _signatures(self) -> dict[str, LibraryFunction]:
        holders = [c.node_id for c in self.nodes[0].children if c.local_name == "signatures"]
        children = (child for holder in holders for child in self.nodes[holder].children)
        signatures = {child.local_name: self.objects[child.node_id] for child in children}
        for key, signature in signatures.items():
            if not isinstance(signature, LibraryFunction):
                raise self._model.damaged(f"its signature {key!r} is not a function")
            if stored := self._model.meta_graph.signature_def.get(key):
                signature.method_name, signature.defaults = stored.method_name, stored.defaults
        return signatures

    def _check_ids(self) -> None:
        ids = [0, *(child.node_id for node in self.nodes for child in node.children)]
        ids += [i for trace in self._stored.concrete_functions.values() for i in trace.bound_inputs]
        for slot in (slot for node in self.nodes for slot in node.slot_variables):
            ids += [slot.original_variable_node_id, slot.slot_variable_node_id]
        if not 0 <= min(ids) <= max(ids) < len(self.nodes):
            raise self._model.damaged("it refers to an object that it lacks")

    def _create(self, node_id: int, node: SavedObject) -> Any:
        label = self.label(node_id)
        match node.WhichOneof("kind"):
            case "variable":
                return _variable(node.variable)
            case "constant":
                return self._constant(node.constant.operation)
            case "asset":
                if not 0 <= node.asset.asset_file_def_index < len(self._model.assets):
                    raise self._model.damaged(f"the asset {label!r} has no file")
                return self._model.assets[node.asset.asset_file_def_index][1]
            case "function":
                spec, names = node.function.function_spec, node.function.concrete_functions
                kind = MirroredRestoredFunction if self._is_mirrored else RestoredFunction
                return kind(label, spec, [self._trace(x, label, spec) for x in names])
            case "bare_concrete_function":
                bare = node.bare_concrete_function
                trace = self._trace(bare.concrete_function_name, label, bare.function_spec)
                trace.keywords = list(bare.argument_keywords)
                trace.positional_count = min(bare.allowed_positional_arguments, len(trace.keywords))
                return trace
            case "resource":
                return LoadedResource()
        is_callable = any(child.local_name == "__call__" for child in node.children)
        otherwise = CallableObject if is_callable else LoadedObject
        return _CONTAINERS.get(node.user_object.identifier, otherwise)()

    def _constant(self, name: str) -> Any:
        node = self._model.graph.nodes.get(name)
        if node is None or "value" not in node.attr:
            raise self._model.damaged(f"its graph has no constant named {name!r}")
        return self._model.placed(array_from_proto(node.attr["value"].tensor))

    def _trace(self, name: str, label: str, spec: Any) -> LibraryFunction:
        if name not in self._stored.concrete_functions or name not in self._model.graph.library:
            raise self._model.damaged(f"it lacks the function {name!r}")
        kind = MirroredLibraryFunction if self._is_mirrored else LibraryFunction
        self._traces.append(kind(self._model, name, label, spec))
        return self._traces[-1]

    def _fill(self, made: Any, children: Mapping[str, Any]) -> None:
        if isinstance(made, dict):
            made.update(children)
        elif isinstance(made, list):
            items = {self._list_index(key): x for key, x in children.items() if key.isdecimal()}
            length = max(items, default=-1) + 1
            self._gaps += length - len(items)
            if self._gaps > MAX_GAPS:
                raise self._model.damaged(f"a list of {len(items)} items has the length {length}")
            made.extend(map(items.get, range(length)))
        elif isinstance(made, LoadedObject):
            vars(made).update(children)

    def _list_index(self, key: str) -> int:
        if (index := whole_number(key)) is None:
            raise self._model.damaged(f"a list has the index {key[:20]!r}")
        return index


def _variable(stored: SavedVariable) -> Any:
    content = TensorType(dtype_from_proto(stored.dtype), shape_from_proto(stored.shape))

    def create(name: str, initial_value: None) -> LoadedVariable:
        handle = emit.VarHandleOp(dtype=content.dtype, shape=content.shape, debug_name=name)
        return LoadedVariable(handle, content, name, stored.trainable).replicated_as(stored)

    arguments = {"name": stored.name or "Variable", "initial_value": None}
    return get_strategy().extended._create_variable(create, arguments)
