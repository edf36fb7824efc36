"""Keeping values, or their norms, within bounds.

As in TensorFlow, an IndexedSlices counts as its `values`: rows of one index are not summed first.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...executor.composite.indexed_slices import IndexedSlices, map_values, stored_values
from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable, unary_elementwise
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ..linalg.norms import root
from .reductions import reduce_sum


@unary_elementwise
def clip_by_value(
    t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None
) -> Tensor:
    """t, kept between two bounds, which must broadcast to its shape."""
    if isinstance(t, IndexedSlices):
        return map_values(lambda x: clip_by_value(x, clip_value_min, clip_value_max, name), t)
    t = convert_to_tensor(t)
    clipped = emit.Maximum(emit.Minimum(t, clip_value_max), clip_value_min, name=name)
    t.shape.assert_is_compatible_with(clipped.shape)
    return clipped


@dispatchable
def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """t, scaled down wherever its Euclidean norm over `axes` exceeds `clip_norm`."""
    if isinstance(t, IndexedSlices):
        return map_values(lambda x: clip_by_norm(x, clip_norm, axes, name), t)
    t = convert_to_tensor(t)
    norm = root(reduce_sum(t * t, axes, keepdims=True))
    limit = emit.Maximum(convert_to_tensor(clip_norm, t.dtype), 0)
    scaled = t * limit
    t.shape.assert_is_compatible_with(scaled.shape)
    return emit.RealDiv(scaled, emit.Maximum(norm, limit), name=name)


@dispatchable
def global_norm(t_list: Sequence[Any], name: str | None = None) -> Tensor:
    """The Euclidean norm of all these tensors' elements together. Any None is left out."""
    squares = [reduce_sum(emit.Square(stored_values(t))) for t in _tensors(t_list) if t is not None]
    return emit.Sqrt(emit.AddN(squares) if squares else 0.0, name=name)


@dispatchable
def clip_by_global_norm(
    t_list: Sequence[Any], clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Tensor]:
    """The tensors, scaled alike so that their global norm is at most `clip_norm`, and that norm.

    If the norm is not finite, every element becomes NaN. A None stays None.
    """
    tensors = _tensors(t_list)
    norm = global_norm(tensors) if use_norm is None else convert_to_tensor(use_norm)
    limit = convert_to_tensor(clip_norm, norm.dtype)
    scale = limit * emit.Minimum(1 / norm, 1 / limit) + (norm - norm)

    def scaled(values: Tensor) -> Tensor:
        return emit.Mul(values, scale, name=name)

    return [None if t is None else map_values(scaled, t) for t in tensors], norm


def _tensors(t_list: Sequence[Any]) -> list[Any]:
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"t_list must be a sequence of tensors, not {type(t_list).__name__}.")
    return [t if isinstance(t, IndexedSlices | None) else convert_to_tensor(t) for t in t_list]
