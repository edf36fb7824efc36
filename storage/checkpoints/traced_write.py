"""Records a checkpoint's writing in a graph: ops read the values, and the client stores them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...executor.eager.variable import Variable
from ...graph import dtypes
from ...graph.util.files import local_path
from ...ops.control.callbacks import Callback
from ...ops.core.base import Array
from ...tracing.autograph.runtime import converted
from ...tracing.function.module import guard_parts
from ...tracing.guards.recorder import current
from ...tracing.guards.slots import Member
from ...tracing.guards.user_code import once_per_object
from ...tracing.signature import nest
from . import objects
from .attributes import slot_values
from .plain_objects import all_members, is_searched
from .reader import OBJECT_GRAPH_KEY
from .values import mutable_table_of
from .views import breadth_first
from .writer import replace_bundle


def prefix_tensor(given: Any) -> Tensor:
    path = given if isinstance(given, Operand) else local_path(given)
    prefix = convert_to_tensor(path, dtypes.string)
    if prefix.shape.rank not in (0, None):
        raise ValueError(f"A checkpoint's prefix is one string, but has shape {prefix.shape}.")
    return prefix


def record_write(
    checkpoint: Any, nodes: Sequence[objects.ObjectNode], prefix: Tensor, shard_limit: int | None
) -> None:
    """Write these objects of the checkpoint at this point of each call."""
    for holder in breadth_first(checkpoint, _holders_in, id):
        _guard_members(holder)
    keys = [key for node in nodes for key in node.value_keys()]
    graph = OBJECT_GRAPH_KEY, np.array(objects.graph_bytes(nodes), object)

    def run(arrays: Sequence[Array]) -> list[Array]:
        path, *values = arrays
        tensors = [*zip(keys, values, strict=True), graph]
        replace_bundle(local_path(path.item()), tensors, shard_limit)
        return []

    inputs = [
        prefix,
        *(value for node in nodes if node.value_keys() for value in _values(node.obj)),
    ]
    op = Callback(run, purpose="writes a checkpoint").as_op("PyFunc", [x.dtype for x in inputs], [])
    thread.context.apply(op, inputs, "write_checkpoint")


def _values(obj: Any) -> Sequence[Tensor]:
    if isinstance(obj, Variable):
        return [obj.read_value()]
    if (table := mutable_table_of(obj)) is not None:
        kinds = {"Tkeys": table.key_dtype, "Tvalues": table.value_dtype}
        return list(emit.several.LookupTableExportV2(obj.resource_handle, **kinds))
    return [convert_to_tensor(converted(obj.serialize)(), dtypes.string)]


@once_per_object
def _may_be_recorded(kind: Any) -> bool:
    return is_searched(kind) and not issubclass(kind, np.ndarray)


def _holders_in(obj: Any) -> list[Any]:
    """Also those with no variable now, since they may be given one."""
    held = all_members(obj).values()
    return [x for x in held if _may_be_recorded(type(x)) and not isinstance(x, Variable)]


def _guard_members(obj: Any) -> None:
    """Retrace if the object gains, loses or replaces anything that may lead to a variable."""
    recorder = current.recorder
    assert recorder is not None
    for name in [*slot_values(obj), *(["__dict__"] if type(obj).__dictoffset__ else [])]:
        member = recorder.read(Member(obj, name))
        recorder.inherit_birth(member, obj)
        if nest.is_nested(member):
            guard_parts(member, _may_be_recorded)
