"""Descriptions of the features that `parse_example` and its relatives are to read."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from ...graph.dtypes import INDICES, as_dtype, int32
from ...graph.shapes import Shape
from ...ops.parsing.features import FEATURE_TYPES


class FixedLenFeature(NamedTuple):
    """A dense feature of one shape. With no default, every example must have it."""

    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(
    collections.namedtuple("FixedLenSequenceFeature", "shape dtype allow_missing default_value")
):
    """Any number of steps of one shape, which a batch pads to the longest."""

    def __new__(
        cls, shape: Any, dtype: Any, allow_missing: bool = False, default_value: Any = None
    ) -> Self:
        if (dims := Shape(shape).dims) is None or 0 in dims:
            raise ValueError(f"A step needs a shape of positive sizes, not {shape}.")
        return super().__new__(cls, shape, dtype, allow_missing, default_value)


class VarLenFeature(NamedTuple):
    """Any number of values, as a SparseTensor."""

    dtype: Any


class SparseFeature(NamedTuple):
    """A SparseTensor of `size`, whose values and indices are features of their own.

    For several axes, `index_key` and `size` are lists.
    """

    index_key: Any
    value_key: Any
    dtype: Any
    size: Any
    already_sorted: bool = False


class RaggedFeature(
    collections.namedtuple("RaggedFeature", "dtype value_key partitions row_splits_dtype validate")
):
    """Any number of values, as a RaggedTensor. Each partition adds an axis, the outermost first."""

    class RowSplits(NamedTuple):
        """The feature that says where each row starts, and the last one ends."""

        key: str

    class RowLengths(NamedTuple):
        """The feature that says how long each row is."""

        key: str

    class RowStarts(NamedTuple):
        """The feature that says where each row starts."""

        key: str

    class RowLimits(NamedTuple):
        """The feature that says where each row ends."""

        key: str

    class ValueRowIds(NamedTuple):
        """The feature that says which row each value is in."""

        key: str

    class UniformRowLength(NamedTuple):
        """The length that all rows have."""

        length: int

    def __new__(
        cls,
        dtype: Any,
        value_key: str | None = None,
        partitions: Sequence[Any] = (),
        row_splits_dtype: Any = int32,
        validate: bool = False,
    ) -> Self:
        if value_key is not None and not (isinstance(value_key, str) and value_key):
            raise ValueError(f"value_key must be the name of a feature, not {value_key!r}.")
        if (dtype := as_dtype(dtype)) not in FEATURE_TYPES:
            raise ValueError(f"A feature is float32, int64 or string, not {dtype.name}.")
        if (row_splits_dtype := as_dtype(row_splits_dtype)) not in INDICES:
            raise ValueError(f"Row splits are int32 or int64, not {row_splits_dtype.name}.")
        kinds = cls.RowSplits, cls.RowLengths, cls.RowStarts, cls.RowLimits, cls.ValueRowIds
        if not isinstance(partitions, list | tuple) or not all(
            isinstance(partition, (*kinds, cls.UniformRowLength)) for partition in partitions
        ):
            raise TypeError(
                f"partitions must be a list of such as RaggedFeature.RowSplits, not {partitions!r}."
            )
        if not isinstance(validate, bool):
            raise TypeError(f"validate must be True or False, not {validate!r}.")
        return super().__new__(cls, dtype, value_key, tuple(partitions), row_splits_dtype, validate)
