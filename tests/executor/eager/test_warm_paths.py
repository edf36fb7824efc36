"""How many Python frames a repeated op or call takes, and that repeating it changes nothing."""

import sys

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.executor.core import thread_state


def frames_of(work):
    for _ in range(4):
        work()
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        work()
    finally:
        sys.setprofile(None)
    return names[1:]


X = fg.ones([4, 4])
OPS = {
    "x + x": (lambda: X + X, 4),
    "x * 2.0": (lambda: X * 2.0, 7),
    "x[0]": (lambda: X[0], 8),
    "tanh": (lambda: fg.tanh(X), 6),
    "matmul": (lambda: fg.raw_ops.MatMul(X, X, transpose_b=True), 13),
    "reshape": (lambda: fg.raw_ops.Reshape(X, [16]), 10),
}


@pytest.mark.parametrize("name", OPS)
def test_eager_op(name):
    work, most = OPS[name]
    assert len(frames := frames_of(work)) <= most, frames


def test_an_op_under_a_tape_has_a_plan_too():
    with fg.GradientTape():
        assert "run_op" not in frames_of(lambda: X + X)


def test_small_integers_are_in_a_plans_key_but_nothing_that_only_equals_them():
    for _ in range(3):
        for given, dtype in [([1, 0], fg.int32), ([True, False], fg.bool), ([1.0, 0], fg.float32)]:
            assert fg.raw_ops.Identity(given).dtype == dtype
        assert fg.raw_ops.Identity([2**40]).dtype == fg.int64
        assert [fg.raw_ops.Identity(x).shape for x in (1, [1], (1, 1))] == [[], [1], [2]]
        assert [int(fg.range(20)[index]) for index in (0, 1, -1, 12)] == [0, 1, 19, 12]
        with pytest.raises(fg.errors.InvalidArgumentError, match=__file__):
            X[4]


def test_a_new_shape_takes_the_plan_of_an_earlier_one_once_it_is_checked():
    rows = iter([fg.ones([count, 4]) for count in range(701, 706)])
    assert "_prepare" not in frames_of(lambda: fg.raw_ops.MatMul(next(rows), X))
    assert fg.raw_ops.MatMul(fg.ones([706, 4]), X).numpy().tolist() == [[4] * 4] * 706
    assert fg.raw_ops.Sum(fg.ones([2, 707]), 1).numpy().tolist() == [707, 707]
    for _ in range(2):
        with pytest.raises(fg.errors.InvalidArgumentError, match=r"MatMul.*\[4,707\]"):
            fg.raw_ops.MatMul(fg.ones([4, 707]), X)
        with pytest.raises(fg.errors.InvalidArgumentError, match=r"Sum.*\[707\]"):
            fg.raw_ops.Sum(fg.ones([707]), 1)
        with pytest.raises(fg.errors.InvalidArgumentError, match="BiasAdd"):
            [fg.raw_ops.BiasAdd(X, fg.ones([size])) for size in (4, 1)]  # NumPy would broadcast.


def test_a_loop_whose_list_varies_in_length_is_compiled_whole_once_a_call_keeps_coming():
    @fg.function
    def powers(x, count):
        found = fg.TensorArray(fg.float32, count)
        for at in fg.range(count):
            found, x = found.write(at, x), x * 2
        return found.stack()

    x, count = fg.constant(1.0), fg.constant(3)
    assert "interruptibly" in frames_of(lambda: powers(x, count))
    for _ in range(1000):
        assert powers(x, count).numpy().tolist() == [1, 2, 4]
    assert not {"interruptibly", "interpret", "flag"} & {*frames_of(lambda: powers(x, count))}


def test_a_gather_checks_the_shape_that_its_variable_has_now():
    table = fg.Variable([1.0, 2.0], shape=fg.TensorShape(None))
    traced = fg.function(lambda: table.sparse_read([0]), jit_compile=False)
    assert traced().numpy().tolist() == table.sparse_read([0]).numpy().tolist() == [1]
    table.assign(3.0)
    for read in traced, lambda: table.sparse_read([0]):
        with pytest.raises(fg.errors.InvalidArgumentError, match="rank"):
            read()


def test_a_plan_checks_each_variable_by_its_own_type():
    floats, integers = fg.Variable([1.0]), fg.Variable([1])
    for _ in range(3):
        assert fg.raw_ops.ReadVariableOp(floats.handle, dtype=fg.float32).numpy() == [1]
        with pytest.raises(fg.errors.InvalidArgumentError):
            fg.raw_ops.ReadVariableOp(integers.handle, dtype=fg.float32)


@pytest.fixture(scope="module")
def callables(tmp_path_factory):
    module, folder = fg.Module(), tmp_path_factory.mktemp("model")
    module.f = fg.function(lambda x, y: {"z": x - y}, [fg.TensorSpec([4, 4])] * 2)
    fg.saved_model.save(module, folder, signatures=module.f)
    loaded = fg.saved_model.load(folder)
    return {
        "decorated": module.f,
        "concrete": module.f.get_concrete_function(),
        "restored": loaded.f,
        "loaded": loaded.f.concrete_functions[0],
        "signature": loaded.signatures["serving_default"],
    }


KINDS = ["decorated", "concrete", "restored", "loaded", "signature"]


@pytest.mark.parametrize("kind", KINDS)
def test_call_of_any_kind(callables, kind):
    function, y = callables[kind], 3 * X
    assert len(frames := frames_of(lambda: function(y=y, x=X))) <= 12, frames


@pytest.mark.parametrize("kind", KINDS)
def test_keywords_keep_their_meaning_when_a_call_repeats(callables, kind):
    function, y = callables[kind], 3 * X
    for _ in range(3):
        results = [function(y=X, x=X), function(y=y, x=X), function(x=y, y=X)]
        assert [result["z"].numpy()[0, 0] for result in results] == [0, -2, 2]


def test_a_profile_leaves_no_cost_behind(callables):
    works = [lambda: X + X, lambda: callables["decorated"](X, X)]
    before = list(map(frames_of, works))
    with fg.profile():
        assert all(len(frames_of(work)) > len(x) for work, x in zip(works, before, strict=True))
    assert list(map(frames_of, works)) == before


def test_python_values_are_converted_afresh_each_time():
    integers = fg.constant([1, 2])
    for number in (1, 2, 2**31 - 3):
        assert (integers + number).numpy().tolist() == [1 + number, 2 + number]
    with pytest.raises(TypeError):
        integers + 0.5
    assert [fg.add(n, n).dtype for n in (1, 1, 2**40)] == [fg.int32, fg.int32, fg.int64]
    array = np.int32([1, 2])
    for _ in range(3):
        kept, array[0] = fg.raw_ops.Identity(array), array[0] + 1
        assert kept.numpy()[0] == array[0] - 1
    for axis in (0, 1, 0):
        assert fg.raw_ops.Sum(fg.ones([2, 3]), axis).shape == [3 - axis]


def test_an_error_names_its_line_each_time():
    numerator, divide = fg.constant([1]), fg.function(lambda x, y: x // y)
    for run in (fg.math.floordiv, divide):
        for _ in range(3):
            assert run(numerator, fg.constant([1])).numpy() == 1
        with pytest.raises(fg.errors.InvalidArgumentError, match=f"(?s)by zero.*{__file__}"):
            run(numerator, fg.constant([0]))


def test_interceptors_see_each_op_from_the_top_of_the_stack_down():
    seen = []

    class Logging:
        def __init__(self, label):
            self.label = label

        def run(self, context, below, op, inputs, device, name):
            seen.append((self.label, op.name))
            return context.dispatch(below, op, inputs, device, name)

    X * X
    with thread_state.changed(interceptors=(Logging("bottom"),)), fg.GradientTape() as tape:
        tape.watch(X)
        with thread_state.changed(interceptors=(*thread_state.thread.interceptors, Logging("top"))):
            y = X * X
    assert seen == [("top", "Mul"), ("bottom", "Mul")]
    assert (tape.gradient(y, X).numpy() == 2).all()
