"""The interceptor that computes each op's tangents along with its results."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from ...executor.core import thread_state
from ...executor.core.context import Context
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import Interceptors, thread
from ...graph.device_names import DeviceName
from ...graph.errors import UnimplementedError
from ...graph.op import Op, Role
from ...ops.control.callbacks import differentiable_callbacks
from ...ops.core.base import blocks_gradient
from ...ops.lists.items import ListOp, TensorListResize
from ..autodiff.backprop import GradientRule, Layer, tapes_in
from ..autodiff.callback_reads import refuse_reads
from ..autodiff.cotangents import Gradient, carries_gradient, or_zeros, present, zero_gradient
from ..autodiff.recomputation import Recomputation
from ..autodiff.tensor_map import TensorMap
from ..core.subgraphs import Flat
from .transposition import Derivative, transpose

# An error stands for a tangent that cannot be had. It is raised only if someone asks for that.
Tangent = Tensor | Exception | None
# From an op's inputs and their tangents to its outputs and theirs.
Pushforward = Callable[[Flat, Sequence[Gradient], str | None], tuple[Flat, Sequence[Gradient]]]


@functools.singledispatch
def pushforward_of(op: Op, given: Sequence[bool]) -> Pushforward:
    """How to run an op that has functions together with its derivative."""
    raise LookupError(f"No gradient is defined for the op {op.name}.")


class Tangents(Layer):
    """Holds the tangent of each tensor that has one, for as long as that tensor lives."""

    def __init__(self) -> None:
        super().__init__()
        self.of: TensorMap[Tensor | Exception] = TensorMap()

    def tracks_any(self, tensors: Flat) -> bool:
        return any(self.of.get(x) is not None for x in tensors)

    def require(self, tensor: Tensor) -> Gradient:
        tangent = self.of.get(tensor)
        if isinstance(tangent, Exception):
            raise tangent.with_traceback(None)
        return tangent

    def run(
        self,
        context: Context,
        below: Interceptors,
        op: Op,
        inputs: Sequence[Tensor],
        device: DeviceName,
        name: str | None,
    ) -> list[Tensor]:
        tangents = list(map(self.of.get, inputs))
        if blocks_gradient(op) or all(x is None for x in tangents):
            outputs = context.dispatch(below, op, inputs, device, name)
        else:
            with thread_state.changed(context=context, device=device, interceptors=below):
                if op.functions:
                    outputs = self._run_with_functions(op, inputs, tangents, name)
                else:
                    outputs = context.apply(op, inputs, name)
                    self._derive(outputs, lambda: _of_primitive(op, inputs, outputs, tangents))
        if op.needs_client and (callbacks := differentiable_callbacks(op)):
            with thread_state.changed(context=context, interceptors=()):
                refuse_reads(callbacks, self.of.living(), outputs[:1])
        return outputs

    def note(self, rule: GradientRule, inputs: Flat, outputs: Flat) -> None:
        if self.tracks_any(inputs):
            what, stack = "A custom gradient", thread.interceptors
            with thread_state.changed(interceptors=stack[: stack.index(self)]):
                tangents = map(self.require, inputs)
                self._derive(outputs, lambda: transpose(rule, inputs, outputs, [*tangents], what))

    def _derive(self, outputs: Flat, derive: Callable[[], Sequence[Tangent]]) -> None:
        if any(map(carries_gradient, outputs)):
            try:
                with thread_state.changed(name_prefix=f"{thread.name_prefix}jvp/"):
                    self._set(outputs, derive())
            except Exception as error:
                self._fail(outputs, error)

    def _run_with_functions(
        self, op: Op, inputs: Flat, tangents: Sequence[Tangent], name: str | None
    ) -> list[Tensor]:
        try:
            given = list(map(self.require, inputs))
            pushforward = pushforward_of(op, present(given))
        except Exception as error:
            outputs = thread.context.apply(op, inputs, name)
            self._fail(outputs, error)
            return outputs
        results, found = pushforward(inputs, given, name)
        self._set(results, found)
        # A tape from further out has added residuals to the op, behind this interceptor's back.
        for tape in tapes_in(thread.interceptors):
            for whole, record, _ in filter(None, map(tape.producers.get, map(id, results[:1]))):
                self._fail(record.outputs[len(whole.output_dtypes) :], _entered_after_tape())
        return list(results)

    def _set(self, tensors: Flat, tangents: Sequence[Tangent]) -> None:
        for tensor, tangent in zip(tensors, tangents, strict=True):
            if tangent is not None and carries_gradient(tensor):
                self.of[tensor] = tangent

    def _fail(self, tensors: Flat, error: Exception) -> None:
        # Its frames would keep the tensors alive.
        self._set(tensors, [error.with_traceback(None)] * len(tensors))


def _of_primitive(
    op: Op, inputs: Flat, outputs: Flat, tangents: Sequence[Tangent]
) -> Sequence[Tangent]:
    if isinstance(op.custom_gradient, Recomputation) or (
        op.custom_gradient is None and op.ir_role in (Role.IDENTITY, Role.LOAD)
    ):
        return tangents
    given = tuple(x is not None for x in tangents)
    is_linear = isinstance(op, ListOp | TensorListResize)
    derivative = None if is_linear else Derivative.of(op, inputs, outputs, given)
    usable: list[Gradient] = []
    for position, (x, tangent) in enumerate(zip(inputs, tangents, strict=True)):
        if isinstance(tangent, Exception) and (derivative is None or derivative.uses[position]):
            raise tangent
        usable.append(zero_gradient(x) if isinstance(tangent, Exception) else tangent)
    if derivative is not None:
        return derivative.apply(inputs, outputs, [x for x in usable if x is not None])
    # A list's tangent is built as the list is, so it compiles wherever that does.
    pairs = zip(usable, inputs, strict=True)
    return thread.context.apply(
        op, [or_zeros(t, x) if carries_gradient(x) else x for t, x in pairs]
    )


def _entered_after_tape() -> Exception:
    return UnimplementedError(
        "This tensor comes from the gradient of a call, branch or loop, on a tape that was entered "
        "before the accumulator. For the tangent of a gradient, enter the accumulator first."
    )
