"""The methods of Dataset that gather elements into batches and windows, and take those apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.shapes import Shape
from ...tracing.autograph.runtime import converted
from ..ragged.tensor import RaggedTensor, RaggedTensorSpec
from ..sparse.tensor import SparseTensorSpec
from . import padding
from .base import (
    DatasetSpec,
    Function,
    inner_spec,
)
from .elements import (
    Layout,
    batched_spec,
    flat_specs_of,
    leaves,
    map_leaves,
    unbatched_spec,
)
from .functions import trace, trace_scalar
from .handles import known, scalar
from .stages import batching, mapping, nesting
from .stages.base import Stage
from .transformations import Transformations

if TYPE_CHECKING:
    from .dataset import Dataset


class Grouping(Transformations):
    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Stacks of `batch_size` elements. The last may be smaller, unless it is dropped."""
        size, drops, rows = _batch_arguments(batch_size, drop_remainder)

        def add(stage: Stage, *values: Any) -> Stage:
            return mapping.batched_before_maps(lambda x: batching.Batch(x, *values), stage)

        return self._then(batched_spec(self.element_spec, rows), add, size, drops)

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
        name: str | None = None,
    ) -> Dataset:
        """`batch`, with tensors padded to a shape. A size of None is the largest in each batch."""
        size, drops, rows = _batch_arguments(batch_size, drop_remainder)
        spec, shapes, fillers = padding.arguments(self.element_spec, padded_shapes, padding_values)
        return self._then(
            batched_spec(spec, rows), batching.PaddedBatch, size, drops, shapes, fillers
        )

    def ragged_batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        row_splits_dtype: Any = dtypes.int64,
        name: str | None = None,
    ) -> Dataset:
        """`batch`, with a ragged tensor for each tensor that has unknown sizes."""
        layout = Layout(map_leaves(lambda x: _ragged_spec(x, row_splits_dtype), self.element_spec))

        def encode(_: Layout, element: Any) -> list[Tensor]:
            return layout.encode(map_leaves(_as_ragged, layout.spec, element[0]))

        function = trace(lambda x: (x,), (self.element_spec,), encode)
        return self._then(layout.spec, mapping.Map, function).batch(batch_size, drop_remainder)

    def sparse_batch(self, batch_size: Any, row_shape: Any, name: str | None = None) -> Dataset:
        """`batch`, for elements of one tensor, as a sparse tensor whose rows have this shape."""
        if not isinstance(spec := self.element_spec, TensorSpec):
            raise TypeError(f"sparse_batch needs elements of one tensor, not {spec!r}.")
        sizes, shape = padding.sizes_of(row_shape)
        batch = SparseTensorSpec(Shape([None]) + shape, spec.dtype)
        size, parts = scalar(batch_size, "batch_size"), tuple(batch._component_specs)
        found = self._then(parts, batching.SparseBatch, size, False, sizes)
        return found.map(lambda *components: batch._from_components(components))

    def bucket_by_sequence_length(
        self,
        element_length_func: Function,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: Any = False,
        name: str | None = None,
    ) -> Dataset:
        """Padded batches of elements whose lengths lie between the same two boundaries."""
        if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
            raise ValueError("bucket_batch_sizes needs one entry more than bucket_boundaries.")
        limits, sizes = (
            convert_to_tensor(list(x), dtypes.int64)
            for x in (bucket_boundaries, bucket_batch_sizes)
        )

        def bucket_of(*element: Any) -> Tensor:
            length = emit.Cast(converted(element_length_func)(*element), DstT=dtypes.int64)
            return emit.Sum(emit.Cast(limits <= length, DstT=dtypes.int64), 0)

        def batched(bucket: Tensor, window: Dataset) -> Dataset:
            if no_padding:
                return window.batch(sizes[bucket], drop_remainder)
            shapes = padded_shapes
            if pad_to_bucket_boundary:
                problem = "With pad_to_bucket_boundary, lengths must be below the last boundary."
                emit.several.Assert(bucket < len(bucket_boundaries), [problem])
                shapes = padding.with_unknown_as(limits[bucket] - 1, window.element_spec, shapes)
            return window.padded_batch(sizes[bucket], shapes, padding_values, drop_remainder)

        return self.group_by_window(bucket_of, batched, window_size_func=lambda x: sizes[x])

    def rebatch(
        self, batch_size: Any, drop_remainder: Any = False, name: str | None = None
    ) -> Dataset:
        """The rows of these batches, in batches of another size, or of several sizes in turn."""
        sizes = convert_to_tensor(batch_size, dtypes.int64)
        if (sizes.shape.rank or 0) > 1:
            raise ValueError(
                f"batch_size must be a scalar or a vector, but has shape {sizes.shape}."
            )
        drops, rows = scalar(drop_remainder, "drop_remainder", dtypes.bool), self._rows()
        distinct = set(sizes.type.elements() or [None])
        size = distinct.pop() if len(distinct) == 1 else None
        is_even = size and size > 0 and (known(drops) or (rows and rows % size == 0))
        return self._as_rows(
            batched_spec(unbatched_spec(self.element_spec), size if is_even else None),
            lambda stage, sizes, drops: batching.Rebatch(stage, sizes.ravel().tolist(), drops),
            sizes,
            drops,
        )

    def unbatch(self, name: str | None = None) -> Dataset:
        """The rows of each element."""
        # As in TensorFlow, sparse tensors alone leave the cardinality unknown.
        is_sparse = all(isinstance(x, SparseTensorSpec) for x in leaves(self.element_spec))
        rows = None if is_sparse else self._rows()
        return self._as_rows(unbatched_spec(self.element_spec), batching.Unbatch, rows)

    def _rows(self) -> int | None:
        """The size of the elements' first axis, if it is known."""
        shapes = (getattr(spec, "shape", Shape(None)) for spec in leaves(self.element_spec))
        return next((shape[0] for shape in shapes if shape.rank and shape[0]), None)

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
            inner_spec(reduce, "reduce_func"),
            nesting.GroupByWindow,
            trace_scalar(key_func, self.element_spec, dtypes.int64, "key_func"),
            reduce,
            trace_scalar(size_of, key, dtypes.int64, "window_size_func"),
        )


def _batch_arguments(batch_size: Any, drop_remainder: Any) -> tuple[Any, Any, int | None]:
    """The size and the flag for a stage, and the number of rows if every batch has the same."""
    size = scalar(batch_size, "batch_size")
    drops = scalar(drop_remainder, "drop_remainder", dtypes.bool)
    return size, drops, known(size) if known(drops) and (known(size) or 0) > 0 else None


def _ragged_spec(spec: Any, splits_dtype: Any) -> Any:
    if not isinstance(spec, TensorSpec) or None not in (spec.shape.dims or ()):
        return spec
    last_unknown = max(axis for axis, size in enumerate(spec.shape) if size is None)
    return RaggedTensorSpec(spec.shape, spec.dtype, last_unknown, splits_dtype)


def _as_ragged(spec: Any, value: Any) -> Any:
    if not (isinstance(value, Tensor) and isinstance(spec, RaggedTensorSpec) and spec.ragged_rank):
        return value
    return RaggedTensor.from_tensor(
        value, ragged_rank=spec.ragged_rank, row_splits_dtype=spec.row_splits_dtype
    )
