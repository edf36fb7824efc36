"""Every linear operator against TensorFlow's and against dense arithmetic, from one table."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same
from support.samples import floats

POSITIVE = {"is_self_adjoint": True, "is_positive_definite": True}
OBLONG = {"is_square": False, "is_self_adjoint": False}
HINTS = ("is_non_singular", "is_self_adjoint", "is_positive_definite", "is_square")


class Maker:
    """Makes one library's operators, with short names, from reproducible values of one dtype."""

    def __init__(self, tf, dtype, leaf=None):
        self.tf, self.dtype, self.leaf, self.count = tf, dtype, leaf or tf.constant, 0

    def __getattr__(self, name):
        return getattr(self.tf.linalg, f"LinearOperator{name}")

    def array(self, *shape):
        self.count += 1
        return floats(*shape, low=-1, high=1, dtype=self.dtype, seed=self.count)

    def any(self, *shape, plus=0):
        return self.leaf(np.asarray(self.array(*shape) + plus))

    def full(self, *shape, **hints):
        return self.FullMatrix(self.any(*shape, plus=3 * np.eye(*shape[-2:])), **hints)

    def positive(self, *shape):
        a = self.array(*shape)
        gram = a @ a.conj().swapaxes(-1, -2)
        gram = gram + gram.conj().swapaxes(-1, -2) + np.eye(shape[-1])
        return self.FullMatrix(self.leaf(gram), **POSITIVE)

    def diag(self, *shape):
        return self.Diag(self.any(*shape, plus=2))

    def tril(self, *shape):
        return self.LowerTriangular(self.any(*shape, plus=2), is_non_singular=True)

    def toeplitz(self, *shape):
        col, row = self.array(*shape), self.array(*shape)
        col[..., 0] = row[..., 0] = 3
        return self.Toeplitz(self.leaf(col), self.leaf(row))

    def circulant(self, kind, depth, *shape):
        spectrum = np.fft.fftn(self.array(*shape), axes=range(-depth, 0)) + 9
        return kind(self.leaf(spectrum), self.dtype)


def gram(factor):
    return factor @ factor.H


OPERATORS = {
    "full": lambda m: m.full(2, 3, 3),
    "full oblong": lambda m: m.full(2, 4),
    "full positive": lambda m: m.positive(2, 3, 3),
    "triangular": lambda m: m.tril(2, 3, 3),
    "diag": lambda m: m.diag(2, 3),
    "identity": lambda m: m.Identity(3, [2], m.dtype),
    "scaled identity": lambda m: m.ScaledIdentity(3, m.any(2, plus=2)),
    "zeros": lambda m: m.Zeros(3, batch_shape=[2], dtype=m.dtype),
    "zeros oblong": lambda m: m.Zeros(2, 3, dtype=m.dtype, **OBLONG),
    "householder": lambda m: m.Householder(m.any(2, 3)),
    "permutation": lambda m: m.Permutation([[1, 2, 0], [0, 2, 1]], m.dtype),
    "circulant": lambda m: m.circulant(m.Circulant, 1, 2, 4),
    "circulant 2d": lambda m: m.circulant(m.Circulant2D, 2, 2, 2, 3),
    "circulant 3d": lambda m: m.circulant(m.Circulant3D, 3, 2, 1, 3),
    "toeplitz": lambda m: m.toeplitz(2, 3),
    "tridiag": lambda m: m.Tridiag(m.any(2, 3, 4, plus=np.float64([[0], [3], [0]]))),
    "tridiag sequence": lambda m: m.Tridiag([m.any(2, 4, plus=x) for x in (0, 3, 0)], "sequence"),
    "tridiag matrix": lambda m: m.Tridiag(m.any(2, 2, 2, plus=3 * np.eye(2)), "matrix"),
    "adjoint": lambda m: m.Adjoint(m.full(2, 3, 3)),
    "adjoint oblong": lambda m: m.Adjoint(m.full(2, 3)),
    "inversion": lambda m: m.Inversion(m.full(2, 3, 3)),
    "inversion positive": lambda m: m.Inversion(m.positive(3, 3)),
    "composition": lambda m: m.Composition([m.full(3, 3), m.diag(2, 3), m.tril(3, 3)]),
    "composition of oblongs": lambda m: m.Composition([m.full(2, 3), m.full(2, 3, 2)]),
    "gram": lambda m: gram(m.tril(2, 3, 3)),
    "kronecker": lambda m: m.Kronecker([m.full(2, 2), m.diag(2, 3), m.tril(2, 2)]),
    "kronecker oblong": lambda m: m.Kronecker([m.full(2, 3), m.full(2, 3, 4)]),
    "kronecker positive": lambda m: m.Kronecker([m.positive(2, 2), m.positive(2, 3, 3)]),
    "block diag": lambda m: m.BlockDiag([m.full(2, 2), m.diag(2, 3), m.tril(1, 1)]),
    "block diag oblong": lambda m: m.BlockDiag([m.full(2, 3), m.diag(2, 1)], is_square=False),
    "block diag positive": lambda m: m.BlockDiag([m.positive(2, 2), m.positive(2, 3, 3)]),
    "block triangular": lambda m: m.BlockLowerTriangular(
        [[m.diag(2)], [m.full(2, 3, 2), m.full(3, 3)], [m.full(1, 2), m.full(1, 3), m.diag(1)]]
    ),
    "low rank": lambda m: m.LowRankUpdate(m.full(3, 3), m.any(3, 2), m.any(2, 2), m.any(3, 2)),
    "low rank positive": lambda m: m.LowRankUpdate(m.positive(3, 3), m.any(2, 3, 2)),
}
every_operator = pytest.mark.parametrize("build", OPERATORS.values(), ids=OPERATORS)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def by_methods(op, x, y):
    """`x` has a row for each of the operator's columns, and `y` one for each of its rows."""
    results = {
        "dense": op.to_dense(),
        "shape": op.shape_tensor(),
        "matmul": op @ x,
        "adjoint matmul": op.matmul(fg.linalg.adjoint(y), adjoint=True, adjoint_arg=True),
        "matvec": op.matvec(x[0, 0, :, 0]),
        "diagonal": op.diag_part(),
        "adjoint": op.H.matmul(y),
    }
    if op.is_square and op.is_non_singular is not False:
        results["solve"] = op.solve(y)
        results["adjoint solvevec"] = op.solvevec(y[0, 0, :, 0], adjoint=True)
        results["inverse"] = op.inverse().to_dense()
        results["determinant"] = op.determinant()
        results["magnitude"] = fg.exp(op.log_abs_determinant())
    return results


def by_arithmetic(a, x, y):
    results = {
        "dense": a,
        "shape": np.int32(a.shape),
        "matmul": a @ x,
        "adjoint matmul": adjoint(a) @ y,
        "matvec": a @ x[0, 0, :, 0],
        "diagonal": a.diagonal(0, -2, -1),
        "adjoint": adjoint(a) @ y,
    }
    if a.shape[-1] == a.shape[-2] and a.any():
        results["inverse"] = inverse = np.linalg.inv(a)
        results["solve"] = inverse @ y
        results["adjoint solvevec"] = adjoint(inverse) @ y[0, 0, :, 0]
        results["determinant"] = np.linalg.det(a)
        results["magnitude"] = abs(np.linalg.det(a)).astype(a.dtype)
    return results


def operands(a):
    return [floats(3, 1, size, 2, dtype=a.dtype) for size in (a.shape[-1], a.shape[-2])]


def assert_agree(results, expected):
    for name, result in results.items():
        assert_same(result, expected[name], name)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@every_operator
def test_operator_is_tensorflows_matrix_and_acts_like_it(tf, build, dtype):
    op, theirs = build(Maker(fg, dtype)), build(Maker(tf, dtype))
    a = theirs.to_dense().numpy()
    assert (op.shape, op.dtype.name, op.name) == (a.shape, a.dtype.name, theirs.name)
    for hint in HINTS:
        assert getattr(op, hint) == getattr(theirs, hint) or getattr(theirs, hint) is None, hint
    x, y = operands(a)
    results, expected = by_methods(op, fg.constant(x), fg.constant(y)), by_arithmetic(a, x, y)
    assert results.keys() == expected.keys()
    assert_agree(results, expected)
    assert_same(op.trace(), a.trace(0, -2, -1))
    assert_same(op.add_to_tensor(a), 2 * a)
    assert_same(type(op)(**op.parameters).to_dense(), a)
    assert_same(op[None, ...][0].to_dense(), a)
    if a.ndim > 2:
        assert_same([op[::-1].to_dense(), op[1].to_dense()], [a[::-1], a[1]])
    if a.any():
        assert_same(op.cond(), np.linalg.cond(a))
        op.assert_non_singular()
    if op.is_self_adjoint:
        assert_same(np.sort(op.eigvals().numpy().real), np.linalg.eigvalsh(a))
    if op.is_self_adjoint and op.is_positive_definite:
        assert_same(op.cholesky().to_dense(), np.linalg.cholesky(a))
        op.assert_positive_definite()


@pytest.mark.parametrize("knows_rank", [True, False])
@every_operator
def test_operator_works_with_unknown_sizes(build, knows_rank):
    arrays = []
    a = build(Maker(fg, np.float64, lambda x: arrays.append(x) or x)).to_dense().numpy()
    x, y = operands(a)
    specs = [
        fg.TensorSpec([None] * z.ndim if knows_rank else None, z.dtype) for z in [x, y, *arrays]
    ]

    @fg.function(input_signature=specs, jit_compile=False, autograph=False)
    def run(x, y, *leaves):
        rest = iter(leaves)
        return by_methods(build(Maker(fg, np.float64, lambda _: next(rest))), x, y)

    assert_agree(run(x, y, *arrays), by_arithmetic(a, x, y))


def test_operators_are_arguments_and_results_of_compiled_functions():
    ops = [build(Maker(fg, np.float64)) for build in OPERATORS.values()]
    dense = [op.to_dense().numpy() for op in ops]
    vectors = [np.arange(float(a.shape[-1])) for a in dense]

    @fg.function(jit_compile=True)
    def run(ops, vectors):
        return [op.H for op in ops], [op.matvec(x) for op, x in zip(ops, vectors, strict=True)]

    adjoints, products = run(ops, vectors)
    assert_same([op.to_dense() for op in adjoints], list(map(adjoint, dense)))
    assert_same(products, list(map(np.matmul, dense, vectors)))


@every_operator
def test_variables_are_found_and_read_at_each_use(tf, build):
    def gradients(tf):
        op = build(Maker(tf, np.float64, tf.Variable))
        for variable in op.variables:
            variable.assign(variable * 1.5)
        x = floats(*op.batch_shape, op.domain_dimension.value, 2, dtype=np.float64)
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(op.matmul(x)))
        found = tape.gradient(loss, op.trainable_variables)
        return loss, sorted(
            (tf.convert_to_tensor(x).numpy() for x in found), key=lambda x: abs(x).sum()
        )

    assert_same(gradients(fg), gradients(tf))


PAIRS = [
    ("diag", "diag", "Diag"),
    ("diag", "scaled identity", "Diag"),
    ("scaled identity", "scaled identity", "ScaledIdentity"),
    ("diag", "triangular", "LowerTriangular"),
    ("circulant", "circulant", "Circulant"),
    ("block diag", "block diag", "BlockDiag"),
    ("full", "householder", "Composition"),
    ("identity", "inversion positive", "Composition"),
]


@pytest.mark.parametrize(("left", "right", "kind"), PAIRS)
def test_products_and_solutions_of_operators_keep_their_structure(left, right, kind):
    maker = Maker(fg, np.complex128)
    left, right = OPERATORS[left](maker), OPERATORS[right](maker)
    a, b = left.to_dense().numpy(), right.to_dense().numpy()
    results = left @ right, left.solve(right), left.solve(right, adjoint=True)
    assert {type(x) for x in results} == {getattr(maker, kind)}
    expected = a @ b, np.linalg.solve(a, b), np.linalg.solve(adjoint(a), b)
    assert_same([x.to_dense() for x in results], expected)


def test_large_operators_never_become_dense():
    size, linalg = 200_000, fg.linalg
    twos, ones = fg.fill([size], 2.0), fg.ones([size])
    diag, small = linalg.LinearOperatorDiag(twos), linalg.LinearOperatorFullMatrix(2 * fg.eye(500))
    doubling = [
        diag,
        linalg.LinearOperatorScaledIdentity(size, 2.0),
        linalg.LinearOperatorCirculant(twos, fg.float32),
        linalg.LinearOperatorTridiag([0 * ones, twos, 0 * ones], "sequence"),
        linalg.LinearOperatorKronecker([small, linalg.LinearOperatorIdentity(400)]),
        linalg.LinearOperatorBlockDiag([linalg.LinearOperatorDiag(twos[: size // 2])] * 2),
        linalg.LinearOperatorLowRankUpdate(diag, fg.zeros([size, 2])),
        diag @ linalg.LinearOperatorPermutation(fg.range(size)[::-1]),
    ]
    for op in doubling:
        assert_same([op.matvec(ones), op.solvevec(twos)], [twos, ones], op.name)


@pytest.mark.parametrize("name", ["block diag", "block triangular"])
def test_block_operators_take_and_give_a_piece_for_each_block(tf, name):
    def program(tf):
        maker = Maker(tf, np.float64)
        op, vectors = OPERATORS[name](maker), [maker.any(2, size) for size in (2, 3, 1)]
        columns = [x[..., None] for x in vectors]
        return op.matvec(vectors), op.solvevec(vectors, adjoint=True), op.solve(columns)

    assert_same(program(fg), program(tf))


def test_functions_of_linalg_take_operators(tf):
    def program(tf):
        maker, linalg = Maker(tf, np.float64), tf.linalg
        op, full, x = maker.positive(3, 3), maker.full(3, 3), maker.any(3, 3)
        made = (
            linalg.adjoint(full),
            linalg.inv(full, True),
            linalg.cholesky(op),
            tf.matmul(op, full),
        )
        return [
            *(each.to_dense() for each in made),
            *(f(op) for f in (linalg.det, linalg.logdet, linalg.trace, linalg.diag_part)),
            *(tf.matmul(full, x, adjoint_a=True), tf.matmul(x, full), x @ full),
            *(linalg.matvec(full, x[0]), linalg.solve(full, x, adjoint=True)),
        ]

    assert_same(program(fg), program(tf))


class Shift(fg.linalg.LinearOperator):
    """A user's operator: a multiple of a cyclic shift, or of none if `scale` is negative."""

    def __init__(self, scale):
        self.scale = scale
        super().__init__(fg.float32, is_non_singular=True)

    def _shape(self):
        return fg.TensorShape([3, 3])

    def _matmul(self, x, adjoint=False, adjoint_arg=False):
        x = fg.linalg.adjoint(x) if adjoint_arg else x
        if self.scale > 0:
            x = fg.roll(x, -1 if adjoint else 1, -2)
        return self.scale * x


def test_a_subclass_needs_only_its_shape_and_product():
    op, a = Shift(fg.constant(2.0)), 2 * np.roll(np.eye(3, dtype=np.float32), 1, 0)
    x, y = operands(a)
    run = fg.function(by_methods, jit_compile=False)
    assert_agree(run(op, x, y), by_arithmetic(a, x, y))
    assert_same(run(Shift(fg.constant(-1.0)), x, y)["matmul"], -x)
    assert run.experimental_get_tracing_count() == 1


def test_a_trace_follows_the_operator_that_it_reads():
    model = fg.Module()
    model.scale = fg.Variable(2.0)
    model.op = fg.linalg.LinearOperatorScaledIdentity(3, model.scale)
    trace = fg.function(lambda: model.op.trace())
    assert trace() == 6
    model.scale.assign(3.0)
    assert trace() == 9
    model.op = fg.linalg.LinearOperatorAdjoint(inner := Shift(-1.0))
    assert trace() == -3
    inner.scale = -2.0
    assert trace() == -6


def test_an_argument_brings_its_variables():
    determinant = fg.function(lambda op: op.determinant())
    for values in ([2.0, 3.0], [4.0, 5.0]):
        op = fg.linalg.LinearOperatorKronecker([fg.linalg.LinearOperatorDiag(fg.Variable(values))])
        with fg.GradientTape() as tape:
            result = determinant(op)
        assert_same(tape.gradient(result, op.variables), np.float32(values[::-1]))
    assert determinant.experimental_get_tracing_count() == 1


def test_operators_are_state_of_branches_and_loops():
    @fg.function
    def power(op, count):
        result = op
        for _ in fg.range(count - 1):
            result = result @ op
        return result if count > 0 else op.inverse()

    op = fg.linalg.LinearOperatorDiag([2.0, 4.0], is_non_singular=True)
    assert_same(power(op, fg.constant(3)).diag, np.float32([8, 64]))
    assert_same(power(op, fg.constant(-1)).diag, np.float32([0.5, 0.25]))


def test_operators_are_copied_and_saved_with_their_module(tmp_path):
    model = fg.Module()
    model.op = OPERATORS["kronecker"](Maker(fg, np.float64, fg.Variable))
    model.dense = fg.function(lambda: model.op.to_dense(), input_signature=[])
    assert len(model.trainable_variables) == 3
    fg.saved_model.save(model, tmp_path)
    copies = copy.deepcopy(model.op), pickle.loads(pickle.dumps(model.op))
    results = [fg.saved_model.load(tmp_path).dense(), *(op.to_dense() for op in copies)]
    assert_same(results, [model.op.to_dense()] * 3)


MISUSES = {
    "scalar diagonal": lambda m: m.Diag(1.0),
    "integer matrix": lambda m: m.FullMatrix([[1]]),
    "contradictory hints": lambda m: m.full(2, 2, is_positive_definite=True, is_non_singular=False),
    "hint against structure": lambda m: m.Diag([1.0], is_self_adjoint=False),
    "hint against shape": lambda m: m.full(2, 2, is_square=False).is_square,
    "hint against the inner one": lambda m: m.Adjoint(m.diag(2), is_self_adjoint=False),
    "wrong size": lambda m: m.diag(3).matvec(m.any(1)),
    "wrong size of operator": lambda m: m.diag(3) @ m.diag(1),
    "wrong dtype": lambda m: m.diag(2).matvec([1.0, 2.0]),
    "mixed dtypes": lambda m: m.Kronecker([m.diag(2), m.Identity(2)]),
    "no operators": lambda m: m.Composition([]),
    "ragged rows": lambda m: m.BlockLowerTriangular([[m.diag(2)], [m.diag(2)]]),
    "negative size": lambda m: m.Identity(-1),
    "fractional size": lambda m: m.Identity(2.0),
    "variable size": lambda m: m.Identity(m.tf.Variable(2)),
    "oblong zeros called square": lambda m: m.Zeros(2, 3),
    "no permutation": lambda m: m.Permutation([0, 0]),
    "unknown format": lambda m: m.Tridiag(m.any(3, 3), "rows"),
    "oblong solve": lambda m: m.full(2, 3).solve(m.any(2, 1)),
    "oblong determinant": lambda m: m.full(2, 3).determinant(),
    "singular inverse": lambda m: m.Zeros(2).inverse(),
    "cholesky without hints": lambda m: m.full(2, 2).cholesky(),
    "eigenvalues without hints": lambda m: m.full(2, 2).eigvals(),
    "transpose": lambda m: m.tf.matmul(m.diag(2), m.any(2, 2), transpose_a=True),
    "singular diagonal": lambda m: m.Diag([1.0, 0.0]).assert_non_singular(),
    "singular matrix": lambda m: m.FullMatrix([[1.0, 2.0], [2.0, 4.0]]).assert_non_singular(),
    "not self-adjoint": lambda m: m.full(2, 2).assert_self_adjoint(),
    "not positive": lambda m: m.Householder([1.0, 0.0]).assert_positive_definite(),
}


@pytest.mark.parametrize("misuse", MISUSES.values(), ids=MISUSES)
def test_misuse_raises_what_tensorflow_raises(tf, misuse):
    with pytest.raises((ValueError, TypeError, NotImplementedError, tf.errors.OpError)) as expected:
        misuse(Maker(tf, np.float64))
    kind = getattr(fg.errors, expected.type.__name__, expected.type)
    with pytest.raises(kind):
        misuse(Maker(fg, np.float64))


def test_operators_load_only_when_one_is_named():
    script = "import sys, funcgraph as fg; fg.linalg.matmul; print(*sys.modules)"
    assert b"linalg.operators" not in subprocess.check_output([sys.executable, "-c", script])
