"""The functions that work on a ragged tensor's flat values, but are not plainly elementwise."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...executor.core.dispatch import overrides, overrides_assertions
from ...executor.core.op_functions import emit
from ...graph.dtypes import as_dtype
from ..array.creation import one_hot
from ..core import asserts
from ..core.casts import bitcast
from ..math.clipping import clip_by_value
from ..math.elementwise import add_n
from ..nn.dropout_embedding import dropout
from ..nn.losses import sigmoid_cross_entropy_with_logits
from .broadcasting import aligned, elementwise, map_flat_values
from .tensor import RaggedTensor


def _any_of(*parameters: str) -> list[dict[str, Any]]:
    return [{parameter: RaggedTensor} for parameter in parameters]


@overrides(add_n, {"inputs": list[RaggedTensor]})
def _add_n(inputs: Any) -> Any:
    return map_flat_values(add_n, inputs)


@overrides(clip_by_value, *_any_of("t", "clip_value_min", "clip_value_max"))
def _clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any) -> Any:
    return elementwise(clip_by_value, t, clip_value_min, clip_value_max)


@overrides(sigmoid_cross_entropy_with_logits, *_any_of("labels", "logits"))
def _sigmoid_cross_entropy(labels: Any = None, logits: Any = None) -> Any:
    return map_flat_values(sigmoid_cross_entropy_with_logits, labels, logits)


@overrides(bitcast, *_any_of("input"))
def _bitcast(input: RaggedTensor, type: Any) -> Any:
    if input.dtype.size < as_dtype(type).size and input.flat_values.shape.rank == 1:
        raise ValueError("To become a wider dtype, a ragged tensor needs a dense last axis.")
    return input.with_flat_values(bitcast(input.flat_values, type))


@overrides(one_hot, *_any_of("indices"))
def _one_hot(
    indices: RaggedTensor,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
) -> Any:
    if axis is not None and axis >= 0 and (axis := axis - indices.ragged_rank) < 1:
        raise ValueError(f"axis must be greater than the ragged_rank, {indices.ragged_rank}.")
    values = one_hot(indices.flat_values, depth, on_value, off_value, axis, dtype)
    return indices.with_flat_values(values)


def _refuse_noise_shape(noise_shape: Any) -> None:
    if noise_shape is not None:
        raise ValueError("The dropout of a ragged tensor takes no noise_shape.")


@overrides(dropout, *_any_of("x"))
def _dropout(x: RaggedTensor, rate: Any, noise_shape: Any = None, seed: int | None = None) -> Any:
    _refuse_noise_shape(noise_shape)
    return x.with_flat_values(dropout(x.flat_values, rate, seed=seed))


@overrides(asserts.assert_type, *_any_of("tensor"))
def _assert_type(tensor: RaggedTensor, tf_type: Any, message: Any = None) -> None:
    asserts.assert_type(tensor.flat_values, tf_type, message)


@overrides_assertions(RaggedTensor, Any)
@overrides_assertions(Any, RaggedTensor)
def _assertion(check: Callable[..., None], x: Any, y: Any) -> None:
    check(*aligned([x, y])[1])


def ragged_fill_empty_rows(
    value_rowids: Any, values: Any, nrows: Any, default_value: Any, name: str | None = None
) -> Any:
    """Give each empty row one value. Also say which rows, and where the old values went."""
    return emit.RaggedFillEmptyRows(value_rowids, values, nrows, default_value, name=name)


def ragged_fill_empty_rows_grad(
    reverse_index_map: Any, grad_values: Any, name: str | None = None
) -> Any:
    """The gradients of `ragged_fill_empty_rows` for the values and for the default."""
    return emit.RaggedFillEmptyRowsGrad(reverse_index_map, grad_values, name=name)
