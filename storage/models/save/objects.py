"""Gathers what a SavedModel holds: objects, their functions, and what those captured."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from ....executor.core.tensor import Tensor
from ....executor.eager.variable import Variable, variable_of
from ....executor.runtime.graph_function import GraphFunction
from ....graph import dtypes
from ....graph.errors import UnimplementedError
from ....library.lookup.initializers import TextFileInitializer
from ....tracing.core.context import is_never_embedded
from ....tracing.function.decorator import Function
from ....tracing.function.module import Trackable
from ...checkpoints.objects import (
    STATEFUL,
    TRACKED,
    ObjectNode,
    children_of,
    members,
    walk,
)
from ...checkpoints.plain_objects import add_plain_objects, require_saved
from ...checkpoints.values import table_of
from ..assets import Asset
from ..load.objects import LoadedResource, LoadedVariable
from .functions import (
    POLYMORPHIC,
    SavedFunction,
    SavedTrace,
    saved_concrete_function,
    saved_function,
)
from .signatures import chosen_signatures
from .tables import SavedTable

SAVED = (*STATEFUL, *POLYMORPHIC, GraphFunction, Asset)
# Under the root: state that functions need, and that the user has no object for.
_HIDDEN = "_captured_objects"
_RESOURCE_METHODS = ("_create_resource", "_initialize", "_destroy_resource")


class Contents:
    """The objects in order of their ids. Functions and tables are in their saved forms."""

    def __init__(self, root: Any, signatures: Any) -> None:
        own = _children(root)
        if "signatures" in members(root) and not _are_signatures(members(root)["signatures"]):
            raise ValueError(
                "The attribute `signatures` is reserved for those of the loaded model. Rename "
                "it, and give signatures to fg.saved_model.save."
            )
        self.signatures: Mapping[str, Any] = chosen_signatures(signatures, own)
        _trace_declared(root)
        self._saved_forms: dict[int, tuple[Any, Any]] = {}
        attached: dict[str, Any] = {"signatures": self.signatures}
        self._gather(root, attached)
        if hidden := self._hidden_state():
            self._gather(root, attached | {_HIDDEN: [*own.get(_HIDDEN, ()), *hidden.values()]})
            ids = {id(node.obj): node_id for node_id, node in enumerate(self.nodes)}
            self._ids |= {key: ids[id(x)] for key, x in hidden.items() if isinstance(x, Asset)}
        for label, tensor in list(self._captures()):
            if id(tensor) not in self._ids:
                self._ids[id(tensor)] = len(self.nodes)
                self.nodes.append(ObjectNode(_constant(tensor, label), ()))

    def id_of(self, captured: Tensor) -> int:
        """The id of the object that a captured tensor stands for."""
        return self._ids[id(captured)]

    def _gather(self, root: Any, attached: Mapping[str, Any]) -> None:
        self.nodes = walk(root, attached, self._children)
        require_saved(self.nodes, add_plain_objects(self.nodes, {}), SAVED)
        self._ids: dict[int, int] = {}
        for node_id, node in enumerate(self.nodes):
            if node.holder in TRACKED:
                node.obj = self._saved_form(node.obj, node.label)
            if isinstance(node.obj, Variable | SavedTable):
                self._ids.setdefault(id(node.obj.handle), node_id)
            elif isinstance(node.obj, Asset):
                self._ids[id(node.obj.asset_path)] = node_id

    def _children(self, obj: Any) -> Mapping[str, Any]:
        if obj is self.signatures:
            return dict(self.signatures)
        children = _children(obj)
        if isinstance(obj, LoadedResource):
            children = {name: x for name, x in children.items() if name not in _RESOURCE_METHODS}
        if isinstance(obj, TextFileInitializer):
            children["_filename"] = Asset(obj._path)
        # A resource that could not be loaded is no table. Only functions that are left out use it.
        if table_of(obj) is not None:
            children |= self._saved_form(obj, "a table").functions
        return children

    def _saved_form(self, obj: Any, label: str) -> Any:
        if id(obj) not in self._saved_forms:
            # The object is kept, so that no other takes its id.
            self._saved_forms[id(obj)] = obj, _saved_form(obj, label, len(self._saved_forms))
        return self._saved_forms[id(obj)][1]

    def _captures(self) -> Iterator[tuple[str, Tensor]]:
        for node in self.nodes:
            for trace in node.obj.traces if isinstance(node.obj, SavedFunction) else [node.obj]:
                if isinstance(trace, SavedTrace):
                    yield from ((node.label, tensor) for tensor in trace.captures)

    def _hidden_state(self) -> dict[int, Any]:
        """By its id, an object for each captured handle or asset path that has none yet."""
        hidden = {}
        for label, tensor in self._captures():
            if id(tensor) in self._ids or id(tensor) in hidden:
                continue
            if tensor.dtype is dtypes.resource:
                hidden[id(tensor)] = _owner_of(tensor, label)
            elif is_never_embedded(tensor):
                hidden[id(tensor)] = Asset(tensor)
        return hidden


def _children(obj: Any) -> dict[Any, Any]:
    """Those of a checkpoint, and also assets and functions, including the methods of its class."""
    children = children_of(obj, SAVED, "savedmodel")
    if isinstance(obj, Trackable):
        for name in sorted(set(dir(type(obj))) - vars(obj).keys()):
            member = inspect.getattr_static(type(obj), name, None)
            if isinstance(getattr(member, "__func__", member), Function):
                children[name] = getattr(obj, name)
    return children


def _are_signatures(value: Any) -> bool:
    return isinstance(value, Mapping) and all(isinstance(x, GraphFunction) for x in value.values())


def _trace_declared(root: Any) -> None:
    """Trace each function that has an input signature. That may make more objects, so repeat."""
    count = 0
    while len(nodes := walk(root, {}, _children)) > count:
        count = len(nodes)
        for node in nodes:
            if isinstance(node.obj, Function) and node.obj.input_signature is not None:
                node.obj.get_concrete_function()


def _saved_form(obj: Any, label: str, number: int) -> Any:
    if isinstance(obj, POLYMORPHIC):
        return saved_function(obj, label)
    if isinstance(obj, GraphFunction):
        return saved_concrete_function(obj, label)
    table = table_of(obj)
    return obj if table is None else SavedTable(obj.resource_handle, table, f"table_{number}")


def _owner_of(handle: Tensor, label: str) -> Any:
    """An object for a table or variable that is some loaded model's own business."""
    variable, content = variable_of(handle), handle.type.content
    if isinstance(variable, LoadedVariable):
        return variable
    if variable is not None:
        raise AssertionError(
            f"Cannot save {label}: it uses the untracked variable {variable.name!r}, of shape "
            f"{variable.shape}. Make the variable an attribute of the saved object, or of a "
            "fg.Module, list or dict within it."
        )
    if content is not None and content.dtype is not dtypes.variant:
        return LoadedVariable(handle, content, "Variable", trainable=False)
    table = LoadedResource()
    table.resource_handle = handle
    return table


def _constant(tensor: Tensor, label: str) -> Tensor:
    if tensor.dtype is dtypes.variant:
        raise UnimplementedError(f"Cannot save {label}: it captured a list of tensors.")
    return tensor.as_eager()
