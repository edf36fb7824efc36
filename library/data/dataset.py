"""Dataset: an immutable description of a sequence of elements."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.errors import UnimplementedError
from ...tracing.autograph.runtime import converted
from ...tracing.core.context import executing_eagerly
from . import saving
from .base import (
    DatasetBase,
    DatasetSpec,
    Function,
    dataset_of,
    inner_spec,
)
from .elements import (
    Layout,
    as_element,
    leaves,
    spec_of,
)
from .functions import TracedFunction, trace, trace_scalar, trace_with_state
from .grouping import Grouping
from .handles import as_paths, call, known, optional_scalar, scalar
from .iterator import Iterator, NumpyIterator, iterator_over
from .options import Options, combined
from .stages import mapping, parallel
from .stages.base import AUTOTUNE, INFINITE, Element, Stage
from .stages.descriptions import fingerprint


class Dataset(Grouping):
    """A sequence of elements. Each method gives a new dataset, and nothing is read until `iter`.

    An element is a tensor, a composite value, or a tuple or dict of elements.
    """

    def prefetch(self, buffer_size: Any, name: str | None = None) -> Dataset:
        """The same elements, of which a thread keeps up to `buffer_size` ready."""
        size = optional_scalar(buffer_size, "buffer_size", AUTOTUNE)
        return self._then(self.element_spec, parallel.prefetched, size)

    def options(self) -> Options:
        """The options that were set on it or on its inputs."""
        return combined(Options(), self._options)  # type: ignore[return-value]

    def with_options(self, options: Options, name: str | None = None) -> Dataset:
        """The same dataset, with these options on top of its own."""
        dataset = self._type_spec._from_components(self._variant_tensor)
        dataset._options = combined(self._options, options)
        return dataset  # type: ignore[no-any-return]

    def cache(self, filename: Any = "", name: str | None = None) -> Dataset:
        """Keeps the elements of the first whole pass in memory, or in a file, for later passes."""
        path, spec = scalar(as_paths(filename), "filename", dtypes.string), self.element_spec
        return self._then(spec, saving.cached, path, saving.types_of(spec))

    def snapshot(
        self,
        path: Any,
        compression: str | None = "AUTO",
        reader_func: Function | None = None,
        shard_func: Function | None = None,
        name: str | None = None,
    ) -> Dataset:
        """`cache`, in a folder under `path` that belongs to this very pipeline."""
        spec = self.element_spec
        return self._then(
            spec,
            saving.snapshot,
            scalar(as_paths(path), "path", dtypes.string),
            saving.compression_for_files(
                None if compression in ("AUTO", "SNAPPY") else compression
            ),
            saving.types_of(spec),
            _traced_sharding(shard_func, spec),
            _traced_reading(reader_func, spec),
        )

    def save(
        self,
        path: Any,
        compression: str | None = None,
        shard_func: Function | None = None,
        checkpoint_args: Any = None,
    ) -> None:
        """Write all the elements to a folder. `shard_func` gives the number of each one's file."""
        if checkpoint_args:
            raise UnimplementedError(
                "Saving a dataset cannot be resumed. Leave out checkpoint_args."
            )
        folder, spec = scalar(as_paths(path), "path", dtypes.string), self.element_spec
        kind, shard = saving.compression_for_files(compression), _traced_sharding(shard_func, spec)
        call(saving.save, [], self._variant_tensor, folder, kind, spec, shard)

    @staticmethod
    def load(
        path: Any,
        element_spec: Any = None,
        compression: str | None = None,
        reader_func: Function | None = None,
        wait: bool = False,
    ) -> Dataset:
        """What `save` wrote. `reader_func` makes one dataset from a dataset of the shards."""
        folder = scalar(as_paths(path), "path", dtypes.string)
        if known(folder) is None and (wait or element_spec is None):
            raise ValueError("A path that a graph computes needs an element_spec, and cannot wait.")
        if wait:
            saving.wait_for(folder)
        spec = saving.saved_spec(folder) if element_spec is None else element_spec
        kind, reader = saving.compression_for_files(compression), _traced_reading(reader_func, spec)
        return dataset_of(spec, saving.load, folder, kind, saving.types_of(spec), reader)

    def fingerprint(self) -> Tensor:
        """A uint64 that differs between pipelines whose stages, functions or data differ."""
        return call(_fingerprint, [TensorSpec([], dtypes.uint64)], self._variant_tensor)[0]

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
        if (count := int(self.cardinality().numpy())) < 0:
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


DatasetBase._public = Dataset


def _traced_sharding(shard_func: Function | None, element_spec: Any) -> TracedFunction | None:
    def as_int64(*element: Any) -> Tensor:
        shard = convert_to_tensor(converted(shard_func)(*element))  # type: ignore[arg-type]
        return emit.Cast(shard, DstT=dtypes.int64) if shard.dtype.is_integer else shard

    return shard_func and trace_scalar(as_int64, element_spec, dtypes.int64, "shard_func")


def _traced_reading(reader_func: Function | None, element_spec: Any) -> TracedFunction | None:
    if reader_func is None:
        return None
    function = trace(reader_func, DatasetSpec(DatasetSpec(element_spec)))
    if not DatasetSpec(inner_spec(function, "reader_func")).is_subtype_of(
        DatasetSpec(element_spec)
    ):
        raise TypeError(f"reader_func must give elements of {element_spec!r}.")
    return function


def _fingerprint(stage: Stage) -> Element:
    return [np.array(fingerprint(stage), np.uint64)]


def _cardinality(stage: Stage) -> Element:
    return [np.array(min(stage.cardinality(), dtypes.int64.max), np.int64)]


def _single_element(stage: Stage) -> Element:
    elements = list(itertools.islice(stage, 2))
    if len(elements) != 1:
        found = "more than one" if elements else "none"
        raise Stage().error(f"The dataset must have exactly one element, but has {found}.")
    return elements[0]
