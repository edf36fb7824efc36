"""Lookup tables that are filled from datasets."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import EagerTensor, Tensor
from ...graph import dtypes
from ...graph.errors import UnimplementedError
from ..lookup.initializers import TableInitializer
from ..lookup.tables import StaticHashTable, StaticVocabularyTable
from .dataset import Dataset
from .experimental import assert_cardinality


class HasherSpec(NamedTuple):
    hasher: str
    key: Any


_FAST_HASH = HasherSpec("fasthash", None)


class DatasetInitializer(TableInitializer):
    """Entries from a dataset of pairs of scalars."""

    def __init__(self, dataset: Dataset) -> None:
        spec = dataset.element_spec
        is_pair = isinstance(spec, tuple) and len(spec) == 2
        if not (is_pair and all(isinstance(x, TensorSpec) and not x.shape.rank for x in spec)):
            raise ValueError(f"A table needs pairs of a scalar key and value, not {spec!r}.")
        super().__init__(spec[0].dtype, spec[1].dtype)
        self.dataset = dataset
        self._is_symbolic = not isinstance(dataset._variant_tensor, EagerTensor)

    def _fill(self, handle: Tensor) -> None:
        empty = tuple(convert_to_tensor([], x) for x in (self.key_dtype, self.value_dtype))
        whole = self.dataset.batch(dtypes.int64.max).concatenate(Dataset.from_tensors(empty))
        emit.LookupTableImportV2(handle, *whole.take(1).get_single_element())


def table_from_dataset(
    dataset: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: Any = None,
    default_value: Any = None,
    hasher_spec: Any = _FAST_HASH,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
) -> Any:
    """A table of a dataset's pairs, or of its first `vocab_size`."""
    if num_oov_buckets < 0 or (isinstance(vocab_size, int) and vocab_size < 1):
        raise ValueError("num_oov_buckets must not be negative, and vocab_size must be positive.")
    if hasher_spec != _FAST_HASH:
        raise UnimplementedError("Unknown keys are hashed only with the default hasher_spec.")
    if vocab_size is not None:
        count = emit.Cast(vocab_size, DstT=dtypes.int64)
        dataset = dataset.take(count).apply(assert_cardinality(count))
    initializer = DatasetInitializer(dataset)
    if default_value is None and initializer.value_dtype in (dtypes.string, dtypes.bool):
        raise ValueError(f"A table of {initializer.value_dtype.name} needs a default_value.")
    if num_oov_buckets:
        return StaticVocabularyTable(initializer, num_oov_buckets, key_dtype, name)
    return StaticHashTable(initializer, -1 if default_value is None else default_value, name)


def index_table_from_dataset(
    dataset: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: Any = None,
    default_value: Any = -1,
    hasher_spec: Any = _FAST_HASH,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
) -> Any:
    """A table from each element of a dataset to its position."""
    pairs = dataset.enumerate().map(lambda position, key: (key, position))
    options = num_oov_buckets, vocab_size, default_value, hasher_spec, key_dtype, name
    return table_from_dataset(pairs, *options)
