"""Dataset: an immutable description of a sequence of elements."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.composite.type_spec import BatchableTypeSpec
from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.tensor import Tensor
from ...executor.eager.context import current_context
from ...graph import dtypes
from ...graph.locations import user_location
from ...graph.shapes import Shape
from ...ops.core.rng_streams import SEED_LIMIT
from ...tracing.autograph.runtime import converted
from ...tracing.core.context import executing_eagerly
from ..random.basic import pick_seeds
from . import generators
from .elements import (
    Layout,
    as_element,
    batched_spec,
    flat_specs_of,
    joined_spec,
    leaves,
    map_leaves,
    spec_of,
    unbatched_spec,
)
from .functions import TracedFunction, trace, trace_scalar, trace_with_state
from .handles import build, call, known, scalar
from .iterator import Iterator, NumpyIterator, iterator_over
from .options import Options, combined
from .stages import batching, combining, mapping, nesting, parallel, selection, shuffling, sources
from .stages.base import AUTOTUNE, INFINITE, Element, Stage

Function = Callable[..., Any]


class Dataset(Composite):
    """A sequence of elements. Each method gives a new dataset, and nothing is read until `iter`.

    An element is a tensor, a composite value, or a tuple or dict of elements.
    """

    _is_stream = True
    _element_spec: Any
    _options: Options | None = None

    def __init__(self, variant_tensor: Tensor) -> None:
        self._variant_tensor = variant_tensor

    @property
    def element_spec(self) -> Any:
        """The structure of specs that each element has."""
        return self._element_spec

    @property
    def _type_spec(self) -> DatasetSpec:
        return DatasetSpec(self.element_spec)

    def _then(self, element_spec: Any, make: Callable[..., Stage], *arguments: Any) -> Dataset:
        """This dataset with the further stage `make(input, *arguments)`."""
        return dataset_of(element_spec, make, self._variant_tensor, *arguments, inputs=[self])

    def _picked(self, make: Callable[..., Stage], *arguments: Any) -> Dataset:
        """`_then`, for a stage that picks elements by their positions alone."""

        def add(stage: Stage, *values: Any) -> Stage:
            return mapping.before_maps(lambda inner: make(inner, *values), stage)

        return self._then(self.element_spec, add, *arguments)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} element_spec={self.element_spec!r}>"

    # Sources

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """A dataset of this one element."""
        layout = Layout(spec_of(element := as_element(tensors)))
        return dataset_of(layout.spec, sources.Listed, [layout.encode(element)])

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """The rows of a tensor, or of all the tensors in a tuple or dict together."""
        layout = Layout(spec_of(element := as_element(tensors)))
        if not layout.flat_specs:
            raise ValueError(f"There is no tensor to slice in {tensors!r}.")
        row_spec, columns = unbatched_spec(layout.spec), layout.encode_rows(element)
        if len(sizes := {x.shape[0] for x in columns} - {None}) > 1:
            raise ValueError(
                f"The tensors must have equally many rows, but have {sorted(sizes)}."  # type: ignore[type-var]
                f"\n  at {user_location()}"
            )
        return dataset_of(row_spec, sources.slices, columns)

    @staticmethod
    def range(*args: Any, **kwargs: Any) -> Dataset:
        """Numbers as Python's `range` gives them, of the dtype `output_type`, by default int64."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Dataset.range takes 1 to 3 bounds, but got {len(args)}.")
        if unknown := kwargs.keys() - {"output_type", "name"}:
            raise TypeError(f"Dataset.range takes no argument {unknown.pop()!r}.")
        dtype = dtypes.as_dtype(kwargs.get("output_type", dtypes.int64))
        bounds = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        given = map(scalar, bounds, ("start", "stop", "step"))
        return dataset_of(TensorSpec([], dtype), sources.Range, *given, dtype)

    @staticmethod
    def counter(
        start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64, name: str | None = None
    ) -> Dataset:
        """Numbers without end."""
        start, step = convert_to_tensor(start, dtype), convert_to_tensor(step, dtype)
        return Dataset.range(dtypes.int64.max).scan(start, lambda value, _: (value + step, value))

    @staticmethod
    def random(
        seed: Any = None, rerandomize_each_iteration: bool | None = None, name: str | None = None
    ) -> Dataset:
        """Random int64 values below 2**32, without end."""
        return dataset_of(
            TensorSpec([], dtypes.int64),
            lambda seeds, vary: shuffling.RandomIntegers(shuffling.Seeds(seeds, vary)),
            _seeds(seed),
            bool(rerandomize_each_iteration),
        )

    @staticmethod
    def from_generator(
        generator: Function,
        output_types: Any = None,
        output_shapes: Any = None,
        args: Sequence[Any] | None = None,
        output_signature: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """What `generator(*args)` yields. It is called for each pass, with NumPy values."""
        if not callable(generator):
            raise TypeError(f"from_generator needs a function, not {generator!r:.60}.")
        spec = generators.generated_spec(output_types, output_shapes, output_signature)
        encode = generators.encoder(spec, casts=output_signature is None)
        given = [] if args is None else list(map(convert_to_tensor, args))
        return dataset_of(spec, sources.Generated, generator, given, encode, current_context())

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """Elements with the structure of the datasets given, until the shortest ends."""
        if bool(args) == (datasets is not None):
            raise TypeError("Give Dataset.zip its datasets either by position or as `datasets`.")
        structure = datasets if not args else args[0] if len(args) == 1 else args
        if isinstance(structure, list):
            raise TypeError("Dataset.zip takes a tuple or dict of datasets, not a list.")
        inputs = list(map(require_dataset, leaves(structure)))
        spec = map_leaves(operator.attrgetter("element_spec"), structure)
        return dataset_of(spec, combining.Zip, handles_of(inputs), inputs=inputs)

    # Applying functions

    def map(
        self,
        map_func: Function,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """The result of a function for each element. The function is traced once, now."""
        if synchronous and num_parallel_calls is not None:
            raise ValueError("A synchronous map cannot have num_parallel_calls.")
        function = trace(map_func, self.element_spec)
        if num_parallel_calls is None:
            return self._then(function.result_spec, mapping.Map, function)
        calls = scalar(num_parallel_calls, "num_parallel_calls")
        return self._then(function.result_spec, parallel.ParallelMap, function, calls)

    def flat_map(self, map_func: Function, name: str | None = None) -> Dataset:
        """The elements of the dataset that a function gives for each element."""
        return self.interleave(map_func, cycle_length=1)

    def interleave(
        self,
        map_func: Function,
        cycle_length: Any = None,
        block_length: Any = None,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """`flat_map`, taking a block of elements from each of `cycle_length` datasets in turn."""
        function = trace(map_func, self.element_spec)
        return self._then(
            _inner_spec(function, "map_func"),
            nesting.Interleave,
            function,
            scalar(AUTOTUNE if cycle_length is None else cycle_length, "cycle_length"),
            scalar(1 if block_length is None else block_length, "block_length"),
            num_parallel_calls
            if num_parallel_calls is None
            else scalar(num_parallel_calls, "calls"),
        )

    def filter(self, predicate: Function, name: str | None = None) -> Dataset:
        """The elements for which a function gives true."""
        function = trace_scalar(predicate, self.element_spec, dtypes.bool, "predicate")
        return self._then(self.element_spec, mapping.Filter, function)

    def take_while(self, predicate: Function, name: str | None = None) -> Dataset:
        """The elements before the first for which a function gives false."""
        function = trace_scalar(predicate, self.element_spec, dtypes.bool, "predicate")
        return self._then(self.element_spec, mapping.TakeWhile, function)

    def scan(self, initial_state: Any, scan_func: Function, name: str | None = None) -> Dataset:
        """`map` with state: `scan_func(state, element)` gives the next state and a result."""
        layout = Layout(spec_of(state := as_element(initial_state)))
        function, _ = trace_with_state(scan_func, layout.spec, self.element_spec, has_result=True)
        return self._then(function.result_spec[1], mapping.Scan, layout.encode(state), function)

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`transformation_func(self)`, for a chain of calls."""
        return require_dataset(converted(transformation_func)(self))

    # Picking and ordering

    def take(self, count: Any, name: str | None = None) -> Dataset:
        """The first `count` elements, or all for -1."""
        return self._picked(selection.Take, scalar(count, "count"))

    def skip(self, count: Any, name: str | None = None) -> Dataset:
        """All but the first `count` elements, or none for -1."""
        return self._picked(selection.Skip, scalar(count, "count"))

    def repeat(self, count: Any = None, name: str | None = None) -> Dataset:
        """All the elements `count` times, or for ever."""
        return self._picked(selection.Repeat, scalar(-1 if count is None else count, "count"))

    def shard(self, num_shards: Any, index: Any, name: str | None = None) -> Dataset:
        """Every `num_shards`th element, from the one at `index` on."""
        return self._picked(
            selection.Shard, scalar(num_shards, "num_shards"), scalar(index, "index")
        )

    def shuffle(
        self,
        buffer_size: Any,
        seed: Any = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> Dataset:
        """Each next element is drawn at random from a buffer, which is then filled again."""
        return self._picked(
            lambda stage, size, *seeds: shuffling.Shuffle(stage, size, shuffling.Seeds(*seeds)),
            scalar(buffer_size, "buffer_size"),
            _seeds(seed),
            reshuffle_each_iteration is None or bool(reshuffle_each_iteration),
        )

    def unique(self, name: str | None = None) -> Dataset:
        """The first of each value, for elements of one integer or string tensor."""
        spec = self.element_spec
        if not isinstance(spec, TensorSpec) or spec.dtype not in (*dtypes.INDICES, dtypes.string):
            raise TypeError(f"unique needs one int32, int64 or string tensor, not {spec!r}.")
        return self._then(spec, selection.Unique)

    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Without the elements that fail."""
        return self._then(self.element_spec, selection.IgnoreErrors, log_warning)

    def enumerate(self, start: Any = 0, name: str | None = None) -> Dataset:
        """Pairs of an int64 position and an element."""
        return Dataset.zip(Dataset.range(start, dtypes.int64.max), self)

    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        """These elements, and then those of another dataset."""
        inputs = [self, require_dataset(dataset)]
        spec = joined_spec([x.element_spec for x in inputs], "The datasets' elements")
        return dataset_of(spec, combining.Concatenate, handles_of(inputs), inputs=inputs)

    # Grouping

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Stacks of `batch_size` elements. The last may be smaller, unless it is dropped."""
        size, drops, rows = batch_arguments(batch_size, drop_remainder)

        def add(stage: Stage, *values: Any) -> Stage:
            return mapping.batched_before_maps(lambda x: batching.Batch(x, *values), stage)

        return self._then(batched_spec(self.element_spec, rows), add, size, drops)

    def unbatch(self, name: str | None = None) -> Dataset:
        """The rows of each element."""
        specs = Layout(self.element_spec).flat_specs
        size = next((x.shape[0] for x in specs if x.shape.rank and x.shape[0]), None)
        return self._as_rows(unbatched_spec(self.element_spec), batching.Unbatch, size)

    def _as_rows(self, spec: Any, make: Callable[..., Stage], *arguments: Any) -> Dataset:
        """`_then`, for a stage that slices its input, which composites must be encoded for."""
        if Layout(self.element_spec).is_dense:
            return self._then(spec, make, *arguments)
        encode = trace(lambda x: (x,), (self.element_spec,), Layout.encode_rows)
        return self._then(spec, mapping.Map, encode)._then(spec, make, *arguments)

    def window(
        self,
        size: Any,
        shift: Any = None,
        stride: Any = 1,
        drop_remainder: Any = False,
        name: str | None = None,
    ) -> Dataset:
        """Windows of `size` elements, `shift` apart. Each leaf of the structure is a dataset."""
        return self._then(
            map_leaves(DatasetSpec, self.element_spec),
            nesting.Window,
            [len(flat_specs_of(spec)) for spec in leaves(self.element_spec)],
            scalar(size, "size"),
            scalar(size if shift is None else shift, "shift"),
            scalar(stride, "stride"),
            scalar(drop_remainder, "drop_remainder", dtypes.bool),
        )

    def group_by_window(
        self,
        key_func: Function,
        reduce_func: Function,
        window_size: Any = None,
        window_size_func: Function | None = None,
        name: str | None = None,
    ) -> Dataset:
        """The elements of `reduce_func(key, window)`, for windows of elements with equal keys."""
        if (window_size is None) == (window_size_func is None):
            raise ValueError("Give either window_size or window_size_func.")
        key = TensorSpec([], dtypes.int64)
        reduce = trace(reduce_func, (key, self._type_spec))
        size_of = window_size_func or (lambda _: convert_to_tensor(window_size, dtypes.int64))
        return self._then(
            _inner_spec(reduce, "reduce_func"),
            nesting.GroupByWindow,
            trace_scalar(key_func, self.element_spec, dtypes.int64, "key_func"),
            reduce,
            trace_scalar(size_of, key, dtypes.int64, "window_size_func"),
        )

    # How it runs

    def prefetch(self, buffer_size: Any, name: str | None = None) -> Dataset:
        """The same elements, of which a thread keeps up to `buffer_size` ready."""
        size = scalar(AUTOTUNE if buffer_size is None else buffer_size, "buffer_size")
        return self._then(self.element_spec, parallel.prefetched, size)

    def options(self) -> Options:
        """The options that were set on it or on its inputs."""
        return combined(Options(), self._options)  # type: ignore[return-value]

    def with_options(self, options: Options, name: str | None = None) -> Dataset:
        """The same dataset, with these options on top of its own."""
        dataset = self._type_spec._from_components(self._variant_tensor)
        dataset._options = combined(self._options, options)
        return dataset  # type: ignore[no-any-return]

    # Consuming

    def __iter__(self) -> Iterator:
        return iterator_over(self._variant_tensor, self.element_spec)

    def as_numpy_iterator(self) -> NumpyIterator:
        """An iterator that gives NumPy arrays in place of tensors."""
        if not executing_eagerly():
            raise RuntimeError("as_numpy_iterator cannot be used while a function is traced.")
        if any(isinstance(spec, DatasetSpec) for spec in leaves(self.element_spec)):
            raise TypeError("A dataset of datasets has no NumPy form. Use flat_map first.")
        return NumpyIterator(self)

    def cardinality(self) -> Tensor:
        """The number of elements, INFINITE_CARDINALITY or UNKNOWN_CARDINALITY. None is read."""
        return call(_cardinality, [TensorSpec([], dtypes.int64)], self._variant_tensor)[0]

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        if not executing_eagerly():
            raise TypeError("While a function is traced, use dataset.cardinality().")
        if (count := int(self.cardinality())) < 0:
            raise TypeError(
                f"The dataset's length is {'infinite' if count == INFINITE else 'unknown'}."
            )
        return count

    def get_single_element(self, name: str | None = None) -> Any:
        """The element of a dataset that has exactly one."""
        layout = Layout(self.element_spec)
        return layout.decode(call(_single_element, layout.flat_specs, self._variant_tensor))

    def reduce(self, initial_state: Any, reduce_func: Function, name: str | None = None) -> Any:
        """The state after `state = reduce_func(state, element)` for every element."""
        layout = Layout(spec_of(state := as_element(initial_state)))
        function, spec = trace_with_state(reduce_func, layout.spec, self.element_spec)
        return self._then(spec, mapping.Reduce, layout.encode(state), function).get_single_element()


def dataset_of(
    element_spec: Any, make: Callable[..., Stage], *arguments: Any, inputs: Sequence[Dataset] = ()
) -> Dataset:
    """The dataset of the stage `make(*arguments)`. It inherits the options of `inputs`."""
    dataset = Dataset(build(make, *arguments))
    dataset._element_spec = element_spec
    dataset._options = combined(*(x._options for x in inputs))
    return dataset


def require_dataset(value: Any) -> Dataset:
    if not isinstance(value, Dataset):
        raise TypeError(f"A Dataset is needed, not {value!r:.60}.\n  at {user_location()}")
    return value


def handles_of(datasets: Sequence[Dataset]) -> list[Tensor]:
    return [dataset._variant_tensor for dataset in datasets]


def batch_arguments(batch_size: Any, drop_remainder: Any) -> tuple[Any, Any, int | None]:
    """The size and the flag for a stage, and the number of rows if every batch has the same."""
    size = scalar(batch_size, "batch_size")
    drops = scalar(drop_remainder, "drop_remainder", dtypes.bool)
    return size, drops, known(size) if known(drops) and (known(size) or 0) > 0 else None


def _seeds(seed: Any) -> list[Any]:
    given = None if seed is None else scalar(seed, "seed")
    if given is None or known(given) is not None:
        return list(pick_seeds(given))
    return [pick_seeds(1)[0], scalar(given.tensor % SEED_LIMIT, "seed")]


def _inner_spec(function: TracedFunction, name: str) -> Any:
    if not isinstance(function.result_spec, DatasetSpec):
        raise TypeError(
            f"{name} must return a Dataset, but returns {function.result_spec!r}."
            f"\n  at {user_location()}"
        )
    return function.result_spec.element_spec


def _cardinality(stage: Stage) -> Element:
    return [np.array(min(stage.cardinality(), dtypes.int64.max), np.int64)]


def _single_element(stage: Stage) -> Element:
    elements = list(itertools.islice(stage, 2))
    if len(elements) != 1:
        found = "more than one" if elements else "none"
        raise Stage().error(f"The dataset must have exactly one element, but has {found}.")
    return elements[0]


class _Datasets(Composite):
    """A batch of datasets, which can only be taken apart again."""

    def __init__(self, variant_tensor: Tensor, spec: DatasetSpec) -> None:
        self._variant_tensor, self._spec = variant_tensor, spec

    @property
    def _type_spec(self) -> DatasetSpec:
        return self._spec


class DatasetSpec(BatchableTypeSpec):
    """Describes a Dataset by the specs of its elements."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        self._element_spec = element_spec
        self._dataset_shape = Shape(dataset_shape)

    @staticmethod
    def from_value(value: Dataset) -> DatasetSpec:
        """The spec of a dataset."""
        return DatasetSpec(value.element_spec)

    @property
    def element_spec(self) -> Any:
        """The structure of specs that each element has."""
        return self._element_spec

    @property
    def value_type(self) -> type:
        return Dataset

    def _serialize(self) -> tuple[Any, ...]:
        return self._element_spec, self._dataset_shape

    @property
    def _component_specs(self) -> TensorSpec:
        return TensorSpec(self._dataset_shape, dtypes.variant)

    def _to_components(self, value: Any) -> Any:
        return value._variant_tensor

    def _from_components(self, components: Tensor) -> Any:
        if self._dataset_shape.rank != 0:
            return _Datasets(components, self)
        dataset = Dataset(components)
        dataset._element_spec = self._element_spec
        return dataset

    def _batch(self, batch_size: int | None) -> DatasetSpec:
        return DatasetSpec(self._element_spec, Shape([batch_size]) + self._dataset_shape)

    def _unbatch(self) -> DatasetSpec:
        if self._dataset_shape.rank == 0:
            raise ValueError("A dataset has no rows to slice. Use flat_map.")
        return DatasetSpec(self._element_spec, self._dataset_shape[1:])

    @property
    def _flat_tensor_specs(self) -> list[TensorSpec]:
        return [self._component_specs]

    def _to_tensor_list(self, value: Any) -> list[Tensor]:
        return [value._variant_tensor]

    _to_batched_tensor_list = _to_tensor_list

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Tensor]) -> Any:
        return self._from_components(tensor_list[0])
