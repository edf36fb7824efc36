"""SparseTensor and its spec."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.composite.type_spec import BatchableTypeSpec
from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import DType, as_dtype
from ...graph.shapes import Shape
from ...ops.core.sparse_components import sparse_shapes, sparse_sizes


class SparseTensor(Composite):
    """A tensor of `dense_shape` that is zero but for `values[i]` at each `indices[i]`."""

    _is_tensor_like = True

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        if isinstance(indices, Operand) and indices.dtype is not dtypes.int64:
            raise TypeError(f"The indices must be int64, not {indices.dtype.name}; use fg.cast.")
        self._indices = convert_to_tensor(indices, dtypes.int64)
        self._values = convert_to_tensor(values)
        self._dense_shape = convert_to_tensor(dense_shape, dtypes.int64)
        sparse_sizes(self._indices.shape, self._values.shape, self._dense_shape.shape)
        self._shape = static_shape(self._dense_shape)

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        """Another SparseTensor of the same three tensors."""
        return cls(*components(sparse_tensor_value))

    @property
    def indices(self) -> Tensor:
        """An int64 matrix with a row for each value."""
        return self._indices

    @property
    def values(self) -> Tensor:
        """The vector of the values that are stored."""
        return self._values

    @property
    def dense_shape(self) -> Tensor:
        """The sizes, as an int64 vector."""
        return self._dense_shape

    @property
    def dtype(self) -> DType:
        """That of the values."""
        return self._values.dtype

    @property
    def shape(self) -> Shape:
        """What is known of `dense_shape` without running anything."""
        return self._shape

    def get_shape(self) -> Shape:
        """The same as `shape`."""
        return self._shape

    def set_shape(self, shape: Any) -> None:
        """State more of the shape than could be inferred."""
        self._shape = self._shape.merge_with(shape)

    def with_values(self, new_values: Any) -> SparseTensor:
        """A SparseTensor with other values, of any dtype, in the same places."""
        return shaped(self._shape, self._indices, new_values, self._dense_shape)

    def __mul__(self, y: Any) -> SparseTensor:
        factors = convert_to_tensor(y, self.dtype)
        return self.with_values(emit.SparseDenseCwiseMul(*components(self), factors))

    def __truediv__(self, y: Any) -> SparseTensor:
        values, divisors = self._values, convert_to_tensor(y, self.dtype)
        if self.dtype.is_integer:
            wide = dtypes.float32 if self.dtype.size <= 2 else dtypes.float64
            values, divisors = emit.Cast(values, DstT=wide), emit.Cast(divisors, DstT=wide)
        quotients = emit.SparseDenseCwiseDiv(self._indices, values, self._dense_shape, divisors)
        return self.with_values(quotients)

    def __repr__(self) -> str:
        indices, values, dense_shape = components(self)
        return f"SparseTensor(indices={indices!s}, values={values!s}, dense_shape={dense_shape!s})"

    @property
    def _type_spec(self) -> SparseTensorSpec:
        return SparseTensorSpec(self._shape, self.dtype)

    def _shape_invariant_to_type_spec(self, shape: Shape) -> SparseTensorSpec:
        """The shape is that of `dense_shape`, so it holds only the rank."""
        if shape.rank not in (None, 1):
            raise ValueError(f"A SparseTensor's shape invariant must be [rank], but is {shape}.")
        return SparseTensorSpec(Shape.unknown(shape[0]), self.dtype)


class SparseTensorSpec(BatchableTypeSpec):
    """Describes a SparseTensor by its dense shape and its dtype, whatever its number of values."""

    __slots__ = ("_dtype", "_shape")

    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32) -> None:
        self._shape, self._dtype = Shape(shape), as_dtype(dtype)

    @classmethod
    def from_value(cls, value: Any) -> SparseTensorSpec:
        """The spec with this SparseTensor's shape and dtype."""
        return cls(require_sparse(value).shape, value.dtype)

    @property
    def shape(self) -> Shape:
        """The dense shape, in which sizes, or the rank, may be None."""
        return self._shape

    @property
    def dtype(self) -> DType:
        """That of the values."""
        return self._dtype

    @property
    def value_type(self) -> type:
        return SparseTensor

    def _serialize(self) -> tuple[Any, ...]:
        return self._shape, self._dtype

    @property
    def _component_specs(self) -> list[TensorSpec]:
        kinds = dtypes.int64, self._dtype, dtypes.int64
        return list(map(TensorSpec, sparse_shapes(None, self._shape.rank), kinds))

    def _to_components(self, value: SparseTensor) -> list[Tensor]:
        return components(value)

    def _from_components(self, components: Any) -> SparseTensor:
        return shaped(self._shape, *components)

    def _batch(self, batch_size: int | None) -> SparseTensorSpec:
        return SparseTensorSpec(Shape([batch_size]) + self._shape, self._dtype)

    def _unbatch(self) -> SparseTensorSpec:
        if self._shape.rank == 0:
            raise ValueError("A scalar has no rows.")
        return SparseTensorSpec(self._shape[1:], self._dtype)

    @property
    def _flat_tensor_specs(self) -> list[TensorSpec]:
        return [TensorSpec(None, dtypes.string)]

    def _to_tensor_list(self, value: SparseTensor) -> list[Tensor]:
        return [emit.SerializeSparse(*components(value))]

    def _to_batched_tensor_list(self, value: SparseTensor) -> list[Tensor]:
        return [emit.SerializeManySparse(*components(value))]

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Tensor]) -> SparseTensor:
        parts = emit.several.DeserializeSparse(tensor_list[0], dtype=self._dtype)
        return with_known_sizes(self._shape, *with_rank(parts, self._shape.rank))


def static_shape(sizes: Tensor) -> Shape:
    """What is known of a vector of sizes, in which -1 also stands for an unknown one."""
    known = sizes.type.elements()
    return Shape(known and [None if size == -1 else size for size in known])


def shaped(shape: Shape, indices: Any, values: Any, dense_shape: Any) -> SparseTensor:
    """A SparseTensor of which the caller knows a shape that `dense_shape` may not show."""
    result = SparseTensor(indices, values, dense_shape)
    result.set_shape(shape)
    return result


def with_known_sizes(shape: Shape, indices: Tensor, values: Tensor, sizes: Tensor) -> SparseTensor:
    """`shaped`, with a constant for the sizes if all are known, so that shape rules see them."""
    return shaped(shape, indices, values, shape.as_list() if shape.is_fully_defined() else sizes)


def with_rank(parts: Sequence[Tensor], rank: int | None) -> Sequence[Tensor]:
    """The three parts, checked and known to be those of a tensor of this rank, if one is given."""
    if rank is None:
        return parts
    shapes = sparse_shapes(None, rank)
    return [emit.EnsureShape(x, shape=shape) for x, shape in zip(parts, shapes, strict=True)]


def require_sparse(value: Any) -> SparseTensor:
    """The value, which must be a SparseTensor."""
    if not isinstance(value, SparseTensor):
        raise TypeError(
            f"Expected a SparseTensor, but got a {type(value).__name__}. "
            "fg.sparse.from_dense makes one of a dense tensor."
        )
    return value


def components(value: Any) -> list[Tensor]:
    """The indices, values and dense shape of what must be a SparseTensor."""
    return [require_sparse(value).indices, value.values, value.dense_shape]
