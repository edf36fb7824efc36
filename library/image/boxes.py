"""Bounding boxes: choosing among those that overlap, and drawing them."""

from __future__ import annotations

import math
from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The indices of the best boxes, less those that overlap a better one too much."""
    return emit.NonMaxSuppressionV3(
        boxes, scores, max_output_size, iou_threshold, score_threshold, name=name
    )


def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """`non_max_suppression` and the scores. With a positive sigma, overlaps only lower scores."""
    indices, kept, _ = emit.several.NonMaxSuppressionV5(
        boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma, name=name
    )
    return indices, kept


def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """`non_max_suppression`, given the square matrix of the boxes' overlaps."""
    return emit.NonMaxSuppressionWithOverlaps(
        overlaps, scores, max_output_size, overlap_threshold, score_threshold, name=name
    )


def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Any:
    """The best boxes of each image after suppression within each class, padded with zeros.

    Returns `nmsed_boxes`, `nmsed_scores`, `nmsed_classes` and `valid_detections`.
    """
    limits = max_output_size_per_class, max_total_size, iou_threshold, score_threshold
    return emit.CombinedNonMaxSuppression(
        boxes, scores, *limits, pad_per_class=pad_per_class, clip_boxes=clip_boxes, name=name
    )


def generate_bounding_box_proposals(
    scores: Any,
    bbox_deltas: Any,
    image_info: Any,
    anchors: Any,
    nms_threshold: Any = 0.7,
    pre_nms_topn: Any = 6000,
    min_size: Any = 16,
    post_nms_topn: int = 300,
    name: str | None = None,
) -> Any:
    """The best regions of each image, as `rois` and `roi_probabilities`, padded with zeros.

    For scores of [batch, height, width, n], the anchors are [height, width, 4 * n].
    """
    inputs = scores, bbox_deltas, image_info, anchors, nms_threshold, pre_nms_topn, min_size
    return emit.GenerateBoundingBoxProposals(*inputs, post_nms_topn=post_nms_topn, name=name)


def draw_bounding_boxes(images: Any, boxes: Any, colors: Any, name: str | None = None) -> Tensor:
    """A batch of images with each one's boxes outlined, in the colors by turns."""
    if colors is None:
        return emit.DrawBoundingBoxes(images, boxes, name=name)
    return emit.DrawBoundingBoxesV2(images, boxes, colors, name=name)
