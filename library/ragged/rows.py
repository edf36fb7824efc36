"""What a ragged tensor is made of, apart from the operations that `tensor.py` adds to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import DType, as_dtype, int64
from ...graph.shapes import Shape
from ..core.casts import cast
from ..core.tensors import is_tensor
from .partition import RowPartition
from .sizes import Size, flattened, positive_axis, require, size_of, tensor_of


class PartitionedValues(Composite):
    """Values, dense or ragged, and the partition that divides them into rows."""

    _is_tensor_like = True

    def __init__(self, values: Any, row_partition: RowPartition, internal: bool = False) -> None:
        if not internal:
            raise ValueError(
                "Make a RaggedTensor with fg.ragged.constant, or with a method such as "
                "RaggedTensor.from_row_lengths."
            )
        values.shape.with_rank_at_least(1)
        if isinstance(values, PartitionedValues):
            splits_dtype(values, row_partition)
        self._values, self._row_partition = values, row_partition

    @classmethod
    def _nested(cls, values: Any, *partitions: RowPartition) -> Any:
        """The values within these partitions, the outermost first. Nothing is checked."""
        for partition in reversed(partitions):
            values = cls(values, partition, internal=True)
        return values

    @classmethod
    def _partitioned(
        cls, values: Any, make: Callable[..., RowPartition], *arguments: Any, validate: bool
    ) -> Self:
        values = as_tensor_or_ragged(values)
        partition = make(*arguments, validate=validate, dtype_hint=splits_dtype(values))
        result = cls(values, partition, internal=True)
        values.shape[:1].assert_is_compatible_with([partition.static_nvals])
        if validate:
            wanted, found = partition.nvals(), count_rows(values, partition.dtype)
            require(wanted == found, "The rows hold", wanted, "values, but there are", found)
        return result

    @classmethod
    def from_value_rowids(
        cls,
        values: Any,
        value_rowids: Any,
        nrows: Any = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Self:
        """From the row of each value. `nrows` allows for empty rows at the end."""
        make = RowPartition.from_value_rowids
        return cls._partitioned(values, make, value_rowids, nrows, validate=validate)

    @classmethod
    def from_row_splits(
        cls, values: Any, row_splits: Any, name: str | None = None, validate: bool = True
    ) -> Self:
        """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`."""
        return cls._partitioned(values, RowPartition.from_row_splits, row_splits, validate=validate)

    @classmethod
    def from_row_lengths(
        cls, values: Any, row_lengths: Any, name: str | None = None, validate: bool = True
    ) -> Self:
        """From the length of each row."""
        make = RowPartition.from_row_lengths
        return cls._partitioned(values, make, row_lengths, validate=validate)

    @classmethod
    def from_row_starts(
        cls, values: Any, row_starts: Any, name: str | None = None, validate: bool = True
    ) -> Self:
        """From where each row starts."""
        values, make = as_tensor_or_ragged(values), RowPartition.from_row_starts
        return cls._partitioned(values, make, row_starts, count_rows(values), validate=validate)

    @classmethod
    def from_row_limits(
        cls, values: Any, row_limits: Any, name: str | None = None, validate: bool = True
    ) -> Self:
        """From where each row ends."""
        return cls._partitioned(values, RowPartition.from_row_limits, row_limits, validate=validate)

    @classmethod
    def from_uniform_row_length(
        cls,
        values: Any,
        uniform_row_length: Any,
        nrows: Any = None,
        validate: bool = True,
        name: str | None = None,
    ) -> Self:
        """With one length for all rows, which becomes part of the shape."""
        values, make = as_tensor_or_ragged(values), RowPartition.from_uniform_row_length
        length = convert_to_tensor(uniform_row_length, dtype_hint=splits_dtype(values))
        nvals = count_rows(values, length.dtype)
        return cls._partitioned(values, make, length, nvals, nrows, validate=validate)

    @classmethod
    def _from_each(
        cls, make: Callable[..., Self], values: Any, *columns: Any, validate: bool
    ) -> Self:
        if any(map(is_tensor, columns)):
            raise TypeError("Nested partitions must be a list of tensors, not one tensor.")
        if len(set(map(len, columns))) > 1:
            raise ValueError("nested_nrows and nested_value_rowids must be equally long.")
        for arguments in reversed(list(zip(*columns, strict=True))):
            values = make(values, *arguments, validate=validate)
        return values  # type: ignore[no-any-return]

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: Any,
        nested_value_rowids: Sequence[Any],
        nested_nrows: Sequence[Any] | None = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Self:
        """`from_value_rowids` for each ragged axis, the outermost first."""
        columns = [nested_value_rowids, *([] if nested_nrows is None else [nested_nrows])]
        return cls._from_each(cls.from_value_rowids, flat_values, *columns, validate=validate)

    @classmethod
    def from_nested_row_splits(
        cls,
        flat_values: Any,
        nested_row_splits: Sequence[Any],
        name: str | None = None,
        validate: bool = True,
    ) -> Self:
        """`from_row_splits` for each ragged axis, the outermost first."""
        make = cls.from_row_splits
        return cls._from_each(make, flat_values, nested_row_splits, validate=validate)

    @classmethod
    def from_nested_row_lengths(
        cls,
        flat_values: Any,
        nested_row_lengths: Sequence[Any],
        name: str | None = None,
        validate: bool = True,
    ) -> Self:
        """`from_row_lengths` for each ragged axis, the outermost first."""
        make = cls.from_row_lengths
        return cls._from_each(make, flat_values, nested_row_lengths, validate=validate)

    @property
    def dtype(self) -> DType:
        return self._values.dtype  # type: ignore[no-any-return]

    @property
    def shape(self) -> Shape:
        """The static shape, with None for each ragged axis."""
        partition = self._row_partition
        outer = Shape([partition.static_nrows, partition.static_uniform_row_length])
        return outer.concatenate(self._values.shape[1:])

    def get_shape(self) -> Shape:
        """The same as `shape`."""
        return self.shape

    @property
    def values(self) -> Any:
        """The rows, end to end."""
        return self._values

    @property
    def flat_values(self) -> Tensor:
        """The innermost values, which are dense."""
        return flat_values_of(self._values)  # type: ignore[no-any-return]

    @property
    def ragged_rank(self) -> int:
        """The number of partitions."""
        return len(partitions_of(self))

    @property
    def row_splits(self) -> Tensor:
        return self._row_partition.row_splits()

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        return tuple(partition.row_splits() for partition in partitions_of(self))

    @property
    def uniform_row_length(self) -> Tensor | None:
        return self._row_partition.uniform_row_length()

    def nrows(self, out_type: Any = None, name: str | None = None) -> Tensor:
        """The number of rows, by default in the dtype of the row splits."""
        return tensor_of(self._row_partition._nrows, as_dtype(out_type or splits_dtype(self)))

    def row_starts(self, name: str | None = None) -> Tensor:
        """Where each row starts in `values`."""
        return self._row_partition.row_starts()

    def row_limits(self, name: str | None = None) -> Tensor:
        """Where each row ends in `values`."""
        return self._row_partition.row_limits()

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        """The lengths along an axis, in the shape of the axes before it."""
        axis, dtype = positive_axis(axis, self.shape.rank), splits_dtype(self)
        if axis < 2:
            return self._row_partition.row_lengths() if axis else self.nrows()
        if isinstance(self._values, PartitionedValues):
            return self.with_values(self._values.row_lengths(axis - 1))
        sizes = emit.Shape(self._values, out_type=dtype)
        return self.with_values(emit.Fill(sizes[: axis - 1], sizes[axis - 1]))

    def nested_row_lengths(self, name: str | None = None) -> tuple[Tensor, ...]:
        """The row lengths of each partition, the outermost first."""
        return tuple(partition.row_lengths() for partition in partitions_of(self))

    def value_rowids(self, name: str | None = None) -> Tensor:
        """The row of each of `values`."""
        partition = self._row_partition
        if partition._rowids is not None:
            return partition._rowids
        # Unlike the last split, the number of values is known to the compiler.
        return partition._rowids_for(count_rows(self._values, partition.dtype))

    def nested_value_rowids(self, name: str | None = None) -> tuple[Tensor, ...]:
        """The row ids of each partition, the outermost first."""
        is_last = not isinstance(self._values, PartitionedValues)
        return self.value_rowids(), *(() if is_last else self._values.nested_value_rowids())

    def bounding_shape(
        self, axis: Any = None, name: str | None = None, out_type: Any = None
    ) -> Tensor:
        """The smallest dense shape that holds it, or that shape's sizes along `axis`."""
        longest = [emit.Maximum(emit.Max(x, 0), 0) for x in self.nested_row_lengths()]
        inner = emit.Shape(self.flat_values, out_type=splits_dtype(self))[1:]
        sizes = emit.ConcatV2([emit.Pack([self.nrows(), *longest]), inner], 0)
        sizes = cast(sizes, out_type or sizes.dtype)
        return sizes if axis is None else emit.GatherV2(sizes, axis, 0)

    def with_values(self, new_values: Any) -> Self:
        """The same rows, of other values."""
        values = as_tensor_or_ragged(new_values)
        self._values.shape[:1].assert_is_compatible_with(values.shape[:1])
        return type(self)(values, self._row_partition, internal=True)

    def with_flat_values(self, new_values: Any) -> Self:
        """The same partitions, of other innermost values."""
        if isinstance(self._values, PartitionedValues):
            new_values = self._values.with_flat_values(new_values)
        return self.with_values(new_values)

    def with_row_splits_dtype(self, dtype: Any) -> Self:
        """The same tensor with int32 or int64 partitions."""
        partitions = [partition.with_dtype(dtype) for partition in partitions_of(self)]
        return self._nested(self.flat_values, *partitions)  # type: ignore[no-any-return]

    @classmethod
    def _deepened(cls, x: Any, ragged_rank: int, dtype: DType) -> Any:
        """`x`, dense or ragged, with uniform partitions for dense axes until it has so many."""
        partitions, flat = list(partitions_of(x)), flat_values_of(x)
        if (missing := ragged_rank - len(partitions)) <= 0:
            return x
        flat.shape.with_rank_at_least(missing + 1)
        nrows = size_of(flat, 0, dtype)
        for axis in range(1, missing + 1):
            length = size_of(flat, axis, dtype)
            partitions.append(RowPartition._uniform(length, nrows, dtype))
            nrows = nrows * length
        return cls._nested(flattened(flat, missing + 1, dtype), *partitions)


def as_tensor_or_ragged(value: Any, dtype_hint: Any = None) -> Any:
    """A ragged tensor as it is, and anything else as a dense one."""
    if isinstance(value, PartitionedValues):
        return value
    return convert_to_tensor(value, dtype_hint=dtype_hint)


def partitions_of(x: Any) -> tuple[RowPartition, ...]:
    """The outermost first. A dense tensor has none."""
    return (x._row_partition, *partitions_of(x._values)) if isinstance(x, PartitionedValues) else ()


def flat_values_of(x: Any) -> Any:
    return x.flat_values if isinstance(x, PartitionedValues) else x


def count_rows(x: Any, dtype: DType = int64) -> Size:
    if not isinstance(x, PartitionedValues):
        x.shape.with_rank_at_least(1)
        return size_of(x, 0, dtype)
    count = x._row_partition._nrows
    return count if isinstance(count, int) else cast(count, dtype)


def splits_dtype(*values: Any) -> DType:
    """The dtype that the partitions of any ragged ones among these must share."""
    parts = [x._row_partition if isinstance(x, PartitionedValues) else x for x in values]
    found = {x.dtype for x in parts if isinstance(x, RowPartition)}
    if len(found) > 1:
        raise ValueError(
            "Some row splits are int32 and others int64. Convert with with_row_splits_dtype()."
        )
    return found.pop() if found else int64
