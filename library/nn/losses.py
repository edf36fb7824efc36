"""Losses, and scores of classifiers."""

from __future__ import annotations

import math
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...tracing.core import replica_state
from ..core.asserts import (
    assert_equal,
    assert_integer,
    assert_non_negative,
    assert_scalar,
)
from ..linalg.matrices import as_rows, move_axes_last


@dispatchable
def softmax_cross_entropy_with_logits(
    labels: Any, logits: Any, axis: Any = -1, name: str | None = None
) -> Tensor:
    """The cross entropy between the distributions `labels` and softmax(logits), along `axis`."""
    logits, labels = convert_to_tensor(logits), convert_to_tensor(labels)
    if labels.dtype is not logits.dtype:
        labels = emit.Cast(labels, DstT=logits.dtype)
    logits, labels = (move_axes_last(x, [axis])[0] for x in (logits, labels))
    rows = as_rows(logits), as_rows(labels)
    loss: Tensor = emit.several.SoftmaxCrossEntropyWithLogits(*rows, name=name).loss
    return loss if logits.shape.rank == 2 else emit.Reshape(loss, emit.Shape(logits)[:-1])


@dispatchable
def sparse_softmax_cross_entropy_with_logits(
    labels: Any, logits: Any, name: str | None = None
) -> Tensor:
    """-log(softmax(logits)) at each label. A label that is not a class raises an error."""
    logits, labels = convert_to_tensor(logits), convert_to_tensor(labels)
    if logits.shape.rank == 0 or not logits.shape[:-1].is_compatible_with(labels.shape):
        raise ValueError(
            "`labels` must have the shape of `logits` without its last axis, but their shapes "
            f"are {labels.shape} and {logits.shape}."
        )
    cross_entropy = emit.several.SparseSoftmaxCrossEntropyWithLogits
    if logits.shape.rank == 2:
        loss: Tensor = cross_entropy(logits, labels, name=name).loss
        return loss
    sizes = emit.Shape(labels)
    if not (labels.shape + logits.shape[:-1]).is_fully_defined():
        assert_equal(sizes, emit.Shape(logits)[:-1], "`labels` and `logits` differ in shape.")
    loss = cross_entropy(as_rows(logits), emit.Reshape(labels, [-1]), name=name).loss
    return emit.Reshape(loss, sizes)


def _matching(labels: Any, logits: Any) -> tuple[Tensor, Tensor]:
    if labels is None or logits is None:
        raise ValueError("Both `labels` and `logits` are required.")
    labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
    if not labels.shape.is_compatible_with(logits.shape):
        raise ValueError(
            f"The labels and the logits must have one shape, not {labels.shape} and {logits.shape}."
        )
    return labels, logits


@dispatchable
def sigmoid_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """The cross entropy between the probabilities `labels` and sigmoid(logits), elementwise."""
    labels, logits = _matching(labels, logits)
    # Selects, unlike max and abs, give the right gradient at zero.
    is_positive = logits >= 0
    hinge = emit.SelectV2(is_positive, logits, 0) - logits * labels
    tail = emit.Log1p(emit.Exp(emit.SelectV2(is_positive, -logits, logits)))
    return emit.AddV2(hinge, tail, name=name)


@dispatchable
def weighted_cross_entropy_with_logits(
    labels: Any, logits: Any, pos_weight: Any, name: str | None = None
) -> Tensor:
    """`sigmoid_cross_entropy_with_logits`, with the positive term scaled by `pos_weight`."""
    labels, logits = _matching(labels, logits)
    weight = 1 + labels * (convert_to_tensor(pos_weight, labels.dtype) - 1)
    return emit.AddV2((1 - labels) * logits, weight * emit.Softplus(-logits), name=name)


@dispatchable
def log_poisson_loss(
    targets: Any, log_input: Any, compute_full_loss: bool = False, name: str | None = None
) -> Tensor:
    """The negative Poisson log likelihood. The full loss adds Stirling's log(targets!)."""
    targets, log_input = _matching(targets, log_input)
    loss = emit.Sub(emit.Exp(log_input), log_input * targets, name=name)
    if not compute_full_loss:
        return loss
    stirling = targets * emit.Log(targets) - targets + 0.5 * emit.Log(math.tau * targets)
    return loss + emit.SelectV2((targets >= 0) & (targets <= 1), 0, stirling)


@dispatchable
def l2_loss(t: Any, name: str | None = None) -> Tensor:
    """Half the sum of the squares."""
    return emit.L2Loss(t, name=name)


@dispatchable
def in_top_k(targets: Any, predictions: Any, k: Any, name: str | None = None) -> Tensor:
    """Whether each target is among its row's `k` highest predictions. Ties are all in."""
    return emit.InTopKV2(predictions, targets, k, name=name)


@dispatchable
def compute_average_loss(
    per_example_loss: Any, sample_weight: Any = None, global_batch_size: Any = None
) -> Tensor:
    """The weighted sum of the losses over the batch size, by default of all replicas' batches."""
    losses = convert_to_tensor(per_example_loss)
    if global_batch_size is None:
        global_batch_size = emit.Shape(losses)[0] * _replica_count("compute_average_loss")
    count = convert_to_tensor(global_batch_size)
    assert_scalar(count, "`global_batch_size` must be a scalar")
    assert_integer(count, "`global_batch_size` must be an integer")
    assert_non_negative(count, "`global_batch_size` must not be negative")
    if sample_weight is not None:
        weights = emit.Cast(sample_weight, DstT=losses.dtype)
        # The weights' axes are the leading ones of the losses.
        losses = emit.Reshape(losses, _padded_shape(losses, weights)) * emit.Reshape(
            weights, _padded_shape(weights, losses)
        )
    return emit.DivNoNan(
        emit.Sum(emit.Reshape(losses, [-1]), 0), emit.Cast(count, DstT=losses.dtype)
    )


def _padded_shape(x: Tensor, other: Tensor) -> Tensor:
    """The shape of `x`, with ones added at the end up to the other's rank."""
    missing = emit.Maximum(emit.Rank(other) - emit.Rank(x), 0)
    return emit.PadV2(emit.Shape(x), [[0, missing]], 1)


@dispatchable
def scale_regularization_loss(regularization_loss: Any) -> Tensor:
    """The sum of the losses, divided by the number of replicas."""
    count = _replica_count("scale_regularization_loss")
    return emit.Sum(emit.Reshape(regularization_loss, [-1]), 0) / count


def _replica_count(caller: str) -> int:
    if replica_state.get("strategy") is not None and not replica_state.get("in_replica"):
        raise RuntimeError(f"Call {caller} within strategy.run, since it is for one replica.")
    return replica_state.get("size")  # type: ignore[no-any-return]
