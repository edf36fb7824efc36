"""Sums of products, in Einstein's notation."""

from __future__ import annotations

import functools
import re
import string
from collections.abc import Sequence
from typing import Any

from ...graph.dtypes import NUMERIC
from ...graph.errors import ShapeError
from ...graph.op import NoBatchingRule
from ...graph.shapes import Dim, broadcast, merge_dims
from ..core.base import (
    SCALAR,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Op,
    Shape,
    register_op,
    unbroadcast,
)
from ..core.batching import Batch
from ..core.elementwise import conjugate, widen

# In a parsed term the ellipsis is one character, like the labels.
ELLIPSIS = "."
_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
# Below this many elements, NumPy's search for a BLAS call costs more than it saves.
_WORTH_PLANNING = 2048


def parse_term(term: str) -> str:
    """One operand's subscripts, a character each."""
    if not _TERM.fullmatch(term):
        raise ShapeError(f"subscripts are letters and at most one '...', but got {term!r}")
    return term.replace("...", ELLIPSIS)


def spell(terms: Sequence[str], result: str) -> str:
    """The equation with these parsed terms."""
    return f"{','.join(terms)}->{result}".replace(ELLIPSIS, "...")


def distinct(labels: str) -> str:
    return "".join(dict.fromkeys(labels))


def label_sizes(terms: Sequence[str], shapes: Sequence[Shape]) -> tuple[dict[str, Dim], Shape]:
    """The size that each label stands for, and the shape that the ellipses broadcast to."""
    sizes: dict[str, Dim] = {}
    batch = SCALAR
    for term, shape in zip(terms, shapes, strict=True):
        before, ellipsis, after = term.partition(ELLIPSIS)
        if ellipsis:
            shape.with_rank_at_least(len(term) - 1)
            batch = broadcast(batch, shape[len(before) : -len(after) or None])
        else:
            shape.with_rank(len(term))
        for axis, label in [*enumerate(before), *enumerate(after, -len(after))]:
            sizes[label] = merge_dims(sizes.get(label), shape[axis], f"for {label!r}, the sizes")
    return sizes, batch


@register_op(inputs={"inputs": "N * T"}, outputs={"output": "T"}, T=NUMERIC)
class Einsum(Op):
    """Contracts one or two tensors. A label repeated in the output makes a diagonal."""

    equation: str

    @functools.cached_property
    def subscripts(self) -> tuple[list[str], str]:
        operands, arrow, result = self.equation.partition("->")
        if not arrow:
            raise ShapeError(f"the equation {self.equation!r} has no '->'")
        return [parse_term(term) for term in operands.split(",")], parse_term(result)

    def shape(self, inputs: list[Shape]) -> Shape:
        terms, result = self.subscripts
        if len(terms) != len(inputs) or len(terms) > 2:
            raise ShapeError(f"{self.equation!r} must have one or two terms, one for each input")
        sizes, batch = label_sizes(terms, inputs)
        if missing := set(result) - {ELLIPSIS, *sizes}:
            raise ShapeError(f"no input of {self.equation!r} has the label {min(missing)!r}")
        before, ellipsis, after = result.partition(ELLIPSIS)
        if not ellipsis:
            if batch.rank:
                raise ShapeError(f"the output of {self.equation!r} needs a '...' for {batch}")
            batch = SCALAR
        return Shape(map(sizes.get, before)) + batch + Shape(map(sizes.get, after))

    def kernel(self, xp: Namespace, inputs: list[Array]) -> Array:
        terms, result = self.subscripts
        plain = distinct(result)
        has_batch = any(ELLIPSIS in term for term in terms)
        equation = spell(terms, plain if has_batch else plain.replace(ELLIPSIS, ""))
        if xp.compiled:
            summed = xp.einsum(equation, *inputs)
        else:
            is_large = sum(x.size for x in inputs) > _WORTH_PLANNING
            summed = xp.einsum(equation, *map(widen, inputs), optimize=is_large)
        return summed if plain == result else _inflate(xp, summed, result)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [
            self._partial(emit, node.inputs, position, upstream) if needed else None
            for position, needed in enumerate(node.needs)
        ]

    def _partial(
        self, emit: Builder, inputs: Sequence[GradValue], position: int, upstream: GradValue
    ) -> GradValue:
        def einsum(result: str, *pairs: tuple[str, GradValue]) -> GradValue:
            terms, operands = zip(*pairs, strict=True)
            if terms == (result,):
                return operands[0]
            return emit.Einsum(operands, equation=spell(terms, result))

        terms, result = self.subscripts
        others = list(zip(terms, inputs, strict=True))
        term, x = others.pop(position)
        # With the ellipsis in front, undoing its broadcast is what it is for any operand.
        batch = ELLIPSIS * (ELLIPSIS in result)
        labels = distinct(term.replace(ELLIPSIS, ""))
        plain = ELLIPSIS * (ELLIPSIS in term) + labels
        like = einsum(plain, (term, x))
        elsewhere = result + "".join(other for other, _ in others)
        shared = batch + "".join(label for label in labels if label in elsewhere)
        factors = [(other, conjugate(emit, y)) for other, y in others]
        gradient = einsum(shared, (result, upstream), *factors)
        if shared != batch + labels:  # Along a label that x alone has, the gradient is constant.
            gradient = einsum(batch + labels, (shared, gradient), (plain, emit.OnesLike(like)))
        if batch:
            gradient = unbroadcast(emit, gradient, like)
        return einsum(term, (plain, gradient))

    def batch(self, emit: Builder, node: Batch) -> Any:
        terms, result = self.subscripts
        rows = next((x for x in string.ascii_letters if x not in self.equation), None)
        if rows is None:
            raise NoBatchingRule("its equation uses every letter")
        terms = [
            rows * is_stacked + term for term, is_stacked in zip(terms, node.varies, strict=True)
        ]
        return node.again(*node.inputs, equation=spell(terms, rows + result))


def _inflate(xp: Namespace, summed: Array, result: str) -> Array:
    """Give each repeated label its further axes, with zeros off the diagonal."""
    batch_rank = summed.ndim - len(set(result) - {ELLIPSIS})
    labels = result.replace(ELLIPSIS, ELLIPSIS * batch_rank)
    for axis, label in enumerate(labels):
        first = labels.index(label)
        if label != ELLIPSIS and first < axis:
            summed = xp.expand_dims(summed, axis)
            others = [other for other in range(summed.ndim) if other not in (first, axis)]
            on_diagonal = xp.expand_dims(xp.eye(summed.shape[first], dtype=bool), others)
            summed = xp.where(on_diagonal, summed, 0)
    return summed
