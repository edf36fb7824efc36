"""Ops on bounding boxes, each of which is two opposite corners: [y1, x1, y2, x2]."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.errors import ShapeError
from ...graph.shapes import merge_dims
from ..core.base import (
    SCALAR,
    Array,
    Namespace,
    NoGradient,
    Shape,
    TensorType,
    register_op,
)
from ..core.shape_rules import require_rank

_SCORED = {"boxes": "T", "scores": "T", "max_output_size": "int32"}
_INPUTS = {**_SCORED, "iou_threshold": "T_threshold"}
_FLOORED = {**_INPUTS, "score_threshold": "T_threshold"}
_OUTPUTS = {"selected_indices": "int32"}
_FLOATS = (dtypes.float16, dtypes.float32)

# How much one box overlaps each of several others, all given by index.
Overlaps = Callable[[int, Array], Array]


def intersection_over_union(boxes: Array) -> Overlaps:
    """The overlaps among these boxes, as the shared fraction of the area that two cover."""
    corners = boxes.astype(np.float32).reshape(-1, 2, 2)
    low, high = corners.min(1), corners.max(1)
    areas = (high - low).prod(1)

    def overlaps(one: int, others: Array) -> Array:
        sides = np.minimum(high[one], high[others]) - np.maximum(low[one], low[others])
        shared = sides.clip(0).prod(1)
        # Two boxes without area give NaN, and do not overlap.
        return np.fmax(shared / (areas[one] + areas[others] - shared), 0)

    return overlaps


def suppress(overlaps: Overlaps, scores: Array, limit: Array, most: Array, floor: Array) -> Array:
    """The best boxes that score above `floor`, and overlap no better one by more than `most`."""
    left = np.flatnonzero(scores > floor)
    left = left[np.argsort(-scores[left], kind="stable")]
    chosen: list[int] = []
    while left.size and len(chosen) < limit:
        best, left = left[0], left[1:]
        chosen.append(best)
        left = left[~(overlaps(best, left) > most)]
    return np.array(chosen, np.int32)


def _suppress_softly(
    overlaps: Overlaps, scores: Array, limit: Array, sigma: Array, floor: Array
) -> tuple[Array, Array]:
    """The best boxes and their scores, which fall with each overlap with a better box."""
    # A box pays for its overlaps only when it reaches the front of the queue.
    queue = [(-scores[index], index, 0) for index in np.flatnonzero(scores > floor).tolist()]
    heapq.heapify(queue)
    chosen: dict[int, Array] = {}
    while queue and len(chosen) < limit:
        negated, index, paid = heapq.heappop(queue)
        owed = overlaps(index, np.array(list(chosen)[paid:][::-1], np.intp))
        weights = np.exp(-0.5 / sigma * owed * owed).astype(scores.dtype)
        score = np.multiply.reduce(weights, initial=-negated)
        if score == -negated:
            chosen[index] = score
        elif score > floor:
            heapq.heappush(queue, (-score, index, len(chosen)))
    return np.array(list(chosen), np.int32), np.array(list(chosen.values()), scores.dtype)


def _padded(rows: Array, length: Array) -> Array:
    result = np.zeros((length, *rows.shape[1:]), rows.dtype)
    result[: len(rows)] = rows
    return result


def at_least(least: int, name: str, given: TensorType) -> Any:
    """The scalar's value if it is known, checked against its lower bound."""
    if (value := given.scalar()) is not None and value < least:
        raise ShapeError(f"{name} must be at least {least}, but is {value}")
    return value


class Suppression(NoGradient):
    """An op that drops the boxes which overlap better ones."""

    hinted: ClassVar[tuple[str, ...]] = ("max_output_size", "iou_threshold", "soft_nms_sigma")
    host_only = "it takes boxes one at a time, for as long as their values say"

    def check_thresholds(self, overlap: TensorType, *floor: Shape) -> None:
        require_rank(0, *floor)
        if not 0 <= (overlap.scalar() or 0) <= 1:
            raise ShapeError(f"iou_threshold must be in [0, 1], but is {overlap.scalar()}")

    def chosen_shape(
        self, boxes: Shape, scores: Shape, limit: TensorType, overlap: TensorType, *floor: Shape
    ) -> Shape:
        boxes.assert_is_compatible_with([scores.with_rank(1)[0], 4])
        self.check_thresholds(overlap, *floor)
        length = at_least(0, "max_output_size", limit)
        return Shape([length if self.attrs.get("pad_to_max_output_size") else None])


class _OfEitherWidth(Suppression):
    T: DType = dtypes.float32
    T_threshold: DType = dtypes.float32


@register_op(inputs=_INPUTS, outputs=_OUTPUTS, T=_FLOATS, T_threshold=_FLOATS)
class NonMaxSuppressionV2(_OfEitherWidth):
    """The best boxes in order, less those that overlap a better one by more than the threshold."""

    def shape(self, *inputs: Any) -> Shape:
        return self.chosen_shape(*inputs)

    def kernel(
        self,
        xp: Namespace,
        boxes: Array,
        scores: Array,
        limit: Array,
        overlap: Array,
        floor: Array = -np.inf,
    ) -> Array:
        return suppress(intersection_over_union(boxes), scores, limit, overlap, floor)


@register_op(inputs=_FLOORED, outputs=_OUTPUTS, T=_FLOATS, T_threshold=_FLOATS)
class NonMaxSuppressionV3(NonMaxSuppressionV2):
    """NonMaxSuppressionV2 among the boxes that score above `score_threshold`."""


@register_op(
    inputs=_FLOORED, outputs={**_OUTPUTS, "valid_outputs": "int32"}, T=_FLOATS, T_threshold=_FLOATS
)
class NonMaxSuppressionV4(_OfEitherWidth):
    """NonMaxSuppressionV3, perhaps padded with zeros, and the number of boxes chosen."""

    pad_to_max_output_size: bool = False

    def shape(self, *inputs: Any) -> list[Shape]:
        return [self.chosen_shape(*inputs), SCALAR]

    def kernel(self, xp: Namespace, boxes: Array, scores: Array, limit: Array, *rest: Array) -> Any:
        chosen = suppress(intersection_over_union(boxes), scores, limit, *rest)
        return _padded(chosen, limit if self.pad_to_max_output_size else len(chosen)), len(chosen)


@register_op(
    inputs={**_SCORED, "iou_threshold": "T", "score_threshold": "T", "soft_nms_sigma": "T"},
    outputs={**_OUTPUTS, "selected_scores": "T", "valid_outputs": "int32"},
    T=_FLOATS,
)
class NonMaxSuppressionV5(Suppression):
    """NonMaxSuppressionV4 with scores. With a positive sigma, an overlap only lowers a score."""

    T: DType = dtypes.float32
    pad_to_max_output_size: bool = False

    def shape(self, *inputs: Any) -> list[Shape]:
        at_least(0, "soft_nms_sigma", inputs[-1])
        return [*[self.chosen_shape(*inputs[:-1])] * 2, SCALAR]

    def kernel(self, xp: Namespace, boxes: Array, scores: Array, limit: Array, *rest: Array) -> Any:
        overlaps, (most, floor, sigma) = intersection_over_union(boxes), rest
        if sigma > 0:
            chosen, kept = _suppress_softly(overlaps, scores, limit, sigma, floor)
        else:
            chosen = suppress(overlaps, scores, limit, most, floor)
            kept = scores[chosen]
        length = limit if self.pad_to_max_output_size else len(chosen)
        return _padded(chosen, length), _padded(kept, length), len(chosen)


@register_op(
    inputs={
        **dict.fromkeys(("overlaps", "scores"), "float32"),
        "max_output_size": "int32",
        **dict.fromkeys(("overlap_threshold", "score_threshold"), "float32"),
    },
    outputs=_OUTPUTS,
)
class NonMaxSuppressionWithOverlaps(Suppression):
    """NonMaxSuppressionV3, given how much each box overlaps each other one."""

    def shape(self, overlaps: Shape, scores: Shape, limit: TensorType, *thresholds: Shape) -> Shape:
        scores.merge_with(overlaps.with_rank(2)[:1]).merge_with(overlaps[1:])
        require_rank(0, limit.shape, *thresholds)
        return Shape([None])

    def kernel(self, xp: Namespace, overlaps: Array, *rest: Array) -> Array:
        return suppress(lambda best, others: overlaps[others, best], *rest)


@register_op(
    inputs={
        **dict.fromkeys(("boxes", "scores"), "float32"),
        **dict.fromkeys(("max_output_size_per_class", "max_total_size"), "int32"),
        **dict.fromkeys(("iou_threshold", "score_threshold"), "float32"),
    },
    outputs={
        **dict.fromkeys(("nmsed_boxes", "nmsed_scores", "nmsed_classes"), "float32"),
        "valid_detections": "int32",
    },
)
class CombinedNonMaxSuppression(Suppression):
    """Suppresses within each class of each image, and keeps the best of all classes.

    Scores are [batch, boxes, classes]. Boxes are [batch, boxes, classes or 1, 4].
    """

    pad_per_class: bool = False
    clip_boxes: bool = True

    hinted = ("max_output_size_per_class", "max_total_size", "iou_threshold")

    def length(self, per_class: int | None, total: int | None, classes: int | None) -> int | None:
        if not self.pad_per_class:
            return total
        if per_class is None or total is None or classes is None:
            return None
        return min(total, per_class * classes)

    def shape(
        self, boxes: Shape, scores: Shape, per_class: TensorType, total: TensorType, *rest: Any
    ) -> list[Shape]:
        batch, count, classes = scores.with_rank(3)
        batch, _, sets, _ = boxes.merge_with([batch, count, None, 4])
        if sets != 1:
            merge_dims(sets, classes, "the numbers of classes in the boxes and in the scores")
        self.check_thresholds(*rest)
        most = at_least(1, "max_output_size_per_class", per_class)
        listed = Shape([batch, self.length(most, at_least(1, "max_total_size", total), classes)])
        return [listed + Shape([4]), listed, listed, Shape([batch])]

    def kernel(
        self, xp: Namespace, boxes: Array, scores: Array, limit: Array, total: Array, *rest: Array
    ) -> list[Array]:
        batch, _, classes = scores.shape
        length = self.length(int(limit), int(total), classes)
        # A row holds a box, its score and its class.
        rows = np.zeros((batch, length or 0, 6), np.float32)
        counts = np.zeros(batch, np.int32)
        for image in range(batch):
            found = _detections(boxes[image], scores[image], limit, *rest)[:length]
            rows[image, : len(found)], counts[image] = found, len(found)
        corners = rows[..., :4].clip(0, 1) if self.clip_boxes else rows[..., :4]
        return [corners, rows[..., 4], rows[..., 5], counts]


def _detections(boxes: Array, scores: Array, *limits: Array) -> Array:
    """For one image, a row of box, score and class for each box chosen, the best first."""
    shared = intersection_over_union(boxes) if boxes.shape[1] == 1 else None
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    found = [np.zeros((0, 6), np.float32)]
    for label, column in enumerate(scores.T):
        chosen = suppress(shared or intersection_over_union(boxes[:, label]), column, *limits)
        labels = np.full(len(chosen), label, np.float32)
        found.append(np.column_stack([boxes[chosen, label], column[chosen], labels]))
    rows = np.concatenate(found)
    return rows[np.argsort(-rows[:, 4], kind="stable")]
