"""Each function gives NumPy's values in TensorFlow's dtypes, and TensorFlow's gradients."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import as_array, assert_same

tnp = fg.experimental.numpy

rng = np.random.default_rng(0)
ARRAYS = {
    "x": rng.uniform(0.1, 0.9, (3, 4)).astype(np.float32),
    "v": np.array([1.5, -2.5, 0.25, 3.0]),
    "t": rng.normal(size=(2, 3, 4)).astype(np.float32),
    "i": np.array([[12, -18, 0, 7], [3, 9, -4, 1], [0, 5, 5, -2]], np.int32),
    "u": np.array([3, 0, 200, 7], np.uint8),
    "b": np.array([True, False, True, True]),
    "z": np.array([1 + 2j, -3j, 2, 0.5 - 1j], np.complex64),
    "odd": np.array([np.nan, np.inf, -0.0, -np.inf, 2.0, 0.0, -1.0]),
}


def each(names, *arguments):
    return [f"np.{name}({given})" for name in names.split() for given in arguments]


def lines(text):
    return [part.strip() for line in text.strip().splitlines() for part in line.split(";")]


LIKE_TENSORFLOW = {
    "unary": [
        *each("sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arctanh exp2 expm1", "x"),
        *each("log log2 log10 log1p sqrt deg2rad rad2deg reciprocal", "x"),
        *each("exp cbrt ceil floor fix fabs abs absolute negative positive square sign", "v", "i"),
        *each("isnan isinf isfinite isposinf isneginf signbit", "odd", "i"),
        *each("conj conjugate real imag angle iscomplex isreal abs", "z", "v"),
        *each("bitwise_not logical_not", "i", "b"),
        *lines("np.arccosh(x + 1); np.sinc(v); np.angle(z, True); np.around(v); np.round(x, 2)"),
    ],
    "binary": [
        *each("add multiply maximum minimum", "x, v", "i, 2", "u, i", "b, b[::-1]", "x, 0"),
        *each("subtract divide true_divide floor_divide mod remainder divmod", "i, v", "i, 5"),
        *each("power float_power arctan2 hypot logaddexp logaddexp2", "x, v", "x, 2"),
        *each("equal not_equal less less_equal greater greater_equal", "i, u", "b, b[::-1]"),
        *each("bitwise_and bitwise_or bitwise_xor", "i, u", "b, True"),
        *each("logical_and logical_or logical_xor", "i, b"),
        *each("gcd lcm heaviside", "i, 6", "i, i[0]"),
        *each("isclose allclose array_equal", "x, x", "v, v * 1.01"),
        *each("clip", "x, 0.3, 0.6", "i, None, 2.5", "x, v, None"),
        *lines("np.nextafter(v, 0); np.array_equal(x, t); np.array_equal(x[0], x[:1])"),
    ],
    "reductions": [
        *each("sum prod mean max min amax amin all any", "t", "i, -1", "b", "u, keepdims=True"),
        *each("var std ptp nansum nanprod nanmean count_nonzero", "t, (0, 2)", "i"),
        *each("argmax argmin cumsum cumprod sort argsort average", "v", "t, 1", "x, None"),
        *each("nansum nanmean", "odd[::2]"),
        *each("diff", "t", "i, 2, 0", "b"),
        *each("average", "x, 1, v", "x, None, x", "t, 1, returned=True"),
        *lines("np.var(t, 1, ddof=1); np.var(z); np.sum(i, dtype=np.float32); np.cumsum(i)"),
    ],
    "shapes": lines("""
        np.reshape(t, (4, -1)); np.reshape(x, 12); np.reshape(t, (6, 4), order="F"); np.ravel(t)
        np.expand_dims(x, -1); np.squeeze(x[:1], 0); np.transpose(t); np.transpose(t, (1, 0, 2))
        np.swapaxes(t, 0, -1); np.moveaxis(t, (0, 1), (-1, 0)); np.flip(t); np.flip(t, (0, -1))
        np.flipud(x); np.fliplr(x); np.rot90(t); np.rot90(t, 2); np.rot90(t, -1, (1, 2))
        np.roll(x, 5); np.roll(t, (1, -1), (1, 2)); np.tile(x, 2); np.tile(v, (2, 1, 2))
        np.repeat(v, 2); np.repeat(x, [1, 0, 2], 0); np.broadcast_to(v, (2, 4))
        np.broadcast_arrays(x, v, 1); np.atleast_1d(2, v); np.atleast_2d(v); np.atleast_3d(1, v, x)
        np.pad(x, ((1, 0), (2, 1)), "constant", constant_values=3); np.pad(v, [[2, 1]], "reflect")
        np.concatenate([x, i], 1); np.concatenate([x, v], None); np.append(v, [1, 2])
        np.stack([v, u], -1); np.hstack([v, 1]); np.hstack([x, x]); np.vstack([x, v])
        np.dstack([x, x]); np.split(t, 2, -1); np.split(v, [1, 3, 9]); np.hsplit(x, 2)
        np.vsplit(x, [1]); np.dsplit(t, 4)
    """),
    "creation": lines("""
        np.array([1, 2]); np.array([[1, 2.5]], ndmin=3); np.asarray(v, np.int32); np.asarray(1j)
        np.asanyarray([x[0], x[1]]); np.ascontiguousarray(3); np.copy(x); np.zeros((2, 1))
        np.ones(3, int); np.full((2, 4), v); np.zeros_like(i); np.ones_like(b, float)
        np.full_like(i, 2.5); np.arange(4); np.arange(1, 2, 0.25); np.arange(5, 1)
        np.arange(5, 1, -2, np.float32); np.linspace(0, 1, 5); np.linspace(x[0], 2, 3, axis=1)
        np.linspace(0, 1, 4, False, True); np.linspace(-1, 5, 5, dtype=int); np.logspace(0, v, 3)
        np.geomspace(-1, -100, 3); np.meshgrid(v, v[:2]); np.meshgrid(u, u, indexing="ij")
        np.eye(2, 3, 1); np.identity(2, int); np.tri(3, 4, -1); np.tril(t, 1); np.triu(x, -1)
        np.diag(v, -1); np.diag(x, 1); np.diag(x, 7); np.diagflat(x[:2, :2]); np.vander(v, 3)
        np.diagonal(t, -1, 2, 1); np.trace(i); np.trace(t, 1, 1, 2); np.vander(i[0], None, True)
    """),
    "products": lines("""
        np.dot(x, v); np.dot(2, x); np.dot(x[:, :3], t); np.inner(t, x); np.vdot(z, z)
        np.matmul(t, np.transpose(x)); np.matmul(v, v); np.matmul(v[:3], t); np.matmul(t, v)
        np.outer(x, v); np.kron(x, v); np.tensordot(t, i); np.tensordot(t, x, ([1], [0]))
        np.cross(x[:, :3], v[:3]); np.cross(x, t[0], axis=0)
        np.einsum("ij,j->i", i, v); np.polyval([1, 2, 3], x); np.polyval([2], v)
    """),
    "selection": lines("""
        np.where(b, x, 0); np.where(i); np.nonzero(b); np.select([i > 5, i < 0], [x, v], 7)
        np.compress([0, 1, 1], x, 0); np.compress(b, v); np.take(x, [0, 99], mode="clip")
        np.take(t, [[-1, 5]], 1, mode="wrap"); np.ix_([0, 2], b)
        np.take_along_axis(x, np.argsort(i[:1], kind="stable"), 1)
    """),
}
# TensorFlow refuses these, or differs from NumPy.
LIKE_NUMPY = [
    *each("abs negative sign", "u"),
    *each("sort", "odd", "b", "u"),
    *each("hypot logaddexp heaviside isclose", "odd, odd[:, None]"),
    *lines("""
        np.argsort(odd, kind="stable"); np.power(u, 2); np.float_power(i, -1.0); np.around(i, -1)
        np.around(z / 3, 1); np.isnan(z); np.matmul(b, b); np.stack(t, 2)
        np.pad(x, 1, "symmetric"); np.expand_dims(v, (0, -1)); np.transpose(t, (-1, 0, 1))
        np.roll(x, 1, (0, 1)); np.take(v, [-1], mode="raise"); np.split(v, [3, 1]); np.cumsum(b)
        np.var(t, (0, 1), ddof=1); np.arange(i[0, 3]); np.arange(i[0, 1]); np.eye(i[1, 0])
        np.asarray([x[0, 0], 2, v[0]]); np.geomspace(1j, 8j, 4); np.linspace(0, 1, 0)
        np.diagonal(x, i[1, 3]); np.zeros((i[1, 0], 2)); np.kron(2, 3); np.diag_indices(2)
    """),
]


def evaluate(expressions, namespace, *arrays):
    scope = {"np": namespace, "fg": fg, **dict(zip(ARRAYS, arrays, strict=True))}
    return [eval(expression, scope) for expression in expressions]


def in_every_mode(expressions):
    """The results of eager ops, and of a trace that knows no size."""
    tensors = list(map(fg.constant, ARRAYS.values()))
    hidden = [fg.TensorSpec([None] * x.ndim, x.dtype) for x in tensors]
    run = fg.autograph.experimental.do_not_convert(lambda *xs: evaluate(expressions, tnp, *xs))
    return zip(run(*tensors), fg.function(run, hidden, jit_compile=False)(*tensors), strict=True)


def assert_numpys_values(expressions, results):
    with np.errstate(all="ignore"):
        expected = evaluate(expressions, np, *ARRAYS.values())
    for expression, modes, wanted in zip(expressions, results, expected, strict=True):
        for result in modes:
            for got, want in zip(fg.nest.flatten(result), fg.nest.flatten(wanted), strict=True):
                assert got.shape == np.shape(want), expression
                np.testing.assert_allclose(as_array(got), want, 2e-5, 1e-6, err_msg=expression)


@pytest.mark.parametrize("family", LIKE_TENSORFLOW)
def test_functions_agree_with_numpy_and_tensorflow(tf, family):
    expressions = LIKE_TENSORFLOW[family]
    results = list(in_every_mode(expressions))
    assert_numpys_values(expressions, results)
    expected = evaluate(expressions, tf.experimental.numpy, *map(tf.constant, ARRAYS.values()))
    for expression, modes, wanted in zip(expressions, results, expected, strict=True):
        for result in modes:
            assert_same(result, wanted, expression)


def test_the_cross_product_in_the_plane_is_a_number():
    assert tnp.cross([1, 2], [3, 5]).numpy() == 1 * 5 - 2 * 3


def test_numpy_decides_where_tensorflow_fails():
    assert_numpys_values(LIKE_NUMPY, in_every_mode(LIKE_NUMPY))


def test_every_name_of_tensorflows_is_there(tf):
    for ours, theirs in (tnp, tf.experimental.numpy), (tnp.random, tf.experimental.numpy.random):
        assert sorted(ours.__all__) == [name for name in dir(theirs) if name[0] != "_"]


def test_compiled_gradients_are_tensorflows(tf):
    def gradients(tf, x, v):
        np = tf.experimental.numpy
        with tf.GradientTape() as tape:
            tape.watch([x, v])
            parts = [
                np.hypot(x, v) + np.logaddexp(x, v) + np.sinc(v) + np.cbrt(v) + np.clip(x, v, 4),
                np.sort(x, 0) * np.tril(x) + np.var(x, 0, ddof=1) + np.maximum(v - 1.5, 0),
                np.kron(x, v)[:, :4] + np.polyval(v, x) + np.diagonal(x, 1)[:, None],
            ]
            loss = np.sum(np.square(np.matmul(np.vstack(parts), v)))
        return tape.gradient(loss, [x, v])

    x, v = ARRAYS["x"].astype(np.float64), ARRAYS["v"]
    expected = gradients(tf, tf.constant(x), tf.constant(v))
    assert_same(gradients(fg, fg.constant(x), fg.constant(v)), expected)
    assert_same(fg.function(lambda x, v: gradients(fg, x, v), jit_compile=True)(x, v), expected)


def test_equal_arguments_share_the_gradient():
    x, y = fg.Variable(3.0), fg.Variable(3.0)
    with fg.GradientTape() as tape:
        total = tnp.logaddexp(x, y) + tnp.hypot(x, y)
    np.testing.assert_allclose(tape.gradient(total, [x, y]), 0.5 + 0.5**0.5, 1e-6)


def test_known_sizes_give_static_shapes():
    expressions = [
        *LIKE_TENSORFLOW["shapes"],
        *LIKE_TENSORFLOW["creation"],
        "np.arange(fg.size(x))",
    ]
    shapes = []

    @fg.autograph.experimental.do_not_convert
    def note(*tensors):
        shapes.extend(evaluate(expressions, tnp, *tensors))

    fg.function(note).get_concrete_function(*map(fg.constant, ARRAYS.values()))
    for expression, result in zip(expressions, shapes, strict=True):
        assert all(x.shape.is_fully_defined() for x in fg.nest.flatten(result)), expression


def test_random_values_are_seeded_and_in_range():
    def draw():
        tnp.random.seed(3)
        return [
            tnp.random.rand(50, 2),
            tnp.random.random(),
            tnp.random.uniform([1, 5], [2, 6]),
            tnp.random.randn(2, 3),
            tnp.random.standard_normal(4),
            tnp.random.randint(3, size=99),
            tnp.random.poisson([0, 1000], (3, 2)),
        ]

    values = draw()
    assert_same(draw(), values)
    assert [x.shape for x in values] == [(50, 2), (), (2,), (2, 3), (4,), (99,), (3, 2)]
    assert [x.dtype for x in values] == [fg.float64] * 5 + [fg.int64] * 2
    assert np.floor(values[2]).tolist() == [1, 5]
    assert set(values[5].numpy()) == {0, 1, 2}
    np.testing.assert_allclose(values[6], [[0, 1000]] * 3, 0.2)


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("np.mean(x, out=x)", ValueError, "`out` is not supported"),
        ("np.pad(x, 1, 'median')", ValueError, "`mode` must be one of"),
        ("np.zeros(2.5)", TypeError, "must be integers"),
        ("np.add(u, 300)", OverflowError, "out of bounds for uint8"),
        ("np.split(v, 3)", ValueError, "no 3 equal parts"),
        ("np.matmul(x, x)", ValueError, "inner sizes"),
        ("np.moveaxis(x, 2, 0)", ValueError, "out of range"),
        ("np.arange(0, 1, 0)", ValueError, "must not be zero"),
        ("np.average(v, weights=v * 0)", fg.errors.InvalidArgumentError, "add up to zero"),
    ],
)
def test_bad_arguments_are_refused(expression, error, message):
    with pytest.raises(error, match=message):
        evaluate([expression], tnp, *map(fg.constant, ARRAYS.values()))
