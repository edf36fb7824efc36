"""The graph of objects that a checkpoint or SavedModel records, and its edges' names."""

from __future__ import annotations

import collections
import contextlib
import enum
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...executor.core.conversion import has_tensor_protocol, to_array
from ...executor.eager.variable import Variable, variable_of
from ...graph import dtypes
from ...graph.serde.to_proto import serialize
from ...library.random.generator import Generator
from ...protos.checkpoint_pb2 import TrackableObjectGraph
from ...tracing.function.module import Trackable
from ...tracing.signature import nest
from .attributes import slot_values
from .python_state import PythonState
from .reader import OBJECT_GRAPH_KEY
from .values import mutable_table_of, snapshot

VARIABLE_VALUE = "VARIABLE_VALUE"
_TABLE = "table"
_PYTHON_STATE = "py_state"
# Keras stored each layer's settings under this name, for information only.
_CONFIGURATION = "OBJECT_CONFIG_JSON"
# An edge from a variable to itself, which TensorFlow ignores: no object need take the value.
OPTIONAL = ".OPTIONAL"
STATEFUL = (Variable, Trackable, Generator)
_SCALARS = frozenset([bool, int, float, str, bytes])

Kinds = tuple[type, ...]


def chooses_children(kind: type) -> bool:
    """Whether the class says which of its objects' members are saved."""
    hook = Trackable._trackable_children
    return issubclass(kind, Trackable) and kind._trackable_children is not hook


def unwrapped(value: Any) -> Any:
    """The variable that an object with `__tf_tensor__` has the handle of, or else the value."""
    if not has_tensor_protocol(value):
        return value
    variable = variable_of(getattr(value, "handle", value))
    return value if variable is None else variable


def members(obj: Any, save_type: str = "checkpoint") -> Mapping[Any, Any]:
    """All that an object or container holds, by the names that TensorFlow would give."""
    held = obj._trackable_children(save_type) if chooses_children(type(obj)) else _members(obj)
    if _SCALARS.issuperset(map(type, held.values())):
        return held
    return {name: unwrapped(value) for name, value in held.items()}


def _members(obj: Any) -> Mapping[Any, Any]:
    if isinstance(obj, Trackable):
        return vars(obj) | slot_values(obj)
    if isinstance(obj, Generator):
        return {"_state_var": obj.state}
    if isinstance(obj, Mapping):
        return dict(nest.items(obj))
    if not nest.is_nested(obj, expand=False):
        return {}
    named = {str(key): value for key, value in nest.items(obj)}
    if isinstance(obj, tuple):  # A named tuple's fields go by position too.
        named |= {str(index): value for index, value in enumerate(obj)}
    return named


def _held(value: Any, kinds: Kinds) -> Iterator[Any]:
    """The value if it is of one of these kinds, or else those within it if it is a container."""
    pending, seen = [value], {}
    while pending:
        value = pending.pop()
        if isinstance(value, kinds):
            yield value
        elif nest.is_nested(value, expand=False) and id(value) not in seen:
            seen[id(value)] = value
            # A long list of numbers is passed over at once.
            if type(value) not in (list, tuple) or not _SCALARS.issuperset(map(type, value)):
                pending += members(value).values()


def children_of(obj: Any, kinds: Kinds = STATEFUL, save_type: str = "checkpoint") -> dict[Any, Any]:
    """The members that are recorded. Plain data is not, but an empty list or dict is."""
    return {
        name: value
        for name, value in members(obj, save_type).items()
        if any(True for _ in _held(value, kinds)) or (isinstance(value, list | dict) and not value)
    }


class Holder(enum.Enum):
    """What the path to an object goes through. Not every writer follows all of these."""

    ATTRIBUTE = enum.auto()
    SLOT = enum.auto()
    PLAIN_OBJECT = enum.auto()
    # A plain object that leads back to the module which holds it, as its trainer would.
    OWNER = enum.auto()


# TensorFlow follows these, and a SavedModel keeps the functions and assets that they lead to.
TRACKED = (Holder.ATTRIBUTE, Holder.SLOT)


@dataclass
class ObjectNode:
    """An object, the shortest path to it, and the id of each of its children."""

    obj: Any
    path: tuple[str, ...]
    children: dict[str, int] = field(default_factory=dict)
    holder: Holder = Holder.ATTRIBUTE

    @property
    def label(self) -> str:
        return ".".join(("root", *self.path))

    def key(self, attribute: str = VARIABLE_VALUE) -> str:
        """The name in a checkpoint of one of the object's values."""
        escaped = (name.replace(".", "..").replace("/", ".S") for name in self.path)
        return f"{'/'.join(escaped)}/.ATTRIBUTES/{attribute}"

    def value_keys(self) -> list[str]:
        """The names of all of the object's values: two for a table, and otherwise one or none."""
        if isinstance(self.obj, Variable):
            return [self.key()]
        if isinstance(self.obj, PythonState):
            return [self.key(_PYTHON_STATE)]
        return [] if mutable_table_of(self.obj) is None else _halves(self.key(_TABLE))


def walk(
    root: Any,
    attached: Mapping[str, Any],
    children: Callable[[Any], Mapping[Any, Any]] = children_of,
) -> list[ObjectNode]:
    """Each object once, breadth first. The root has the `attached` children beside its own.

    Slots are followed last, so what is held by a slot has no other path.
    """
    nodes, ids = [ObjectNode(root, ())], {id(root): 0}
    in_slots: list[tuple[ObjectNode, str, Any]] = []

    def link(node: ObjectNode, name: str, child: Any, holder: Holder) -> None:
        if id(child) not in ids:
            ids[id(child)] = len(nodes)
            nodes.append(ObjectNode(child, (*node.path, name), holder=holder))
        node.children[name] = ids[id(child)]

    for node in nodes:
        slots = slot_values(node.obj) if isinstance(node.obj, Trackable) else {}
        for name, child in {**children(node.obj), **(attached if node.obj is root else {})}.items():
            if name in slots:
                in_slots.append((node, name, child))
            elif isinstance(name, str):
                link(node, name, child, node.holder)
        while node is nodes[-1] and in_slots:
            link(*in_slots.pop(0), Holder.SLOT)
    return nodes


def require_string_keys(nodes: Sequence[ObjectNode], kinds: Kinds = STATEFUL) -> None:
    """Refuse to leave out an object of these kinds that a dict holds under any other key."""
    saved = {id(node.obj) for node in nodes}
    for node in nodes:
        if node.holder in TRACKED and isinstance(node.obj, Mapping):
            for key, value in members(node.obj).items():
                if not isinstance(key, str) and not saved.issuperset(map(id, _held(value, kinds))):
                    raise ValueError(
                        f"Cannot save {node.label}: the key {key!r} is not a string. A dict that "
                        "holds variables, modules or functions must have strings for keys."
                    )


def variables_among(nodes: Iterable[ObjectNode]) -> list[ObjectNode]:
    return [node for node in nodes if isinstance(node.obj, Variable)]


def leading_to_values(graph: TrackableObjectGraph) -> set[int]:
    """The ids of the objects that have a stored value, or have a descendant with one."""
    parents = collections.defaultdict(list)
    for node_id, node in enumerate(graph.nodes):
        for child in node.children:
            parents[child.node_id].append(node_id)
    pending = [node_id for node_id, node in enumerate(graph.nodes) if stored_keys(node)]
    found = set(pending)
    while pending:
        fresh = set(parents[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return found


def stored_keys(node: TrackableObjectGraph.TrackableObject) -> list[str]:
    """The names of a stored object's tensors: one for a variable, and two for a table."""
    keys = []
    for attribute in node.attributes:
        if attribute.name == _TABLE:
            keys += _halves(attribute.checkpoint_key)
        elif attribute.name != _CONFIGURATION:
            keys.append(attribute.checkpoint_key)
    return keys


def _halves(table_key: str) -> list[str]:
    return [f"{table_key}-keys", f"{table_key}-values"]


def graph_bytes(nodes: Sequence[ObjectNode]) -> bytes:
    graph = TrackableObjectGraph()
    for node_id, node in enumerate(nodes):
        stored = graph.nodes.add()
        for name, child_id in node.children.items():
            stored.children.add(node_id=child_id, local_name=name)
        if isinstance(node.obj, Variable):
            name = node.obj.name.removesuffix(":0")
            stored.attributes.add(name=VARIABLE_VALUE, full_name=name, checkpoint_key=node.key())
            if node.holder is Holder.OWNER:
                stored.children.add(node_id=node_id, local_name=OPTIONAL)
        elif mutable_table_of(node.obj) is not None:
            stored.attributes.add(name=_TABLE, checkpoint_key=node.key(_TABLE))
        elif isinstance(node.obj, PythonState):
            stored.attributes.add(name=_PYTHON_STATE, checkpoint_key=node.key(_PYTHON_STATE))
    with_values = leading_to_values(graph)
    for node_id, stored in enumerate(graph.nodes):
        stored.has_checkpoint_values.value = node_id in with_values
    return serialize(graph)


@contextlib.contextmanager
def tensors_of(nodes: Sequence[ObjectNode]) -> Iterator[Iterator[tuple[str, NDArray[Any]]]]:
    """What a checkpoint of these objects holds, all from one moment."""
    stateful, keys, strings = [], [], []
    for node in nodes:
        if isinstance(node.obj, PythonState):
            strings.append((node.key(_PYTHON_STATE), to_array(node.obj.serialize(), dtypes.string)))
        elif own := node.value_keys():
            stateful.append(node.obj)
            keys += own
    strings.append((OBJECT_GRAPH_KEY, np.array(graph_bytes(nodes), object)))
    with snapshot(stateful) as values:
        yield itertools.chain(zip(keys, values, strict=True), strings)
