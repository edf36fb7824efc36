"""The loss of temporal classification, for labels given as a sparse tensor."""

from __future__ import annotations

import numpy as np

from ...graph.dtypes import float32, float64
from ...graph.errors import InvalidArgumentError
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Shape,
    register_op,
)
from .ctc_decoders import OverFrames, merged


@register_op(
    inputs={
        "inputs": "T",
        "labels_indices": "int64",
        "labels_values": "int32",
        "sequence_length": "int32",
    },
    outputs={"loss": "T", "gradient": "T"},
    T=(float32, float64),
)
class CTCLoss(OverFrames):
    """Minus the log probability of each row of labels, and its gradient for the logits.

    The last class is the blank.
    """

    preprocess_collapse_repeated: bool = False
    ctc_merge_repeated: bool = True
    ignore_longer_outputs_than_inputs: bool = False

    host_only = "its labels have lengths that depend on the values"

    def shape(self, logits: Shape, indices: Shape, values: Shape, lengths: Shape) -> list[Shape]:
        indices.assert_is_compatible_with([values.with_rank(1)[0], 2])
        return [Shape([self.batch_size(logits, lengths)]), logits.with_rank(3)]

    def states(self, row: Array, blank: int) -> Array:
        """A blank, then each label followed by a blank. Blanks may pad the end of `row`."""
        labels = np.array(merged(row) if self.preprocess_collapse_repeated else row, np.intp)
        count = (labels < blank).sum()
        if (labels < 0).any() or (labels[:count] >= blank).any():
            raise InvalidArgumentError(f"the labels must be in [0, {blank}), but are {row}")
        return np.insert(labels[:count], np.arange(count + 1), blank)

    def arrivals(self, emitted: Array, states: Array) -> Array:
        """For each frame and state, the log probability of the frames before that lead to it."""
        is_label = np.arange(len(states)) % 2 == 1
        may_stay = ~is_label | self.ctc_merge_repeated
        may_skip = is_label & ~(self.ctc_merge_repeated & (states == np.roll(states, 2)))
        allowed = np.log([may_stay, np.ones_like(may_stay), may_skip], dtype=np.float64)
        found = np.full(emitted.shape, -np.inf)
        found[0, :2] = 0
        for frame in range(1, len(found)):
            left = np.concatenate([[-np.inf] * 2, found[frame - 1] + emitted[frame - 1]])
            found[frame] = np.logaddexp.reduce(
                allowed + np.stack([left[2:], left[1:-1], left[:-2]])
            )
        return found

    def score(self, frames: Array, states: Array) -> tuple[Array, Array]:
        frames = frames.astype(np.float64)
        logs = frames - np.logaddexp.reduce(frames, 1, keepdims=True)
        emitted, slopes = logs[:, states], np.exp(logs)
        departures = self.arrivals(emitted[::-1, ::-1], states[::-1])[::-1, ::-1]
        through = self.arrivals(emitted, states) + emitted + departures
        total = np.logaddexp.reduce(through[0])
        if total > -np.inf:
            np.subtract.at(slopes.T, states, np.exp(through - total).T)
        return -total, slopes

    def kernel(
        self, xp: Namespace, logits: Array, indices: Array, values: Array, lengths: Array
    ) -> list[Array]:
        _, batch, classes = logits.shape
        xp.require_in_range(indices[:, 0], batch, "the rows of labels_indices")
        losses, slopes = np.zeros(batch, logits.dtype), np.zeros_like(logits)
        ends = np.bincount(indices[:, 0], minlength=batch).cumsum()
        rows = np.split(values[indices[:, 0].argsort(kind="stable")], ends[:-1])
        for row, frames in enumerate(self.sequences(logits, lengths)):
            labels = rows[row]
            states = self.states(labels, classes - 1)
            if not len(frames) or (
                self.ignore_longer_outputs_than_inputs and len(labels) > len(frames)
            ):
                continue
            if len(states) // 2 > len(frames):
                raise InvalidArgumentError(
                    f"row {row} has {len(states) // 2} labels, but only {len(frames)} frames"
                )
            losses[row], slopes[: len(frames), row] = self.score(frames, states)
        return [losses, slopes]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        if upstream[1] is not None:
            raise LookupError("CTCLoss has no second derivative.")
        return [upstream[0][:, None] * node.outputs[1]]
