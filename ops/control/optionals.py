"""Optional values. One is held as a list that has its tensors, or is empty."""

from __future__ import annotations

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.errors import InvalidArgumentError
from ..core.base import (
    SCALAR,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    NoGradient,
    Op,
    Shape,
    TensorType,
    register_op,
    zeros_where_none,
)
from ..lists.value import TensorList

_OPTIONAL = {"optional": "variant"}
_HOST_ONLY = "it works on an optional value"


class OptionalValue(TensorList):
    """Its elements may differ in dtype, so nothing is declared of them."""

    __slots__ = ()
    declared = None  # type: ignore[assignment]


def holding(tensors: list[Array]) -> TensorList:
    whole = TensorList.of(dtype_of(tensors[0]) if tensors else dtypes.float32, tensors)
    return OptionalValue(whole.dtype, length=whole.length, tree=whole.tree)


def _checked(optional: Array) -> TensorList:
    if not isinstance(optional, TensorList):
        raise InvalidArgumentError("the variant tensor is not an optional value")
    return optional


@register_op(inputs={}, outputs=_OPTIONAL)
class OptionalNone(NoGradient):
    """An optional with no value."""

    host_only = _HOST_ONLY

    def shape(self) -> Shape:
        return SCALAR

    def kernel(self, xp: Namespace) -> Array:
        return holding([])


@register_op(inputs={"components": "Toutput_types"}, outputs=_OPTIONAL)
class OptionalFromValue(Op):
    """An optional that holds these tensors."""

    Toutput_types: tuple[DType, ...]
    host_only = _HOST_ONLY

    def shape(self, components: list[Shape]) -> Shape:
        return SCALAR

    def kernel(self, xp: Namespace, components: list[Array]) -> Array:
        return holding(list(components))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        shapes = [x.shape for x in node.inputs]
        return emit.OptionalGetValue(  # type: ignore[no-any-return]
            upstream, output_types=self.Toutput_types, output_shapes=shapes
        )


@register_op(inputs=_OPTIONAL, outputs={"has_value": "bool"})
class OptionalHasValue(NoGradient):
    """Whether an optional has a value."""

    host_only = _HOST_ONLY

    def shape(self, optional: Shape) -> Shape:
        return SCALAR

    def kernel(self, xp: Namespace, optional: Array) -> Array:
        return np.array(_checked(optional).length > 0)


@register_op(inputs=_OPTIONAL, outputs={"components": "output_types"})
class OptionalGetValue(Op):
    """The tensors that an optional holds."""

    output_types: tuple[DType, ...]
    output_shapes: tuple[Shape, ...]
    host_only = _HOST_ONLY

    def shape(self, optional: Shape) -> list[Shape]:
        return list(self.output_shapes)

    def kernel(self, xp: Namespace, optional: Array) -> list[Array]:
        if not (held := list(_checked(optional))):
            raise InvalidArgumentError("the optional has no value")
        found = [TensorType(dtype_of(x), Shape(x.shape)) for x in held]
        wanted = list(map(TensorType, self.output_types, self.output_shapes))
        if len(found) != len(wanted) or not all(map(_fits, found, wanted)):
            raise InvalidArgumentError(
                f"the optional holds {list(map(str, found))}, not {list(map(str, wanted))}"
            )
        return held

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        return [emit.OptionalFromValue(zeros_where_none(emit, node, upstream))]


def dtype_of(value: Array) -> DType:
    is_array = isinstance(value, np.ndarray | np.generic)
    return dtypes.as_dtype(value.dtype) if is_array else dtypes.variant


def _fits(found: TensorType, wanted: TensorType) -> bool:
    return found.dtype is wanted.dtype and found.shape.is_subtype_of(wanted.shape)
