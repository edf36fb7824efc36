"""Recurrent cells as single ops.

In an LSTM, `i`, `f` and `o` are the input, forget and output gates, `cs` is the cell's state,
`ci` what enters it and `co` what leaves it, and `h` is the output.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from ...graph.dtypes import float16, float32, float64
from ...graph.errors import NotFoundError
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Op,
    Shape,
    register_op,
    zeros_if_none,
)
from ..core.elementwise import widen
from ..core.summation import total

_INPUTS = dict.fromkeys(("x", "cs_prev", "h_prev", "w", "wci", "wcf", "wco", "b"), "T")
_OUTPUTS = dict.fromkeys(("i", "cs", "f", "o", "ci", "co", "h"), "T")
_SEQUENCE = {"seq_len_max": "int64", **_INPUTS}
_BACKWARD = {**_SEQUENCE, **_OUTPUTS, "cs_grad": "T", "h_grad": "T"}
_GRADS = {f"{name}_grad": "T" for name in _INPUTS}
_FLOATS = (float16, float32)


def _weights_shape(x: Shape, state: Shape, gates: int) -> Shape:
    """The shape of a matrix from an input and a state, side by side, to this many gates."""
    features, cells = x.with_rank(2)[1], state[1]
    rows = None if features is None or cells is None else features + cells
    return Shape([rows, cells and gates * cells])


class _LSTM(Op):
    # The order of the gates along the columns of `w` and `b`.
    gates: ClassVar[tuple[str, ...]] = ("i", "ci", "f", "o")

    def state_shape(self, x: Shape, cs: Shape, h: Shape, w: Shape, *vectors: Shape) -> Shape:
        state = cs.merge_with(h).merge_with([x.with_rank(2)[0], None])
        *peepholes, b = vectors
        b.assert_is_compatible_with(w.merge_with(_weights_shape(x, state, 4))[1:])
        for peephole in peepholes:
            peephole.assert_is_compatible_with(state[1:])
        return state

    def step(self, xp: Namespace, x: Array, cs: Array, h: Array, *weights: Array) -> list[Array]:
        w, wci, wcf, wco, b = weights
        sums = xp.split(xp.concatenate([x, h], 1) @ w + b, 4, 1)
        into = dict(zip(self.gates, sums, strict=True))

        def gate(total: Array, peephole: Array, state: Array) -> Array:
            return xp.special.expit(
                total + peephole * state if self.attrs["use_peephole"] else total
            )

        i, ci = gate(into["i"], wci, cs), xp.tanh(into["ci"])
        f = gate(into["f"] + self.attrs.get("forget_bias", 0), wcf, cs)
        cs = ci * i + cs * f
        if (limit := self.attrs["cell_clip"]) > 0:
            cs = xp.clip(cs, -limit, limit)
        o, co = gate(into["o"], wco, cs), xp.tanh(cs)
        return [i, cs, f, o, ci, co, co * o]


@register_op(inputs=_INPUTS, outputs=_OUTPUTS, T=_FLOATS)
class LSTMBlockCell(_LSTM):
    """One step of an LSTM."""

    forget_bias: float = 1.0
    cell_clip: float = 3.0
    use_peephole: bool = False

    def shape(self, *inputs: Shape) -> list[Shape]:
        return [self.state_shape(*inputs)] * len(_OUTPUTS)

    def kernel(self, xp: Namespace, *inputs: Array) -> list[Array]:
        return self.step(xp, *map(widen, inputs))


class _OverTime(_LSTM):
    """`x` is [steps, batch, features]. Only the first `seq_len_max` steps are taken."""

    use_peephole: bool

    checked = ("seq_len_max",)

    def states_shape(self, length: Shape, x: Shape, *rest: Shape) -> Shape:
        length.with_rank(0)
        return x.with_rank(3)[:1] + self.state_shape(x[1:], *rest)

    def check(self, xp: Namespace, length: Array, x: Array, *rest: Array) -> None:
        message = f"seq_len_max must be in [0, {len(x)}], but is {{}}"
        xp.require((length >= 0) & (length <= len(x)), message.format, length)

    def taken(self, xp: Namespace, length: Array, steps: Array) -> Array:
        return xp.where(xp.arange(len(steps))[:, None, None] < length, steps, 0)


class _Forward(_OverTime):
    use_peephole: bool = False

    # The op that gives its gradients.
    backward: ClassVar[str]

    def shape(self, *inputs: Shape) -> list[Shape]:
        return [self.states_shape(*inputs)] * len(_OUTPUTS)

    def lower(self, xp: Namespace, length: Array, *inputs: Array) -> list[Array]:
        x, cs, h, *weights = map(widen, inputs)

        def advance(state: Sequence[Array], row: Array) -> Any:
            outputs = self.step(xp, row, *state, *weights)
            return (outputs[1], outputs[-1]), outputs

        return [self.taken(xp, length, steps) for steps in xp.lax.scan(advance, (cs, h), x)[1]]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        # As in TensorFlow, it flows from `cs` and `h` alone, and straight through the clipping.
        grads = [zeros_if_none(emit, upstream[index], node.outputs[index]) for index in (1, -1)]
        backward = getattr(emit, self.backward)
        return [
            None,
            *backward(*node.inputs, *node.outputs, *grads, use_peephole=self.use_peephole),
        ]


@register_op(inputs=_SEQUENCE, outputs=_OUTPUTS, T=_FLOATS)
class BlockLSTM(_Forward):
    """LSTMBlockCell at each step of a sequence."""

    forget_bias: float = 1.0
    cell_clip: float = 3.0

    backward = "BlockLSTMGrad"


@register_op(inputs=_SEQUENCE, outputs=_OUTPUTS, T=_FLOATS)
class BlockLSTMV2(_Forward):
    """BlockLSTM with the gates in Keras's order, and no forget bias."""

    cell_clip: float = 0.0

    gates = ("i", "f", "ci", "o")
    backward = "BlockLSTMGradV2"


@register_op(inputs=_BACKWARD, outputs=_GRADS, T=_FLOATS)
class BlockLSTMGrad(_OverTime):
    """The gradients of BlockLSTM, from its inputs, its outputs, and the gradients of two."""

    def shape(self, *inputs: Shape) -> Sequence[Shape]:
        states = self.states_shape(*inputs[: len(_SEQUENCE)])
        for shape in inputs[len(_SEQUENCE) :]:
            states = states.merge_with(shape)
        return inputs[1 : len(_SEQUENCE)]

    def lower(self, xp: Namespace, length: Array, *inputs: Array) -> list[Array]:
        x, first_cs, first_h, w, *peepholes, _ = map(widen, inputs[: len(_INPUTS)])
        saved = (self.taken(xp, length, widen(steps)) for steps in inputs[len(_INPUTS) :])
        i, cs, f, o, ci, co, h, cs_grad, h_grad = saved
        wci, wcf, wco = (peephole * self.use_peephole for peephole in peepholes)
        old_cs, old_h = (
            xp.concatenate([first[None], steps])[:-1]
            for first, steps in [(first_cs, cs), (first_h, h)]
        )
        from_x, from_h = xp.split(w, [x.shape[2]])

        def retreat(later: Sequence[Array], step: Sequence[Array]) -> Any:
            i, old_cs, f, o, ci, co, d_cs, d_h = step
            d_h = d_h + later[1]
            d = {"o": d_h * co * o * (1 - o)}
            d_cs = d_cs + later[0] + d_h * o * (1 - co * co) + d["o"] * wco
            d["i"], d["f"] = d_cs * ci * i * (1 - i), d_cs * old_cs * f * (1 - f)
            d["ci"] = d_cs * i * (1 - ci * ci)
            joined = xp.concatenate([d[gate] for gate in self.gates], 1)
            return (d_cs * f + d["i"] * wci + d["f"] * wcf, joined @ from_h.T), joined

        steps = i, old_cs, f, o, ci, co, cs_grad, h_grad
        for_state, sums = xp.lax.scan(retreat, (xp.zeros_like(first_cs),) * 2, steps, reverse=True)
        d = dict(zip(self.gates, xp.split(sums, 4, 2), strict=True))
        seen = d["i"] * old_cs, d["f"] * old_cs, d["o"] * cs
        for_peepholes = [total(xp, part, (0, 1)) * self.use_peephole for part in seen]
        for_w = xp.einsum("tbi,tbj->ij", xp.concatenate([x, old_h], 2), sums)
        return [sums @ from_x.T, *for_state, for_w, *for_peepholes, total(xp, sums, (0, 1))]


@register_op(inputs=_BACKWARD, outputs=_GRADS, T=_FLOATS)
class BlockLSTMGradV2(BlockLSTMGrad):
    """The gradients of BlockLSTMV2."""

    gates = BlockLSTMV2.gates


@register_op(
    inputs=dict.fromkeys(("x", "h_prev", "w_ru", "w_c", "b_ru", "b_c"), "T"),
    outputs=dict.fromkeys(("r", "u", "c", "h"), "T"),
    T=[float32],
)
class GRUBlockCell(Op):
    """One step of a GRU: its reset and update gates, its candidate state, and its new state."""

    def shape(self, x: Shape, h: Shape, *weights: Shape) -> list[Shape]:
        state = h.merge_with([x.with_rank(2)[0], None])
        for w, b, gates in zip(weights[:2], weights[2:], (2, 1), strict=True):
            b.assert_is_compatible_with(w.merge_with(_weights_shape(x, state, gates))[1:])
        return [state] * 4

    def kernel(self, xp: Namespace, x: Array, h: Array, *weights: Array) -> list[Array]:
        w_ru, w_c, b_ru, b_c = weights
        r, u = xp.split(xp.special.expit(xp.concatenate([x, h], 1) @ w_ru + b_ru), 2, 1)
        c = xp.tanh(xp.concatenate([x, h * r], 1) @ w_c + b_c)
        return [r, u, c, u * (h - c) + c]


@register_op(
    inputs=dict.fromkeys(("input", "input_h", "input_c", "params"), "T"),
    outputs=dict.fromkeys(("output", "output_h", "output_c", "reserve_space"), "T"),
    T=(float16, float32, float64),
)
class CudnnRNN(Op):
    """cuDNN's recurrent layers. As in TensorFlow without a GPU, it can be traced but not run."""

    rnn_mode: Literal["rnn_relu", "rnn_tanh", "lstm", "gru"] = "lstm"
    input_mode: Literal["linear_input", "skip_input", "auto_select"] = "linear_input"
    direction: Literal["unidirectional", "bidirectional"] = "unidirectional"
    dropout: float = 0.0
    seed: int = 0
    seed2: int = 0
    is_training: bool = True

    host_only = "it needs a GPU"

    def shape(self, x: Shape, h: Shape, c: Shape, params: Shape) -> list[Shape]:
        cells = h.with_rank(3)[2]
        features = cells and cells * (2 if self.direction == "bidirectional" else 1)
        state = h.merge_with(c) if self.rnn_mode == "lstm" else Shape([])
        return [x.with_rank(3)[:2] + Shape([features]), h, state, Shape(None)]

    def kernel(self, xp: Namespace, *inputs: Array) -> list[Array]:
        raise NotFoundError("CudnnRNN runs only on a GPU. For an LSTM, use BlockLSTMV2.")
