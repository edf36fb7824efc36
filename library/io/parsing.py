"""Parses serialized examples into dense, sparse and ragged tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import int64, string
from ...graph.shapes import SCALAR, Shape
from ..core.asserts import Assert
from ..core.casts import cast
from ..ragged.tensor import RaggedTensor
from ..sparse.tensor import SparseTensor
from .feature_keys import FeatureKeys, index_keys
from .features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)

Features = Mapping[str, Any]
Parsed = dict[str, Any]

_IN_CONTEXTS = (FixedLenFeature, VarLenFeature, RaggedFeature)
_IN_SEQUENCES = (FixedLenSequenceFeature, VarLenFeature, RaggedFeature)
_IN_EXAMPLES = (*_IN_CONTEXTS, FixedLenSequenceFeature, SparseFeature)
_STEPS = Shape([None])
_FACTORIES: dict[type, Any] = {
    RaggedFeature.RowSplits: RaggedTensor.from_row_splits,
    RaggedFeature.RowLengths: RaggedTensor.from_row_lengths,
    RaggedFeature.RowStarts: RaggedTensor.from_row_starts,
    RaggedFeature.RowLimits: RaggedTensor.from_row_limits,
    RaggedFeature.ValueRowIds: RaggedTensor.from_value_rowids,
}


def parse_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None
) -> Parsed:
    """The features of a vector of serialized Examples, or of one. Errors use `example_names`."""
    if not features:
        raise ValueError("features must describe at least one feature.")
    keys = FeatureKeys(features, _IN_EXAMPLES)
    for key, feature in features.items():
        if isinstance(feature, FixedLenSequenceFeature) and not feature.allow_missing:
            raise ValueError(f"In an Example, the sequence {key!r} needs allow_missing=True.")
    serialized = convert_to_tensor(serialized, string)
    outputs = emit.several.ParseExampleV2(
        serialized,
        [] if example_names is None else example_names,
        keys.sparse,
        keys.dense,
        keys.ragged,
        keys.defaults(),
        num_sparse=len(keys.sparse),
        sparse_types=keys.dtypes(keys.sparse),
        ragged_value_types=keys.dtypes(keys.ragged),
        ragged_split_types=keys.splits_dtypes(),
        dense_shapes=keys.shapes(_STEPS),
        name=name,
    )
    return _assembled(keys, serialized, *outputs)


def parse_single_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None
) -> Parsed:
    """The features of one serialized Example, with no batch axis."""
    return parse_example(_scalar(serialized), features, example_names, name)


def parse_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed, Parsed]:
    """The context and the sequences of SequenceExamples, and the lengths of the dense sequences."""
    if not (context_features or sequence_features):
        raise ValueError("context_features or sequence_features must describe some feature.")
    context = FeatureKeys(context_features, _IN_CONTEXTS)
    lists = FeatureKeys(sequence_features, _IN_SEQUENCES)
    for key in lists.dense:
        if lists.features[key].default_value is not None:
            raise ValueError(f"The sequence {key!r} is padded with zeros, and takes no default.")
    serialized = convert_to_tensor(serialized, string)
    outputs = emit.several.ParseSequenceExampleV2(
        serialized,
        [] if example_names is None else example_names,
        *(keys for part in (context, lists) for keys in (part.sparse, part.dense, part.ragged)),
        [bool(lists.features[key].allow_missing) for key in lists.dense],
        context.defaults(),
        Ncontext_sparse=len(context.sparse),
        context_sparse_types=context.dtypes(context.sparse),
        context_ragged_value_types=context.dtypes(context.ragged),
        context_ragged_split_types=context.splits_dtypes(),
        context_dense_shapes=context.shapes(SCALAR),
        Nfeature_list_sparse=len(lists.sparse),
        Nfeature_list_dense=len(lists.dense),
        feature_list_sparse_types=lists.dtypes(lists.sparse),
        feature_list_dense_types=lists.dtypes(lists.dense),
        feature_list_ragged_value_types=lists.dtypes(lists.ragged),
        feature_list_ragged_split_types=lists.splits_dtypes(),
        feature_list_dense_shapes=lists.shapes(SCALAR),
        name=name,
    )
    *sparse_and_dense, lengths, values, outer_splits, inner_splits = outputs[6:]
    steps = list(map(_rows, values, inner_splits))
    return (
        _assembled(context, serialized, *outputs[:6]),
        _assembled(lists, serialized, *sparse_and_dense, steps, outer_splits),
        dict(zip(lists.dense, lengths, strict=True)),
    )


def parse_single_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed]:
    """The context and the sequences of one SequenceExample, with no batch axis."""
    return parse_sequence_example(
        _scalar(serialized), context_features, sequence_features, example_name, name
    )[:2]


def _scalar(serialized: Any) -> Tensor:
    tensor = convert_to_tensor(serialized, string)
    if tensor.shape.rank:
        raise ValueError(
            f"serialized must be a scalar, but has shape {tensor.shape}. "
            "For a batch, use parse_example or parse_sequence_example."
        )
    return tensor if tensor.shape.rank == 0 else emit.EnsureShape(tensor, shape=SCALAR)


def _rows(values: Any, splits: Tensor) -> Any:
    return RaggedTensor.from_row_splits(values, splits, validate=False)


def _assembled(keys: FeatureKeys, serialized: Tensor, *outputs: Sequence[Any]) -> Parsed:
    """The features that the user described, from the op's outputs for the stored ones."""
    *sparse, dense, ragged, splits = outputs
    if ragged and serialized.shape.rank is None:
        raise ValueError("For a RaggedFeature, the rank of serialized must be known.")
    if serialized.shape.rank:
        ragged = list(map(_rows, ragged, splits))
    columns = [*map(SparseTensor, *sparse), *dense, *ragged]
    stored = dict(zip(keys.sparse + keys.dense + keys.ragged, columns, strict=True))
    parsed = {key: column for key, column in stored.items() if key in keys.features}
    for key, feature in keys.features.items():
        if isinstance(feature, SparseFeature):
            parsed[key] = _sparse_feature(key, feature, stored)
        elif isinstance(feature, RaggedFeature):
            parsed[key] = _ragged_feature(key, feature, stored)
    return parsed


def _require_equal(x: Tensor, y: Tensor, problem: str) -> None:
    x, y = emit.Reshape(x, [-1]), emit.Reshape(y, [-1])
    count = emit.Minimum(emit.Size(x), emit.Size(y))
    is_equal = emit.All(emit.Equal(x[:count], y[:count]), 0)
    Assert(is_equal & emit.Equal(emit.Size(x), emit.Size(y)), [problem])


def _sparse_feature(key: str, feature: SparseFeature, stored: Parsed) -> SparseTensor:
    values, axes = stored[feature.value_key], [stored[name] for name in index_keys(feature)]
    sizes = feature.size if isinstance(feature.size, list | tuple) else [feature.size]
    if len(sizes) != len(axes):
        raise ValueError(f"The feature {key!r} has {len(axes)} index keys but {len(sizes)} sizes.")
    for axis in axes:
        problem = f"An example has unequally many indices and values for the feature {key!r}."
        _require_equal(axis.indices, values.indices, problem)
    # The last axis of a stored feature only counts its values.
    indices = emit.ConcatV2([values.indices[:, :-1], *(x.values[:, None] for x in axes)], 1)
    shape = emit.ConcatV2([values.dense_shape[:-1], emit.Pack([cast(x, int64) for x in sizes])], 0)
    entries = values.values
    if not feature.already_sorted:
        indices, entries = emit.several.SparseReorder(indices, entries, shape)
    return SparseTensor(indices, entries, shape)


def _ragged_feature(key: str, feature: RaggedFeature, stored: Parsed) -> Any:
    values = stored[feature.value_key or key]
    depth = values.ragged_rank if isinstance(values, RaggedTensor) else 0
    for partition in reversed(feature.partitions):
        is_uniform = isinstance(partition, RaggedFeature.UniformRowLength)
        by = partition.length if is_uniform else stored[partition.key]
        values = _Partitioner(key, feature, type(partition))(values, by, depth)
    return values


class _Partitioner:
    """Adds an axis to a ragged feature, by one kind of partition."""

    def __init__(self, key: str, feature: RaggedFeature, kind: type) -> None:
        self._kind, self._dtype, self._validate = kind, feature.row_splits_dtype, feature.validate
        self._is_uniform = kind is RaggedFeature.UniformRowLength
        self._problem = f"The values of the feature {key!r} do not line up with its partition."

    def __call__(self, values: Any, by: Any, depth: int) -> Any:
        """The first `depth` axes are of examples or steps, each with a partition of its own."""
        if depth == 0:
            return self._partitioned(values, by, self._kind)
        if depth == 2:
            if not self._is_uniform:
                self._check(values.row_splits, by.row_splits)
            return values.with_values(self(values.values, getattr(by, "values", by), 1))
        kind, joined, splits = self._joined(values.row_splits, by)
        rows = self._partitioned(values.values, joined, kind)
        if self._validate:
            reached = splits * by if self._is_uniform else emit.GatherV2(rows.row_splits, splits, 0)
            self._check(reached, values.row_splits)
        return _rows(rows, splits)

    def _check(self, x: Tensor, y: Tensor) -> None:
        if self._validate:
            _require_equal(x, y, self._problem)

    def _partitioned(self, values: Any, by: Any, kind: type) -> Any:
        if not self._is_uniform:
            return _FACTORIES[kind](values, cast(by, self._dtype), validate=self._validate)
        if isinstance(values, RaggedTensor):
            length = convert_to_tensor(by, self._dtype)
            return RaggedTensor.from_uniform_row_length(values, length, validate=self._validate)
        return emit.Reshape(values, [-1, by, *values.shape[1:]])

    def _joined(self, starts: Tensor, by: Any) -> tuple[type, Any, Tensor]:
        """The examples' partitions as one of some kind, and the splits of its rows by example."""
        kind = self._kind
        if self._is_uniform:
            return kind, by, starts // by
        if kind is RaggedFeature.RowLengths:
            return kind, by.values, by.row_splits
        if kind is RaggedFeature.RowSplits:
            kind, by = RaggedFeature.RowLimits, by[:, 1:]
        numbers, examples, splits = cast(by.values, self._dtype), by.value_rowids(), by.row_splits
        if kind is RaggedFeature.ValueRowIds:
            counts = emit.Maximum(emit.UnsortedSegmentMax(numbers + 1, examples, by.nrows()), 0)
            starts = splits = emit.Pad(emit.Cumsum(counts, 0), [[1, 0]])
        return kind, numbers + emit.GatherV2(starts, examples, 0), splits
