"""Linear operators."""

from . import algebra, functions  # noqa: F401 (They register their rules.)
from .base import LinearOperator
from .blocks import LinearOperatorBlockDiag, LinearOperatorBlockLowerTriangular
from .convolutions import (
    LinearOperatorCirculant,
    LinearOperatorCirculant2D,
    LinearOperatorCirculant3D,
    LinearOperatorToeplitz,
)
from .dense import LinearOperatorFullMatrix, LinearOperatorLowerTriangular
from .diagonal import (
    LinearOperatorDiag,
    LinearOperatorIdentity,
    LinearOperatorScaledIdentity,
    LinearOperatorZeros,
)
from .low_rank import LinearOperatorLowRankUpdate
from .orthogonal import LinearOperatorHouseholder, LinearOperatorPermutation
from .products import LinearOperatorComposition, LinearOperatorKronecker
from .tridiagonal import LinearOperatorTridiag
from .wrappers import LinearOperatorAdjoint, LinearOperatorInversion

__all__ = [
    "LinearOperator",
    "LinearOperatorAdjoint",
    "LinearOperatorBlockDiag",
    "LinearOperatorBlockLowerTriangular",
    "LinearOperatorCirculant",
    "LinearOperatorCirculant2D",
    "LinearOperatorCirculant3D",
    "LinearOperatorComposition",
    "LinearOperatorDiag",
    "LinearOperatorFullMatrix",
    "LinearOperatorHouseholder",
    "LinearOperatorIdentity",
    "LinearOperatorInversion",
    "LinearOperatorKronecker",
    "LinearOperatorLowRankUpdate",
    "LinearOperatorLowerTriangular",
    "LinearOperatorPermutation",
    "LinearOperatorScaledIdentity",
    "LinearOperatorToeplitz",
    "LinearOperatorTridiag",
    "LinearOperatorZeros",
]
