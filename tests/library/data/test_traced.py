import re

import numpy as np
import pytest

import funcgraph as fg
from support.pipelines import plain

D = fg.data.Dataset


def int64(value):
    return fg.constant(value, fg.int64)


def summed(source):
    total = int64(0)
    for x in source:
        total += x
    return total


def test_one_trace_takes_any_dataset_of_one_spec():
    total = fg.function(summed)
    generated = D.from_generator(lambda: [5, 6], output_signature=fg.TensorSpec([], fg.int64))
    datasets = [D.range(4), D.range(0), D.range(9).shuffle(3).prefetch(1), generated]
    assert [total(x) for x in datasets] == [6, 0, 36, 11]
    assert total.experimental_get_tracing_count() == 1
    stated = fg.function(summed, [fg.data.DatasetSpec(fg.TensorSpec([], fg.int64))])
    assert stated(D.range(5)) == 10


def test_each_call_advances_the_iterator_that_it_is_given(engine):
    step = fg.function(lambda it: next(it) + it.get_next() + it.get_next_as_optional().get_value())
    first, second = iter(D.range(7)), iter(D.range(10, 20))
    assert [step(first), step(second), step(first), next(first)] == [3, 33, 12, 6]
    assert step.experimental_get_tracing_count() == 1
    with pytest.raises(fg.errors.OutOfRangeError, match=r"End of sequence\n.*test_traced"):
        step(first)


def until_five(iterator, other):
    total = int64(0)
    for position, x in enumerate(iterator, 1):
        if x == 2:
            continue
        if x == 5:
            break
        total += position * x
    else:
        total = int64(-1)
    return total


def zipped(iterator, other):
    total = int64(0)
    for x, y, weight in zip(other, iterator, fg.constant([1, 10, 100, 1000], fg.int64)):  # noqa: B905
        total += (x + y) * weight
    return total


def counted(iterator, other):
    products = []
    for _, x in zip(range(2), iterator):  # noqa: B905
        for y in other:
            products.append(x * y)
    return fg.stack(products)


def first_large(iterator, other):
    for x in iterator:
        if x > 3:
            return x
    return int64(-1)


@pytest.mark.parametrize("loop", [until_five, zipped, counted, first_large])
def test_a_loop_gives_and_takes_what_pythons_would(loop):
    def observed(function, length):
        iterator = iter(D.range(length))
        return plain(function(iterator, D.range(1, 4))), list(map(int, iterator))

    traced = fg.function(loop)
    for length in (2, 9):
        assert observed(traced, length) == observed(loop, length)


def test_built_in_functions_take_datasets():
    def program(dataset, iterator):
        pairs = zip(dataset, map(lambda x: x * 10, dataset))  # noqa: B905, C417
        numbered = enumerate(filter(lambda pair: pair[0] > 0, pairs))
        total = int64(0)
        for position, (a, b) in numbered:
            total += position * (a + b)
        defaults = [next(iterator, int64(-1)) for _ in range(2)]
        return total, any(dataset), all(dataset), *defaults

    for function in (program, fg.function(program)):
        assert function(D.range(4), iter(D.range(7, 8))) == (88, True, False, 7, -1)


def test_maximum_iterations_takes_no_element_too_many():
    @fg.function
    def some(iterator):
        for _ in iterator:
            fg.autograph.experimental.set_loop_options(maximum_iterations=2)

    some(iterator := iter(D.range(5)))
    assert next(iterator) == 2


def test_each_call_builds_its_pipeline_anew_from_its_own_tensors():
    @fg.function
    def program(values, size, scale):
        dataset = D.from_tensor_slices(values).map(lambda x: x * scale + size).batch(size)
        largest = dataset.reduce(int64(0), lambda most, x: fg.maximum(most, fg.reduce_sum(x)))
        return dataset, largest, len(dataset), next(iter(dataset))

    for size, scale in [(2, 1), (3, 10)]:
        variable = fg.Variable(int64(scale))
        dataset, largest, length, first = program(int64([1, 2, 3]), int64(size), variable)
        batches = np.split(np.array([1, 2, 3]) * scale + size, range(size, 3, size))
        assert [x.tolist() for x in dataset.as_numpy_iterator()] == [x.tolist() for x in batches]
        assert (largest, length) == (max(map(sum, batches)), len(batches))
        assert first.numpy().tolist() == batches[0].tolist()
    assert program.experimental_get_tracing_count() == 1


def test_what_a_mapped_function_reads_is_guarded_by_the_trace_around_it():
    settings = {"factor": 2, "offset": fg.constant(1.0)}

    def scaled(x):
        return x * settings["factor"] + settings["offset"]

    total = fg.function(lambda: D.from_tensors(3.0).map(scaled).get_single_element())
    assert total() == 7
    settings["offset"] = fg.constant(2.0)
    assert total() == 8
    settings["factor"] = 10
    assert total() == 32


def test_a_dataset_or_iterator_that_is_replaced_is_not_stale():
    held = {"data": D.range(3), "iterator": iter(D.range(9))}
    read = fg.function(lambda: (summed(held["data"]), next(held["iterator"])))
    assert [read(), read()] == [(3, 0), (3, 1)]
    held.update(data=D.range(5), iterator=iter(D.range(7, 9)))
    assert read() == (10, 7)


def test_a_function_may_keep_the_iterator_that_it_makes():
    class Reader:
        iterator = None

        @fg.function
        def restart(self):
            self.iterator = iter(D.range(5))
            return next(self.iterator)

    reader = Reader()
    for _ in range(2):
        assert [reader.restart(), next(reader.iterator)] == [0, 1]


def test_stages_and_the_function_see_each_others_writes():
    count = fg.Variable(int64(0))
    counting = D.range(2).map(lambda _: count.assign_add(1))

    @fg.function
    def program():
        count.assign(10)
        return summed(counting), count + 0, counting.reduce(int64(0), fg.maximum), count + 0

    assert program() == (23, 12, 14, 14)


def test_a_training_loop_keeps_its_step_compiled():
    weight = fg.Variable(fg.zeros([64, 64]))

    def train(dataset):
        for x in dataset:
            with fg.GradientTape() as tape:
                loss = fg.reduce_sum(fg.square(x @ weight - 1))
            weight.assign_sub(0.001 * tape.gradient(loss, weight))

    batches = D.from_tensor_slices(np.ones((24, 64), np.float32)).batch(8, True)
    train(batches)
    expected = weight.numpy()
    weight.assign(fg.zeros([64, 64]))
    with fg.profile() as profile:
        fg.function(train)(batches)
    np.testing.assert_allclose(weight, expected, 1e-5)
    assert re.search(r"xla +while_body\S* +3 ", str(profile))
    assert "MatMul" not in str(profile)


def test_gradients_flow_through_a_loop_over_a_dataset():
    weight = fg.Variable(2.0)

    def power(dataset):
        y = fg.constant(1.0)
        for x in dataset:
            y = y * weight + x
        return y

    def gradient(function):
        with fg.GradientTape() as tape:
            y = function(D.from_tensor_slices([1.0, 2.0, 3.0]))
        return tape.gradient(y, weight)

    assert gradient(fg.function(power)) == fg.function(lambda: gradient(power))() == 18


def test_composite_elements_reach_a_loop():
    @fg.function
    def total(dataset):
        result = 0
        for rows, window in dataset:
            result += fg.reduce_sum(rows) + window.reduce(0, fg.add)
        return result

    rows = D.from_tensor_slices(fg.ragged.constant([[1, 2], [], [3]])).batch(2)
    assert total(D.zip(rows, D.from_tensor_slices([10, 20, 30]).window(2))) == 66


def beside_a_list(dataset):
    for _ in zip([1], dataset):  # noqa: B905
        pass


@pytest.mark.parametrize("consume", [lambda x: list(x), beside_a_list])
def test_python_cannot_go_through_a_dataset_while_tracing(consume):
    with pytest.raises(fg.errors.OperatorNotAllowedInGraphError, match="test_traced"):
        fg.function(consume)(D.range(3))


@pytest.mark.parametrize(
    ("function", "spec"),
    [
        (lambda x: summed(D.range(x)), fg.TensorSpec([], fg.int64)),
        (summed, fg.data.DatasetSpec(fg.TensorSpec([], fg.int64))),
        (lambda x: next(x), fg.data.IteratorSpec(fg.TensorSpec([]))),
    ],
)
def test_saving_a_function_that_uses_datasets_is_refused(function, spec, tmp_path):
    model = fg.Module()
    model.f = fg.function(function, [spec])
    with pytest.raises(fg.errors.UnimplementedError, match="uses a dataset"):
        fg.saved_model.save(model, tmp_path)


def test_a_model_that_holds_a_dataset_and_an_iterator_is_saved(tmp_path):
    model = fg.Module()
    model.weight, model.data = fg.Variable(3.0), D.range(3)
    model.iterator = iter(model.data)
    fg.saved_model.save(model, tmp_path)
    assert fg.saved_model.load(tmp_path).weight == 3
