"""Reading and writing parts of tensors by position, index or mask."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.shapes import normalize_axis
from ...ops.array.strided_slice import MASKS
from ...ops.core.operands import size_along


@dispatchable
def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """The block of a given size that starts at `begin`. A size of -1 reaches to the end."""
    return emit.Slice(input_, begin, size, name=name)


@dispatchable
def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """`input_[begin[0]:end[0]:strides[0], ...]`.

    Bit `i` of a mask says that subscript `i` has no start, has no stop, is `...`, is `None`, or
    is an index. Given `var`, the result's `assign` method writes to that part of the variable.
    """
    if strides is None:
        strides = emit.Fill(emit.Shape(begin), 1, T=convert_to_tensor(begin).dtype)
    bits = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    masks = dict(zip(MASKS, bits, strict=True))
    part = emit.StridedSlice(input_, begin, end, strides, **masks, name=name)

    def assign(value: Any, name: str | None = None) -> Any:
        value = convert_to_tensor(value, var.dtype)
        emit.ResourceStridedSliceAssign(var, begin, end, strides, value, **masks, name=name)
        return var

    if var is not None:
        part.assign = assign
    return part


@dispatchable
def gather(
    params: Any,
    indices: Any,
    validate_indices: bool | None = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    """The slices at these indices along an axis, by default the first after the batch axes.

    The first `batch_dims` axes of `params` and `indices` pair up. Indices are always checked,
    whatever `validate_indices` says.
    """
    axis = batch_dims if axis is None else axis
    return emit.GatherV2(params, indices, axis, batch_dims=batch_dims, name=name)


@dispatchable
def gather_nd(
    params: Any,
    indices: Any,
    batch_dims: int = 0,
    name: str | None = None,
    bad_indices_policy: str = "",
) -> Tensor:
    """The element or slice at each row of coordinates in `indices`.

    The first `batch_dims` axes of `params` and `indices` pair up. A row that lies outside is an
    error, or gives zeros if `bad_indices_policy` is "IGNORE".
    """
    if bad_indices_policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise ValueError(f"{bad_indices_policy!r} is not a bad_indices_policy.")
    if batch_dims:
        params = convert_to_tensor(params)
        indices = _with_batch_coordinates(params, convert_to_tensor(indices), int(batch_dims))
    return emit.GatherNd(params, indices, bad_indices_policy=bad_indices_policy, name=name)


def _with_batch_coordinates(params: Tensor, indices: Tensor, batch_dims: int) -> Tensor:
    if batch_dims < 0:
        raise ValueError(f"batch_dims must not be negative, but is {batch_dims}.")
    batches = [x.shape.with_rank_at_least(batch_dims + 1)[:batch_dims] for x in (params, indices)]
    batches[0].assert_is_compatible_with(batches[1])
    rank, column = emit.Rank(indices), emit.ConcatV2([emit.Shape(indices)[:-1], [1]], 0)
    columns = []
    for axis in range(batch_dims):
        places = emit.Cast(emit.Range(0, size_along(emit, params, axis), 1), DstT=indices.dtype)
        places = emit.Reshape(places, emit.OneHot(axis, rank, -1, 1))
        columns.append(emit.BroadcastTo(places, column))
    return emit.ConcatV2([*columns, indices], -1)


@dispatchable
def scatter_nd(
    indices: Any, updates: Any, shape: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """Zeros of this shape, with each update added at its row of coordinates."""
    return emit.ScatterNd(indices, updates, shape, bad_indices_policy=bad_indices_policy, name=name)


@dispatchable
def tensor_scatter_nd_update(
    tensor: Any, indices: Any, updates: Any, name: str | None = None
) -> Tensor:
    """A copy of the tensor with the element or slice at each row of coordinates replaced."""
    return emit.TensorScatterUpdate(tensor, indices, updates, name=name)


@dispatchable
def tensor_scatter_nd_add(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """A copy of the tensor with each update added at its row of coordinates."""
    policy = bad_indices_policy
    return emit.TensorScatterAdd(tensor, indices, updates, bad_indices_policy=policy, name=name)


@dispatchable
def tensor_scatter_nd_sub(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """A copy of the tensor with each update subtracted at its row of coordinates."""
    policy = bad_indices_policy
    return emit.TensorScatterSub(tensor, indices, updates, bad_indices_policy=policy, name=name)


@dispatchable
def tensor_scatter_nd_min(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """A copy of the tensor with its elements at these coordinates lowered to the updates."""
    policy = bad_indices_policy
    return emit.TensorScatterMin(tensor, indices, updates, bad_indices_policy=policy, name=name)


@dispatchable
def tensor_scatter_nd_max(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """A copy of the tensor with its elements at these coordinates raised to the updates."""
    policy = bad_indices_policy
    return emit.TensorScatterMax(tensor, indices, updates, bad_indices_policy=policy, name=name)


@dispatchable
def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """`x` where the condition holds and `y` elsewhere, all three broadcast.

    Without `x` and `y`, the coordinates of the elements that are not zero, a row for each.
    """
    if x is None and y is None:
        return emit.Where(condition, name=name)
    if x is None or y is None:
        raise ValueError("where needs both x and y, or neither.")
    return emit.SelectV2(condition, x, y, name=name)


@dispatchable
def boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: str = "boolean_mask") -> Tensor:
    """The slices for which the mask is true. Its axes, which start at `axis`, become one."""
    tensor, mask = convert_to_tensor(tensor), convert_to_tensor(mask)
    if not mask.shape.rank:
        raise ValueError(f"A mask must have a known rank of at least 1, not shape {mask.shape}.")
    start = convert_to_tensor(0 if axis is None else axis, dtypes.int32)
    if (known := start.type.scalar()) is not None and tensor.shape.rank is not None:
        start = known = normalize_axis(known, tensor.shape.rank)  # type: ignore[assignment]
        tensor.shape[known : known + mask.shape.rank].assert_is_compatible_with(mask.shape)
    if mask.shape.rank > 1:
        sizes, stop = emit.Shape(tensor), start + mask.shape.rank
        merged = emit.Prod(sizes[start:stop], [0], keep_dims=True)
        tensor = emit.Reshape(tensor, emit.ConcatV2([sizes[:start], merged, sizes[stop:]], 0))
        mask = emit.Reshape(mask, [-1])
    else:  # As in TensorFlow, a Reshape makes the gradient dense.
        tensor = emit.Reshape(tensor, emit.Shape(tensor))
    return emit.GatherV2(tensor, emit.Squeeze(emit.Where(mask), squeeze_dims=[1]), start, name=name)


@dispatchable
def dynamic_partition(
    data: Any, partitions: Any, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    """For each partition, the slices of `data` that are labelled with its number, in order."""
    op = emit.several.DynamicPartition
    return list(op(data, partitions, num_partitions=num_partitions, name=name))


@dispatchable
def dynamic_stitch(indices: Any, data: Any, name: str | None = None) -> Tensor:
    """One tensor in which `result[indices[m][i]] == data[m][i]`. The last of a tie wins."""
    if len(indices) != len(data):
        raise ValueError(f"There are {len(indices)} tensors of indices for {len(data)} of data.")
    return emit.DynamicStitch(indices, data, name=name)


@dispatchable
def invert_permutation(x: Any, name: str | None = None) -> Tensor:
    """The y for which y[x[i]] = i."""
    return emit.InvertPermutation(x, name=name)


@dispatchable
def unravel_index(indices: Any, dims: Any, name: str | None = None) -> Tensor:
    """The coordinates of flat indices into an array of shape `dims`, one row for each axis."""
    return emit.UnravelIndex(indices, dims, name=name)
