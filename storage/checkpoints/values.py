"""Moves values out of variables and into them, wherever they live, without copying."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...executor.core import thread_state
from ...executor.core.op_functions import emit
from ...executor.core.safepoints import updates_paused
from ...executor.core.tensor import LocalTensor, Tensor
from ...executor.core.variable_storage import Locked
from ...executor.devices.custom import CustomTensor
from ...executor.devices.packed_handle import PackedHandle
from ...executor.eager.context import current_context
from ...executor.eager.variable import Variable
from ...executor.parallel.parallel_device import Components
from ...graph import dtypes
from ...graph.device_names import ANYWHERE
from ...graph.errors import UnimplementedError
from ...library.distribute.variables import DistributedVariable, SyncOnReadVariable
from ...library.lookup.resource import TrackableResource
from ...library.lookup.tables import HashTable
from ...ops.state.mutable_tables import MutableTable
from ...ops.state.tables import Table
from ...tracing.core.context import executing_eagerly
from ...tracing.function.module import Trackable


def outside_all_scopes() -> contextlib.AbstractContextManager[None]:
    """Leave any trace, tape, device scope and name scope for a `with` block."""
    return thread_state.changed(
        context=current_context(), interceptors=(), device=ANYWHERE, name_prefix=""
    )


def refuse_in_trace(action: str) -> None:
    if not executing_eagerly():
        raise UnimplementedError(
            f"Cannot {action} inside a traced function, where it would happen once, while "
            "tracing. Do it outside, or in fg.py_function. Only Checkpoint.write can be traced."
        )


@contextlib.contextmanager
def snapshot(objects: Sequence[Any]) -> Iterator[Iterator[NDArray[Any]]]:
    """The values of one moment: one for each variable, and two for each mutable table.

    Local values are views, which later writes leave alone, so other threads carry on at once.
    A worker may have no room for a second copy of its variables. So those are fetched in turn,
    and the threads that would update them wait for the block to end.
    """
    handles = [x.handle if isinstance(x, Variable) else x.resource_handle for x in objects]
    with contextlib.ExitStack() as pause:
        pause.enter_context(updates_paused(handles))
        local = [] if current_context().is_async else list(filter(_is_local, objects))
        with Locked(x.handle.host.cell() for x in local):
            taken = {id(x): _values_of(x) for x in local}
        if len(taken) == len(objects):
            pause.close()
        # Each is let go once it is written, in case it has been replaced meanwhile.
        yield (value for x in objects for value in taken.pop(id(x), None) or _values_of(x))


def _is_local(obj: Any) -> bool:
    is_stored_whole = isinstance(obj, Variable) and not isinstance(obj, SyncOnReadVariable)
    return is_stored_whole and isinstance(obj.handle, LocalTensor)


def _values_of(obj: Any) -> Sequence[NDArray[Any]]:
    """Read-only views. For a mirrored variable, it is the first component's."""
    if (table := table_of(obj)) is not None:
        return entries_of(obj.resource_handle, table)
    with outside_all_scopes():
        if isinstance(obj, SyncOnReadVariable):
            return [np.asarray(obj.read_value(), copy=False)]
        value = emit.ReadVariableOp(_components(obj.handle)[0], dtype=obj.dtype)
        return [np.asarray(value, copy=False)]


def set_value(variable: Variable, array: NDArray[Any]) -> None:
    """Give the array itself to the variable, or to each component of a mirrored one."""
    if isinstance(variable, DistributedVariable):
        for copy, share in zip(variable.values, variable._split(array), strict=True):
            set_value(copy, share)
        return
    with outside_all_scopes():
        context = current_context()
        value = context.constant(array, ANYWHERE)
        for handle in _components(variable.handle):
            emit.AssignVariableOp(handle, context.initial_copy(value, handle))


def handle_of(obj: Any) -> Tensor | None:
    """The handle of a resource that was loaded or has been created. None of its code is run."""
    name = "_resource_handle" if isinstance(obj, TrackableResource) else "resource_handle"
    handle = vars(obj).get(name) if isinstance(obj, Trackable) else None
    return handle if isinstance(handle, Tensor) and handle.dtype is dtypes.resource else None


def table_of(obj: Any) -> Table | None:
    """The kind of table that an object stands for, if any. Its entries are in `entries_of`."""
    if (handle := handle_of(obj)) is None:
        return None
    if isinstance(obj, HashTable):
        return obj._layout  # The table itself may be on a worker.
    if (content := handle.type.content) is None or content.dtype is not dtypes.variant:
        return None
    current_context().sync()
    value = handle.as_eager().host_value().cell().value
    return value.item() if value is not None and isinstance(value.item(), Table) else None


def mutable_table_of(obj: Any) -> MutableTable | None:
    table = table_of(obj)
    return table if isinstance(table, MutableTable) else None


def entries_of(handle: Tensor, table: Table) -> list[NDArray[Any]]:
    """The keys and the values."""
    with outside_all_scopes():
        parts = emit.LookupTableExportV2(handle, Tkeys=table.key_dtype, Tvalues=table.value_dtype)
        return [np.asarray(part, copy=False) for part in parts]


def set_entries(handle: Tensor, keys: NDArray[Any], values: NDArray[Any]) -> None:
    with outside_all_scopes():
        emit.LookupTableImportV2(handle, keys, values)


def _components(handle: Tensor) -> list[Tensor]:
    if isinstance(handle, PackedHandle):
        return list(handle.components)
    if isinstance(handle, CustomTensor) and isinstance(handle.value, Components):
        return [leaf for part in handle.value.tensors for leaf in _components(part)]
    return [handle]
