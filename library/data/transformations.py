"""The methods of Dataset that apply functions to elements, or pick and order them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...executor.composite.tensor_spec import TensorSpec
from ...graph import dtypes
from ...tracing.autograph.runtime import converted
from . import resampling
from .base import (
    Function,
    dataset_of,
    handles_of,
    inner_spec,
    require_dataset,
    seeds_for,
)
from .elements import (
    Layout,
    as_element,
    joined_spec,
    spec_of,
)
from .functions import trace, trace_scalar, trace_with_state
from .handles import optional_scalar, scalar
from .sources import Sources
from .stages import combining, mapping, nesting, parallel, selection, shuffling
from .stages.base import AUTOTUNE

if TYPE_CHECKING:
    from .dataset import Dataset


class Transformations(Sources):
    _is_shuffle = False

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
            inner_spec(function, "map_func"),
            nesting.Interleave,
            function,
            optional_scalar(cycle_length, "cycle_length", AUTOTUNE),
            optional_scalar(block_length, "block_length", 1),
            optional_scalar(num_parallel_calls, "num_parallel_calls"),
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

    def take(self, count: Any, name: str | None = None) -> Dataset:
        """The first `count` elements, or all for -1."""
        return self._picked(selection.Take, scalar(count, "count"))

    def skip(self, count: Any, name: str | None = None) -> Dataset:
        """All but the first `count` elements, or none for -1."""
        return self._picked(selection.Skip, scalar(count, "count"))

    def repeat(self, count: Any = None, name: str | None = None) -> Dataset:
        """All the elements `count` times, or for ever."""
        times = optional_scalar(count, "count", -1)
        return self._picked(selection.Repeat, times, self._is_shuffle)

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
        dataset = self._picked(
            lambda stage, size, *seeds: shuffling.Shuffle(stage, size, shuffling.Seeds(*seeds)),
            scalar(buffer_size, "buffer_size"),
            seeds_for(seed),
            reshuffle_each_iteration is None or bool(reshuffle_each_iteration),
        )
        dataset._is_shuffle = True
        return dataset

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
        return self.zip(self.range(start, dtypes.int64.max), self)

    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        """These elements, and then those of another dataset."""
        inputs = [self, require_dataset(dataset)]
        spec = joined_spec([x.element_spec for x in inputs], "The datasets' elements")
        return dataset_of(spec, combining.concatenated, handles_of(inputs), inputs=inputs)

    def rejection_resample(
        self,
        class_func: Function,
        target_dist: Any,
        initial_dist: Any = None,
        seed: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """Pairs of a class and an element, with some dropped so that classes have these shares."""
        return resampling.resampled(self, class_func, target_dist, initial_dist, seed)  # type: ignore[no-any-return]
