"""Softmax, and the losses and scores of classifiers."""

from __future__ import annotations

from typing import Any

from ...graph import dtypes
from ...graph.dtypes import FLOATS, INDICES, DType
from ...graph.errors import ShapeError
from ...graph.shapes import broadcast, merge_dims
from ..core.base import (
    SCALAR,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    NoGradient,
    Op,
    Shape,
    register_op,
    shape_of,
    unbroadcast,
    zeros_if_none,
)
from ..core.batching import Batch, as_examples, in_one_shape, leading, over_examples
from ..core.elementwise import widen

_LOSS_AND_BACKPROP = {"loss": "T", "backprop": "T"}
_LANES, _MANY_LOGITS = 32, 4096


def _largest(xp: Namespace, logits: Array) -> Array:
    *others, classes = logits.shape
    if xp.compiled and classes > _LANES and logits.size >= _MANY_LOGITS:
        # XLA vectorizes a maximum across rows, but not along one.
        rows = -(-classes // _LANES)
        borders = [(0, 0)] * len(others) + [(0, rows * _LANES - classes)]
        padded = xp.pad(logits, borders, constant_values=-xp.inf)
        logits = padded.reshape(*others, rows, _LANES).max(-2)
    return logits.max(-1, keepdims=True, initial=-xp.inf)


def _softmax_parts(xp: Namespace, logits: Array) -> tuple[Array, Array, Array]:
    """The logits shifted so that exp cannot overflow, their exponentials, and the sum of those."""
    logits = widen(logits)
    shifted = logits - _largest(xp, logits)
    weights = xp.exp(shifted)
    return shifted, weights, weights.sum(-1, keepdims=True)


def _through_softmax(emit: Builder, upstream: GradValue, softmax: GradValue) -> GradValue:
    return (upstream - emit.Sum(upstream * softmax, -1, keep_dims=True)) * softmax


def _for_logits(
    emit: Builder, node: Applied, of_loss: GradValue, of_backprop: GradValue
) -> GradValue:
    """A cross entropy's second output is its own gradient, and is softmax less a constant."""
    direct = None if of_loss is None else emit.ExpandDims(of_loss, -1) * node.outputs[1]
    if of_backprop is None:
        return direct
    curvature = _through_softmax(emit, of_backprop, emit.Softmax(node.inputs[0]))
    return curvature if direct is None else direct + curvature


class _OverClasses(Op):
    batch = leading()

    def shape(self, logits: Shape) -> Shape:
        return logits.with_rank_at_least(1)


@register_op(inputs={"logits": "T"}, outputs={"softmax": "T"}, T=FLOATS)
class Softmax(_OverClasses):
    """exp(logits), scaled to sum to one along the last axis."""

    def kernel(self, xp: Namespace, logits: Array) -> Array:
        _, weights, total = _softmax_parts(xp, logits)
        return weights / total

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [_through_softmax(emit, upstream, node.outputs[0])]


@register_op(inputs={"logits": "T"}, outputs={"logsoftmax": "T"}, T=FLOATS)
class LogSoftmax(_OverClasses):
    """The logarithm of Softmax, without its underflow."""

    def kernel(self, xp: Namespace, logits: Array) -> Array:
        shifted, _, total = _softmax_parts(xp, logits)
        return shifted - xp.log(total)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [upstream - emit.Sum(upstream, -1, keep_dims=True) * emit.Exp(node.outputs[0])]


@register_op(inputs={"features": "T", "labels": "T"}, outputs=_LOSS_AND_BACKPROP, T=FLOATS)
class SoftmaxCrossEntropyWithLogits(Op):
    """Each row's cross entropy against a distribution, and its gradient for the logits."""

    def shape(self, features: Shape, labels: Shape) -> list[Shape]:
        both = broadcast(features, labels).with_rank(2)
        return [both[:1], both]

    def kernel(self, xp: Namespace, features: Array, labels: Array) -> tuple[Array, Array]:
        features, labels = xp.broadcast_arrays(features, widen(labels))
        shifted, weights, total = _softmax_parts(xp, features)
        return (labels * (xp.log(total) - shifted)).sum(-1), weights / total - labels

    def gradient(
        self, emit: Builder, node: Applied, of_loss: GradValue, of_backprop: GradValue
    ) -> Gradients:
        features, labels = node.inputs
        for_features = unbroadcast(emit, _for_logits(emit, node, of_loss, of_backprop), features)
        if not node.needs[1]:
            return [for_features]
        # As in TensorFlow, the labels get no gradient through `backprop`.
        weight = emit.ExpandDims(zeros_if_none(emit, of_loss, node.outputs[0]), -1)
        logits = emit.BroadcastTo(features, shape_of(emit, node.outputs[1]))
        return [for_features, unbroadcast(emit, -weight * emit.LogSoftmax(logits), labels)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return as_examples(self, emit, node, in_one_shape(emit, node), [0, 1])


@register_op(
    inputs={"features": "T", "labels": "Tlabels"},
    outputs=_LOSS_AND_BACKPROP,
    T=FLOATS,
    Tlabels=INDICES,
)
class SparseSoftmaxCrossEntropyWithLogits(Op):
    """Each row's cross entropy against one class, and its gradient for the logits."""

    Tlabels: DType = dtypes.int64

    checked = ("labels",)
    batch = over_examples()

    def shape(self, features: Shape, labels: Shape) -> list[Shape]:
        batch, classes = features.with_rank(2)
        batch = merge_dims(batch, labels.with_rank(1)[0], "the batch sizes of logits and labels")
        if classes == 0:
            raise ShapeError("there must be at least one class")
        return [Shape([batch]), Shape([batch, classes])]

    def check(self, xp: Namespace, features: Array, labels: Array) -> None:
        classes = features.shape[1]
        # Two small reductions cost a training step less than a search for the first offender.
        lowest, highest = labels.min(initial=0), labels.max(initial=0)

        def describe(low: int, high: int) -> str:
            return f"the label {low or high} is outside the valid range of [0, {classes})"

        xp.require((lowest >= 0) & (highest < classes), describe, lowest, highest)

    def kernel(self, xp: Namespace, features: Array, labels: Array) -> tuple[Array, Array]:
        shifted, weights, total = _softmax_parts(xp, features)
        is_label = labels[:, None] == xp.arange(features.shape[1], dtype=labels.dtype)
        loss = xp.log(total[:, 0]) - xp.where(is_label, shifted, 0).sum(-1)
        return loss, weights / total - is_label

    def gradient(
        self, emit: Builder, node: Applied, of_loss: GradValue, of_backprop: GradValue
    ) -> Gradients:
        return [_for_logits(emit, node, of_loss, of_backprop)]


@register_op(inputs={"t": "T"}, outputs={"output": "T"}, T=FLOATS)
class L2Loss(Op):
    """Half the sum of the squares."""

    def shape(self, t: Shape) -> Shape:
        return SCALAR

    def kernel(self, xp: Namespace, t: Array) -> Array:
        return xp.square(widen(t)).sum() / 2

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [node.inputs[0] * upstream]

    def batch(self, emit: Builder, node: Batch) -> Any:
        (x,) = node.inputs
        wide = x if self.T.size >= 4 else emit.Cast(x, DstT=dtypes.float32)
        halves = emit.Sum(emit.Square(wide), emit.Range(1, emit.Rank(x), 1)) / 2
        return emit.Cast(halves, DstT=self.T)


@register_op(
    inputs={"predictions": "float32", "targets": "T", "k": "T"},
    outputs={"precision": "bool"},
    T=INDICES,
)
class InTopKV2(NoGradient):
    """Whether fewer than k classes score above the target. False for a row that is not finite."""

    T: DType = dtypes.int32

    batch = over_examples(0, 1)

    def shape(self, predictions: Shape, targets: Shape, k: Shape) -> Shape:
        k.with_rank(0)
        return predictions.with_rank(2)[:1].merge_with(targets)

    def kernel(self, xp: Namespace, predictions: Array, targets: Array, k: Array) -> Array:
        is_target = targets[:, None] == xp.arange(predictions.shape[1])
        score = xp.where(is_target, predictions, 0).sum(-1, keepdims=True)
        is_valid = is_target.any(-1) & xp.isfinite(predictions).all(-1)
        return is_valid & ((predictions > score).sum(-1) < k)
