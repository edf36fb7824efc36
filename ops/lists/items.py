"""Ops that make a list, or touch one element of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, DType
from ...graph.errors import DTypeError, InvalidArgumentError, ShapeError
from ...graph.op import NoBatchingRule
from ..core.base import (
    SCALAR,
    UNKNOWN,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    NeedsHost,
    NoGradient,
    Op,
    Shape,
    TensorType,
    register_op,
    shape_of,
    zeros_if_none,
)
from ..core.batching import Batch, Shared, Size, known_rank, leading, moved, prefixed
from .compiled_value import StackedList
from .value import TensorList, check_element

VARYING = "it makes a list whose layout depends on computed values"


def list_type(element: TensorType) -> TensorType:
    return TensorType(dtypes.variant, SCALAR, content=element)


def encode_shape(shape: Shape) -> int | list[int]:
    """A shape as list ops take it: -1 for an unknown size, or a bare -1 for an unknown rank."""
    return -1 if shape.dims is None else [-1 if size is None else size for size in shape.dims]


def decode_shape(sizes: Array) -> Shape:
    if sizes.ndim > 1 or (sizes.ndim == 0 and sizes not in (-1, None)):
        raise ShapeError(f"an element shape must be a vector or -1, but is {sizes}")
    return Shape(None if size == -1 else size for size in sizes.tolist()) if sizes.ndim else UNKNOWN


def stated_shape(spec: TensorType) -> Shape:
    """`decode_shape`, for sizes that may not be known yet."""
    if spec.known is not None:
        return decode_shape(spec.known)
    return Shape(spec.elements()) if spec.shape.rank == 1 else UNKNOWN


def blank_like(emit: Builder, handle: GradValue, dtype: DType) -> GradValue:
    """A list as long as this one that reads as zeros. It takes no memory."""
    return emit.TensorListReserve(-1, emit.TensorListLength(handle), element_dtype=dtype)


def cut_to(emit: Builder, gradient: GradValue, handle: GradValue) -> GradValue:
    return emit.TensorListResize(gradient, emit.TensorListLength(handle))


def require_index(xp: Namespace, index: Array, length: Array, may_grow: bool = False) -> None:
    xp.require(
        (index >= 0) & ((index < length) | may_grow),
        lambda index, length: f"index {index} is outside a list of {length} elements",
        index,
        length,
    )


def as_length(count: Array) -> int:
    if count < 0:
        raise InvalidArgumentError(f"a list cannot have {count} elements")
    return int(count)


class ListOp(Op):
    """An op on a list whose elements have a stated dtype."""

    element_dtype: DType
    checked: tuple[str, ...] = ("input_handle",)
    static: ClassVar[tuple[str, ...]] = ("element_shape", "max_num_elements")

    def element_type(self, handle: TensorType, spec: TensorType | None = None) -> TensorType:
        """All that a list's type and a stated shape say about its elements."""
        held = handle.content or TensorType(self.element_dtype, UNKNOWN)
        self._check_dtype(held.dtype)
        shape = held.shape if spec is None else held.shape.merge_with(stated_shape(spec))
        return TensorType(held.dtype, shape, content=held.content)

    def holding(self, handle: TensorType, element: Shape) -> TensorType:
        """The type of a list after an element of this shape was put into it."""
        held = self.element_type(handle)
        check_element(held.shape, element)
        return list_type(held)

    def check(self, xp: Namespace, *inputs: Any) -> None:
        if self.input_dtypes[0] is dtypes.variant and "input_handle" in self.checked:
            if not isinstance(inputs[0], TensorList | StackedList):
                raise InvalidArgumentError("the variant is not a list, or was never set")
            self._check_dtype(inputs[0].dtype)

    def _check_dtype(self, held: DType) -> None:
        if held is not self.element_dtype:
            raise DTypeError(f"the list holds {held.name}, not {self.element_dtype.name}")

    def stacked_shape(self, emit: Builder, node: Batch, sizes: GradValue) -> GradValue:
        """For batching: an `element_shape` input, for a stacked list."""
        return stacked_element_shape(emit, node.count, sizes, self.element_dtype)


class NewList(NoGradient, ListOp):
    checked: tuple[str, ...] = ("element_shape",)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        inputs[1].shape.with_rank(0)
        return [list_type(TensorType(self.element_dtype, stated_shape(inputs[0])))]


@register_op(
    inputs={"element_shape": "shape_type", "max_num_elements": "int32"},
    outputs={"handle": "variant"},
    shape_type=INDICES,
)
class EmptyTensorList(NewList):
    """A list with no elements."""

    def kernel(self, xp: Namespace, element_shape: Array, capacity: Array) -> TensorList:
        return TensorList(self.element_dtype, decode_shape(element_shape), capacity=int(capacity))

    def lower(self, xp: Namespace, element_shape: Array, capacity: Array) -> StackedList:
        if capacity >= 0:
            raise NeedsHost("the list has a greatest length")
        empty = StackedList.blank(xp, self.element_dtype, decode_shape(element_shape), 0)
        return replace(empty, greatest=0)


@register_op(
    inputs={"element_shape": "shape_type", "num_elements": "int32"},
    outputs={"handle": "variant"},
    shape_type=INDICES,
)
class TensorListReserve(NewList):
    """A list of this many unset elements."""

    checked = ("element_shape", "num_elements")
    hinted = ("num_elements",)

    def kernel(self, xp: Namespace, element_shape: Array, count: Array) -> TensorList:
        return TensorList(self.element_dtype, decode_shape(element_shape), as_length(count))

    def lower(self, xp: Namespace, element_shape: Array, count: Array) -> StackedList:
        length = as_length(count) if xp.is_known(count) else 0
        blank = StackedList.blank(xp, self.element_dtype, decode_shape(element_shape), length)
        if xp.is_known(count):
            return blank
        if (room := xp.reservations.bound_on(count)) is not None:
            return replace(blank, length=count, room=room)
        xp.require(count >= 0, lambda count: f"a list cannot have {count} elements", count)
        return blank.stretched(count, is_final=True)


def _read(elements: TensorList, index: int, element_shape: Array) -> Array:
    element, stated = elements.get(index), decode_shape(element_shape)
    if element is None:
        return elements.zeros(stated)
    check_element(stated, element.shape)
    return element


@register_op(
    inputs={"input_handle": "variant", "tensor": "element_dtype"},
    outputs={"output_handle": "variant"},
)
class TensorListPushBack(ListOp):
    """The list with one more element at its end."""

    batch = leading()

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [self.holding(inputs[0], inputs[1].shape)]

    def kernel(self, xp: Namespace, elements: TensorList, element: Array) -> TensorList:
        if elements.length == elements.capacity:
            raise InvalidArgumentError(f"the list is full at {elements.capacity} elements")
        return elements.put(elements.length, element)

    def lower(self, xp: Namespace, elements: StackedList, element: Array) -> StackedList:
        return elements.pushed(element)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        sizes = shape_of(emit, node.inputs[1])
        return list(emit.TensorListPopBack(upstream, sizes, element_dtype=self.element_dtype))


@register_op(
    inputs={"input_handle": "variant", "element_shape": "int32"},
    outputs={"output_handle": "variant", "tensor": "element_dtype"},
)
class TensorListPopBack(ListOp):
    """The list without its last element, and that element."""

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [inputs[0], self.element_type(*inputs)]

    def check(self, xp: Namespace, *inputs: Any) -> None:
        super().check(xp, *inputs)
        xp.require(inputs[0].length > np.int32(0), lambda: "cannot pop from an empty list")

    def kernel(self, xp: Namespace, elements: TensorList, element_shape: Array) -> Any:
        last = elements.length - 1
        return elements.resized(last), _read(elements, last, element_shape)

    def lower(self, xp: Namespace, elements: StackedList, sizes: Array) -> Any:
        rest = elements.lengthened(-1)
        return rest, elements.shaped(decode_shape(sizes)).get(rest.length)

    def gradient(self, emit: Builder, node: Applied, rest: GradValue, last: GradValue) -> Gradients:
        rest = zeros_if_none(emit, rest, node.outputs[0])
        return [emit.TensorListPushBack(rest, zeros_if_none(emit, last, node.outputs[1]))]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return node.again(node.inputs[0], self.stacked_shape(emit, node, node.inputs[1]))


@register_op(
    inputs={"input_handle": "variant", "index": "int32", "element_shape": "Tshape"},
    outputs={"item": "element_dtype"},
    Tshape=INDICES,
)
class TensorListGetItem(ListOp):
    """One element."""

    Tshape: DType = dtypes.int32

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        handle, index, element_shape = inputs
        index.shape.with_rank(0)
        return [self.element_type(handle, element_shape)]

    def kernel(self, xp: Namespace, elements: TensorList, index: Array, sizes: Array) -> Array:
        require_index(xp, index, elements.length)
        return _read(elements, int(index), sizes)

    def lower(self, xp: Namespace, elements: StackedList, index: Array, sizes: Array) -> Array:
        require_index(xp, index, elements.length)
        return elements.shaped(decode_shape(sizes)).get(index)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        handle, index, _ = node.inputs
        return [emit.TensorListSetItem(blank_like(emit, handle, upstream.dtype), index, upstream)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        handle, index, sizes = node.inputs
        if not node.varies[1]:
            return node.again(handle, index, self.stacked_shape(emit, node, sizes))
        if not (self.element_dtype.is_plain and node.results[0].is_fully_defined()):
            raise NoBatchingRule(
                "its index differs by row, and the list's elements may differ in shape"
            )
        sizes = [node.count] * node.varies[0] + node.results[0].as_list()
        elements = emit.TensorListStack(handle, sizes, element_dtype=self.element_dtype)
        if node.varies[0]:
            return emit.GatherV2(moved(emit, elements, 1, 0), index, 1, batch_dims=1)
        return emit.GatherV2(elements, index, 0)


@register_op(
    inputs={"input_handle": "variant", "index": "int32", "item": "element_dtype"},
    outputs={"output_handle": "variant"},
)
class TensorListSetItem(ListOp):
    """The list with one element replaced."""

    resize_if_index_out_of_bounds: bool = False

    batch = leading(0, 2)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        handle, index, item = inputs
        index.shape.with_rank(0)
        return [self.holding(handle, item.shape)]

    def kernel(self, xp: Namespace, elements: TensorList, index: Array, item: Array) -> TensorList:
        require_index(xp, index, elements.length, self.resize_if_index_out_of_bounds)
        return elements.put(int(index), item)

    def lower(self, xp: Namespace, elements: StackedList, index: Array, item: Array) -> StackedList:
        may_grow = self.resize_if_index_out_of_bounds
        require_index(xp, index, elements.length, may_grow)
        written = elements.put(index, item)
        return written.stretched(index + 1, is_final=False) if may_grow else written

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        handle, index, item = node.inputs
        rest = emit.TensorListSetItem(upstream, index, emit.ZerosLike(item))
        if self.resize_if_index_out_of_bounds:
            rest = cut_to(emit, rest, handle)
        sizes = shape_of(emit, item)
        return [
            rest,
            None,
            emit.TensorListGetItem(upstream, index, sizes, element_dtype=item.dtype),
        ]


@register_op(
    inputs={"input_handle": "variant", "size": "int32"}, outputs={"output_handle": "variant"}
)
class TensorListResize(Op):
    """The list cut short, or with unset elements added."""

    checked = hinted = ("size",)
    batch = leading(0)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        inputs[1].shape.with_rank(0)
        return [inputs[0]]

    def kernel(self, xp: Namespace, elements: TensorList, size: Array) -> TensorList:
        return elements.resized(as_length(size))

    def lower(self, xp: Namespace, elements: StackedList, size: Array) -> StackedList:
        xp.reservations.assume((size >= 0) & (size <= elements.length), "it lengthens a list")
        length = int(size) if xp.is_known(size) else size
        return replace(elements, length=length, origin=None, was_cut=True)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [cut_to(emit, upstream, node.inputs[0])]


@register_op(inputs={"input_handle": "variant"}, outputs={"length": "int32"})
class TensorListLength(NoGradient):
    """The number of elements."""

    def shape(self, input_handle: Shape) -> Shape:
        return SCALAR

    def kernel(self, xp: Namespace, elements: TensorList) -> Array:
        return elements.length

    def lower(self, xp: Namespace, elements: StackedList) -> Array:
        length = elements.length
        return length if isinstance(length, int) else xp.reservations.bounded(length, elements.room)

    def batch(self, emit: Builder, node: Batch) -> Any:
        return Shared(node.again(*node.inputs))


@register_op(
    inputs={"input_handle": "variant"}, outputs={"element_shape": "shape_type"}, shape_type=INDICES
)
class TensorListElementShape(NoGradient):
    """The shape that the list was made for, with -1 for what is unknown."""

    def kernel(self, xp: Namespace, elements: TensorList) -> Array:
        return np.array(encode_shape(elements.element_shape))

    def lower(self, xp: Namespace, elements: StackedList) -> Array:
        return np.array(encode_shape(elements.stated))


def stacked_element_shape(emit: Builder, count: Size, sizes: GradValue, dtype: DType) -> GradValue:
    """A list of lists stays one of scalars, since it is their elements that are stacked."""
    if dtype is dtypes.variant or known_rank(sizes) == 0:
        return sizes
    return prefixed(emit, count, sizes)
