"""The functions of `data.experimental` that are not older forms of a Dataset's methods."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.errors import FailedPreconditionError, OutOfRangeError, UnimplementedError
from ...tracing.autograph.runtime import converted
from ...tracing.core.context import executing_eagerly
from ..array.creation import zeros
from ..io import records
from ..io.parsing import parse_example
from .base import DatasetSpec, dataset_of, require_dataset
from .dataset import Dataset
from .elements import Layout, as_element, joined_spec, map_leaves, spec_of
from .functions import trace, trace_scalar, trace_with_state
from .handles import as_paths, call, scalar
from .readers import TFRecordDataset
from .stages import nesting, selection, sources
from .stages.base import Element, Stage
from .stages.descriptions import parts
from .stages.mapping import before_maps
from .stages.shuffling import Shuffle

Function = Callable[..., Any]
Transformation = Callable[[Dataset], Dataset]


class RandomDataset(Dataset):
    """`Dataset.random`."""

    def __init__(
        self,
        seed: Any = None,
        rerandomize_each_iteration: bool | None = None,
        name: str | None = None,
    ) -> None:
        vars(self).update(vars(Dataset.random(seed, rerandomize_each_iteration)))


def from_list(elements: Sequence[Any], name: str | None = None) -> Dataset:
    """A dataset of these elements, whose shapes may differ."""
    if not isinstance(elements, list) or not elements:
        raise ValueError("from_list needs a list with at least one element.")
    values = list(map(as_element, elements))
    layout = Layout(joined_spec(list(map(spec_of, values)), "The elements"))
    return dataset_of(layout.spec, sources.Listed, list(map(layout.encode, values)))


def to_variant(dataset: Dataset) -> Tensor:
    """The variant tensor that stands for a dataset."""
    return require_dataset(dataset)._variant_tensor


def from_variant(variant: Tensor, structure: Any) -> Dataset:
    """The inverse of `to_variant`, given the element spec."""
    return DatasetSpec(structure)._from_components(variant)  # type: ignore[no-any-return]


def get_structure(dataset_or_iterator: Any) -> Any:
    """Its `element_spec`."""
    if not hasattr(dataset_or_iterator, "element_spec"):
        raise TypeError(f"A dataset or an iterator is needed, not {dataset_or_iterator!r:.60}.")
    return dataset_or_iterator.element_spec


def at(dataset: Dataset, index: Any) -> Any:
    """The element at a position. Those before it are read too."""
    layout = Layout(dataset.element_spec)
    return layout.decode(call(_at, layout.flat_specs, to_variant(dataset), scalar(index, "index")))


def _at(stage: Stage, index: int) -> Element:
    if any(isinstance(part, Shuffle) for part in parts(stage)):
        raise stage.error("A shuffled dataset has no fixed positions.", UnimplementedError)
    if stage.cardinality() < 0:
        raise stage.error("`at` needs a dataset of known length.", FailedPreconditionError)
    if (element := before_maps(lambda x: selection.Skip(x, index), stage).open().next()) is None:
        raise Stage().error(f"Index {index} is not in [0, {stage.cardinality()}).", OutOfRangeError)
    return element


def assert_cardinality(expected_cardinality: Any) -> Transformation:
    """States a dataset's cardinality, and checks that as the elements are read."""
    count = scalar(expected_cardinality, "expected_cardinality")
    return lambda dataset: dataset._then(dataset.element_spec, selection.AssertCardinality, count)


def pad_to_cardinality(cardinality: Any, mask_key: str = "valid") -> Transformation:
    """Adds dicts of zeros to a dataset of dicts. `mask_key` is true in the real ones."""

    def pad(dataset: Dataset) -> Dataset:
        count, spec = dataset.cardinality(), dataset.element_spec
        if not isinstance(spec, Mapping) or (executing_eagerly() and not 0 <= count <= cardinality):
            raise ValueError(
                f"pad_to_cardinality needs dicts, and a known number of them up to {cardinality}. "
                f"{dataset} has the cardinality {count}."
            )
        filler = {**map_leaves(lambda x: zeros(x.shape, x.dtype), spec), mask_key: False}
        fillers = Dataset.from_tensors(filler).repeat(emit.Maximum(cardinality - count, 0))
        return dataset.map(lambda x: {**x, mask_key: True}).concatenate(fillers)

    return pad


class Reducer:
    """The three functions with which `group_by_reducer` folds each group."""

    def __init__(self, init_func: Function, reduce_func: Function, finalize_func: Function) -> None:
        self.init_func = init_func
        self.reduce_func = reduce_func
        self.finalize_func = finalize_func


def group_by_reducer(key_func: Function, reducer: Reducer) -> Transformation:
    """One element for each int64 key: the final state of folding the elements with that key."""

    def group(dataset: Dataset) -> Dataset:
        key = trace_scalar(key_func, dataset.element_spec, dtypes.int64, "key_func")
        initial = trace(reducer.init_func, key.result_spec)
        step, state = trace_with_state(
            reducer.reduce_func, initial.result_spec, dataset.element_spec
        )
        final = trace(reducer.finalize_func, state)
        return dataset._then(final.result_spec, nesting.GroupByReducer, key, initial, step, final)

    return group


def parse_example_dataset(
    features: Mapping[str, Any], num_parallel_calls: Any = 1, deterministic: bool | None = None
) -> Transformation:
    """Applies `io.parse_example` to a dataset of vectors of serialized examples."""
    if features is None:
        raise ValueError("parse_example_dataset needs features.")
    return lambda dataset: dataset.map(lambda batch: parse_example(batch, features))


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: Any,
    features: Mapping[str, Any],
    reader: Function | None = None,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    reader_num_threads: Any = None,
    parser_num_threads: Any = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Batches of parsed examples from files, as dicts or as pairs of a dict and the label."""
    if label_key and label_key not in features:
        raise ValueError(f"The label {label_key!r} is not one of the features, {list(features)}.")
    dataset = Dataset.list_files(file_pattern, shuffle, shuffle_seed).interleave(
        lambda path: converted(reader or TFRecordDataset)(path, *reader_args or ()),
        cycle_length=reader_num_threads or 1,
        num_parallel_calls=reader_num_threads,
    )
    if isinstance(dataset.element_spec, tuple):
        dataset = dataset.map(lambda key, record: record)
    if shuffle:
        dataset = dataset.shuffle(shuffle_buffer_size, shuffle_seed)
    batches = dataset.repeat(num_epochs).batch(batch_size, drop_final_batch or num_epochs is None)
    parsed = batches.apply(parse_example_dataset(features))
    if label_key:
        parsed = parsed.map(lambda found: (found, found.pop(label_key)))
    return parsed.prefetch(prefetch_buffer_size)


class TFRecordWriter:
    """Writes a dataset of scalar strings to a TFRecord file."""

    def __init__(self, filename: Any, compression_type: Any = None) -> None:
        self._filename = scalar(as_paths(filename), "filename", dtypes.string)
        self._kind = scalar(
            "" if compression_type is None else compression_type, "compression_type", dtypes.string
        )

    def write(self, dataset: Dataset) -> None:
        """Write every element, in place of what the file held."""
        spec = require_dataset(dataset).element_spec
        if not (
            isinstance(spec, TensorSpec) and spec.is_compatible_with(TensorSpec([], dtypes.string))
        ):
            raise TypeError(f"Only scalar strings can be written as records, not {spec!r}.")
        call(_write_records, [], to_variant(dataset), self._filename, self._kind)


def _write_records(stage: Stage, path: bytes, compression: bytes) -> Element:
    with records.TFRecordWriter(path, compression.decode()) as writer:
        for (record,) in stage:
            writer.write(record.item())
    return []
