"""Adjoints, inverses, Cholesky factors and products that keep the structure of their operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....executor.core.op_functions import emit
from ....executor.core.tensor import Tensor
from ...core.casts import cast, conj
from .. import solvers
from .base import RULES, LinearOperator
from .batches import size
from .blocks import LinearOperatorBlockDiag as BlockDiag
from .blocks import LinearOperatorBlockLowerTriangular as BlockLowerTriangular
from .convolutions import CIRCULANTS, Circulant
from .dense import LinearOperatorFullMatrix as FullMatrix
from .dense import LinearOperatorLowerTriangular as LowerTriangular
from .diagonal import Diagonal
from .diagonal import LinearOperatorDiag as Diag
from .diagonal import LinearOperatorIdentity as Identity
from .diagonal import LinearOperatorScaledIdentity as ScaledIdentity
from .diagonal import LinearOperatorZeros as Zeros
from .orthogonal import LinearOperatorHouseholder as Householder
from .products import LinearOperatorComposition as Composition
from .products import LinearOperatorKronecker as Kronecker
from .products import is_gram
from .wrappers import HINT_NAMES
from .wrappers import LinearOperatorAdjoint as Adjoint
from .wrappers import LinearOperatorInversion as Inversion

Hints = dict[str, Any]


def _hints(x: LinearOperator) -> Hints:
    return {name: getattr(x, name) for name in HINT_NAMES}


def _with_eigenvalues(x: Any, change: Callable[[Any], Tensor], hints: Hints) -> LinearOperator:
    """A diagonal or circulant operator, with a function applied to each eigenvalue."""
    if isinstance(x, ScaledIdentity):
        return ScaledIdentity(size(x, -1), change(x.multiplier), **hints)
    if isinstance(x, Circulant):
        return _circulant(x, change(x.spectrum), hints)
    return Diag(change(x.diag), **hints)


def _circulant(like: Circulant, spectrum: Tensor, hints: Hints) -> LinearOperator:
    return CIRCULANTS[like.block_depth](spectrum, like.dtype, **hints)


def _with_parts(x: Any, change: Callable[[Any], Any], hints: Hints) -> LinearOperator:
    kind = BlockDiag if isinstance(x, BlockDiag) else Kronecker
    return kind(list(map(change, x.operators)), **hints)


def _adjoint(x: LinearOperator) -> Any:
    match x:
        case Adjoint():
            return x.operator
        case Diag() | ScaledIdentity() | Circulant():
            return _with_eigenvalues(x, conj, _hints(x))
        case BlockDiag() | Kronecker():
            return _with_parts(x, lambda part: part.adjoint(), _hints(x))
    return Adjoint(x)


def _inverse(x: LinearOperator) -> Any:
    match x:
        case Inversion():
            return x.operator
        case Identity() | Householder():
            return x
        case Diag() | ScaledIdentity() | Circulant():
            return _with_eigenvalues(x, emit.Reciprocal, _hints(x))
        case BlockDiag() | Kronecker():
            return _with_parts(x, lambda part: part.inverse(), _hints(x))
        case BlockLowerTriangular():
            return BlockLowerTriangular(_inverse_rows(x.operators), **_hints(x))
    return Inversion(x)


def _inverse_rows(rows: list[list[Any]]) -> list[list[Any]]:
    """Forward substitution. The blocks below the diagonal become dense."""
    inverse: list[list[Any]] = []
    for i, row in enumerate(rows):
        sums = (sum(row[k].matmul(inverse[k][j].to_dense()) for k in range(j, i)) for j in range(i))
        inverse.append([*(FullMatrix(-row[i].solve(x)) for x in sums), row[i].inverse()])
    return inverse


def _cholesky(x: LinearOperator) -> Any:
    match x:
        case Identity():
            return x
        case Diag() | ScaledIdentity():
            return _with_eigenvalues(x, emit.Sqrt, _hints(x))
        case BlockDiag() | Kronecker() if all(part._can_use_cholesky() for part in x.operators):
            return _with_parts(x, lambda part: part.cholesky(), {"is_non_singular": True})
        case Composition(operators=[LowerTriangular() as factor, _]) if is_gram(x.operators):
            if factor.is_positive_definite and not factor.dtype.is_complex:
                return factor
            signs = emit.Sign(factor.diag_part())[..., None, :]
            return LowerTriangular(factor.tril / signs, is_non_singular=True)
    dense = solvers.cholesky(x.to_dense())
    return LowerTriangular(dense, is_non_singular=True, is_self_adjoint=False)


def _product_hints(a: LinearOperator, b: LinearOperator, commute: bool = False) -> Hints:
    if not (a.is_square and b.is_square):
        rows, columns = a.shape[-2], b.shape[-1]
        is_oblong = None not in (rows, columns) and rows != columns
        return dict.fromkeys(HINT_NAMES, False) if is_oblong else {}
    is_singular = False in (a.is_non_singular, b.is_non_singular)
    hints: Hints = {"is_square": True}
    hints["is_non_singular"] = not is_singular and a.is_non_singular and b.is_non_singular
    if commute and a.is_self_adjoint and b.is_self_adjoint:
        hints["is_self_adjoint"] = True
        hints["is_positive_definite"] = (a.is_positive_definite and b.is_positive_definite) or None
    return hints


def _blocks_match(a: BlockDiag, b: BlockDiag) -> bool:
    columns = [x.shape[-1] for x in a.operators]
    return None not in columns and columns == [x.shape[-2] for x in b.operators]


def _product(a: LinearOperator, b: LinearOperator) -> Any:
    hints, commuting = _product_hints(a, b), _product_hints(a, b, commute=True)
    match a, b:
        case Identity(tensor_rank=2), _:
            return b
        case _, Identity(tensor_rank=2):
            return a
        case Zeros(is_square=True), LinearOperator(is_square=True, tensor_rank=2):
            return a
        case LinearOperator(is_square=True, tensor_rank=2), Zeros(is_square=True):
            return b
        case ScaledIdentity() as a, ScaledIdentity() as b:
            return ScaledIdentity(size(a, -1), a.multiplier * b.multiplier, **commuting)
        case Diagonal(), Diagonal():
            return Diag(a.diag_part() * b.diag_part(), **commuting)
        case Diagonal(), LowerTriangular():
            return LowerTriangular(a.diag_part()[..., None] * b.to_dense(), **hints)
        case LowerTriangular(), Diagonal():
            return LowerTriangular(a.to_dense() * b.diag_part()[..., None, :], **hints)
        case Circulant() as a, Circulant() as b if (
            a.block_depth == b.block_depth and a.block_shape.is_compatible_with(b.block_shape)
        ):
            dtype = (a if a.spectrum.dtype.is_complex else b).spectrum.dtype
            return _circulant(a, cast(a.spectrum, dtype) * cast(b.spectrum, dtype), commuting)
        case BlockDiag() as a, BlockDiag() as b if _blocks_match(a, b):
            blocks = [x.matmul(y) for x, y in zip(a.operators, b.operators, strict=True)]
            return BlockDiag(blocks, **{"is_square": None} | hints)
    return Composition([a, b], **hints)


RULES.update(adjoint=_adjoint, inverse=_inverse, cholesky=_cholesky, product=_product)
