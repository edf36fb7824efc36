"""Gives the objects of a TensorFlow 2 model their resources, and their checkpoint's values."""

from __future__ import annotations

from collections.abc import Iterator

from ....executor.core.op_functions import emit
from ....executor.eager.variable import Variable
from ....graph.errors import DataLossError, InvalidArgumentError, NotFoundError
from ....graph.types import TensorType
from ....library.distribute.variables import DistributedVariable
from ....protos.checkpoint_pb2 import TrackableObjectGraph
from .initializers import Tables, initialize
from .library_functions import setup_of
from .object_graph import ObjectGraph
from .objects import LoadedResource
from .stored_model import StoredModel


def create_resources(model: StoredModel, graph: ObjectGraph) -> Tables:
    """Make each resource that can be made."""
    tables = {}
    for label, resource in _resources(graph):
        if (create := setup_of(resource).get("_create_resource")) is None:
            continue
        with model.setting_up(resource, f"the resource {label!r}, which could not be created"):
            if len(handles := model.run_once(create)) != 1:
                raise InvalidArgumentError(f"its function returns {len(handles)} tensors.")
            (resource.resource_handle,) = handles
            for node in create.reached_nodes().values():
                if "key_dtype" in node.attr:
                    tables[id(resource.resource_handle)] = node
    return tables


def initialize_resources(model: StoredModel, graph: ObjectGraph, tables: Tables) -> None:
    """One that could not be created is not passed over, since its function may fill others."""
    for label, resource in _resources(graph):
        if (function := setup_of(resource).get("_initialize")) is None:
            continue
        with model.setting_up(resource, f"the resource {label!r}, which could not be filled"):
            initialize(model, function, tables)
            if failure := model.failure_of([vars(resource).get("resource_handle")]):
                raise failure.cause
        if model.failure_of([resource]):
            # With a handle it would be saved again, as an empty table.
            vars(resource).pop("resource_handle", None)


def _resources(graph: ObjectGraph) -> list[tuple[str, LoadedResource]]:
    objects = enumerate(graph.objects)
    return [(graph.label(i), x) for i, x in objects if isinstance(x, LoadedResource)]


def restore_values(model: StoredModel, graph: ObjectGraph) -> None:
    """Fill the variables and mutable tables. Every variable must be in the checkpoint."""
    unfilled = {i: x for i, x in enumerate(graph.objects) if isinstance(x, Variable)}
    if not unfilled and not any(node.saveable_objects for node in graph.nodes):
        return
    checkpoint = model.checkpoint
    if (stored := checkpoint.object_graph()) is None:
        raise DataLossError(f"{checkpoint.prefix} has no object graph, so it is another model's.")
    for node_id, twin in _counterparts(graph, stored):
        loaded = graph.objects[node_id]
        for key in (attribute.checkpoint_key for attribute in twin.attributes):
            if key.endswith("/VARIABLE_VALUE") and unfilled.pop(node_id, None) is not None:
                _restore_variable(model, loaded, key)
            elif isinstance(loaded, LoadedResource) and hasattr(loaded, "resource_handle"):
                _restore_table(model, loaded, key)
    if unfilled:
        names = [variable.name for variable in unfilled.values()]
        raise NotFoundError(f"{checkpoint.prefix} has no value for the variables {names}.")


def _counterparts(
    graph: ObjectGraph, stored: TrackableObjectGraph
) -> Iterator[tuple[int, TrackableObjectGraph.TrackableObject]]:
    """Each object's id, with the checkpoint's object that the same names lead to."""
    twins = {0: 0}
    order = [0]
    for node_id in order:
        named = {c.local_name: c.node_id for c in stored.nodes[twins[node_id]].children}
        for child in graph.nodes[node_id].children:
            if child.node_id not in twins and child.local_name in named:
                twins[child.node_id] = named[child.local_name]
                order.append(child.node_id)
    for node_id in order:
        slots = {
            (slot.original_variable_node_id, slot.slot_name): slot.slot_variable_node_id
            for slot in stored.nodes[twins[node_id]].slot_variables
        }
        for slot in graph.nodes[node_id].slot_variables:
            twin = slots.get((twins.get(slot.original_variable_node_id, -1), slot.slot_name), -1)
            if 0 <= twin < len(stored.nodes):
                twins[slot.slot_variable_node_id] = twin
    return ((node_id, stored.nodes[twin]) for node_id, twin in twins.items())


def _restore_variable(model: StoredModel, variable: Variable, key: str) -> None:
    entry = model.checkpoint.entry(key)
    if entry.dtype is not variable.dtype or not variable.shape.is_compatible_with(entry.dims):
        raise DataLossError(
            f"{model.checkpoint.prefix} does not belong to {model.file}: it has "
            f"{entry.dtype.name}{list(entry.dims)} for the variable {variable.name!r}, which is "
            f"{TensorType(variable.dtype, variable.shape)}."
        )
    array = model.stored_array(key)
    if isinstance(variable, DistributedVariable):
        for copy, share in zip(variable.values, variable._split(array), strict=True):
            copy.assign(share)
    else:
        emit.AssignVariableOp(variable.handle, model.placed(array))


def _restore_table(model: StoredModel, table: LoadedResource, key: str) -> None:
    # Some releases list a table once, and others once for each of its two tensors.
    stem = key.removesuffix("-keys")
    if f"{stem}-keys" in model.checkpoint.entries:
        arrays = [model.stored_array(f"{stem}-{part}") for part in ("keys", "values")]
        emit.LookupTableImportV2(table.resource_handle, *map(model.placed, arrays))
