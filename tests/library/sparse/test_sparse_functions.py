"""The functions of sparse tensors, against TensorFlow's."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.samples import floats, ints

A = floats(4, 5) * (ints(4, 5) > 1) * np.float32([[1], [0], [1], [1]])
B = floats(4, 5, seed=1) * (ints(4, 5, seed=1) > 1)
IDS = ints(4, 5, low=-3, high=6).clip(0)
WORDS = np.array([[b"a", b"", b"b"], [b"", b"", b""], [b"c", b"", b""], [b"a", b"a", b""]], object)


def layouts(tf, a, b):
    sp, x, y = tf.sparse, tf.sparse.from_dense(a), tf.sparse.from_dense(b)
    backwards = tf.SparseTensor(x.indices[::-1], x.values[::-1], x.dense_shape)
    cube = sp.reshape(x, [2, -1, 5])
    return [
        sp.reorder(backwards),
        sp.to_dense(backwards, 7.0, validate_indices=False),
        [cube, sp.transpose(cube), sp.transpose(cube, [0, 2, 1])],
        [sp.expand_dims(x, axis) for axis in (None, 0, 1, -2, tf.constant(2))],
        [sp.concat(1, [x, y]), sp.concat(0, [x]), sp.concat(-2, [x, y])],
        sp.concat(1, [x, sp.transpose(y)], expand_nonconcat_dims=True),
        [sp.split(x, 2, 1), sp.slice(x, [1, 1], [9, 3])],
        [sp.reset_shape(sp.slice(x, [0, 0], [2, 5])), sp.reset_shape(x, [4, 9])],
        sp.reset_shape(sp.retain(x, x.values > 9)),
        [sp.retain(x, x.values > 0), sp.fill_empty_rows(x, 3)],
        [sp.eye(2), sp.eye(tf.shape(a)[0], 3, tf.int32)],
    ]


def arithmetic(tf, a, b):
    sp, x, y = tf.sparse, tf.sparse.from_dense(a), tf.sparse.from_dense(b)
    picks = {"data": a, "indices": [3, 0, 2], "segment_ids": [0, 0, 2]}
    places = [[0, 1], [3, 3]]
    return [
        [sp.add(x, y), sp.add(x, x, 2.0), sp.add(x, b), sp.add(b, x)],
        [sp.maximum(x, y), sp.minimum(x, y), sp.softmax(x)],
        [x * 2, x * b, b[0] * x, x / 3, x / (abs(b[:, :1]) + 1), tf.cast(x, tf.int16) / 2],
        [sp.reduce_sum(x), sp.reduce_sum(x, 1, True), sp.reduce_sum(x, 0, output_is_sparse=True)],
        [sp.reduce_max(x), sp.reduce_max(x, [-1]), sp.reduce_max(x, 0, True, True)],
        sp.sparse_dense_matmul(x, b, adjoint_b=True),
        sp.sparse_dense_matmul(b, x, adjoint_a=True),
        sp.sparse_dense_matmul(b, sp.transpose(x)),
        sp.sparse_dense_matmul(b, sp.transpose(x), True, True),
        [sp.segment_sum(**picks), sp.segment_mean(**picks, num_segments=4)],
        sp.segment_sqrt_n(**picks),
        sp.map_values(tf.add, x, y=tf.square(x)),
        sp.sampled_addmm(places, [1, 2], [4, 4], A, B.T, 0.5, 2.0),
        sp.sampled_addmm([places] * 2, A[:2, :2], [4, 4], np.stack([A, B]), np.stack([B.T, A.T])),
    ]


def ordinary_functions(tf, a, b):
    x = tf.sparse.from_dense(abs(a) / 3)
    names = "abs asin asinh atan atanh bessel_i0e bessel_i1e erf negative sign sin sqrt square tan"
    return [
        [getattr(tf.math, name)(x) for name in names.split()],
        [tf.tanh(x=x), tf.cast(x, tf.float64), tf.identity(x), tf.stop_gradient(x)],
        [tf.shape(x), tf.shape(x, tf.int64), tf.size(x), tf.rank(x)],
    ]


def counts(tf, ids, weights):
    x = tf.sparse.from_dense(ids)
    w = x.with_values(tf.gather_nd(weights, x.indices))
    rows, rows_w = (tf.RaggedTensor.from_value_rowids(y.values, x.indices[:, 0]) for y in (x, w))
    results = [tf.sparse.to_indicator(x, 7)]
    for axis in (0, -1):
        for values, amounts in ((ids, weights), (x, w), (rows, rows_w)):
            results += [
                tf.sparse.bincount(values, axis=axis, minlength=8),
                tf.sparse.bincount(values, amounts, axis, maxlength=4),
            ]
        results += [
            tf.math.bincount(x, axis=axis, minlength=8, binary_output=True),
            tf.math.bincount(x, w, maxlength=4, axis=axis),
        ]
    return results


def sets(tf, ids, words):
    x, y, text = map(tf.sparse.from_dense, (ids, ids[::-1, :3], words))
    operations = tf.sets.union, tf.sets.intersection, tf.sets.difference
    return [
        [f(a, b) for f in operations for a in (x, ids) for b in (y, ids[::-1])],
        [tf.sets.difference(x, ids[::-1], aminusb=False), tf.sets.size(x), tf.sets.size(text)],
        [tf.edit_distance(x, y), tf.edit_distance(y, x, normalize=False)],
        [tf.sparse.cross([x, text, ids[:, :1]]), tf.sparse.cross([words, text], separator="+")],
        [tf.sparse.cross_hashed([x, text], 100), tf.sparse.cross_hashed([words], hash_key=5)],
    ]


def gradients(tf, a, b):
    sp = tf.sparse
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        x = sp.softmax(sp.add(sp.from_dense(a), tf.tanh(sp.from_dense(b))) / (b * b + 1))
        x = sp.fill_empty_rows(sp.slice(sp.transpose(x * a), [1, 0], [4, 4]), b[0, 0])[0]
        x = sp.retain(sp.reshape(sp.expand_dims(x), [4, 4]), x.values > -0.3)
        total = sp.sparse_dense_matmul(x, b)[:, 0] * sp.reduce_sum(x, 0) + sp.to_dense(x)
    return [tf.convert_to_tensor(g) for g in tape.gradient(total, [a, b])]


@pytest.mark.parametrize(
    ("program", "arrays"),
    [
        (layouts, (A, B)),
        (arithmetic, (A, B)),
        (ordinary_functions, (A, B)),
        (counts, (IDS, floats(4, 5))),
        (sets, (IDS, WORDS)),
        (gradients, (A, B)),
    ],
    ids=lambda x: getattr(x, "__name__", ""),
)
def test_results_are_tensorflows(tf, program, arrays):
    def flat(tf, *tensors):
        return tf.nest.flatten(program(tf, *tensors), expand_composites=True)

    assert_like_tensorflow(tf, flat, *arrays)


@pytest.mark.parametrize("program", [layouts, arithmetic])
@pytest.mark.parametrize("shape", [[4, 5], [None, 5], None])
def test_static_shapes_are_right_and_say_as_much_as_tensorflows(tf, program, shape):
    def shapes(tf):
        traced = tf.function(lambda a, b: program(tf, a, b), autograph=False)
        outputs = traced.get_concrete_function(*[tf.TensorSpec(shape)] * 2).structured_outputs
        found = [x.shape for x in tf.nest.flatten(outputs)]
        return [fg.TensorShape(None if x.rank is None else x.as_list()) for x in found]

    actual = fg.nest.flatten(program(fg, fg.constant(A), fg.constant(B)))
    for at, (result, ours, theirs) in enumerate(zip(actual, shapes(fg), shapes(tf), strict=True)):
        assert result.shape.is_subtype_of(ours), at
        assert ours.is_subtype_of(theirs), at


@pytest.mark.parametrize(
    "misuse",
    [
        "tf.SparseTensor([[0, 0]], [1, 2], [3, 3])",
        "tf.SparseTensor([[0, 0]], [1], [3])",
        "tf.SparseTensor(tf.constant([[0]]), [1], [3])",
        "tf.exp(x)",
        "tf.debugging.assert_rank(x, 3)",
        "tf.debugging.assert_rank_at_least(x, 3)",
        "tf.debugging.assert_type(x, tf.int32)",
        "x * x",
        "sp.to_dense(A)",
        "sp.add(A, A)",
        "sp.add(x, sp.transpose(x))",
        "sp.reshape(x, [3, -1])",
        "sp.reshape(x, [-1, -1])",
        "sp.reset_shape(x, [4, 4])",
        "sp.reset_shape(x, [4, 5, 1])",
        "sp.expand_dims(x, 3)",
        "sp.expand_dims(x, -4)",
        "sp.transpose(x, [2, 0])",
        "sp.concat(0, [x, sp.transpose(x)])",
        "sp.concat(0, x)",
        "sp.split(x, 2)",
        "sp.retain(x, [True])",
        "sp.eye(2.0)",
        "sp.to_indicator(ids, 2)",
        "sp.map_values(tf.add, 1, 2)",
        "sp.map_values(tf.add, x, sp.reset_shape(x, [5, 5]))",
        "sp.map_values(tf.add, x, tf.SparseTensor(x.indices[::-1], x.values, x.dense_shape))",
        "sp.bincount(ids, A)",
        "sp.bincount(ids, x)",
        "sp.bincount(ids, axis=1)",
        "sp.bincount(ids, ids, binary_output=True)",
        "sp.cross([A])",
        "sp.sampled_addmm([[0, 0]], [1], [4, 5], A, A.T)",
        "tf.sets.size(IDS)",
        "tf.sets.union(x, x)",
        "tf.sets.union(ids, IDS.astype('int64'))",
        "tf.edit_distance(ids, IDS)",
    ],
)
def test_misuse_raises_what_tensorflow_raises(tf, misuse):
    def raised(tf):
        x, ids = map(tf.sparse.from_dense, (A, IDS))
        with pytest.raises((TypeError, ValueError, tf.errors.InvalidArgumentError)) as caught:
            eval(misuse, globals(), {"tf": tf, "sp": tf.sparse, "x": x, "ids": ids})
        return {kind.__name__ for kind in caught.type.__mro__}

    assert raised(tf) <= raised(fg)


def test_retain_checks_a_length_that_is_known_only_when_it_runs():
    retain = fg.function(fg.sparse.retain)
    with pytest.raises(fg.errors.InvalidArgumentError, match="one element for each value"):
        retain(fg.sparse.from_dense(A), fg.constant([True]))


def test_a_huge_shape_costs_nothing():
    x = fg.SparseTensor([[5, 10**9 - 1]], [2.0], [10**9, 10**9])
    fg.debugging.assert_rank(x, 2)
    y = fg.sparse.softmax(fg.sparse.transpose(fg.sparse.add(x, x / 2)))
    assert_same([y.indices, fg.sparse.reduce_sum(y)], [np.int64([[10**9 - 1, 5]]), np.float32(1)])


def test_mask_drops_rows_of_indexed_slices():
    kept = fg.sparse.mask(fg.IndexedSlices(A, [7, 2, 5, 0], [9, 5]), [2, 0])
    assert_same([kept.indices, kept.values], [np.int32([7, 5]), A[[0, 2]]])


def test_a_complex_product_is_right_with_the_sparse_matrix_on_the_right():
    a, b = floats(3, 2, dtype=np.complex64), floats(2, 3, dtype=np.complex64)
    assert_same(fg.sparse.sparse_dense_matmul(a, fg.sparse.from_dense(b)), a @ b)


def test_entries_out_of_order_keep_their_own_values():
    x = fg.SparseTensor([[1, 1], [0, 2], [0, 0]], np.log(np.float32([5, 1, 3])), [2, 3])
    assert_same(fg.sparse.softmax(x).values, np.float32([1, 0.25, 0.75]))
    assert_same(fg.sparse.maximum(x, fg.sparse.reorder(x)).values, x.values[::-1])


def test_print_shows_the_three_parts(capfd):
    x = fg.SparseTensor([[0, 1], [2, 0]], [1.5, 2], [3, 2])
    fg.print("x:", x)
    fg.function(fg.print)(x)
    shown = "'SparseTensor(indices=[[0 1]\n [2 0]], values=[1.5 2], shape=[3 2])'"
    assert capfd.readouterr().err == f"x: {shown}\n{shown}\n"
