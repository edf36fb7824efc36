"""Eigenvectors, square roots and logarithms of general square matrices."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph.dtypes import COMPLEXES, DType, float16
from ...graph.errors import DTypeError
from ..core.base import (
    SCALAR,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Shape,
    register_op,
    zeros_if_none,
)
from ..core.batching import Batch
from ..core.elementwise import conjugate, widen
from .diagonals import diagonal_of, from_diagonal
from .solvers import LAPACK_DTYPES, CallsLapack, square, with_unused_outputs

_INPUT, _OUTPUT = {"input": "T"}, {"output": "T"}


@register_op(inputs=_INPUT, outputs={"e": "Tout", "v": "Tout"}, T=LAPACK_DTYPES, Tout=COMPLEXES)
class Eig(CallsLapack):
    """Eigenvalues by rising magnitude, and eigenvectors of length one as columns."""

    compute_v: bool = True
    Tout: DType

    checked = ("input",)

    def shape(self, matrix: Shape) -> list[Shape]:
        if self.Tout.real_dtype is not self.T.real_dtype:
            raise DTypeError(f"{self.T.name} does not go with {self.Tout.name}")
        matrix = square(matrix)
        return [matrix[:-1], matrix if self.compute_v else SCALAR]

    def check(self, xp: Namespace, matrix: Array) -> None:
        is_finite = xp.isfinite(matrix).all()
        xp.require(is_finite, lambda: "the eigendecomposition failed: the input is not finite")

    def kernel(self, xp: Namespace, matrix: Array) -> Array:
        values, vectors = xp.linalg.eig(xp.where(xp.isfinite(matrix), matrix, 0))
        order = xp.argsort(abs(values), axis=-1, stable=True)
        vectors = xp.take_along_axis(vectors, order[..., None, :], -1) if self.compute_v else 0
        return xp.take_along_axis(values, order, -1), vectors

    def gradient(self, emit: Builder, node: Applied, of_e: GradValue, of_v: GradValue) -> Gradients:
        e, v = node.outputs if self.compute_v else emit.Eig(node.inputs[0], Tout=self.Tout)
        product = emit.BatchMatMulV2
        inner = from_diagonal(emit, zeros_if_none(emit, of_e, e))
        if self.compute_v and of_v is not None:
            turn = product(v, of_v, adj_x=True)
            # A vector keeps its length, so the part of its gradient along itself has no effect.
            along = diagonal_of(emit, turn)
            turn -= product(v, v, adj_x=True) * ((along + emit.Conj(along)) * 0.5)[..., None, :]
            inner += emit.DivNoNan(turn, emit.Conj(e[..., None, :] - e[..., None]))
        total = emit.MatrixSolve(v, product(inner, v, adj_y=True), adjoint=True)
        return [total if self.T.is_complex else emit.Real(total, Tout=self.T)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return with_unused_outputs(node.again(*node.inputs), self.compute_v)


class _BySchurForm(CallsLapack):
    host_only = "it is computed by SciPy"

    def shape(self, matrix: Shape) -> Shape:
        return square(matrix)

    def each(self, name: str, matrices: Array) -> Array:
        """A function of scipy.linalg. It gives NaNs where the dtype cannot hold the answer."""
        function: Callable[[Array], Any] = getattr(importlib.import_module("scipy.linalg"), name)
        results = np.full_like(matrices, np.nan)
        for index in np.ndindex(matrices.shape[:-2]):
            if matrices.size and np.isfinite(matrices[index]).all():
                result = function(widen(matrices[index]))
                if self.T.is_complex or not np.iscomplexobj(result):
                    results[index] = result
        return results


@register_op(inputs=_INPUT, outputs=_OUTPUT, T=(float16, *LAPACK_DTYPES))
class MatrixSquareRoot(_BySchurForm):
    """The principal r for which r @ r is the input."""

    def kernel(self, xp: Namespace, matrix: Array) -> Array:
        return self.each("sqrtm", matrix)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        # Solves adjoint(r) @ g + g @ adjoint(r) = upstream, as one system in the elements of g.
        root, sizes = conjugate(emit, node.outputs[0]), emit.Shape(upstream)
        identity = from_diagonal(emit, emit.OnesLike(diagonal_of(emit, root)))
        system = emit.Einsum([root, identity], equation="...ki,...jl->...ijkl")
        system += emit.Einsum([identity, root], equation="...ik,...jl->...ijkl")
        count = sizes[-1] * sizes[-1]
        system = emit.Reshape(system, emit.ConcatV2([sizes[:-2], [count, count]], 0))
        column = emit.Reshape(upstream, emit.ConcatV2([sizes[:-2], [count, 1]], 0))
        return [emit.Reshape(emit.MatrixSolve(system, column), sizes)]


@register_op(inputs=_INPUT, outputs=_OUTPUT, T=COMPLEXES)
class MatrixLogarithm(_BySchurForm):
    """The principal matrix whose exponential is the input."""

    def kernel(self, xp: Namespace, matrix: Array) -> Array:
        return self.each("logm", matrix)
