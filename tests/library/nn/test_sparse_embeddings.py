import subprocess
import sys

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same, run_in_tensorflow
from support.samples import floats

TABLE, ROWS = floats(6, 3), np.int64([0, 0, 0, 2, 3, 3])
IDS, WEIGHTS = np.int64([4, 1, 4, 0, 5, 2]), np.float32([2, 0.5, 1, 3, -1, 0.25])


def sparse(tf, values):
    return tf.SparseTensor(np.stack([ROWS, [0, 1, 2, 0, 0, 2]], 1), values, [6, 3])


def ragged(tf, values):
    return tf.RaggedTensor.from_value_rowids(values, ROWS, 6)


@pytest.mark.parametrize("form", [sparse, ragged])
@pytest.mark.parametrize("is_safe", [False, True])
def test_bags_and_their_gradients_are_tensorflows(tf, form, is_safe):
    def program(tf, table, ids, weights):
        look_up = tf.nn.safe_embedding_lookup_sparse if is_safe else tf.nn.embedding_lookup_sparse
        with tf.GradientTape() as tape:
            tape.watch([table, weights])
            some, shares = form(tf, ids - int(is_safe)), form(tf, weights)
            bags = [
                look_up(table, some, None),
                look_up(table, some, None, "sqrtn", max_norm=1.5),
                look_up([table[:3], table[3:]], some, shares, "sum"),
                look_up(table, some, shares, "mean", **{"default_id": 2} if is_safe else {}),
            ]
            loss = tf.add_n([tf.reduce_sum(tf.sin(bag)) for bag in bags])
        gradients = list(map(tf.convert_to_tensor, tape.gradient(loss, [table, weights])))
        return (
            bags,
            gradients,
            look_up(
                tf.cast(table, tf.float64), some, form(tf, tf.cast(weights, tf.float64)), "sqrtn"
            ),
        )

    arrays = TABLE, IDS, WEIGHTS
    expected = program(tf, *map(tf.constant, arrays))
    assert_same(program(fg, *map(fg.constant, arrays)), expected)
    specs = [fg.TensorSpec([None] * x.ndim, x.dtype) for x in arrays]
    assert_same(fg.function(lambda *x: program(fg, *x), specs)(*arrays), expected)


def test_safe_lookup_keeps_all_axes_but_the_last_and_runs_in_tensorflow(tf):
    def program(tf, table, ids):
        cube = tf.SparseTensor([[0, 0, 0], [0, 0, 1], [1, 1, 0]], ids, [2, 3, 2])
        nothing = tf.SparseTensor(np.zeros((0, 2), np.int64), ids[:0], [2, 2])
        return [tf.nn.safe_embedding_lookup_sparse(table, x) for x in (cube, nothing)]

    assert_like_tensorflow(tf, program, TABLE, IDS[:3])
    traced = fg.function(lambda *x: program(fg, *x)).get_concrete_function(TABLE, IDS[:3])
    assert [x.shape for x in traced.structured_outputs] == [(2, 3, 3), (2, 3)]
    assert_same(run_in_tensorflow(tf, traced, TABLE, IDS[:3]), program(tf, TABLE, IDS[:3]))


@pytest.mark.parametrize("wrap", [lambda f: f, fg.function])
def test_a_variable_gets_one_slice_for_each_distinct_id(wrap):
    table = fg.Variable(TABLE)

    def gradient():
        with fg.GradientTape() as tape:
            bags = fg.nn.embedding_lookup_sparse(table, sparse(fg, IDS), None, "sum")
        return tape.gradient(bags, table)

    found = wrap(gradient)()
    assert_same(
        [found.indices, found.values[:, 0]], [IDS[[0, 1, 3, 4, 5]], np.float32([2, 1, 1, 1, 1])]
    )


def test_ragged_ids_and_values_keep_their_rows(tf):
    def program(tf, table, ids):
        rows = tf.nn.embedding_lookup(table, ragged(tf, ids), max_norm=1.0)
        dropped = tf.nn.experimental.stateless_dropout(rows, 0.5, [1, 2])
        return rows.to_tensor(), dropped.to_tensor()

    assert_like_tensorflow(tf, program, TABLE, IDS)


def test_wrong_ids_weights_and_combiners_are_refused():
    ids = sparse(fg, IDS)
    with pytest.raises(TypeError, match="SparseTensor or a RaggedTensor"):
        fg.nn.embedding_lookup_sparse(TABLE, IDS, None)
    with pytest.raises(TypeError, match="as the ids are"):
        fg.nn.safe_embedding_lookup_sparse(TABLE, ids, ragged(fg, WEIGHTS))
    with pytest.raises(ValueError, match="combiner"):
        fg.nn.embedding_lookup_sparse(TABLE, ids, None, "max")
    with pytest.raises(fg.errors.InvalidArgumentError, match=r"not in \[0, 3\)"):
        fg.nn.safe_embedding_lookup_sparse(TABLE[:3], ids)


def test_dense_layers_load_neither_the_ragged_nor_the_sparse_package():
    script = "import sys, funcgraph as fg; fg.nn.relu(1.0); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "library.nn" in loaded
    assert "library.ragged" not in loaded
    assert "library.sparse" not in loaded
