"""The shape of a structured tensor, and of the fields that begin with it."""

from __future__ import annotations

from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.shapes import Shape
from ..ragged.partition import RowPartition
from ..ragged.shape import DynamicRaggedShape
from ..ragged.tensor import RaggedTensor


def fully_partitioned(shape: DynamicRaggedShape) -> DynamicRaggedShape:
    """The same shape with a partition for each axis but the first, so that equal shapes look it."""
    while shape._known_rank > shape.num_row_partitions + 1:
        inner = shape.inner_shape
        partition = RowPartition.from_uniform_row_length(inner[1], nrows=inner[0], validate=False)
        sizes = emit.ConcatV2([inner[:1] * inner[1], inner[2:]], 0)
        shape = DynamicRaggedShape([*shape.row_partitions, partition], sizes, shape.dtype)
    return shape


def static_shape(spec: Any) -> Shape:
    """For the spec of a DynamicRaggedShape."""
    return spec._encoding.shape  # type: ignore[no-any-return]


def blank(shape: DynamicRaggedShape) -> Any:
    """A tensor of this shape, and dense if it can be. It goes through an op to find a new shape."""
    axes = range(shape._known_rank)
    if shape.row_partitions and all(map(shape.is_uniform, axes)):
        return emit.Fill([shape[axis] for axis in axes], False)
    return shape._filled(False)


def merged(x: Any, outer_axis: int, inner_axis: int) -> Any:
    """`merge_dims`, for dense tensors too."""
    if not isinstance(x, Tensor):
        return x.merge_dims(outer_axis, inner_axis)
    sizes, end = emit.Shape(x), inner_axis + 1
    count = emit.Prod(sizes[outer_axis:end], 0, keep_dims=True)
    return emit.Reshape(x, emit.ConcatV2([sizes[:outer_axis], count, sizes[end:]], 0))


def partitioned(x: Any, partition: RowPartition) -> Any:
    """`partition_outer_dimension`, for dense and ragged tensors too."""
    if isinstance(x, Tensor) and partition.is_uniform():
        outer = [partition.nrows(), partition.uniform_row_length()]
        return emit.Reshape(
            x, emit.ConcatV2([outer, emit.Shape(x, out_type=partition.dtype)[1:]], 0)
        )
    if isinstance(x, Tensor | RaggedTensor):
        return RaggedTensor._nested(x, partition)
    return x.partition_outer_dimension(partition)
