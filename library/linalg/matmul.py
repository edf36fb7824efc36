"""Products of matrices, vectors and tensors."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.shapes import Dim
from ...ops.core.elementwise import conjugate
from ...ops.core.operands import rank_of
from ...ops.linalg.einsum import ELLIPSIS, distinct, label_sizes, parse_term, spell
from ..core.tensors import is_tensor, unwrapped
from .matrices import move_axes_last

# What the choice of a contraction order assumes of a size that is not known yet.
_GUESSED_SIZE = 32
_PATH_SEARCHES = ("greedy", "optimal", "branch-2", "branch-all", "auto")


@dispatchable
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrix product. Axes before the last two broadcast.

    `a_is_sparse`, `b_is_sparse`, `grad_a` and `grad_b` are hints, which never change the result.
    """
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("An operand can be transposed or made its adjoint, but not both.")
    a = convert_to_tensor(a)
    b = convert_to_tensor(b, dtype_hint=a.dtype)
    if a.shape.rank in (0, 1) or b.shape.rank in (0, 1):
        raise ValueError(f"matmul needs matrices, but got shapes {a.shape} and {b.shape}.")
    if output_type is not None:
        a, b = emit.Cast(a, DstT=output_type), emit.Cast(b, DstT=output_type)
    flip_a, flip_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
    # MatMul can only transpose and the batched op only take adjoints; conjugating gives the other.
    if a.shape.rank == b.shape.rank == 2:
        a, b = (conjugate(emit, a) if adjoint_a else a), (conjugate(emit, b) if adjoint_b else b)
        return emit.MatMul(a, b, transpose_a=flip_a or None, transpose_b=flip_b or None, name=name)
    a, b = (conjugate(emit, a) if transpose_a else a), (conjugate(emit, b) if transpose_b else b)
    return emit.BatchMatMulV2(a, b, adj_x=flip_a, adj_y=flip_b, name=name)


@dispatchable
def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of each matrix and vector. The leading axes broadcast."""
    column = matmul(a, emit.ExpandDims(b, -1), transpose_a=transpose_a, adjoint_a=adjoint_a)
    return emit.Squeeze(column, squeeze_dims=[-1], name=name)


@dispatchable
def cross(a: Any, b: Any, name: str | None = None) -> Tensor:
    """The cross product of each pair of 3-vectors, which lie along the last axis."""
    return emit.Cross(a, b, name=name)


@dispatchable
def einsum(equation: str, *inputs: Any, **kwargs: Any) -> Tensor:
    """Sums of products in Einstein's notation, such as "bij,bjk->bik" or "...ii".

    Takes the keywords `name` and `optimize`. Whichever search `optimize` names, the pair with the
    smallest product is contracted first.
    """
    name, optimize = kwargs.pop("name", None), kwargs.pop("optimize", "greedy")
    if kwargs:
        raise TypeError(f"einsum has no keyword argument {min(kwargs)!r}.")
    if optimize not in _PATH_SEARCHES:
        raise ValueError(f"`optimize` must be one of {_PATH_SEARCHES}, not {optimize!r}.")
    terms, result = _parse_equation(equation, len(inputs))
    inputs = tuple(map(unwrapped, inputs))
    dtype = next((x.dtype for x in inputs if is_tensor(x)), None)
    operands = [x if is_tensor(x) else convert_to_tensor(x, dtype) for x in inputs]
    while len(operands) > 2:
        sizes, _ = label_sizes(terms, [x.shape for x in operands])
        first, second, kept = _cheapest_pair(terms, result, sizes)
        pair = [operands.pop(second), operands.pop(first)]
        step = spell([terms.pop(second), terms.pop(first)], kept)
        operands.append(emit.Einsum(pair, equation=step))
        terms.append(kept)
    return emit.Einsum(operands, equation=spell(terms, result), name=name)


def _parse_equation(equation: str, count: int) -> tuple[list[str], str]:
    left, arrow, right = "".join(equation.split()).partition("->")
    terms = [parse_term(term) for term in left.split(",")]
    if len(terms) != count:
        raise ValueError(f"{equation!r} has {len(terms)} terms, but there are {count} inputs.")
    labels = "".join(terms)
    if not arrow:  # The ellipsis sorts before every letter.
        return terms, "".join(sorted({x for x in labels if x == ELLIPSIS or labels.count(x) == 1}))
    result = parse_term(right)
    if distinct(result) != result:
        raise ValueError(f"The output of {equation!r} repeats a label.")
    return terms, result


def _cheapest_pair(
    terms: Sequence[str], result: str, sizes: Mapping[str, Dim]
) -> tuple[int, int, str]:
    """The positions of two terms, and the labels that their product must keep."""
    choices = []
    for first, second in itertools.combinations(range(len(terms)), 2):
        rest = [term for position, term in enumerate(terms) if position not in (first, second)]
        needed = "".join([ELLIPSIS, result, *rest])
        kept = "".join(x for x in distinct(terms[first] + terms[second]) if x in needed)
        size = math.prod(sizes.get(label) or _GUESSED_SIZE for label in kept)
        choices.append((size, first, second, kept))
    return min(choices)[1:]


@dispatchable
def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    """Sum products over a's last and b's first `axes` axes, or over a pair of lists of axes."""
    a, b = convert_to_tensor(a), convert_to_tensor(b)
    of_a, of_b = _contracted_axes(a, axes)
    a, b = move_axes_last(a, of_a)[0], move_axes_last(b, of_b)[0]
    count = len(of_a)
    if count and not a.shape[-count:].is_compatible_with(b.shape[-count:]):
        # As matrices they might fit. An op's error has the right class, traced or not.
        emit.EnsureShape(b, shape=b.shape[:-count] + a.shape[-count:])
    (a, sizes_a), (b, sizes_b) = _as_matrix(a, count), _as_matrix(b, count)
    product = emit.MatMul(a, b, transpose_b=True)
    return emit.Reshape(product, emit.ConcatV2([sizes_a, sizes_b], 0), name=name)


def _contracted_axes(a: Tensor, axes: Any) -> tuple[list[Any], list[Any]]:
    if isinstance(axes, numbers.Integral):
        count = int(axes)
        if count < 0 or (a.shape.rank is not None and count > a.shape.rank):
            raise ValueError(f"Cannot contract {count} axes of a tensor of shape {a.shape}.")
        return list(range(-count, 0)), list(range(count))
    if len(axes) != 2:
        raise ValueError(f"`axes` must be a number, or a pair of lists of axes, not {axes!r}.")
    of_a, of_b = (
        list(side) if isinstance(side, list | tuple) or getattr(side, "ndim", None) else [side]
        for side in axes
    )
    if len(of_a) != len(of_b):
        raise ValueError(f"`axes` names {len(of_a)} axes of `a`, but {len(of_b)} of `b`.")
    return of_a, of_b


def _as_matrix(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`x` with its last `count` axes as columns, and the sizes that became rows."""
    sizes, edge = emit.Shape(x), rank_of(emit, x) - count
    return emit.Reshape(x, [emit.Prod(sizes[:edge], 0), emit.Prod(sizes[edge:], 0)]), sizes[:edge]
