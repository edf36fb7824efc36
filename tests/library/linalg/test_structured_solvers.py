"""Banded, tridiagonal and iterative solvers."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.samples import floats


def test_banded_solve_is_that_of_the_triangle():
    a = np.triu(np.tril(floats(5, 5, dtype=np.float64) + 4 * np.eye(5)), -2)
    bands, rhs = fg.linalg.diag_part(a, k=(-2, 0), align="LEFT_RIGHT"), a[:, :2] + 1
    assert_same(fg.linalg.banded_triangular_solve(bands, rhs), np.linalg.solve(a, rhs))


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_tridiagonal_eigenvalues_and_vectors_are_tensorflows(tf, dtype):
    alpha, beta = floats(5).astype(dtype), floats(4, dtype=dtype)

    def program(tf):
        values, vectors = tf.linalg.eigh_tridiagonal(alpha, beta, False, "i", (1, 3))
        # The projections onto the vectors, whose phases are arbitrary.
        projections = vectors[:, None] * tf.math.conj(vectors)
        in_range = tf.linalg.eigh_tridiagonal(alpha, beta, select="v", select_range=(-1.0, 2.0))
        return values, projections, in_range, tf.linalg.eigh_tridiagonal(alpha[:1], [])

    expected = program(tf)
    assert_same(program(fg), expected)
    assert_same(fg.function(program)(fg), expected)


@pytest.mark.parametrize("select", [("x", None), ("i", None)])
def test_a_selection_of_eigenvalues_needs_a_kind_and_a_range(select):
    with pytest.raises(ValueError, match="select"):
        fg.linalg.eigh_tridiagonal([1.0, 2.0], [1.0], True, *select)


def test_conjugate_gradient_takes_tensorflows_steps(tf):
    def program(tf, a, rhs):
        hints = {"is_self_adjoint": True, "is_positive_definite": True}
        op = tf.linalg.LinearOperatorFullMatrix(tf.matmul(a, a, adjoint_b=True), **hints)
        jacobi = tf.linalg.LinearOperatorDiag(1 / op.diag_part())
        solve = tf.linalg.experimental.conjugate_gradient
        with tf.GradientTape() as tape:
            tape.watch(rhs)
            early = solve(op, rhs, jacobi, max_iter=2)
        done = solve(op, rhs, x=early.x)
        return tuple(early), tape.gradient(early.x, rhs), done.i, done.x

    a = floats(2, 4, 4, dtype=np.float64) + 3 * np.eye(4)
    assert_like_tensorflow(tf, program, a, floats(4, dtype=np.float64))


def test_a_system_that_is_solved_early_stays_solved():
    op = fg.linalg.LinearOperatorDiag([[2.0, 2.0], [1.0, 4.0]], is_positive_definite=True)
    found = fg.linalg.experimental.conjugate_gradient(op, [4.0, 8.0])
    assert_same(found.x, np.float32([[2, 4], [4, 2]]))
