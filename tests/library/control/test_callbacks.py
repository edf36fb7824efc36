"""print, numpy_function and py_function."""

import gc
import sys
import weakref

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same


def test_print_writes_what_tensorflow_does(tf, tmp_path):
    def program(tf, path):
        def show(*values, **options):
            tf.print(*values, output_stream=f"file://{path}", **options)

        show(tf.constant("alone"))
        show("text", tf.constant(["a\n", 'é"']), tf.constant(True), None, 1.5, sep="|", end="!")
        show(tf.constant([1 / 3, 1e10, 1e-5, np.nan]), tf.constant(0.1, tf.float64))
        show({"b": tf.constant(1), "a": [tf.zeros([0]), "t"]}, tf.range(9))
        show(tf.reshape(tf.range(48), [3, 4, 4]), summarize=1)
        show(tf.reshape(tf.range(16), [2, 8]), summarize=-1)

    program(tf, tmp_path / "theirs")
    program(fg, tmp_path / "eager")
    fg.function(lambda: program(fg, tmp_path / "traced"))()
    assert len({path.read_text() for path in tmp_path.iterdir()}) == 1


def test_print_runs_on_each_call_in_order_with_writes(engine, capsys):
    count = fg.Variable(0)

    @fg.function
    def step():
        fg.print("before", count, output_stream=sys.stdout)
        count.assign_add(1)
        fg.print("after", count, output_stream=sys.stdout)

    step(), step()
    assert capsys.readouterr().out == "before 0\nafter 1\nbefore 1\nafter 2\n"


def test_numpy_function_cannot_change_its_inputs(engine, ctx):
    @fg.numpy_function(Tout=[fg.int32, fg.string])
    def sort(values):
        values.sort()
        return values, "done"

    x = fg.constant([2, 1])
    for function in (sort, fg.function(sort)):
        assert_same([function(x), x], [np.int32([1, 2]), b"done", np.int32([2, 1])])


def test_py_function_runs_once_for_two_orders_of_gradient(engine):
    calls = []

    def cube(x, n):
        calls.append(x)
        return x ** float(n.numpy()), n

    def derivatives(function, x):
        with fg.GradientTape() as outer:
            outer.watch(x)
            with fg.GradientTape() as inner:
                inner.watch(x)
                y = function(x)
            first = inner.gradient(y, x)
        return y, first, outer.gradient(first, x)

    def function(x):
        return 2 * fg.py_function(cube, [x, 3], [fg.float32, fg.int32])[0]

    def looped(x):
        return fg.while_loop(
            lambda i, _: i < 1, lambda i, a: (i + 1, fg.reshape(function(a), [])), (0, x)
        )[1]

    x = fg.constant(2.0)
    results = [derivatives(f, x) for f in (function, fg.function(function), fg.function(looped))]
    results.append(fg.function(lambda x: derivatives(function, x))(x))
    assert [[y.numpy() for y in result] for result in results] == [[16, 24, 24]] * 4
    assert len(calls) == 4


@pytest.mark.parametrize("name", ["numpy_function", "py_function"])
@pytest.mark.parametrize("kind", [ValueError, KeyError, StopIteration, NotImplementedError])
def test_exception_surfaces_with_its_message_and_tensorflows_status(tf, name, kind):
    def fail():
        raise kind("my own words")

    with pytest.raises(tf.errors.OpError) as expected:
        tf.function(lambda: getattr(tf, name)(fail, [], tf.int32), autograph=False)()
    with pytest.raises(fg.errors.OpError, match="my own words") as actual:
        fg.function(lambda: getattr(fg, name)(fail, [], fg.int32))()
    assert actual.value.error_code == expected.value.error_code


@pytest.mark.parametrize("call", [fg.numpy_function, fg.py_function])
def test_result_must_be_as_declared(call):
    with pytest.raises(fg.errors.InvalidArgumentError, match="float32"):
        fg.function(lambda: call(lambda x: x, [1.0], fg.int32))()
    with pytest.raises(fg.errors.InvalidArgumentError, match="2 values, not 1"):
        call(lambda x: (x, x), [1], fg.int32)


@pytest.mark.parametrize("call", [fg.numpy_function, fg.py_function])
def test_callback_lives_exactly_as_long_as_its_graph(call):
    references = []

    def build(x):
        def callback(x):
            return x

        references.append(weakref.ref(callback))
        return call(callback, [x], fg.float32)

    traced = fg.function(build).get_concrete_function(fg.constant(1.0))
    gc.collect()
    assert traced(fg.constant(2.0)).numpy() == 2
    del traced
    gc.collect()
    assert references[0]() is None


def test_printing_into_a_missing_folder_names_the_path(tmp_path):
    with pytest.raises(fg.errors.NotFoundError, match="missing/log"):
        fg.print(1, output_stream=f"file://{tmp_path}/missing/log")


def test_eager_numpy_function_is_given_what_tensorflow_gives(tf):
    def given(tf):
        seen = []
        inputs = [0.1, 7, [0.1, 2], "text", tf.constant(1.5), tf.constant("a"), tf.Variable(2)]
        tf.numpy_function(lambda *arrays: seen.extend(arrays), inputs, [])
        return [(type(x), x.dtype, x.tolist()) for x in seen]

    assert given(fg) == given(tf)


def test_eager_numpy_function_of_python_numbers_keeps_their_width_as_in_tensorflow(tf):
    for inputs in ([1.0], [np.float32(1.0)]):
        ours, theirs = (x.numpy_function(np.sinh, inputs, x.float32).numpy() for x in (fg, tf))
        assert (ours, ours.dtype) == (theirs, theirs.dtype)
