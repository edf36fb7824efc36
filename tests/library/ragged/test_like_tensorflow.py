"""Each use of a ragged tensor gives TensorFlow's result: eagerly, and traced with unknown sizes."""

# ruff: noqa: E501

import types

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same

# Each is evaluated with the names that `operands` defines.
FAMILIES = {
    "creation": """
        C([]); C([[], []]); C([1, 2]); C(3); C([[[]], []]); C([], ragged_rank=2)
        C([["a"], [], ["bc", "d"]]); C([[1], [2.5]]); C([[True], []]); C([[1]], tf.uint8)
        C([[[1, 2]], [], [[3, 4], [5, 6]]], ragged_rank=1); C([[[1, 2]], []], inner_shape=(2,))
        C([[], []], ragged_rank=1, inner_shape=(3,)); C([np.float32([1, 2]), np.float32([3])])
        C([np.arange(2), np.arange(3)]); C([[1], []], row_splits_dtype=tf.int32); C([(1, 2), (3,)])
        C([[1, 2], [3, 4]], ragged_rank=0); C([np.ones((2, 3))] * 2)
        R.from_row_splits(v, [0, 1, 1, 4]); R.from_row_lengths(a, [3, 0, 1])
        R.from_row_starts(v, [0, 0, 3]); R.from_row_limits(v, np.int32([2, 4, 4]))
        R.from_value_rowids(v, [0, 0, 2, 2]); R.from_value_rowids(v, [1, 1, 1, 2], 5)
        R.from_value_rowids(v[:0], []); R.from_uniform_row_length(a, 2)
        R.from_uniform_row_length(v[:0], 0, nrows=3); R.from_nested_row_splits(v, [[0, 2], [0, 1, 4]])
        R.from_nested_row_lengths(v, [[1, 1], [3, 1]])
        R.from_nested_value_rowids(v, [[0, 0], [0, 0, 1, 1]], [2, 2])
        G.range([2, 0, 3]); G.range([0, 5], 8, [3, 2]); G.range(1.0, v, 1.5); G.range(3)
        G.row_splits_to_segment_ids([0, 2, 2, 3]); G.segment_ids_to_row_splits([0, 0, 2], 4)
        G.segment_ids_to_row_splits(tf.constant([1, 1]))
    """,
    "parts": """
        b.values; b.flat_values; b.nested_row_splits; b.nested_row_lengths(); b.nested_value_rowids()
        a.row_starts(); a.row_limits(); a.nrows(); a.nrows(tf.int32); u.uniform_row_length
        b.row_lengths(2); c.row_lengths(-1); c.row_lengths(0); b.bounding_shape(); c.bounding_shape(1)
        c.bounding_shape([2, 0], out_type=tf.int32); e.bounding_shape(); b.with_row_splits_dtype(tf.int32)
        a.with_values(i.values); b.with_flat_values(b.flat_values[:, None])
        b.merge_dims(0, 1); b.merge_dims(1, 2); b.merge_dims(0, -1); c.merge_dims(1, 2)
        c.merge_dims(0, 2); u.merge_dims(1, 2); b[..., None, None].merge_dims(1, 3)
        c[..., None].merge_dims(2, 3); tf.size(c); tf.rank(c)
    """,
    "conversions": """
        a.to_tensor(); b.to_tensor(-1); c.to_tensor([8, 9]); s.to_tensor("?"); e.to_tensor()
        a.to_tensor(shape=[None, 2]); b.to_tensor(shape=[5, 1, None]); u.to_tensor()
        a.to_tensor(shape=tf.constant([2, 5])); a.to_tensor(shape=[tf.size(v), 1])
        R.from_tensor(d); R.from_tensor(d, [1, 9, 0, -1]); R.from_tensor(a.to_tensor(), padding=0)
        R.from_tensor(t, ragged_rank=2); R.from_tensor(c.to_tensor(), padding=[0, 0])
        R.from_tensor(b.to_tensor(), b.nested_row_lengths())
        R.from_tensor(b.to_tensor(), padding=0, ragged_rank=2)
        R.from_tensor(d, row_splits_dtype=tf.int32); R.from_sparse(a.to_sparse())
        b.to_sparse().indices; c.to_sparse().dense_shape; s.to_sparse().values
    """,
    "subscripts": """
        a[0]; a[-1]; a[n]; a[0, 1]; a[2, -1:]; a[1:]; a[:-1]; a[::-2]; a[3:1]; a[9:]; a[n:]; a[()]
        a[:, :2]; a[:, -2:]; a[:, ::-1]; a[:, 1::2]; a[:, 5:0:-1]; a[:, -9:9]; a[:, :n]; a[:, ::-n]
        a[:, -2::-1]; a[:, :-9:-1]; a[None]; a[:, None]; a[..., None]; a[...]; a[..., 1:]
        b[0]; b[0, 1]; b[2, :, 1:]; b[1:, :1, -1:]; b[..., ::-1]; b[:, None, :, None]; b[::2]
        c[:, :, 0]; c[..., ::-1]; c[0, :, 1]; c[:, 1:, None]; u[:, 1]; u[:, -2, :1]; u[1:]; u[:, ::-1]
        u[:, 1:]; e[:, 1:]; e[::-1]; s[1:, :1]
    """,
    "broadcasting": """
        a + 1; 2 - a; a * a; a / 2; i / 2; i // 2; 7 % (i + 1); a ** 2; 2 ** i; -a; abs(-a)
        a < 3; 3 <= a; a == 2; a != a; ~(a > 2); (a > 1) & (a < 5); (a > 4) | False; (a > 1) ^ True
        a + v[:, None]; v[:, None] - a; a + [[1], [2], [3], [4]]; a + [[5]]; a + [5]; s + "!"
        a * np.float32([[1], [2], [3], [4]]); c + [10, 20]; c * a[..., None]; a[..., None] + [1, 2, 3]
        b + v[:, None, None]; b - tf.reduce_sum(b, 2, keepdims=True); a + v[:2, None, None]
        a[:1] + d; u + v[:2, None]; u + a[::3][:, None, :1].to_tensor(); R.from_tensor(d[:, :1]) + d
        a[None] * a[None][[slice(None)] * 2]; e + 1; tf.maximum(a, 2); tf.math.sqrt(b); tf.cast(a, tf.int8)
        tf.nn.relu(a - 3); tf.zeros_like(b); tf.ones_like(s, tf.int32); tf.clip_by_value(a, 2, 4)
        tf.math.scalar_mul(2.0, a); tf.complex(a, a); tf.bitwise.bitwise_and(i, 1); tf.add_n([a, a, a])
        tf.where(a > 2, a, -a); tf.where(a > 2, 1, 0); tf.where((v > 2)[:, None], a, 0.0); tf.where(b > 2)
        tf.where(c > 5); G.map_flat_values(tf.multiply, a, y=a); G.map_flat_values(tf.matmul, c, d[:2])
        tf.bitcast(i, tf.uint8); tf.one_hot(i, 3); tf.one_hot(i[..., None], 3, 5, 1, axis=2)
        tf.nn.sigmoid_cross_entropy_with_logits(a / 9, a); tf.nn.dropout(a, 0.0); tf.identity(b)
    """,
    "reductions": """
        [f(x, k) for f in (tf.reduce_sum, tf.reduce_mean) for x in (b, c) for k in (None, 0, 1, -1, [0, 2], [1, 2])]
        [tf.reduce_sum(b, k, True) for k in (None, 0, 1, 2, [0, 1])]; tf.reduce_mean(c, 1, True)
        [f(a, k) for f in (tf.reduce_prod, tf.reduce_min, tf.reduce_max, M.reduce_variance, M.reduce_std) for k in (None, 0, 1)]
        [f(b > 2, k) for f in (tf.reduce_all, tf.reduce_any) for k in (None, 0, 1, 2)]
        tf.reduce_mean(i, 0); M.reduce_variance(i, 0); tf.reduce_sum(a, []); tf.reduce_sum(u, 1)
        tf.reduce_sum(e, 0); tf.reduce_sum(e, 1); tf.reduce_sum(a, tf.constant([1]))
        [getattr(M, "unsorted_segment_" + f)(b, [2, 0, 2, -1], 3) for f in ("sum", "prod", "min", "max", "mean", "sqrt_n")]
        M.unsorted_segment_sum(a, i, 4); M.unsorted_segment_mean(c, i, 3)
        tf.nn.softmax(a); tf.nn.softmax(b); tf.nn.softmax(c); tf.nn.softmax(c, 1)
        [tf.cumsum(x, k, x is c, back) for x in (b, c) for k in (0, 1, 2) for back in (False, True)]
        M.bincount(i); M.bincount(i, a, axis=-1); M.bincount(i, minlength=5, axis=-1, binary_output=True)
        M.bincount(i, maxlength=2, axis=-1)
    """,
    "gathering": """
        tf.gather(a, [3, 0, 0]); tf.gather(b, 2); tf.gather(a, n); tf.gather(c, [[0, 1], [2, 2]])
        tf.gather(v, i); tf.gather(d, i); tf.gather(b, i); tf.gather(d, i, axis=1); tf.gather(t, i % 2, axis=2)
        tf.gather(c, [1, 0], axis=2); tf.gather(a[::2], [1, 0], axis=1); tf.gather(a[::2], 0, axis=1)
        tf.gather(a, i * 0, batch_dims=1); tf.gather(d, i, batch_dims=1); tf.gather(c, i % 2, batch_dims=2)
        tf.gather(a[::2], [[2, 0], [1, 1]], batch_dims=1); tf.gather(c, [1, 0, 1, 0], axis=2, batch_dims=1)
        tf.gather(c, i % 2, axis=2, batch_dims=1); tf.gather(b, tf.cast(b, tf.int32) * 0, batch_dims=2)
        tf.gather_nd(a, [[0, 2], [2, 1]]); tf.gather_nd(b, [[0], [2]]); tf.gather_nd(b, [0, 1])
        tf.gather_nd(c, [[[0, 1, 1]], [[2, 0, 0]]]); tf.gather_nd(b, [[[0, 1]], [[2, 0]]])
        tf.gather_nd(d, i[..., None]); tf.gather_nd(a, tf.zeros([2, 0], tf.int32))
        G.boolean_mask(a, a > 2); G.boolean_mask(b, b > 2); G.boolean_mask(c, a > 2); G.boolean_mask(b, v > 2)
        G.boolean_mask(d, d > 4); G.boolean_mask(t, t > 4); G.boolean_mask(v, v > 1)
        G.stack_dynamic_partitions(v, [2, 0, 2, 0], 4); G.stack_dynamic_partitions(b, [1, 0, 1, 1], 2)
        G.stack_dynamic_partitions(a, i, 3); G.stack_dynamic_partitions(v, 1, 3); tf.dynamic_partition(a, i, 3)
        G.stack_dynamic_partitions(d, tf.cast(d, tf.int32) % 2, 2)
    """,
    "shaping": """
        [f([x, y], k) for f in (tf.concat, tf.stack) for x, y in ((a, a * 2), (a, d), (b, c), (t, b)) for k in (0, 1)]
        tf.concat([b, b], -1); tf.concat([c, c], 2); tf.stack([a, a], 2); tf.stack([b, b], 2); tf.stack([c, c], 3)
        tf.concat([s, [["z"]]], 0); tf.concat([a], 1); tf.concat([e, a], 0); tf.stack([a])
        G.stack([v, v[:1]]); G.stack([d, d[:1, :2]]); G.stack([v, v], 1); G.stack([d, d], 1); G.stack([t, t], 1)
        tf.tile(a, [2, 3]); tf.tile(b, [1, 2, 2]); tf.tile(c, [2, 1, 2]); tf.tile(a, [0, 1]); tf.tile(b, [1, 0, n])
        [tf.expand_dims(x, k) for x in (b, c) for k in (0, 1, 2, -1)]
        tf.squeeze(a[None], 0); tf.squeeze(b[:, None], [1]); tf.squeeze(a[:1, :1, None], [0, 1, 2])
        tf.squeeze(c[..., :1], -1); tf.reverse(b, [0, 2]); tf.reverse(c, [-1]); tf.reverse(a, [])
        tf.split(a, 2); tf.split(b, [1, 3]); tf.split(c, 2, 2); tf.split(u, [1, 1], 1)
        G.cross([s, i]); G.cross([s.to_sparse(), [["x"]] * 4, s]); G.cross_hashed([s, i], 50)
        G.cross_hashed([s, s], hash_key=2**63 + 5)
        tuple(tf.ragged_fill_empty_rows([0, 0, 2, 2], v, 4, -1.0)); tuple(tf.ragged_fill_empty_rows_grad([0, 2], v))
    """,
    "products": """
        tf.matmul(c, t[:, :2]); tf.matmul(c, c, transpose_b=True); tf.matmul(c, c, transpose_a=True)
        tf.matmul(c[None], t[None, :, :2]); tf.matmul(R.from_tensor(d), d, transpose_b=True)
        tf.matmul(C([[[1, 2]], [[3], [4]]]), C([[[1], [2]], [[5, 6, 7]]]))
    """,
    "shapes": """
        tf.shape(b); tf.shape(c, tf.int64); tf.shape(u)[1]; tf.shape(c)[-1]; tf.shape(b)[0]; tf.shape(b)[:2]
        tf.shape(c, tf.int64)[:1]; tf.shape(c)[:3]; tf.shape(u)[1:2]; S.from_tensor(t); S.from_tensor(t)[1:]
        S.from_lengths([2, (1, 2), 3]); S.from_lengths([2, 2, (1, 0, 2, 1)]); S.from_lengths([2, 3], 1)
        S.from_lengths([]); S.from_row_partitions([P.from_row_lengths([2, 0])]); S([P.from_row_splits([0, 2])], [2, 5])
        tf.zeros(tf.shape(b)); tf.ones(tf.shape(c), tf.int32); tf.fill(tf.shape(a), "x")
        tf.reshape(a, [-1, 1]); tf.reshape(tf.range(6), tf.shape(a)); tf.reshape(a, S.from_lengths([2, (1, 5)]))
        tf.broadcast_to(v[:, None], tf.shape(a, tf.int64)); tf.broadcast_to(1.0, tf.shape(c, tf.int64))
        tf.broadcast_to(a[..., None], tf.shape(c, tf.int64))
        tf.broadcast_dynamic_shape(tf.shape(a, tf.int64), S.from_lengths([2, 1, 1]))
        P.from_value_rowids([0, 0, 2], 4).offsets_in_rows(); P.from_row_starts([0, 1], 3).value_rowids()
        P.from_uniform_row_length(2, nvals=6).row_limits(); P.from_row_limits([1, 3], dtype=tf.int32).nvals()
    """,
}


def operands(tf):
    constant = tf.ragged.constant
    a = constant([[1.0, 2.0, 3.0], [], [4.0, 5.0], [6.0]])
    return {
        "a": a,
        "b": constant([[[1.0, 2.0], [3.0], []], [], [[4.0], [5.0, 6.0, 7.0]], [[8.0]]]),
        "c": a.with_values(np.arange(12, dtype=np.float32).reshape(6, 2)),
        "d": tf.reshape(tf.range(12.0), [4, 3]),
        "e": a[:0],
        "i": a.with_values([2, 0, 2, 1, 0, 1]),
        "n": tf.constant(2),
        "s": constant([["a", "b"], ["c"], [], ["d"]]),
        "t": tf.reshape(tf.range(24.0), [4, 3, 2]),
        "u": tf.RaggedTensor.from_uniform_row_length(a, 2),
        "v": tf.constant([1.0, 2.0, 3.0, 4.0]),
    }


def evaluate(tf, case, values):
    names = {"tf": tf, "np": np, "M": tf.math, "G": tf.ragged, "C": tf.ragged.constant}
    shape = tf.shape(values["a"])
    classes = tf.RaggedTensor, type(shape.row_partitions[0]), type(shape)
    return eval(case, names | dict(zip("RPS", classes, strict=True)) | values)


def cases_in(text):
    return [case.strip() for case in text.replace("\n", ";").split(";") if case.strip()]


def parts(value, with_shapes):
    """The tensors of a result. Those of a ragged one tell its ragged rank and dtypes too."""
    if isinstance(value, list | tuple):
        return [parts(x, with_shapes) for x in value]
    if hasattr(value, "inner_shape"):
        return [value.inner_shape, *(x.row_splits() for x in value.row_partitions)]
    if not hasattr(value, "flat_values"):
        return value
    return [value.flat_values, *value.nested_row_splits, repr(value.shape) * with_shapes]


def without_sizes(value):
    if isinstance(value, fg.Tensor):
        return fg.TensorSpec([None] * value.ndim, value.dtype)
    return fg.RaggedTensorSpec([None, *value.shape[1:]], value.dtype, value.ragged_rank)


@pytest.mark.parametrize("family", FAMILIES)
def test_results_are_tensorflows(tf, family):
    cases, ours, theirs = cases_in(FAMILIES[family]), operands(fg), operands(tf)
    expected = [evaluate(tf, case, theirs) for case in cases]
    for case, wanted in zip(cases, expected, strict=True):
        assert_same(parts(evaluate(fg, case, ours), True), parts(wanted, True), case)
    for signature in None, [{name: without_sizes(x) for name, x in ours.items()}]:
        traced = fg.function(
            lambda values: [evaluate(fg, case, values) for case in cases],
            signature,
            autograph=False,
            jit_compile=False,
        )
        for case, found, wanted in zip(cases, traced(ours), expected, strict=True):
            assert_same(parts(found, False), parts(wanted, False), f"traced: {case}")


REFUSED = """
    C([[1], 2]); C([[1], [[2]]]); C([[1]], ragged_rank=2); C([[[1], [2, 3]]], ragged_rank=1); C(a)
    C([[1]], ragged_rank=-1); C([[1], ["a"]]); C([[1.5]], tf.int32); R(v, None)
    R.from_row_splits(v, []); R.from_row_splits(v, [1, 4]); R.from_row_splits(v, [0, 3, 2, 4])
    R.from_row_splits(v, [0, 5]); R.from_row_splits(v, [[0, 4]]); R.from_row_splits(v, v)
    R.from_row_splits(v, [0, 4], validate=1); R.from_row_lengths(v, [5, -1])
    R.from_row_starts(v, [0, 5]); R.from_row_limits(v, [3, 2, 4]); R.from_value_rowids(v, [0, 1, 0, 1])
    R.from_value_rowids(v, [0, 0, 1, 2], 2); R.from_value_rowids(v, [0, 1]); R.from_uniform_row_length(v, 3)
    R.from_value_rowids(v, [-1, 0, 0, 0]); R.from_nested_row_splits(v, tf.constant([[0, 4]]))
    R.from_row_splits(a, tf.constant([0, 4])); R.from_tensor(v); R.from_tensor(d, [1] * 4, 0)
    R.from_sparse(tf.SparseTensor([[0, 1]], [1], [1, 2])); R.from_sparse(b.to_sparse()); R.from_sparse(d)
    a[4]; a[-5]; a[:, 0]; a[0, 3]; u[:, 2]; a[:, ::0]; a[..., 0, 0, 0]; a[:, 0.5:]; bool(a); hash(a)
    a + a[::-1]; a + v; a + d[:2, :1]; a + a.with_row_splits_dtype(tf.int32); a.with_values(v)
    b.merge_dims(2, 1); tf.reduce_sum(a, 2); tf.concat([a, b], 0); tf.concat([a, a[1:]], 1); tf.concat([b, b[::-1]], 2)
    tf.gather(a, [4]); tf.gather_nd(a, i); tf.squeeze(a); tf.squeeze(a, [1]); tf.split(a, 3); tf.split(a, 2, 1)
    tf.one_hot(i, 3, axis=1); G.boolean_mask(a, a[::-1] > 1); G.stack_dynamic_partitions(a, i, 2)
    G.map_flat_values(tf.add, a, b); G.map_flat_values(lambda x: x[1:], a); G.cross([a]); tf.matmul(a, d)
    tf.convert_to_tensor(a); tf.shape(a)[1]; tf.shape(a)[2]; S.from_lengths([2, (1,)]); tf.nn.dropout(a, 0.5, [1])
    tf.debugging.assert_less(a, 6.0); tf.debugging.assert_near(a, a + 1); tf.debugging.assert_type(a, tf.int32)
    tf.RaggedTensorSpec(); tf.RaggedTensorSpec([None], ragged_rank=1)
"""


def test_what_tensorflow_refuses_raises_the_same_class_of_error(tf):
    ours, theirs = operands(fg), operands(tf)
    for case in cases_in(REFUSED):
        with pytest.raises(Exception) as expected:
            evaluate(tf, case, theirs)
        kind = getattr(fg.errors, expected.type.__name__, expected.type)
        with pytest.raises(kind):
            evaluate(fg, case, ours)


DIFFERENTIATED = """
    a * v[:, None]; c[:, ::-1] ** 2; tf.reduce_mean(b * b, 0); tf.reduce_max(c, 1)[::2]; tf.nn.softmax(a) * a
    tf.cumsum(a * a, 1); tf.gather(d, i, batch_dims=1) * a; tf.concat([a * a, d], 1); tf.tile(b, [2, 1, 2]) ** 2
    R.from_tensor(d, [1, 3, 0, 2]) ** 2; b.to_tensor() ** 2; tf.matmul(c, t[:, :2]); tf.where(a > 2, a * a, v[:, None])
"""


def test_gradients_are_tensorflows(tf):
    def gradients(tf, values):
        sources = [getattr(values[name], "flat_values", values[name]) for name in "abcdtv"]
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(sources)
            totals = [tf.reduce_sum(evaluate(tf, x, values)) for x in cases_in(DIFFERENTIATED)]
        found = [tape.gradient(total, sources, unconnected_gradients="zero") for total in totals]
        return [list(map(tf.convert_to_tensor, each)) for each in found]

    expected = gradients(tf, operands(tf))
    assert_same(gradients(fg, operands(fg)), expected)
    assert_same(fg.function(gradients, autograph=False)(fg, operands(fg)), expected)


def test_text_and_arrays_are_tensorflows(tf, capfd):
    def shown(tf):
        values = types.SimpleNamespace(**operands(tf))
        ragged = [*(x for x in vars(values).values() if hasattr(x, "flat_values")), values.a[:1]]
        tf.print(
            *ragged,
            "and",
            {"x": values.i},
            values.v,
            tf.ragged.range([9, 0, 4]),
            values.s + "'",
            summarize=2,
        )
        texts = [repr(x).replace("<fg.", "<tf.") for x in ragged]
        arrays = [(x.numpy().shape, x.numpy().dtype, x.to_list()) for x in ragged]
        return texts, arrays, repr(tf.shape(values.c)), capfd.readouterr().err.splitlines()[-1]

    assert shown(fg) == shown(tf)
