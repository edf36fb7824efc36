"""Ops that exist to fail."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...graph.dtypes import FLOATS, DType, int32
from ...graph.errors import ShapeError
from ..array.constants import PassThrough
from ..core.base import (
    Applied,
    Array,
    Builder,
    Effect,
    Gradients,
    GradValue,
    Namespace,
    NeedsHost,
    Op,
    Shape,
    TensorType,
    register_op,
)
from ..core.batching import Batch
from ..core.namespace import MAX_REPORTED


@register_op(inputs={"condition": "bool", "data": "T"}, outputs={})
class Assert(Op):
    """Fails unless the condition holds, showing the first `summarize` elements of each datum."""

    T: tuple[DType, ...]  # type: ignore[assignment]
    summarize: int = 3

    effect = Effect.WRITES
    checked = ("condition", "data")

    def shape(self, condition: Shape, data: list[Shape]) -> None:
        if condition.num_elements() not in (None, 1) or (condition.rank or 0) > 1:
            raise ShapeError(f"the condition must be a scalar, but has shape {condition}")

    def check(self, xp: Namespace, condition: Array, data: list[Array]) -> None:
        limit = self.summarize if self.summarize >= 0 else None
        heads = [datum.ravel()[:limit] for datum in data]
        traced = [head for head in heads if not xp.is_known(head)]
        if sum(head.size for head in traced) > MAX_REPORTED or any(map(xp.iscomplexobj, traced)):
            raise NeedsHost("its message holds more than compiled code can report")
        # Only plain values may outlive the trace, so each traced head leaves just its length.
        shown = [head if xp.is_known(head) else head.size for head in heads]
        cut = [head.size < datum.size for head, datum in zip(heads, data, strict=True)]
        layouts = [head.dtype for head in heads]

        def describe(*scalars: float) -> str:
            rest = iter(scalars)
            parts = [_summary(*part, rest) for part in zip(shown, layouts, cut, strict=True)]
            return f"assertion failed: {' '.join(parts)}"

        xp.require(condition.reshape(()), describe, *(x for head in traced for x in head))

    def kernel(self, xp: Namespace, condition: Array, data: list[Array]) -> None:
        return None

    def batch(self, emit: Builder, node: Batch) -> Any:
        holds = emit.Reshape(node.stacked(0), [node.count])
        # The message is about the first row that fails. If none does, the index leads into padding.
        row = emit.ArgMin(emit.Pad(emit.Cast(holds, DstT=int32), [[0, 1]]), 0)
        data = list(node.inputs)
        for i in itertools.compress(range(1, len(data)), node.varies[1:]):
            data[i] = emit.GatherV2(emit.Pad(data[i], [[0, 1], *[[0, 0]] * node.rank(i)]), row, 0)
        return node.again(emit.All(holds, 0), *data[1:])


def _summary(head: Array, dtype: Array, is_cut: bool, reported: Iterator[float]) -> str:
    if isinstance(head, int):
        head = np.array([next(reported) for _ in range(head)], dtype)
    return bracketed(head, is_cut)


def bracketed(head: Array, is_cut: bool) -> str:
    """The first elements of a tensor, as messages show them."""
    words = [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in head]
    return f"[{' '.join(words)}{'...' * is_cut}]"


@register_op(inputs={"tensor": "T"}, outputs={"output": "T"}, T=FLOATS)
class CheckNumerics(PassThrough):
    """Its input, which must hold no NaN and no infinity."""

    message: str

    effect = Effect.WRITES
    checked = ("tensor",)

    def check(self, xp: Namespace, tensor: Array) -> None:
        has_inf, has_nan = xp.isinf(tensor).any(), xp.isnan(tensor).any()

        def describe(inf: bool, nan: bool) -> str:
            found = " and ".join(["Inf"] * inf + ["NaN"] * nan)
            return f"{self.message} : Tensor had {found} values"

        xp.require(~(has_inf | has_nan), describe, has_inf, has_nan)

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        return [emit.CheckNumerics(upstream[0], message=f"gradient of {self.message}")]


@register_op(inputs={"input": "T"}, outputs={"output": "T"})
class EnsureShape(PassThrough):
    """Its input, which must have this shape."""

    shape_: Shape
    keeps_gradient_sparse = True

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        (x,) = inputs
        if not x.shape.is_compatible_with(self.shape_):
            raise ShapeError(f"shape {x.shape} is not compatible with the expected {self.shape_}")
        return [TensorType(x.dtype, x.shape.merge_with(self.shape_), x.known, x.content)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        (x,) = node.inputs
        return x if x.type.content else node.again(x, shape=Shape([None]) + self.shape_)
