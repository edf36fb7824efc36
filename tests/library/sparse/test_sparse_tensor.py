"""SparseTensor as an argument, a result, the state of a branch or loop, and an encoding."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same

DENSE = np.float32([[1, 0, 2], [0, 0, 0], [0, 3, 0]])


def test_other_numbers_of_values_share_a_trace_and_other_shapes_do_not():
    @fg.function
    def doubled(x):
        assert x.shape.is_fully_defined()
        return x * 2

    for dense, traces in ((DENSE, 1), (DENSE + 1, 1), (DENSE * 0, 1), (DENSE[:2], 2)):
        result = doubled(fg.sparse.from_dense(dense))
        assert result.shape == dense.shape
        assert_same(fg.sparse.to_dense(result), dense * 2)
        assert doubled.experimental_get_tracing_count() == traces


def test_a_signature_takes_what_fits_it():
    total = fg.function(fg.sparse.reduce_sum, [fg.SparseTensorSpec([None, 3])])
    assert [total(fg.sparse.from_dense(x)) for x in (DENSE, DENSE[:1])] == [6, 3]
    assert total.experimental_get_tracing_count() == 1
    for wrong in (fg.sparse.from_dense(DENSE[:, :2]), fg.sparse.eye(3, dtype=fg.int32), DENSE):
        with pytest.raises(TypeError):
            total(wrong)


def test_a_branch_knows_only_the_sizes_that_its_sides_share():
    @fg.function
    def chosen(x, is_tall):
        if is_tall:
            x = fg.sparse.concat(0, [x, x])
        assert x.shape == [None, 3]
        return x

    for is_tall in (False, True):
        result = chosen(fg.sparse.from_dense(DENSE), fg.constant(is_tall))
        assert_same(fg.sparse.to_dense(result), np.tile(DENSE, [1 + is_tall, 1]))


@pytest.mark.parametrize("invariant", [fg.TensorShape([2]), fg.SparseTensorSpec([None, 3])])
def test_a_loop_grows_one_under_a_shape_invariant(invariant):
    @fg.function
    def grown(x, count):
        def body(i, y):
            assert y.shape[0] is None
            return i + 1, fg.sparse.concat(0, [y, x])

        invariants = fg.TensorShape([]), invariant
        return fg.while_loop(lambda i, y: i < count, body, (0, x), invariants)[1]

    result = grown(fg.sparse.from_dense(DENSE), fg.constant(2))
    assert_same(fg.sparse.to_dense(result), np.tile(DENSE, [3, 1]))


def test_gradients_flow_through_a_call_and_a_loop():
    @fg.function
    def cubed(x):
        y = x
        for _ in fg.range(2):
            y = fg.sparse.map_values(fg.multiply, y, x)
        return y

    x = fg.sparse.from_dense(DENSE)
    with fg.GradientTape() as tape:
        tape.watch(x.values)
        total = fg.sparse.reduce_sum(cubed(x))
    assert_same(tape.gradient(total, x.values), np.float32([3, 12, 27]))


def test_map_fn_takes_and_gives_sparse_rows():
    def doubled(x):
        return fg.map_fn(lambda row: row * 2, x)

    for run in (doubled, fg.function(doubled)):
        assert_same(fg.sparse.to_dense(run(fg.sparse.from_dense(DENSE))), DENSE * 2)


def test_a_saved_map_over_sparse_rows_crosses_both_ways(tf, tmp_path):
    def model(m):
        module = m.Module()
        module.doubled = m.function(
            lambda x: m.map_fn(lambda row: row * 2.0, x),
            input_signature=[m.SparseTensorSpec([None, 3])],
            autograph=False,
        )
        return module

    for writer, reader in ((fg, tf), (tf, fg)):
        path = str(tmp_path / writer.__name__)
        writer.saved_model.save(model(writer), path)
        result = reader.saved_model.load(path).doubled(reader.sparse.from_dense(DENSE))
        assert_same(reader.sparse.to_dense(result), DENSE * 2)


def test_the_spec_is_tensorflows(tf):
    for shape in (None, [], [None, 3]):
        ours, theirs = (m.SparseTensorSpec(shape, m.int32) for m in (fg, tf))
        for a, b in zip(ours._component_specs, theirs._component_specs, strict=True):
            assert (a.shape.as_list(), a.dtype.name) == (b.shape.as_list(), b.dtype.name)
        assert pickle.loads(pickle.dumps(ours)) == ours


def test_the_encodings_of_the_rows_stack_to_that_of_the_whole():
    x = fg.sparse.from_dense(DENSE)
    spec = fg.type_spec_from_value(x)
    row_spec = spec._unbatch()
    (encoded,) = spec._to_batched_tensor_list(x)
    rows = [row_spec._from_compatible_tensor_list([row]) for row in encoded]
    assert_same(list(map(fg.sparse.to_dense, rows)), list(DENSE))
    stacked = fg.stack([row_spec._to_tensor_list(row)[0] for row in rows])
    assert_same(fg.sparse.to_dense(spec._from_compatible_tensor_list([stacked])), DENSE)


@pytest.mark.parametrize("out_type", [fg.string, fg.variant])
def test_serialized_rows_can_be_picked_and_stacked(out_type):
    def reversed_rows(dense):
        x = fg.sparse.from_dense(dense)
        rows = fg.raw_ops.SerializeManySparse(x.indices, x.values, x.dense_shape, out_type=out_type)
        first = fg.raw_ops.DeserializeSparse(rows[0], dtype=fg.float32)
        stacked = fg.stack(
            [rows[2], rows[1], fg.raw_ops.SerializeSparse(*first, out_type=out_type)]
        )
        parts = fg.raw_ops.DeserializeSparse(stacked, dtype=fg.float32)
        return fg.sparse.to_dense(fg.SparseTensor(*parts))

    for run in (reversed_rows, fg.function(reversed_rows)):
        assert_same(run(fg.constant(DENSE)), DENSE[::-1])


def test_ordinary_functions_take_one_that_was_unpickled_in_a_new_process():
    program = (
        "import pickle, sys, funcgraph as fg;"
        "print(fg.square(pickle.load(sys.stdin.buffer)).values.numpy())"
    )
    pickled = pickle.dumps(fg.sparse.from_dense(DENSE))
    assert (
        subprocess.check_output([sys.executable, "-c", program], input=pickled) == b"[1. 4. 9.]\n"
    )
