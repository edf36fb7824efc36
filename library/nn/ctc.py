"""Connectionist temporal classification: its loss, and the decoding of its frames."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...tracing.autograph.cond_while import while_loop
from ..array.creation import sequence_mask
from ..array.indexing import boolean_mask, gather, where
from ..core.tensors import get_static_value
from ..math.reductions import reduce_logsumexp

if TYPE_CHECKING:
    from ..sparse.tensor import SparseTensor

# Stands for log(0). Infinity itself would put NaNs in the gradient.
_IMPOSSIBLE = -1e30


def ctc_loss(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: Any = None,
    name: str | None = None,
) -> Tensor:
    """Minus the log probability of each row of labels, over all its alignments with the frames.

    `logits` is [frames, batch, classes]. For padded labels, class 0 is the blank by default, and
    those that do not fit in their frames have an infinite loss and no gradient. Sparse labels need
    a `blank_index`, and must fit. `unique` only saves work, and is not used.
    """
    logits = convert_to_tensor(logits)
    _check_blank(blank_index, logits.shape.with_rank(3)[2])
    logits = logits if logits_time_major else emit.Transpose(logits, [1, 0, 2])
    scores = emit.Cast(
        logits, DstT=dtypes.float64 if logits.dtype is dtypes.float64 else dtypes.float32
    )
    if isinstance(labels, Composite):
        loss = _sparse_loss(labels, scores, logit_length, blank_index)
    else:
        loss = _padded_loss(labels, scores, label_length, logit_length, blank_index)
    return emit.Cast(loss, DstT=logits.dtype, name=name)


def _check_blank(blank_index: Any, classes: int | None) -> None:
    known = get_static_value(0 if blank_index is None else blank_index)
    if known is not None and classes is not None and not -classes <= known < classes:
        raise ValueError(f"`blank_index` is {known}, but the logits have {classes} classes.")


def _sparse_loss(labels: Any, logits: Tensor, logit_length: Any, blank_index: Any) -> Tensor:
    from ..sparse.tensor import require_sparse

    indices, values = require_sparse(labels).indices, emit.Cast(labels.values, DstT=dtypes.int32)
    if blank_index is None:
        raise ValueError("Sparse labels need a `blank_index`, such as 0 or -1.")
    classes = emit.Shape(logits)[2]
    blank = emit.Cast(blank_index, DstT=dtypes.int32) % classes
    is_label = emit.NotEqual(values, blank) & (values < classes)
    emit.Assert(emit.All(is_label, 0), ["Each label must be a class other than the blank:", values])
    # The op takes the last class for the blank.
    order = emit.ConcatV2([emit.Range(0, blank, 1), emit.Range(blank + 1, classes, 1), [blank]], 0)
    values = emit.SelectV2(values < blank, values, values - 1)
    lengths = emit.Cast(logit_length, DstT=dtypes.int32)
    loss: Tensor = emit.several.CTCLoss(gather(logits, order, axis=2), indices, values, lengths)[0]
    return loss


def _padded_loss(
    labels: Any, logits: Tensor, label_length: Any, logit_length: Any, blank_index: Any
) -> Tensor:
    labels, label_length, logit_length, blank = (
        emit.Cast(x, DstT=dtypes.int32)
        for x in (labels, label_length, logit_length, 0 if blank_index is None else blank_index)
    )
    frames, batch, classes = emit.several.Unpack(emit.Shape(logits), num=3)
    blank, width = blank % classes, emit.Shape(labels)[1]
    labels = emit.SelectV2(sequence_mask(label_length, width), labels, blank)
    # The states are a blank, then each label followed by a blank.
    pairs = emit.Pack([labels, emit.Fill([batch, width], blank)], axis=-1)
    states = emit.PadV2(emit.Reshape(pairs, [batch, 2 * width]), [[0, 0], [1, 0]], blank)
    may_skip = emit.NotEqual(states, _shifted(states, 2, blank))
    places = emit.Range(0, 2 * width + 1, 1)
    log_chances = emit.Transpose(emit.LogSoftmax(logits), [1, 0, 2])
    scores = emit.Transpose(gather(log_chances, states, axis=2, batch_dims=1), [1, 0, 2])

    def advance(time: Tensor, reach: Tensor) -> tuple[Tensor, Tensor]:
        skipping = emit.SelectV2(may_skip, _shifted(reach, 2, _IMPOSSIBLE), _IMPOSSIBLE)
        ways = emit.Pack([reach, _shifted(reach, 1, _IMPOSSIBLE), skipping])
        after = reduce_logsumexp(ways, 0) + emit.GatherV2(scores, time, 0)
        after = emit.SelectV2((time < logit_length)[:, None], after, reach)
        return time + 1, emit.EnsureShape(after, shape=reach.shape)

    zeros = emit.Cast(emit.ZerosLike(states), DstT=logits.dtype)
    start = emit.SelectV2(places > 0, _IMPOSSIBLE, zeros)
    _, reach = while_loop(lambda time, _: time < frames, advance, (emit.ZerosLike(frames), start))
    to_go = 2 * label_length[:, None] - places
    total = reduce_logsumexp(emit.SelectV2((to_go >= 0) & (to_go < 2), reach, _IMPOSSIBLE), 1)
    return emit.SelectV2(total > _IMPOSSIBLE / 2, -total, math.inf)


def _shifted(rows: Tensor, places: int, filler: Any) -> Tensor:
    return emit.PadV2(rows, [[0, 0], [places, 0]], filler)[:, :-places]


def collapse_repeated(
    labels: Any, seq_length: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Each row with its runs cut to one label and padded with zeros, and the new lengths."""
    labels, seq_length = convert_to_tensor(labels), convert_to_tensor(seq_length)
    is_new = emit.PadV2(emit.NotEqual(labels[:, 1:], labels[:, :-1]), [[0, 0], [1, 0]], True)
    is_kept = is_new & sequence_mask(seq_length, emit.Shape(labels)[1])
    lengths = emit.Sum(emit.Cast(is_kept, DstT=seq_length.dtype), 1)
    is_filled = sequence_mask(lengths)
    sizes = emit.Shape(is_filled, out_type=dtypes.int64)
    return emit.ScatterNd(
        where(is_filled), boolean_mask(labels, is_kept), sizes, name=name
    ), lengths


def ctc_unique_labels(labels: Any, name: str | None = None) -> list[Tensor]:
    """Each row's distinct labels, padded with zeros, and the place of each label among them."""
    labels = emit.Cast(labels, DstT=dtypes.int64)
    labels.shape.assert_has_rank(2)
    sizes = emit.Shape(labels, out_type=dtypes.int64)
    rows = emit.BroadcastTo(emit.Range(emit.ZerosLike(sizes[0]), sizes[0], 1)[:, None], sizes)
    pairs = emit.Reshape(emit.Pack([rows, labels], axis=-1), [-1, 2])
    # Distinct pairs are numbered as they first appear, so each row's numbers are consecutive.
    numbers = emit.Reshape(emit.several.UniqueV2(pairs, [0])[1], sizes)
    places = numbers - numbers[:, :1]
    targets = emit.Pack([rows, emit.Cast(places, DstT=dtypes.int64)], axis=-1)
    return [emit.TensorScatterUpdate(emit.ZerosLike(labels), targets, labels, name=name), places]


def _paths(indices: list[Tensor], values: list[Tensor], sizes: list[Tensor]) -> list[SparseTensor]:
    from ..sparse.tensor import SparseTensor

    return list(map(SparseTensor, indices, values, sizes))


def ctc_greedy_decoder(
    inputs: Any, sequence_length: Any, merge_repeated: bool = True, blank_index: int | None = None
) -> tuple[list[SparseTensor], Tensor]:
    """The best class of each frame but the blank, by default the last, and minus their logits' sum.

    `inputs` is [frames, batch, classes]. The list has one item.
    """
    indices, values, sizes, costs = emit.several.CTCGreedyDecoder(
        inputs, sequence_length, merge_repeated=merge_repeated, blank_index=blank_index
    )
    return _paths([indices], [values], [sizes]), costs


def ctc_beam_search_decoder(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    """The likeliest labellings, best first, and their log probabilities. The blank is last."""
    *parts, log_probabilities = emit.several.CTCBeamSearchDecoder(
        inputs, sequence_length, beam_width=beam_width, top_paths=top_paths, merge_repeated=False
    )
    return _paths(*parts), log_probabilities
