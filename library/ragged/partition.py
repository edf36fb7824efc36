"""RowPartition: how a sequence of values is divided into rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.composite.type_spec import TypeSpec
from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import INDICES, DType, as_dtype, int64
from ...graph.shapes import Dim, Shape, merge_dims
from ..core.casts import cast
from ..core.tensors import is_tensor
from .sizes import Size, arange, require, size_of, splits_of, static, tensor_of


def index_dtype(dtype: Any) -> DType:
    if (dtype := as_dtype(dtype)) not in INDICES:
        raise ValueError(f"Rows are partitioned with int32 or int64, not {dtype.name}.")
    return dtype  # type: ignore[no-any-return]


def _indices(value: Any, rank: int, dtype: Any, dtype_hint: Any) -> Tensor:
    """Tensors and arrays keep their dtype, and Python values are int64 by default."""
    is_typed = isinstance(value, np.ndarray) and value.size and value.dtype != np.int64
    keeps = is_typed and (value.dtype == np.int32 or value.dtype.kind not in "iu")
    tensor = convert_to_tensor(value, dtype, None if keeps else dtype_hint or int64)
    index_dtype(tensor.dtype)
    tensor.shape.assert_has_rank(rank)
    return tensor if tensor.shape else emit.EnsureShape(tensor, shape=Shape.unknown(rank))


def _wanted(validate: Any) -> bool:
    if not isinstance(validate, bool):
        raise TypeError(f"validate must be True or False, not {validate!r}.")
    return validate


def _require_splits(splits: Tensor, claim: str, shown: Tensor) -> None:
    first = emit.ConcatV2([splits, [-1]], 0)[:1]
    require(emit.ConcatV2([first == 0, splits[1:] >= splits[:-1]], 0), f"{claim}, but are", shown)


class RowPartition(Composite):
    """Divides values into rows: row `i` has those from `row_splits[i]` up to `row_splits[i + 1]`.

    Make one with a `from_*` method. Unless `validate` is False, these check their arguments.
    """

    def __init__(
        self, row_splits: Tensor, *, length: Size | None = None, rowids: Tensor | None = None
    ) -> None:
        self._splits = row_splits
        # The length of every row, if the partition is uniform.
        self._length = length
        # Kept only if they were given. One computed later might belong to a trace.
        self._rowids = rowids

    @classmethod
    def from_row_splits(
        cls, row_splits: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> Self:
        """From where each row starts, and where the last one ends."""
        splits = _indices(row_splits, 1, dtype, dtype_hint)
        if splits.shape[0] == 0:
            raise ValueError("row_splits may not be empty: for no rows, it is [0].")
        if _wanted(validate):
            _require_splits(splits, "row_splits must start at 0 and be sorted", splits)
        return cls(splits)

    @classmethod
    def from_row_lengths(
        cls, row_lengths: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> Self:
        """From the length of each row."""
        lengths = _indices(row_lengths, 1, dtype, dtype_hint)
        if _wanted(validate):
            require(lengths >= 0, "row_lengths must not be negative, but are", lengths)
        return cls(splits_of(lengths))

    @classmethod
    def from_row_starts(
        cls,
        row_starts: Any,
        nvals: Any,
        validate: bool = True,
        dtype: Any = None,
        dtype_hint: Any = None,
    ) -> Self:
        """From where each row starts, and the number of values."""
        starts = _indices(row_starts, 1, dtype, dtype_hint)
        splits = emit.ConcatV2([starts, [cast(nvals, starts.dtype)]], 0)
        if _wanted(validate):
            claim = "row_starts must start at 0, be sorted, and not pass the last value"
            _require_splits(splits, claim, starts)
        return cls(splits)

    @classmethod
    def from_row_limits(
        cls, row_limits: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> Self:
        """From where each row ends."""
        limits = _indices(row_limits, 1, dtype, dtype_hint)
        splits = emit.ConcatV2([[0], limits], 0)
        if _wanted(validate):
            _require_splits(splits, "row_limits must be sorted and not negative", limits)
        return cls(splits)

    @classmethod
    def from_value_rowids(
        cls,
        value_rowids: Any,
        nrows: Any = None,
        validate: bool = True,
        dtype: Any = None,
        dtype_hint: Any = None,
    ) -> Self:
        """From the row of each value. `nrows` allows for empty rows at the end."""
        rowids = _indices(value_rowids, 1, dtype, dtype_hint)
        needed = emit.ConcatV2([[-1], rowids], 0)[-1] + 1
        count = needed if nrows is None else _indices(nrows, 0, rowids.dtype, None)
        stated = None if nrows is None else static(count)
        if stated is not None and stated < max(static(needed) or 0, 0):
            raise ValueError(f"nrows must exceed every row id and not be negative, not {stated}.")
        if _wanted(validate):
            bounded = emit.ConcatV2([[0], rowids, [emit.Maximum(count - 1, 0)]], 0)
            claim = "value_rowids must be sorted, at least 0 and less than nrows, but are"
            require((bounded[1:] >= bounded[:-1]) & (needed <= count), claim, rowids)
        lengths = emit.UnsortedSegmentSum(emit.OnesLike(rowids), rowids, count)
        return cls(splits_of(lengths), rowids=rowids)

    @classmethod
    def from_uniform_row_length(
        cls,
        uniform_row_length: Any,
        nvals: Any = None,
        nrows: Any = None,
        validate: bool = True,
        dtype: Any = None,
        dtype_hint: Any = None,
    ) -> Self:
        """From one length for all rows, and the number of values or of rows."""
        if nvals is None and nrows is None:
            raise ValueError("A uniform partition needs nvals or nrows.")
        given = uniform_row_length, nvals, nrows
        if dtype is not None:
            given = tuple(cast(x, dtype) if is_tensor(x) else x for x in given)  # type: ignore[assignment]
        dtype = dtype or next((x.dtype for x in given if is_tensor(x)), dtype_hint or int64)
        length = _indices(given[0], 0, dtype, None)
        nvals, nrows = (x if x is None else _indices(x, 0, dtype, None) for x in given[1:])
        if nrows is None:
            nrows = nvals // emit.Maximum(length, 1)
        if _wanted(validate):
            holds = (length >= 0) & (nrows >= 0) & (nvals is None or nrows * length == nvals)
            claim = "uniform_row_length and nrows must not be negative, and must multiply to nvals"
            if static(holds) == 0:
                found = [x if x is None else static(x) for x in (length, nrows, nvals)]
                raise ValueError(f"{claim}, but these three are {found}.")
            require(holds, f"{claim}, but are", length, nrows)
        return cls._uniform(length, nrows, length.dtype)

    @classmethod
    def _uniform(cls, length: Size, nrows: Size, dtype: DType) -> Self:
        known = static(length)
        return cls(arange(nrows + 1, dtype) * length, length=length if known is None else known)

    @property
    def dtype(self) -> DType:
        return self._splits.dtype

    def row_splits(self) -> Tensor:
        """Where each row starts, and where the last one ends."""
        return self._splits

    def row_starts(self) -> Tensor:
        """Where each row starts."""
        return self._splits[:-1]

    def row_limits(self) -> Tensor:
        """Where each row ends."""
        return self._splits[1:]

    def row_lengths(self) -> Tensor:
        """The length of each row."""
        return self.row_limits() - self.row_starts()

    def value_rowids(self) -> Tensor:
        """The row of each value."""
        return self._rowids_for(self.nvals()) if self._rowids is None else self._rowids

    def _rowids_for(self, nvals: Size) -> Tensor:
        """A value's row is the number of rows that have ended by its place."""
        limits = self.row_limits()
        ended = emit.UnsortedSegmentSum(emit.OnesLike(limits), limits, nvals + 1)
        return emit.Cumsum(ended[:-1], 0)

    def offsets_in_rows(self) -> Tensor:
        """The place of each value in its row."""
        return emit.several.RaggedRange(0, self.row_lengths(), 1)[1]  # type: ignore[no-any-return]

    def nrows(self) -> Tensor:
        """The number of rows."""
        return tensor_of(self._nrows, self.dtype)

    @property
    def _nrows(self) -> Size:
        return size_of(self._splits, 0, self.dtype) - 1

    def nvals(self) -> Tensor:
        """The number of values."""
        return self._splits[-1]

    def is_uniform(self) -> bool:
        """Whether it was made with one length for all rows."""
        return self._length is not None

    def uniform_row_length(self) -> Tensor | None:
        """The length of every row, or None unless it is uniform."""
        return None if self._length is None else tensor_of(self._length, self.dtype)

    @property
    def static_nrows(self) -> Dim:
        count = self._splits.shape[0]
        return None if count is None else count - 1

    @property
    def static_nvals(self) -> Dim:
        if self._rowids is not None:
            return self._rowids.shape[0]
        nrows, length = self.static_nrows, self.static_uniform_row_length
        return None if nrows is None or length is None else nrows * length

    @property
    def static_uniform_row_length(self) -> Dim:
        return self._length if isinstance(self._length, int) else None

    def with_dtype(self, dtype: Any) -> RowPartition:
        """The same partition in int32 or int64."""
        if (dtype := index_dtype(dtype)) is self.dtype:
            return self
        parts: Any = self._splits, self._length, self._rowids
        splits, length, rowids = (cast(x, dtype) if is_tensor(x) else x for x in parts)
        return RowPartition(splits, length=length, rowids=rowids)

    def _require_same(self, other: RowPartition) -> None:
        if self._splits is not other._splits:
            mine, theirs = self._splits, other._splits
            holds = emit.Equal(mine, theirs, incompatible_shape_error=False)
            claim = "The ragged tensors must have rows of the same lengths, but their splits are"
            require(holds & (self._nrows == other._nrows), claim, mine, "and", theirs)

    @property
    def _type_spec(self) -> RowPartitionSpec:
        return RowPartitionSpec.from_value(self)

    def __repr__(self) -> str:
        if self._length is None:
            return f"fg.RowPartition(row_splits={self._splits})"
        length = self.uniform_row_length()
        return f"fg.RowPartition(nrows={self.nrows()}, uniform_row_length={length})"


class RowPartitionSpec(TypeSpec):
    """Describes a RowPartition. Each of its three numbers may be None."""

    def __init__(
        self,
        nrows: Dim = None,
        nvals: Dim = None,
        uniform_row_length: Dim = None,
        dtype: Any = int64,
    ) -> None:
        length = uniform_row_length
        if nrows is None and length and nvals is not None:
            nrows = nvals // length
        if 0 in (nrows, length) or None not in (nrows, length):
            product = (nrows or 0) * (length or 0)
            nvals = merge_dims(nvals, product, "nvals and nrows * uniform_row_length,")
        self.nrows, self.nvals, self.uniform_row_length = nrows, nvals, length
        self.dtype = index_dtype(dtype)

    @classmethod
    def from_value(cls, value: RowPartition) -> Self:
        """The spec of this partition."""
        length = value.static_uniform_row_length
        return cls(value.static_nrows, value.static_nvals, length, value.dtype)

    @property
    def value_type(self) -> type:
        return RowPartition

    def with_dtype(self, dtype: Any) -> RowPartitionSpec:
        """The same spec for int32 or int64."""
        return RowPartitionSpec(self.nrows, self.nvals, self.uniform_row_length, dtype)

    def _serialize(self) -> tuple[Any, ...]:
        return *(Shape([x]) for x in (self.nrows, self.nvals, self.uniform_row_length)), self.dtype

    @classmethod
    def _deserialize(cls, serialization: Sequence[Any]) -> Self:
        nrows, nvals, length, dtype = serialization
        return cls(nrows[0], nvals[0], length[0], dtype)

    @property
    def _component_specs(self) -> TensorSpec:
        return TensorSpec([None if self.nrows is None else self.nrows + 1], self.dtype)

    def _to_components(self, value: RowPartition) -> Tensor:
        return value.row_splits()

    def _from_components(self, components: Any) -> RowPartition:
        return RowPartition(convert_to_tensor(components), length=self.uniform_row_length)

    def __repr__(self) -> str:
        return (
            f"RowPartitionSpec(nrows={self.nrows}, nvals={self.nvals}, "
            f"uniform_row_length={self.uniform_row_length}, dtype={self.dtype!r})"
        )
