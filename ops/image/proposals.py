"""The last step of a region proposal network, as in Faster R-CNN (Ren and others, 2015)."""

from __future__ import annotations

import math

import numpy as np

from ...graph.errors import ShapeError
from ..core.base import Array, Namespace, Shape, TensorType, register_op
from .boxes import Suppression, at_least, intersection_over_union, suppress

# A box grows to at most this many times its anchor's height or width.
_MAX_GROWTH = 1000 / 16


def _decoded(anchors: Array, deltas: Array) -> Array:
    """The anchors, moved by [dy, dx] times their sides, and scaled by exp([dh, dw])."""
    sides = anchors[:, 2:] - anchors[:, :2]
    centers = anchors[:, :2] + sides / 2 + sides * deltas[:, :2]
    halves = sides * np.exp(np.minimum(deltas[:, 2:], math.log(_MAX_GROWTH))) / 2
    return np.stack([centers - halves, centers + halves], 1)


@register_op(
    inputs={
        **dict.fromkeys(("scores", "bbox_deltas", "image_info", "anchors"), "float32"),
        "nms_threshold": "float32",
        "pre_nms_topn": "int32",
        "min_size": "float32",
    },
    outputs=dict.fromkeys(("rois", "roi_probabilities"), "float32"),
)
class GenerateBoundingBoxProposals(Suppression):
    """Decodes the best anchors' boxes, clips them, and drops the small and the overlapping ones.

    Scores are [batch, height, width, anchors]. Deltas have four numbers for each score, and so do
    the anchors, which the batch shares. A row of `image_info` begins with height, width and scale.
    """

    post_nms_topn: int = 300

    hinted = ("nms_threshold", "pre_nms_topn")

    def shape(
        self,
        scores: Shape,
        deltas: Shape,
        info: Shape,
        anchors: Shape,
        overlap: TensorType,
        considered: TensorType,
        min_size: Shape,
    ) -> list[Shape]:
        batch, height, width, count = scores.with_rank(4)
        grid = anchors.merge_with([height, width, None if count is None else 4 * count])
        batch = info.merge_with([deltas.merge_with(Shape([batch]) + grid)[0], 5])[0]
        self.check_thresholds(overlap, min_size)
        at_least(1, "pre_nms_topn", considered)
        if self.post_nms_topn < 1:
            raise ShapeError(f"post_nms_topn must be positive, but is {self.post_nms_topn}")
        return [Shape([batch, self.post_nms_topn, 4]), Shape([batch, self.post_nms_topn])]

    def kernel(
        self,
        xp: Namespace,
        scores: Array,
        deltas: Array,
        info: Array,
        anchors: Array,
        *limits: Array,
    ) -> list[Array]:
        overlap, considered, min_size = limits
        rois = np.zeros((len(scores), self.post_nms_topn, 4), np.float32)
        probabilities = np.zeros(rois.shape[:2], np.float32)
        for image, (height, width, scale, _, _) in enumerate(info):
            ratings = scores[image].ravel()
            best = np.argsort(-ratings, kind="stable")[:considered]
            corners = _decoded(anchors.reshape(-1, 4)[best], deltas[image].reshape(-1, 4)[best])
            corners = corners.clip(0, [height, width])
            is_large = (corners[:, 1] - corners[:, 0]).min(1) >= min_size * scale
            boxes, ratings = corners[is_large].reshape(-1, 4), ratings[best][is_large]
            overlaps = intersection_over_union(boxes)
            kept = suppress(overlaps, ratings, self.post_nms_topn, overlap, -np.inf)
            rois[image, : len(kept)], probabilities[image, : len(kept)] = boxes[kept], ratings[kept]
        return [rois, probabilities]
