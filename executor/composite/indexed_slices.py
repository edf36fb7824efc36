"""Sparse gradients."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from ...graph import dtypes
from ...graph.dtypes import DType, as_dtype
from ...graph.shapes import UNKNOWN, Shape
from ..core.composite import Composite
from ..core.context import convert_to_tensor
from ..core.op_functions import emit
from ..core.operators import Operand
from ..core.tensor import Tensor
from .tensor_spec import TensorSpec
from .type_spec import TypeSpec


@dataclasses.dataclass(eq=False, slots=True)
class IndexedSlices(Composite, Operand):
    """A tensor that is zero but for some rows: `values[i]` is added to row `indices[i]`.

    The gradient of a gather has this form. Ops take it as the dense tensor that it stands for,
    and a variable's scatter methods touch only its rows.
    """

    values: Any
    indices: Any
    dense_shape: Any = None

    @property
    def dtype(self) -> DType:  # type: ignore[override]
        values = self.values
        return (values if isinstance(values, Operand) else convert_to_tensor(values)).dtype

    @property
    def shape(self) -> Shape:
        if self.dense_shape is None:
            return UNKNOWN
        return convert_to_tensor(self.dense_shape).type.as_shape()

    @property
    def device(self) -> str:
        return convert_to_tensor(self.values).device

    def as_tensor(self) -> Tensor:
        """The dense tensor that it stands for."""
        if self.dense_shape is None:
            raise ValueError("An IndexedSlices needs a dense_shape to become a tensor.")
        rows = convert_to_tensor(self.dense_shape)[0]
        return emit.UnsortedSegmentSum(self.values, self.indices, rows)

    def __neg__(self) -> Any:
        return dataclasses.replace(self, values=emit.Neg(self.values))

    @property
    def _type_spec(self) -> IndexedSlicesSpec:
        values, indices, *sizes = _components(self)
        shape = Shape([None]) + values.shape[1:]
        if sizes and sizes[0].type.as_shape().is_compatible_with(shape):
            shape = shape.merge_with(sizes[0].type.as_shape())
        rows = indices.shape if indices.shape else values.shape[:1]
        sizes_dtype = sizes[0].dtype if sizes else None
        return IndexedSlicesSpec(shape, values.dtype, indices.dtype, sizes_dtype, rows)

    def _with_components(self, components: Any) -> IndexedSlices:
        return IndexedSlices(*components)

    def _shape_invariant_to_type_spec(self, shape: Shape) -> IndexedSlicesSpec:
        """The shape is that of `values`."""
        _, *kinds, _ = self._type_spec._serialize()
        return IndexedSlicesSpec(Shape([None]) + shape[1:], *kinds, indices_shape=shape[:1])  # type: ignore[misc]


class _Rows(NamedTuple):
    values: Any
    indices: Any


class _RowsOfShape(NamedTuple):
    values: Any
    indices: Any
    dense_shape: Any


def _named(parts: list[Any]) -> _Rows | _RowsOfShape:
    return _Rows(*parts[:2]) if parts[2] is None else _RowsOfShape(*parts)


def _components(slices: IndexedSlices) -> _Rows | _RowsOfShape:
    parts = slices.values, slices.indices, slices.dense_shape
    return _named([None if x is None else convert_to_tensor(x) for x in parts])


class IndexedSlicesSpec(TypeSpec):
    """Describes an IndexedSlices. `shape` is that of the dense tensor."""

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        indices_dtype: Any = dtypes.int64,
        dense_shape_dtype: Any = None,
        indices_shape: Any = None,
    ) -> None:
        self._shape, self._values_dtype = Shape(shape), as_dtype(dtype)
        self._indices_dtype = as_dtype(indices_dtype)
        self._dense_shape_dtype = None if dense_shape_dtype is None else as_dtype(dense_shape_dtype)
        self._indices_shape = Shape(indices_shape)

    @property
    def value_type(self) -> type:
        return IndexedSlices

    def _serialize(self) -> tuple[Any, ...]:
        kinds = self._values_dtype, self._indices_dtype, self._dense_shape_dtype
        return self._shape, *kinds, self._indices_shape

    @property
    def _component_specs(self) -> _Rows | _RowsOfShape:
        rows = self._indices_shape or Shape([None])
        values = TensorSpec(rows + self._shape[1:], self._values_dtype)
        dtype = self._dense_shape_dtype
        sizes = None if dtype is None else TensorSpec([self._shape.rank], dtype)
        return _named([values, TensorSpec(rows, self._indices_dtype), sizes])

    def _to_components(self, value: IndexedSlices) -> _Rows | _RowsOfShape:
        return _components(value)

    def _from_components(self, components: Any) -> IndexedSlices:
        return IndexedSlices(*components)


def stored_values(x: Any) -> Tensor:
    """The rows of an IndexedSlices, or anything else as a tensor."""
    return convert_to_tensor(x.values if isinstance(x, IndexedSlices) else x)


def map_values(function: Callable[[Tensor], Tensor], x: Any) -> Tensor:
    """`function` of the stored values. An IndexedSlices stays one, though typed as a tensor."""
    values = function(stored_values(x))
    if isinstance(x, IndexedSlices):
        return dataclasses.replace(x, values=values)  # type: ignore[return-value]
    return values
