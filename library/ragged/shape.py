"""DynamicRaggedShape: the whole shape of a ragged or dense tensor, as a value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.composite.type_spec import BatchableTypeSpec
from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import DType, int64
from ...graph.shapes import Shape, merge_dims
from ..core.tensors import get_static_value, is_tensor
from .partition import RowPartition, RowPartitionSpec, index_dtype
from .rows import as_tensor_or_ragged, flat_values_of, partitions_of, splits_dtype
from .sizes import known_rank, require, tensor_of
from .tensor import RaggedTensor, RaggedTensorSpec


class DynamicRaggedShapeSpec(BatchableTypeSpec):
    """Describes a DynamicRaggedShape."""

    def __init__(
        self, row_partitions: Sequence[RowPartitionSpec], static_inner_shape: Any, dtype: Any
    ) -> None:
        self._row_partitions = tuple(row_partitions)
        self._static_inner_shape = Shape(static_inner_shape)
        self.dtype = index_dtype(dtype)
        if not all(isinstance(x, RowPartitionSpec) for x in self._row_partitions):
            raise TypeError("row_partitions must be RowPartitionSpecs.")
        if any(x.dtype is not self.dtype for x in self._row_partitions):
            raise ValueError(f"Every partition must have the dtype {self.dtype.name}.")

    @classmethod
    def from_value(cls, value: DynamicRaggedShape) -> Self:
        """The spec of this shape."""
        partitions = [partition._type_spec for partition in value.row_partitions]
        return cls(partitions, value.inner_shape.type.as_shape(), value.dtype)

    @property
    def value_type(self) -> type:
        return DynamicRaggedShape

    @property
    def num_row_partitions(self) -> int:
        return len(self._row_partitions)

    @property
    def inner_rank(self) -> int | None:
        return self._static_inner_shape.rank

    @property
    def rank(self) -> int | None:
        return None if self.inner_rank is None else self.inner_rank + self.num_row_partitions

    def with_dtype(self, dtype: Any) -> DynamicRaggedShapeSpec:
        """The same spec for int32 or int64."""
        partitions = [partition.with_dtype(dtype) for partition in self._row_partitions]
        return DynamicRaggedShapeSpec(partitions, self._static_inner_shape, dtype)

    def _serialize(self) -> tuple[Any, ...]:
        return self._row_partitions, self._static_inner_shape, self.dtype

    @property
    def _component_specs(self) -> tuple[Any, ...]:
        return *self._row_partitions, TensorSpec([self.inner_rank], self.dtype)

    def _to_components(self, value: DynamicRaggedShape) -> tuple[Any, ...]:
        return *value.row_partitions, value.inner_shape

    def _from_components(self, components: Sequence[Any]) -> DynamicRaggedShape:
        *partitions, inner = components
        return DynamicRaggedShape(partitions, inner, static_inner_shape=self._static_inner_shape)

    @property
    def _encoding(self) -> RaggedTensorSpec:
        """A shape is stacked as a tensor that has it."""
        shape, partitions = self._static_inner_shape, self._row_partitions
        if partitions:
            lengths = [partition.uniform_row_length for partition in partitions]
            shape = Shape([partitions[0].nrows, *lengths]) + shape[1:]
        depth = len(partitions) if self.rank != 0 else -1
        return RaggedTensorSpec(shape, dtypes.bool, depth, self.dtype)

    def _of_encoding(self, spec: RaggedTensorSpec) -> DynamicRaggedShapeSpec:
        shape, depth = spec.shape, max(spec.ragged_rank, 0)
        partitions = [
            RowPartitionSpec(None if axis else shape[0], None, shape[axis + 1], self.dtype)
            for axis in range(depth)
        ]
        inner = Shape([None]) + shape[depth + 1 :] if depth else shape
        return DynamicRaggedShapeSpec(partitions, inner, self.dtype)

    def _batch(self, batch_size: int | None) -> DynamicRaggedShapeSpec:
        return self._of_encoding(self._encoding._batch(batch_size))

    def _unbatch(self) -> DynamicRaggedShapeSpec:
        return self._of_encoding(self._encoding._unbatch())

    @property
    def _flat_tensor_specs(self) -> list[TensorSpec]:
        return self._encoding._flat_tensor_specs

    def _to_tensor_list(self, value: DynamicRaggedShape) -> list[Tensor]:
        return self._encoding._to_tensor_list(value._filled(False))

    def _to_batched_tensor_list(self, value: DynamicRaggedShape) -> list[Tensor]:
        return self._encoding._to_batched_tensor_list(value._filled(False))

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Tensor]) -> DynamicRaggedShape:
        decoded = self._encoding._from_compatible_tensor_list(tensor_list)
        return DynamicRaggedShape.from_tensor(decoded, self.dtype)

    def __repr__(self) -> str:
        return (
            f"DynamicRaggedShape.Spec(row_partitions={list(self._row_partitions)}, "
            f"static_inner_shape={self._static_inner_shape!r}, dtype={self.dtype!r})"
        )


class DynamicRaggedShape(Composite):
    """The partitions of a ragged tensor, and the sizes of its flat values."""

    Spec: ClassVar[type[DynamicRaggedShapeSpec]] = DynamicRaggedShapeSpec

    def __init__(
        self,
        row_partitions: Sequence[RowPartition],
        inner_shape: Any,
        dtype: Any = None,
        validate: bool = False,
        static_inner_shape: Any = None,
    ) -> None:
        partitions = tuple(row_partitions)
        if not all(isinstance(x, RowPartition) for x in partitions):
            raise TypeError("row_partitions must be RowPartitions.")
        if dtype is None:
            typed = [*partitions, *filter(is_tensor, [inner_shape])]
            dtype = dtypes.int32 if {x.dtype for x in typed} == {dtypes.int32} else int64
        inner = tensor_of(inner_shape, index_dtype(dtype))
        inner.shape.assert_has_rank(1)
        known = inner.type.as_shape()
        if (sizes := known.merge_with(Shape(static_inner_shape))) != known:
            parts = [inner[axis] if size is None else size for axis, size in enumerate(sizes)]
            inner = convert_to_tensor(parts, dtype)
        self._row_partitions = partitions = tuple(x.with_dtype(dtype) for x in partitions)
        self._inner_shape = inner
        for partition, below in zip(partitions, (*partitions[1:], None), strict=False):
            nrows = sizes.with_rank_at_least(1)[0] if below is None else below.static_nrows
            merge_dims(partition.static_nvals, nrows, "A partition's values and the rows below,")
            if validate:
                nvals, found = partition.nvals(), inner[0] if below is None else below.nrows()
                require(nvals == found, "A partition has", nvals, "values, for", found, "rows")

    @classmethod
    def from_lengths(
        cls, lengths: Sequence[Any], num_row_partitions: int | None = None, dtype: Any = int64
    ) -> Self:
        """From an int for each uniform axis, and a tuple of row lengths for each ragged one."""
        if not all(isinstance(size, int | tuple) for size in lengths):
            raise ValueError(f"lengths must be ints and tuples of ints, not {lengths!r}.")
        needed = max((axis for axis, x in enumerate(lengths) if isinstance(x, tuple)), default=None)
        depth = (needed or 0) if num_row_partitions is None else num_row_partitions
        if not (needed or 0) <= depth < max(len(lengths), 1) or isinstance([*lengths, 0][0], tuple):
            raise ValueError(f"The lengths {lengths} cannot have {depth} row partitions.")
        partitions, inner = [], list(lengths)
        for _ in range(depth):
            nrows, size, *rest = inner
            if isinstance(size, int):
                partitions.append(RowPartition.from_uniform_row_length(size, nrows=nrows))
            elif len(size) == nrows:
                partitions.append(RowPartition.from_row_lengths(size))
            else:
                raise ValueError(f"The lengths {size} are not those of {nrows} rows.")
            inner = [nrows * size if isinstance(size, int) else sum(size), *rest]
        return cls(partitions, inner, dtype)

    @classmethod
    def from_row_partitions(cls, row_partitions: Sequence[RowPartition], dtype: Any = None) -> Self:
        """The shape of a ragged tensor whose flat values are a vector."""
        if not row_partitions:
            raise ValueError("There must be at least one partition.")
        return cls(row_partitions, [row_partitions[-1].nvals()], dtype)

    @classmethod
    def from_tensor(cls, t: Any, dtype: Any = None) -> Self:
        """The shape of a dense or ragged tensor."""
        t = as_tensor_or_ragged(t)
        own = splits_dtype(t) if isinstance(t, RaggedTensor) else dtypes.int32
        return cls(partitions_of(t), emit.Shape(flat_values_of(t), out_type=dtype or own), dtype)

    @property
    def row_partitions(self) -> tuple[RowPartition, ...]:
        return self._row_partitions

    @property
    def num_row_partitions(self) -> int:
        return len(self._row_partitions)

    @property
    def inner_shape(self) -> Tensor:
        return self._inner_shape

    @property
    def dtype(self) -> DType:
        return self._inner_shape.dtype

    @property
    def inner_rank(self) -> int | None:
        return self._inner_shape.shape[0]

    @property
    def rank(self) -> int | None:
        return self._type_spec.rank

    def with_dtype(self, dtype: Any) -> DynamicRaggedShape:
        """The same shape in int32 or int64."""
        return DynamicRaggedShape(self._row_partitions, self._inner_shape, dtype)

    def is_uniform(self, axis: int) -> bool:
        """Whether all rows along this axis are sure to have one length."""
        if not 0 <= axis < (math.inf if self.rank is None else self.rank):
            raise IndexError(f"Axis {axis} is out of range for rank {self.rank}.")
        return (
            not 0 < axis <= self.num_row_partitions or self._row_partitions[axis - 1].is_uniform()
        )

    def static_lengths(self, ragged_lengths: bool = True) -> list[Any]:
        """What `from_lengths` takes, with None for what is unknown and `...` for unknown axes."""
        inner = self._inner_shape.type.as_shape()
        sizes: list[Any] = inner.as_list() if inner else [...]
        if not self._row_partitions:
            return sizes

        def lengths(partition: RowPartition) -> Any:
            if partition.is_uniform() or not ragged_lengths:
                return partition.static_uniform_row_length
            known = get_static_value(partition.row_lengths())
            return None if known is None else tuple(known.tolist())

        nrows = self._row_partitions[0].static_nrows
        return [nrows, *map(lengths, self._row_partitions), *sizes[1 if inner else 0 :]]

    def __getitem__(self, index: int | slice) -> Any:
        """The size of a uniform axis, or the shape that some axes make."""
        if isinstance(index, slice):
            return self._sliced(index)
        if not isinstance(index, int):
            raise TypeError(f"An index of a shape must be an int or a slice, not {index!r}.")
        axis, depth = index + self._known_rank if index < 0 else index, self.num_row_partitions
        if not self.is_uniform(axis):
            raise ValueError(f"Axis {axis} is ragged, so it has no one size.")
        if axis > depth or not depth:
            return self._inner_shape[axis - depth]
        partitions = self._row_partitions
        return partitions[axis - 1].uniform_row_length() if axis else partitions[0].nrows()

    @property
    def _known_rank(self) -> int:
        return known_rank(Shape.unknown(self.rank), "a shape")

    def _sliced(self, key: slice) -> DynamicRaggedShape:
        start, stop, step = key.indices(self._known_rank)
        if step != 1:
            raise IndexError("A slice of a shape cannot have a step.")
        partitions, depth = self._row_partitions, self.num_row_partitions
        if start == 0 and stop > depth:
            return DynamicRaggedShape(partitions, self._inner_shape[: stop - depth])
        if start == 0 and stop > 1:
            return DynamicRaggedShape.from_row_partitions(partitions[: stop - 1])
        return DynamicRaggedShape([], [self[axis] for axis in range(start, stop)], self.dtype)

    def _filled(self, value: Any) -> Any:
        return RaggedTensor._nested(emit.Fill(self._inner_shape, value), *self._row_partitions)

    @property
    def _type_spec(self) -> DynamicRaggedShapeSpec:
        return DynamicRaggedShapeSpec.from_value(self)

    def _with_components(self, components: Sequence[Any]) -> DynamicRaggedShape:
        return DynamicRaggedShape(components[:-1], components[-1])

    def __repr__(self) -> str:
        lengths = str(self.static_lengths()).replace("Ellipsis", "...")
        return (
            f"<DynamicRaggedShape lengths={lengths} num_row_partitions={self.num_row_partitions}>"
        )
