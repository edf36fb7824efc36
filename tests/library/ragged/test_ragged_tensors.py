"""Ragged tensors in functions and control flow, and where they are stricter than TensorFlow's."""

import itertools
import pickle

import numpy as np
import pytest

import funcgraph as fg

ROWS = [[1.0, 2.0, 3.0], [], [4.0, 5.0]]
ANY_MATRIX = fg.RaggedTensorSpec([None, None])


def test_every_slice_of_each_row_is_pythons():
    rows = [list(range(length)) for length in (0, 1, 2, 4)]
    ragged, bounds = fg.ragged.constant(rows), (None, -5, -2, 0, 1, 3, 2**70)
    for key in itertools.starmap(slice, itertools.product(bounds, bounds, (None, 2, -1, -3))):
        assert ragged[:, key].to_list() == [row[key] for row in rows], key


def test_other_numbers_of_values_need_no_new_trace():
    total = fg.function(lambda x: fg.reduce_sum(x * x, 1), jit_compile=True)
    assert total(fg.ragged.constant(ROWS)).numpy().tolist() == [14, 0, 41]
    assert total(fg.ragged.constant([[1.0], [2.0], [3.0]])).numpy().tolist() == [1, 4, 9]
    assert total.experimental_get_tracing_count() == 1


def test_a_branch_that_is_uniform_on_one_side_only_gives_a_ragged_axis():
    @fg.function
    def choose(flag, x):
        pairs = fg.RaggedTensor.from_uniform_row_length(x.values[:4], 2)
        first, second = fg.cond(flag, lambda: (pairs, x), lambda: (x, pairs))
        assert first.shape.as_list() == second.shape.as_list() == [None, None]
        return first

    x = fg.ragged.constant(ROWS)
    assert choose(fg.constant(True), x).to_list() == [[1, 2], [3, 4]]
    assert choose(fg.constant(False), x).to_list() == ROWS


@pytest.mark.parametrize("invariant", [ANY_MATRIX, fg.TensorShape([None, None])])
def test_a_loop_grows_a_ragged_tensor_under_a_shape_invariant(invariant):
    @fg.function
    def doubled(x, times):
        def step(i, x):
            return i + 1, fg.concat([x, x], 0)

        invariants = (fg.TensorShape([]), invariant)
        return fg.while_loop(lambda i, _: i < times, step, (0, x), invariants)[1]

    assert doubled(fg.ragged.constant(ROWS), fg.constant(2)).to_list() == ROWS * 4


@pytest.mark.parametrize("wrap", [lambda f: f, fg.function])
def test_map_fn_over_rows_has_a_ragged_gradient(wrap):
    x = fg.ragged.constant(ROWS)
    with fg.GradientTape() as tape:
        tape.watch(x)
        y = wrap(lambda x: fg.map_fn(lambda row: row[1:] ** 2, x))(x)
        total = fg.reduce_sum(y)
    assert y.to_list() == [[4, 9], [], [25]]
    assert tape.gradient(total, x).to_list() == [[0, 4, 6], [], [0, 10]]


@pytest.mark.parametrize("wrap", [lambda f: f, fg.function])
def test_map_fn_over_no_rows_keeps_the_inner_sizes(wrap):
    row = fg.RaggedTensorSpec([None, 2], ragged_rank=0)
    x = fg.RaggedTensor.from_row_splits(fg.zeros([0, 2]), [0])
    mapped = wrap(lambda x: fg.map_fn(fg.square, x, fn_output_signature=row))(x)
    assert mapped.shape.as_list() == [0, None, 2]


def test_a_ragged_shape_is_an_argument_and_a_row():
    shape = fg.shape(fg.ragged.constant([[[1], [2, 3]], [[]]]))
    assert fg.function(fg.ones)(shape).to_list() == [[[1], [1, 1]], [[]]]
    sizes = fg.map_fn(lambda row: row.inner_shape[0], shape, fn_output_signature=fg.int32)
    assert sizes.numpy().tolist() == [3, 0]


def test_bad_partitions_are_found_when_a_trace_runs():
    make = fg.function(lambda splits: fg.RaggedTensor.from_row_splits([1, 2, 3], splits))
    assert make(fg.constant([0, 1, 3])).to_list() == [[1], [2, 3]]
    for splits, message in ([0, 4, 3], "be sorted"), ([0, 1, 2], "but there are"):
        with pytest.raises(fg.errors.InvalidArgumentError, match=message):
            make(fg.constant(splits))


@pytest.mark.parametrize(
    "read",
    [
        lambda x: fg.gather(x, [0], axis=1),
        lambda x: fg.gather(x, fg.ragged.constant([[0], [], [-1]]), batch_dims=1),
        lambda x: fg.gather_nd(x, [[0, 3]]),
    ],
)
def test_an_index_never_reaches_into_another_row(read):
    with pytest.raises(fg.errors.InvalidArgumentError, match="out of range for rows"):
        read(fg.ragged.constant(ROWS))


def test_one_row_does_not_spoil_the_running_sums_of_another():
    x = fg.ragged.constant([[np.inf, 1], [1e20], [1, 2, 3]])
    assert fg.cumsum(x, 1)[2].numpy().tolist() == [1, 3, 6]


def test_keepdims_keeps_the_rank():
    x = fg.RaggedTensor.from_row_lengths(fg.ones([3, 2]), [1, 2])
    assert fg.reduce_sum(x, keepdims=True).numpy().tolist() == [[[6]]]


def test_an_array_on_the_left_broadcasts():
    product = np.float32([[1], [2], [3]]) * fg.ragged.constant(ROWS)
    assert product.to_list() == [[1, 2, 3], [], [12, 15]]


def test_unlike_ragged_tensors_are_unequal():
    x = fg.ragged.constant(ROWS)
    assert (x == x[::-1], x != x[::-1]) == (False, True)


@pytest.mark.parametrize("use", [fg.convert_to_tensor, fg.transpose, np.asarray, fg.Variable])
def test_use_as_a_dense_tensor_says_what_to_do(use):
    with pytest.raises(ValueError, match=r"RaggedTensor of shape \(3, None\).*to_tensor"):
        use(fg.ragged.constant(ROWS))


def test_values_and_specs_can_be_pickled():
    x, spec = pickle.loads(pickle.dumps((fg.ragged.constant(ROWS), ANY_MATRIX)))
    assert (x.to_list(), spec) == (ROWS, ANY_MATRIX)
