import collections
import functools

import numpy as np
import pytest

import funcgraph as fg
from support.pipelines import PIPELINES, growing, outcomes, plain

D = fg.data.Dataset


def described(dataset):
    passes = [outcomes(iter(dataset)) for _ in range(3)]
    return plain(dataset.element_spec), int(dataset.cardinality()), *passes


@pytest.fixture(autouse=True)
def no_global_seed(tf):
    for library in (tf, fg):
        library.random.set_seed(None)
    yield
    for library in (tf, fg):
        library.random.set_seed(None)


@pytest.mark.parametrize("name", PIPELINES)
def test_spec_cardinality_and_three_passes_are_tensorflows(tf, name):
    assert described(PIPELINES[name](fg, D)) == described(PIPELINES[name](tf, tf.data.Dataset))


def test_the_global_seed_gives_tensorflows_order(tf):
    def program(tf):
        tf.random.set_seed(11)
        numbers = tf.data.Dataset.range(9)
        return [
            described(x) for x in (numbers.shuffle(9), numbers.shuffle(9, 2), numbers.shuffle(9))
        ]

    assert program(fg) == program(tf)


def test_without_a_seed_each_pass_has_another_order():
    dataset = D.range(100).shuffle(100)
    first, second = (list(dataset.as_numpy_iterator()) for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second) == list(range(100))


def generated(tf, items, **stated):
    return tf.data.Dataset.from_generator(lambda: iter(items), **stated)


def test_generators_give_tensorflows_elements_and_errors(tf):
    def program(tf):
        vector, word = tf.TensorSpec([None], tf.float32), tf.TensorSpec([], tf.string)
        rows = tf.RaggedTensorSpec([2, None], tf.int32)
        datasets = [
            generated(tf, [([1, 2], "a"), (np.ones(1), b"b")], output_signature=(vector, word)),
            generated(tf, [{"r": tf.ragged.constant([[1], []])}], output_signature={"r": rows}),
            generated(tf, [(1.5, [2])], output_types=(tf.int32, tf.int64), output_shapes=([], [1])),
            generated(tf, [[1.0], 2.0], output_signature=vector),
            generated(tf, [1.0], output_signature=(vector, word)),
            tf.data.Dataset.from_generator(range, tf.int64, args=(2, 5)),
        ]
        return list(map(described, datasets))

    assert program(fg) == program(tf)


def test_a_generator_may_reuse_its_buffer():
    def fill():
        buffer = np.zeros(1, np.float32)
        for buffer[0] in range(3):
            yield buffer

    dataset = D.from_generator(fill, output_signature=fg.TensorSpec([1])).batch(3)
    assert dataset.get_single_element().numpy().tolist() == [[0], [1], [2]]


MISUSES = {
    "no rows": lambda tf, D: D.from_tensor_slices(1),
    "unequal rows": lambda tf, D: D.from_tensor_slices(([1, 2], [1])),
    "nothing to slice": lambda tf, D: D.from_tensor_slices(()),
    "step": lambda tf, D: D.range(0, 3, 0),
    "bounds": lambda tf, D: D.range(),
    "batch size": lambda tf, D: D.range(3).batch(0),
    "float count": lambda tf, D: D.range(3).take(1.5),
    "vector count": lambda tf, D: D.range(3).take([1, 2]),
    "buffer size": lambda tf, D: D.range(3).shuffle(0),
    "shard index": lambda tf, D: D.range(3).shard(2, 2),
    "window size": lambda tf, D: D.range(3).window(0),
    "prefetch size": lambda tf, D: D.range(3).prefetch(-3),
    "calls": lambda tf, D: D.range(3).map(abs, 0),
    "unbatch scalars": lambda tf, D: D.range(3).unbatch(),
    "predicate": lambda tf, D: D.range(3).filter(lambda x: x),
    "arguments": lambda tf, D: D.range(3).map(lambda x, y: x),
    "result": lambda tf, D: D.range(3).map(lambda x: object()),
    "zip of a list": lambda tf, D: D.zip([D.range(1), D.range(1)]),
    "zip of a tensor": lambda tf, D: D.zip(D.range(1), tf.constant(1)),
    "other dtypes": lambda tf, D: D.range(1).concatenate(D.from_tensors(1.0)),
    "other state": lambda tf, D: D.range(1).reduce(0, lambda state, x: x),
    "scan without result": lambda tf, D: D.range(1).scan(0, lambda state, x: state),
    "unique floats": lambda tf, D: D.from_tensors(1.0).unique(),
    "padded rank": lambda tf, D: growing(tf, D).padded_batch(2, [1, 2]),
    "padding dtype": lambda tf, D: growing(tf, D).padded_batch(2, padding_values="a"),
    "window sizes": lambda tf, D: D.range(1).group_by_window(lambda x: x, lambda k, w: w),
    "weights": lambda tf, D: D.sample_from_datasets([D.range(1)], [0.5, 0.5]),
    "endless length": lambda tf, D: len(D.range(1).repeat()),
    "unknown length": lambda tf, D: len(D.range(1).unique()),
    "two elements": lambda tf, D: D.range(2).get_single_element(),
    "no element": lambda tf, D: D.range(0).get_single_element(),
    "the end": lambda tf, D: iter(D.range(0)).get_next(),
    "past the end": lambda tf, D: tf.data.experimental.at(D.range(2), 2),
    "no files": lambda tf, D: D.list_files("/no/such/*.file"),
    "no signature": lambda tf, D: D.from_generator(list),
    "wrong cardinality": lambda tf, D: list(
        D.range(2).apply(tf.data.experimental.assert_cardinality(3))
    ),
    "option": lambda tf, D: setattr(tf.data.Options(), "determinism", True),
    "option's type": lambda tf, D: setattr(tf.data.Options(), "deterministic", 1),
    "fixed options": lambda tf, D: setattr(D.range(1).options(), "deterministic", True),
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_raises_tensorflows_error(tf, name):
    def raised(tf):
        with pytest.raises(Exception) as caught:
            MISUSES[name](tf, tf.data.Dataset)
        return type(caught.value).__name__

    assert raised(fg) == raised(tf)


def test_consumers_give_tensorflows_values(tf):
    def program(tf):
        numbers = tf.data.Dataset.range(5)
        iterator = iter(numbers.take(1))
        first, second = iterator.get_next_as_optional(), iterator.get_next_as_optional()
        table = tf.data.experimental.table_from_dataset(numbers.enumerate(7), vocab_size=3)
        return len(numbers), plain(
            (
                numbers.reduce((np.int64(0), ""), lambda s, x: (s[0] + x, s[1] + tf.as_string(x))),
                tf.data.experimental.at(numbers.batch(2), 1),
                (first.get_value(), second.has_value()),
                table.lookup(tf.constant([8, 10], tf.int64)),
            )
        )

    assert program(fg) == program(tf)


def test_options_are_inherited_and_later_ones_win():
    first, second = fg.data.Options(), fg.data.Options()
    first.deterministic, first.autotune.enabled = False, True
    second.experimental_deterministic = True
    second.experimental_distribute.auto_shard_policy = fg.data.experimental.AutoShardPolicy.OFF
    found = (
        D.zip(D.range(2).with_options(first), D.range(2)).with_options(second).batch(1).options()
    )
    assert (found.deterministic, found.autotune.enabled) == (True, True)
    assert found.experimental_distribute.auto_shard_policy == -1
    assert found == first.merge(second) != first


@pytest.mark.parametrize("initial", [None, [0.8, 0.2]])
def test_rejection_resample_reaches_the_target(initial):
    labels = D.from_tensor_slices([0, 0, 0, 0, 1]).repeat()
    resampled = labels.rejection_resample(lambda x: x, [0.5, 0.5], initial, seed=1).take(400)
    counts = collections.Counter(resampled.as_numpy_iterator())
    assert counts.keys() == {(0, 0), (1, 1)}
    assert abs(counts[1, 1] - 200) < 40


def test_a_function_reads_python_when_it_is_mapped_and_variables_for_each_element():
    traces, offset, table = [], fg.Variable(0, dtype=fg.int64), np.array([100])

    def shifted(x):
        traces.append(step)
        return x + step + offset + table

    dataset = D.range(2)
    for step in (1, 10):  # noqa: B007
        dataset = dataset.map(shifted)
    table[0] = 0
    iterator = iter(dataset)
    assert next(iterator) == 211
    offset.assign(1000)
    assert next(iterator) == 2212
    assert traces == [1, 10]


def test_random_ops_draw_for_each_element_and_pythons_generators_warn():
    assert (
        len(
            set(
                D.range(9)
                .map(lambda _: fg.random.uniform([]))
                .batch(9)
                .get_single_element()
                .numpy()
            )
        )
        == 9
    )
    with pytest.warns(UserWarning, match="same draw"):
        D.range(2).map(lambda _: np.random.rand())


def test_changing_a_numpy_element_leaves_the_dataset_alone():
    data = np.zeros((1, 2))
    dataset = D.from_tensor_slices(data)
    data += 1
    next(dataset.as_numpy_iterator())[:] = 2
    assert next(dataset.as_numpy_iterator()).tolist() == [0, 0]


def test_an_elementwise_map_before_a_batch_runs_once_for_each_batch(monkeypatch):
    from funcgraph.library.data.stages.functions import GraphFunction

    calls, call = [], GraphFunction.__call__
    monkeypatch.setattr(GraphFunction, "__call__", lambda f, x: calls.append(1) or call(f, x))
    dataset = D.from_tensor_slices(np.arange(100)).map(lambda x: x * 2).shuffle(100).batch(50)
    assert sorted(np.concatenate(list(dataset))) == list(range(0, 200, 2))
    assert len(calls) == 2


def test_thousands_of_datasets_can_be_concatenated():
    parts = map(D.from_tensors, range(2000))
    assert list(functools.reduce(D.concatenate, parts).as_numpy_iterator()) == list(range(2000))


def test_debug_mode_runs_functions_as_python(monkeypatch):
    monkeypatch.setattr("funcgraph.library.data.functions._is_debugging", False)
    fg.data.experimental.enable_debug_mode()
    seen = []

    def noted(x):
        if fg.executing_eagerly():
            seen.append(int(x))
        return x + 1

    assert list(D.range(2).map(noted).as_numpy_iterator()) == [1, 2]
    assert seen == [0, 1]


def test_what_is_out_of_scope_says_so():
    with pytest.raises(AttributeError, match="out of funcgraph's scope"):
        fg.data.experimental.service  # noqa: B018
