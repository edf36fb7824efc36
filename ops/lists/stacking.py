"""Ops that turn many elements of a list into one tensor, and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES
from ...graph.errors import InvalidArgumentError, ShapeError
from ...graph.op import NoBatchingRule
from ...graph.shapes import merge_dims
from ..core.base import (
    UNKNOWN,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    NeedsHost,
    Shape,
    TensorType,
    register_op,
    shape_of,
)
from ..core.batching import Batch, moved
from .compiled_value import StackedList
from .items import (
    VARYING,
    ListOp,
    blank_like,
    cut_to,
    decode_shape,
    list_type,
    require_index,
    stated_shape,
)
from .packed_value import PackedList
from .value import TensorList, check_element
from .variants import UNSET, VariantArray, boxed, of_elements


def _rows(tensor: Array) -> list[Array]:
    if isinstance(tensor, VariantArray):
        return list(tensor)
    return [tensor[index, ...] for index in range(len(tensor))]


def _row_shape(emit: Builder, tensor: GradValue) -> GradValue:
    return shape_of(emit, tensor)[1:]


def _stacked(source: TensorList, elements: Sequence[Array | None], stated: Shape) -> Array:
    shape = source.element_shape.merge_with(stated)
    for sizes in {element.shape for element in elements if element is not None}:
        check_element(shape, sizes)
        shape = Shape(sizes)
    if source.dtype is dtypes.variant:
        dims = shape.sizes() if shape else ()
        unset = np.full(dims, UNSET)
        flat = [x for row in elements for x in (unset if row is None else boxed(row)).flat]
        return of_elements(flat, (len(elements), *dims))
    if not shape.is_fully_defined():
        raise InvalidArgumentError(
            f"no element is set, and of their shape only {shape} is known. Give an element_shape"
        )
    blank = source.zeros(shape)
    stacked = np.empty((len(elements), *blank.shape), blank.dtype)
    for index, element in enumerate(elements):
        stacked[index, ...] = blank if element is None else element
    return stacked


def _scattered(xp: Namespace, elements: TensorList, tensor: Array, indices: Array) -> TensorList:
    for index, row in zip(indices, _rows(tensor), strict=True):
        require_index(xp, index, elements.length, may_grow=True)
        elements = elements.put(int(index), row)
    return elements


def _gathered_like(
    emit: Builder, handle: GradValue, indices: GradValue, tensor: GradValue
) -> GradValue:
    sizes = _row_shape(emit, tensor)
    return emit.TensorListGather(handle, indices, sizes, element_dtype=tensor.dtype)


class _FromRows(ListOp):
    checked = ("tensor",)

    def list_of_rows(self, tensor: TensorType, element_shape: TensorType) -> list[TensorType]:
        stated = stated_shape(element_shape)
        check_element(stated, tensor.shape.with_rank_at_least(1)[1:])
        return [list_type(TensorType(self.element_dtype, stated))]


@register_op(
    inputs={"tensor": "element_dtype", "element_shape": "shape_type"},
    outputs={"output_handle": "variant"},
    shape_type=INDICES,
)
class TensorListFromTensor(_FromRows):
    """The list of a tensor's rows."""

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return self.list_of_rows(*inputs)

    def kernel(self, xp: Namespace, tensor: Array, element_shape: Array) -> TensorList:
        stated = decode_shape(element_shape)
        check_element(stated, tensor.shape[1:])
        if self.element_dtype.is_plain:
            return PackedList.of_rows(self.element_dtype, tensor, stated)
        return TensorList.of(self.element_dtype, _rows(tensor), stated)

    def lower(self, xp: Namespace, tensor: Array, element_shape: Array) -> StackedList:
        blank = StackedList.blank(xp, self.element_dtype, Shape(tensor.shape[1:]), len(tensor))
        return replace(blank, rows=tensor, stated=decode_shape(element_shape))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        tensor = node.inputs[0]
        count = tensor.shape[0]
        attrs = {"element_dtype": tensor.dtype, "num_elements": -1 if count is None else count}
        return [emit.TensorListStack(upstream, _row_shape(emit, tensor), **attrs)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        tensor, sizes = node.inputs
        return node.again(moved(emit, tensor, 0, 1), self.stacked_shape(emit, node, sizes))


@register_op(
    inputs={"input_handle": "variant", "element_shape": "int32"},
    outputs={"tensor": "element_dtype"},
)
class TensorListStack(ListOp):
    """The tensor whose rows are the elements."""

    num_elements: int = -1

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        count = None if self.num_elements == -1 else self.num_elements
        return [TensorType(self.element_dtype, Shape([count]) + self.element_type(*inputs).shape)]

    def _check_length(self, length: int) -> None:
        if self.num_elements not in (-1, length):
            raise InvalidArgumentError(f"the list has {length} elements, not {self.num_elements}")

    def kernel(self, xp: Namespace, elements: Any, element_shape: Array) -> Array:
        self._check_length(elements.length)
        stated = decode_shape(element_shape)
        is_packed = type(elements) is PackedList and type(elements.rows) is np.ndarray
        if is_packed and stated.is_compatible_with(elements.layout.element_shape):
            return elements.rows[: elements.length]
        return _stacked(elements, elements.elements(), stated)

    def lower(self, xp: Namespace, elements: StackedList, element_shape: Array) -> Array:
        if elements.inner:
            raise NeedsHost("it stacks lists")
        self._check_length(elements.fixed_length())
        return elements.shaped(decode_shape(element_shape)).array()[: elements.length]

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.TensorListFromTensor(upstream, -1)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return _with_rows_first(self, emit, node)


@register_op(
    inputs={"input_handle": "variant", "indices": "int32", "element_shape": "int32"},
    outputs={"values": "element_dtype"},
)
class TensorListGather(ListOp):
    """The tensor whose rows are the elements at these indices."""

    host_only = "it picks elements of a list"

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        handle, indices, element_shape = inputs
        rows = Shape([indices.shape.num_elements()])
        element = self.element_type(handle, element_shape)
        return [TensorType(self.element_dtype, rows + element.shape)]

    def kernel(self, xp: Namespace, elements: TensorList, indices: Array, sizes: Array) -> Array:
        xp.require_in_range(indices, elements.length)
        picked = list(map(elements.get, indices.ravel().tolist()))
        return _stacked(elements, picked, decode_shape(sizes))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        handle, indices, _ = node.inputs
        distinct, groups = emit.Unique(emit.Reshape(indices, [-1]))
        rows = emit.UnsortedSegmentSum(upstream, groups, emit.Size(distinct))
        blank = blank_like(emit, handle, self.element_dtype)
        return [emit.TensorListScatterIntoExistingList(blank, rows, distinct)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return _with_rows_first(self, emit, node)


def _check_one_index_per_row(tensor: TensorType, indices: TensorType) -> None:
    rows = tensor.shape.with_rank_at_least(1)[0]
    merge_dims(rows, indices.shape.with_rank(1)[0], "the numbers of rows and indices")


_SCATTER_INPUTS = {"tensor": "element_dtype", "indices": "int32", "element_shape": "shape_type"}


@register_op(
    "TensorListScatterV2",
    inputs={**_SCATTER_INPUTS, "num_elements": "int32"},
    outputs={"output_handle": "variant"},
    shape_type=INDICES,
)
@register_op(inputs=_SCATTER_INPUTS, outputs={"output_handle": "variant"}, shape_type=INDICES)
class TensorListScatter(_FromRows):
    """A list with a tensor's rows at these indices."""

    host_only = VARYING

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        tensor, indices, element_shape = inputs[:3]
        _check_one_index_per_row(tensor, indices)
        return self.list_of_rows(tensor, element_shape)

    def kernel(
        self, xp: Namespace, tensor: Array, indices: Array, sizes: Array, count: Array = -1
    ) -> TensorList:
        if count < -1:
            raise InvalidArgumentError(f"num_elements must be at least -1, but is {count}")
        if count != -1:
            xp.require_in_range(indices, int(count))
        blank = TensorList(self.element_dtype, decode_shape(sizes), max(int(count), 0))
        return _scattered(xp, blank, tensor, indices)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [_gathered_like(emit, upstream, node.inputs[1], node.inputs[0])]


@register_op(
    inputs={"input_handle": "variant", "tensor": "element_dtype", "indices": "int32"},
    outputs={"output_handle": "variant"},
)
class TensorListScatterIntoExistingList(ListOp):
    """The list with a tensor's rows at these indices, made longer if need be."""

    host_only = VARYING

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        handle, tensor, indices = inputs
        _check_one_index_per_row(tensor, indices)
        return [self.holding(handle, tensor.shape[1:])]

    def kernel(self, xp: Namespace, elements: TensorList, tensor: Array, indices: Array) -> Any:
        return _scattered(xp, elements, tensor, indices)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        handle, tensor, indices = node.inputs
        rest = emit.TensorListScatterIntoExistingList(upstream, emit.ZerosLike(tensor), indices)
        return [cut_to(emit, rest, handle), _gathered_like(emit, upstream, indices, tensor)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        handle, tensor, indices = node.stacking([0, 1])
        return node.again(handle, moved(emit, tensor, 0, 1), indices)


class _Concatenates(ListOp):
    host_only = "it joins elements that may differ in shape"

    def joined_types(self, element: Shape) -> list[TensorType]:
        shape = Shape([None]) + element.with_rank_at_least(1)[1:]
        return [TensorType(self.element_dtype, shape), TensorType(dtypes.int64, Shape([None]))]

    def joined(self, source: TensorList, stated: Shape, leading: Sequence[int] = ()) -> Any:
        elements = source.elements()
        tail = source.element_shape.with_rank_at_least(1)[1:].merge_with(stated[1:])
        present = [Shape(x.shape).with_rank_at_least(1) for x in elements if x is not None]
        for shape in present:
            tail = tail.merge_with(shape[1:])
        if not tail.is_fully_defined():
            raise InvalidArgumentError(f"no element is set, and their rows have shape {tail}")
        usual = source.element_shape[0] if stated[0] is None else stated[0]

        def blank(index: int) -> Array:
            rows = leading[index] if usual is None and index < len(leading) else usual
            return source.zeros(Shape([rows]) + tail)

        parts = [blank(index) if x is None else x for index, x in enumerate(elements)]
        empty = np.empty((0, *tail.sizes()), self.element_dtype.numpy)
        return np.concatenate([empty, *parts]), [len(part) for part in parts]

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue, _: None) -> Gradients:
        return [emit.TensorListSplit(upstream, -1, node.outputs[1])]


_CONCAT_OUTPUTS = {"tensor": "element_dtype", "lengths": "int64"}


@register_op(inputs={"input_handle": "variant"}, outputs=_CONCAT_OUTPUTS)
class TensorListConcat(_Concatenates):
    """The elements joined along their first axis, and the number of rows in each."""

    element_shape: Shape = UNKNOWN

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return self.joined_types(self.element_type(inputs[0]).shape.merge_with(self.element_shape))

    def kernel(self, xp: Namespace, elements: TensorList) -> Any:
        return self.joined(elements, self.element_shape)


@register_op(
    inputs={"input_handle": "variant", "element_shape": "shape_type", "leading_dims": "int64"},
    outputs=_CONCAT_OUTPUTS,
    shape_type=INDICES,
)
class TensorListConcatV2(_Concatenates):
    """Like TensorListConcat. `leading_dims` gives the number of rows in each unset element."""

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return self.joined_types(self.element_type(inputs[0], inputs[1]).shape)

    def kernel(self, xp: Namespace, elements: TensorList, sizes: Array, leading: Array) -> Any:
        return self.joined(elements, decode_shape(sizes), leading.ravel().tolist())


@register_op(
    inputs={"tensor": "element_dtype", "element_shape": "shape_type", "lengths": "int64"},
    outputs={"output_handle": "variant"},
    shape_type=INDICES,
)
class TensorListSplit(ListOp):
    """A list of consecutive parts of a tensor, each with its number of rows."""

    checked = ("lengths",)
    host_only = VARYING

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        tensor, element_shape, lengths = inputs
        lengths.shape.with_rank(1)
        stated = stated_shape(element_shape)
        check_element(stated, Shape([None]) + tensor.shape.with_rank_at_least(1)[1:])
        return [list_type(TensorType(self.element_dtype, stated))]

    def kernel(self, xp: Namespace, tensor: Array, sizes: Array, lengths: Array) -> TensorList:
        if (lengths < 0).any() or lengths.sum() != len(tensor):
            raise ShapeError(f"cannot split {len(tensor)} rows into parts of {lengths.tolist()}")
        parts, stated = np.split(tensor, lengths.cumsum())[:-1], decode_shape(sizes)
        for part in parts:
            check_element(stated, part.shape)
        return TensorList.of(self.element_dtype, parts, stated)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        tensor, _, lengths = node.inputs
        sizes = emit.ConcatV2([[-1], emit.Shape(tensor)[1:]], 0)
        joined, _ = emit.TensorListConcatV2(upstream, sizes, lengths, element_dtype=tensor.dtype)
        return [emit.Reshape(joined, shape_of(emit, tensor))]


def _with_rows_first(op: ListOp, emit: Builder, node: Batch) -> GradValue:
    """For batching an op that stacks elements of a list, and whose last input is their shape."""
    if op.element_dtype is dtypes.variant:
        raise NoBatchingRule("it stacks variants")
    *inputs, sizes = node.stacking([0])
    elements = node.again(*inputs, op.stacked_shape(emit, node, sizes))
    return moved(emit, elements, 1, 0)
