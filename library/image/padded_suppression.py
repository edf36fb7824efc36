"""Non-maximum suppression over a batch, as a loop of fixed shapes that XLA can compile."""

from __future__ import annotations

import math
from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import float32, int32
from ...tracing.autograph.cond_while import while_loop
from ..core.casts import cast
from ..core.tensors import get_static_value, stop_gradient
from ..math.reductions import reduce_any
from .arguments import require, size_along

# Keeps the overlap of two empty boxes finite.
_EPSILON = 1e-8


def _oriented(boxes: Tensor) -> Tensor:
    """The boxes with their lower corners first. As in TensorFlow, the first box speaks for all."""
    first = emit.Reshape(boxes, [-1, 4])[:1]
    is_ordered = emit.All(first[:, :2] <= first[:, 2:], 0)
    return emit.SelectV2(emit.Tile(is_ordered, [2]), boxes, emit.Roll(boxes, 2, -1))


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def _overlaps(a: Tensor, b: Tensor) -> Tensor:
    """The intersection over the union."""
    sides = emit.Minimum(a[..., 2:], b[..., 2:]) - emit.Maximum(a[..., :2], b[..., :2])
    shared, both = _area(emit.Relu(sides)), [_area(x[..., 2:] - x[..., :2]) for x in (a, b)]
    return shared / (both[0] + both[1] - shared + _EPSILON)


def _choose(
    boxes: Tensor, scores: Tensor, left: Tensor, limit: Any, threshold: Tensor
) -> tuple[Tensor, Tensor]:
    """Take the best box that is left in every image at once, until enough or all are taken."""
    count = size_along(scores, -1)
    indices, slots = emit.Range(0, count, 1), emit.Range(0, limit, 1)

    def take(slot: Tensor, left: Tensor, chosen: Tensor, taken: Tensor) -> tuple[Tensor, ...]:
        top = emit.Max(emit.SelectV2(left, scores, -math.inf), -1, keep_dims=True)
        best = emit.Min(emit.SelectV2(left & (scores == top), indices, count), -1, keep_dims=True)
        is_best, is_found = indices == best, best < count
        box = emit.Sum(emit.SelectV2(is_best[..., None], boxes, 0.0), -2, keep_dims=True)
        overlaps = _overlaps(box, boxes)
        is_out = is_best | ((overlaps >= threshold) & (overlaps > 0))
        state = (
            slot + 1,
            left & ~is_out,
            emit.SelectV2(is_found & (slots == slot), best, chosen),
            taken + cast(is_found[..., 0], int32),
        )
        return tuple(emit.EnsureShape(x, shape=y.shape) for x, y in zip(state, start, strict=True))

    batch = emit.Shape(scores)[:-1]
    none_chosen = emit.Fill(emit.ConcatV2([batch, emit.Shape(slots)], 0), 0)
    start = emit.Identity(0), left, none_chosen, emit.Fill(batch, 0)
    *_, chosen, taken = while_loop(
        lambda slot, left, *_: (slot < limit) & reduce_any(left), take, start
    )
    return chosen, taken


def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    sorted_input: bool = False,
    canonicalized_coordinates: bool = False,
    tile_size: int = 512,
) -> tuple[Tensor, Tensor]:
    """The indices of the best boxes of each image, perhaps padded with zeros, and their number.

    Unlike in `non_max_suppression`, an overlap that equals the threshold suppresses too, and a box
    with no positive coordinate counts as padding.
    """
    boxes, scores = cast(stop_gradient(boxes), float32), stop_gradient(scores)
    claim = "The boxes must have the shape of the scores, and a last axis of 4"
    fits = boxes.shape.with_rank_at_least(2).is_compatible_with(scores.shape.concatenate([4]))
    require(fits, claim, boxes.shape, scores.shape)
    claim = "A batch of boxes needs `pad_to_max_output_size=True`"
    require(pad_to_max_output_size or boxes.shape.rank in (None, 2), claim, boxes.shape)
    if get_static_value(score_threshold) != -math.inf:
        boxes = emit.SelectV2((scores > score_threshold)[..., None], boxes, 0.0)
    if not canonicalized_coordinates:
        boxes = _oriented(boxes)
    scores = scores if scores.dtype.is_floating else cast(scores, float32)
    ranking = emit.ZerosLike(scores) if sorted_input else scores
    left = emit.Any(boxes > 0, -1) & ~emit.IsNan(ranking)
    chosen, taken = _choose(boxes, ranking, left, max_output_size, cast(iou_threshold, float32))
    return emit.Identity(chosen if pad_to_max_output_size else chosen[:taken], name=name), taken
