"""The forms that a value takes in a batch, and the conversions between them.

A bare tensor is shared by all rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph import dtypes
from ...graph.op import NoBatchingRule
from ...graph.shapes import SCALAR, Shape
from ...graph.types import TensorType
from ...ops.core.batching import Size, moved, prefixed
from ...ops.lists.items import NewList, encode_shape, stacked_element_shape
from ..core.symbolic import SymbolicTensor


@dataclass(frozen=True, eq=False)
class Stacked:
    """Has the rows along its first axis or, if it is a list, along that of each element."""

    tensor: Tensor


@dataclass(frozen=True, eq=False)
class Listed:
    """A list with an element for each row: for rows that may differ in shape, or are no arrays."""

    handle: Tensor
    row: TensorType


Batched = Tensor | Stacked | Listed


def static_size(count: Size) -> int | None:
    return count if isinstance(count, int) else None


def stacked_type(row: TensorType, count: Size) -> TensorType:
    if row.dtype is dtypes.variant:
        return TensorType(
            row.dtype, SCALAR, content=row.content and stacked_type(row.content, count)
        )
    return TensorType(row.dtype, Shape([static_size(count)]) + row.shape)


def row_type(value: Batched) -> TensorType:
    if isinstance(value, Stacked):
        return _unstacked_type(value.tensor.type)
    return value.row if isinstance(value, Listed) else value.type


def _unstacked_type(type_: TensorType) -> TensorType:
    if type_.dtype is dtypes.variant:
        content = type_.content and _unstacked_type(type_.content)
        return TensorType(type_.dtype, SCALAR, content=content)
    return TensorType(type_.dtype, type_.shape[1:])


def from_rows(tensor: Tensor) -> Batched:
    """The value whose rows lie along the first axis of an input."""
    return _list_of_rows(tensor) if tensor.dtype is dtypes.variant else Stacked(tensor)


def to_rows(value: Batched, count: Size) -> Tensor:
    """The tensor that has the value's rows along its first axis, as a result must."""
    if not isinstance(value, Listed) and value_dtype(value) in dtypes.MOVABLE:
        return stack(value, count)
    if isinstance(value, Stacked):
        raise NoBatchingRule("it returns a list")
    if not isinstance(value, Listed):
        raise NoBatchingRule("it returns a handle or a variant that does not depend on the row")
    size = static_size(count)
    return emit.TensorListStack(
        value.handle,
        encode_shape(value.row.shape),
        element_dtype=value.row.dtype,
        num_elements=-1 if size is None else size,
    )


def value_dtype(value: Batched) -> dtypes.DType:
    return row_type(value).dtype


def stack(value: Batched, count: Size) -> Tensor:
    """The tensor of the value's stacked form. A shared one is repeated."""
    if isinstance(value, Stacked):
        return value.tensor
    if isinstance(value, Listed) or value.dtype is dtypes.resource:
        raise NoBatchingRule("a value may differ in shape by row, or is no array")
    if value.dtype is dtypes.variant:
        return _repeat_list(value, count)
    return emit.BroadcastTo(value, prefixed(emit, count, emit.Shape(value)))


def _repeat_list(handle: Tensor, count: Size) -> Tensor:
    if isinstance(handle, SymbolicTensor) and isinstance(op := handle.value.node.op, NewList):
        sizes, length = (SymbolicTensor(handle.trace, x) for x in handle.value.node.inputs)
        sizes = stacked_element_shape(emit, count, sizes, op.element_dtype)
        return thread.context.apply(op, [thread.context.convert(sizes), length])[0]
    element = _uniform_element(handle.type)
    elements = emit.TensorListStack(handle, element.shape.as_list(), element_dtype=element.dtype)
    return as_stacked_list(stack(elements, count))


def _uniform_element(row: TensorType) -> TensorType:
    element = row.content
    if element is None or not (element.dtype.is_plain and element.shape.is_fully_defined()):
        raise NoBatchingRule("the elements of a list may differ in shape")
    return element


def as_stacked_tensor(value: Stacked, count: Size) -> Tensor:
    """A stacked list as [rows, elements, ...]."""
    element = _uniform_element(row_type(value))
    sizes = [count, *element.shape]
    elements = emit.TensorListStack(value.tensor, sizes, element_dtype=element.dtype)
    return moved(emit, elements, 1, 0)  # type: ignore[no-any-return]


def as_stacked_list(tensor: Tensor) -> Tensor:
    """The inverse of `as_stacked_tensor`."""
    return _list_of_rows(moved(emit, tensor, 0, 1)).handle


def _list_of_rows(tensor: Tensor) -> Listed:
    row = TensorType(tensor.dtype, tensor.shape[1:])
    return Listed(emit.TensorListFromTensor(tensor, encode_shape(row.shape)), row)


def row_reader(value: Batched, count: Size) -> Callable[[Tensor], Tensor]:
    """What gives the row with an index.

    Rows are read from a list, since the gradient of a slice would be as large as the whole.
    """
    if isinstance(value, Tensor):
        return lambda index: value
    if isinstance(value, Stacked) and value.tensor.dtype is dtypes.variant:
        read = row_reader(Stacked(as_stacked_tensor(value, count)), count)
        return lambda index: _list_of_rows(read(index)).handle
    rows = _list_of_rows(value.tensor) if isinstance(value, Stacked) else value
    sizes = encode_shape(rows.row.shape)
    return lambda i: emit.TensorListGetItem(rows.handle, i, sizes, element_dtype=rows.row.dtype)
