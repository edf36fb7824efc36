"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.shapes import merge_dims
from ..array.shaping import unstack
from ..core.casts import cast, conj
from ..linalg import matmul as linalg
from .axes import known_rank, sizes_of
from .elementwise import multiply
from .promotion import asarray, check_choice, promote, refuse
from .shaping import atleast_1d, broadcast_arrays, moveaxis, ravel, with_rank_at_least


def _contracted(contract: Callable[..., Tensor], *operands: Any) -> Tensor:
    """Bools are counted, and the result says whether any product held."""
    tensors = promote(*operands)
    if tensors[0].dtype.is_bool:
        return contract(*(cast(x, dtypes.int32) for x in tensors)) > 0
    return contract(*tensors)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Tensor:
    """Sum products over a's last and b's first `axes` axes, or over a pair of lists of axes."""
    return _contracted(functools.partial(linalg.tensordot, axes=axes), a, b)


def inner(a: Any, b: Any) -> Tensor:
    """Sum products over the last axis of each. A scalar just multiplies."""
    x, y = promote(a, b)
    return tensordot(x, y, (-1, -1)) if known_rank(x) and known_rank(y) else multiply(x, y)


def dot(a: Any, b: Any) -> Tensor:
    """Sum products over a's last axis and b's last but one. A scalar just multiplies."""
    x, y = promote(a, b)
    return tensordot(x, y, (-1, -2)) if known_rank(x) and known_rank(y) > 1 else inner(x, y)


def vdot(a: Any, b: Any) -> Tensor:
    """The inner product of the flattened arrays, with the first conjugated."""
    x, y = map(ravel, promote(a, b))
    return inner(conj(x) if x.dtype.is_complex else x, y)


def matmul(x1: Any, x2: Any) -> Tensor:
    """The product of batches of matrices. A vector is a row on the left, or else a column."""
    x, y = promote(x1, x2)
    if 0 in (x.shape.rank, y.shape.rank):
        raise ValueError("matmul takes no scalar. Use `*`.")
    merge_dims(x.shape[-1], y.shape[-1 if y.shape.rank == 1 else -2], "inner sizes")
    if 1 in (x.shape.rank, y.shape.rank):
        return tensordot(x, y, (-1, -1 if y.shape.rank == 1 else -2))
    return _contracted(linalg.matmul, x, y)


def outer(a: Any, b: Any) -> Tensor:
    """The product of each element of `a` with each of `b`, as a matrix."""
    x, y = map(ravel, promote(a, b))
    return multiply(x[:, None], y)


def kron(a: Any, b: Any) -> Tensor:
    """The Kronecker product: a copy of `b` for each element of `a`, scaled by it."""
    x, y = promote(a, b)
    rank = max(known_rank(x), known_rank(y))
    x, y = with_rank_at_least(x, rank), with_rank_at_least(y, rank)
    blocks = multiply(x[(slice(None), None) * rank], y[(None, slice(None)) * rank])
    return emit.Reshape(blocks, [m * n for m, n in zip(sizes_of(x), sizes_of(y), strict=True)])


def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Tensor:
    """The cross products of vectors. Of two in the plane, it is only the third component."""
    if axis is not None:
        axisa = axisb = axisc = axis
    pair = [moveaxis(x, at, -1) for x, at in zip(promote(a, b), (axisa, axisb), strict=True)]
    lengths = {x.shape[-1] for x in pair}
    if not lengths <= {2, 3, None}:
        raise ValueError(f"A cross product needs vectors of 2 or 3 elements, not {lengths}.")
    (x0, x1, x2), (y0, y1, y2) = (unstack(_in_space(x), 3, -1) for x in pair)
    components = [x1 * y2 - x2 * y1, x2 * y0 - x0 * y2, x0 * y1 - x1 * y0]
    return components[2] if lengths == {2} else emit.Pack(components, axis=axisc)


def _in_space(x: Tensor) -> Tensor:
    return emit.Pad(x, [[0, 0]] * (known_rank(x) - 1) + [[0, 1]]) if x.shape[-1] == 2 else x


def einsum(subscripts: str, *operands: Any, **kwargs: Any) -> Tensor:
    """Sums of products in Einstein's notation. It takes the keywords `casting` and `optimize`."""
    kwargs.pop("optimize", None)
    check_choice("casting", casting := kwargs.pop("casting", "safe"), "safe", "no")
    refuse(**kwargs)
    contract = functools.partial(linalg.einsum, subscripts)
    if casting == "no":
        return contract(*map(asarray, operands))
    return _contracted(contract, *operands)


def polyval(p: Any, x: Any) -> Tensor:
    """The polynomial with these coefficients, highest power first, at x."""
    p, x = promote(p, x)
    highest, *rest = unstack(atleast_1d(p)) or [asarray(0, x.dtype)]
    return functools.reduce(lambda y, term: y * x + term, rest, broadcast_arrays(highest, x)[0])
