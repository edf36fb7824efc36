"""XLA execution: what is compiled, what stays on the host, and checks in compiled code."""

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.executor.core import cost_model
from funcgraph.executor.runtime import compile_policy
from support.compare import assert_same
from support.errors import here

InvalidArgument = fg.errors.InvalidArgumentError


@pytest.fixture(params=[True, False], ids=["xla", "interpreter"])
def function(request, engine):
    return lambda f, **options: fg.function(f, jit_compile=request.param, **options)


def test_each_shape_is_compiled_once(compiled):
    double = fg.function(lambda x: x + x, [fg.TensorSpec([None])], jit_compile=True)
    for size in (2, 3, 2, 3, 2):
        assert double(fg.ones([size])).numpy().tolist() == [2] * size
    assert compiled == [["AddV2"]] * 2


def test_interpreter_compiles_nothing(compiled):
    nested = fg.function(lambda x: fg.cond(x > 0, lambda: x * 2, lambda: x))
    assert fg.function(nested, jit_compile=False)(fg.constant(2.0)).numpy() == 4
    assert compiled == []


@pytest.mark.parametrize(("size", "expected"), [(4, []), (100_000, [["Mul", "Max"]])])
def test_little_work_in_a_host_loop_is_not_compiled(compiled, size, expected):
    @fg.function
    def repeat(x, text):
        while fg.strings.length(text) < 3:
            text += fg.strings.as_string(fg.reduce_max(x * x))
        return text

    assert repeat(fg.fill([size], 2), fg.constant("")).numpy() == b"444"
    assert [ops for ops in compiled if "Mul" in ops] == expected


def test_length_given_as_a_tensor_is_compiled_in_once_it_comes_back(compiled, monkeypatch):
    monkeypatch.setattr(cost_model, "COMPILATION", 1)
    monkeypatch.setattr(cost_model, "COMPILATION_PER_NODE", 0)
    calls = fg.Variable(0)

    @fg.function
    def squares(count):
        calls.assign_add(1)
        return fg.square(fg.range(count))

    for count in (3, 4, 5, 3, 3, 4):
        assert squares(fg.constant(count)).numpy().tolist() == [x * x for x in range(count)]
    assert sum("Range" in ops for ops in compiled) == 2
    for _ in range(3):
        with pytest.raises(InvalidArgument):
            squares(fg.constant(-1))
    assert calls.numpy() == 9


def test_training_step_copies_no_variable():
    w, v = fg.Variable(fg.ones([64, 64])), fg.Variable(fg.ones([64, 64]))

    @fg.function
    def step(x):
        v.assign(0.9 * v + x @ w)
        w.assign_sub(0.1 * v)

    assert " copy(" not in step.get_concrete_function(fg.TensorSpec([64, 64])).dump("hlo")


def test_new_small_shape_is_interpreted_until_compiling_pays(compiled, monkeypatch):
    double = fg.function(lambda x: x + x, [fg.TensorSpec([None])])
    assert double(fg.ones([2])).numpy().tolist() == [2, 2]
    assert compiled == []
    double(fg.ones([compile_policy.SMALL_INPUT + 1]))
    assert len(compiled) == 1
    monkeypatch.setattr(cost_model, "COMPILATION", 1)
    monkeypatch.setattr(cost_model, "COMPILATION_PER_NODE", 0)
    assert [double(fg.ones([3])).numpy().tolist() for _ in range(3)] == [[2, 2, 2]] * 3
    assert len(compiled) == 2


def test_host_ops_run_between_compiled_regions(compiled):
    @fg.function(jit_compile=True)
    def mean_position(x):
        positions = fg.where(x > 0)
        return fg.reduce_sum(positions) * 2

    assert mean_position(fg.constant([0.0, 1.0, 0.0, 1.0])).numpy() == 8
    assert compiled == [["Greater"], ["Sum", "Mul"]]


def test_size_that_depends_on_a_value_is_found_on_the_host(function):
    ramp = function(lambda n: fg.reduce_sum(fg.range(n + 1) * 2))
    assert [ramp(fg.constant(n)).numpy() for n in (3, 4, 0)] == [12, 20, 0]


def test_sizes_stay_static_across_a_host_region(compiled):
    @fg.function(input_signature=[fg.TensorSpec([None, 2])], jit_compile=True)
    def restore(x):
        rows = fg.shape(x)[0]
        ids = fg.unique(fg.reshape(x, [-1])).idx
        return fg.reshape(ids, [rows, 2]) + 1

    assert restore([[5.0, 6.0], [5.0, 7.0]]).numpy().tolist() == [[1, 2], [1, 3]]
    assert compiled[-1] == ["Reshape", "AddV2"]


def test_traced_index_compiles_once_for_all_its_values(compiled):
    table = fg.reshape(fg.range(12.0), [4, 3])
    row = fg.function(lambda i: table[i, 1:])
    assert [row(fg.constant(i)).numpy().tolist() for i in (0, 3, -2)] == [[1, 2], [10, 11], [7, 8]]
    assert len(compiled) == 1
    assert "StridedSlice" in compiled[0]


def test_strings_pass_through_a_compiled_function(function):
    label = fg.Variable("a")
    step = function(lambda text, x: (text, label.assign(label + text), x + 1, "fixed"))
    assert_same(step(fg.constant("b"), fg.constant(1)), (b"b", b"ab", np.int32(2), b"fixed"))


def test_failed_check_keeps_earlier_writes_and_masks_later_ones(function):
    before, after = fg.Variable(0), fg.Variable(0)

    def step(index):
        before.assign_add(1)
        after.assign_add(fg.gather([10, 20], index))
        before.assign_add(100)

    line, step = here(-3), function(step)
    step(fg.constant(1))
    with pytest.raises(InvalidArgument, match=r"indices = 2 is not in \[0, 2\)") as caught:
        step(fg.constant(2))
    assert line in caught.value.message
    assert (before.numpy(), after.numpy()) == (102, 20)
    step(fg.constant(0))
    assert (before.numpy(), after.numpy()) == (203, 30)


def test_first_of_two_failures_is_reported(function):
    both = function(lambda x: (fg.gather([1], x + 5), 1 // x))
    with pytest.raises(InvalidArgument, match="indices = 5"):
        both(fg.constant(0))


def test_failed_check_ends_a_loop_that_would_never_end(function):
    steps = fg.Variable(0)

    def body(i):
        fg.debugging.Assert(i < 3, ["too far:", i, fg.cast(i, fg.float32) / 2])
        steps.assign_add(1)
        return (i + 1,)

    run = function(lambda: fg.while_loop(lambda i: i >= 0, body, [0]))
    with pytest.raises(InvalidArgument, match=r"assertion failed: \[too far:\] \[3\] \[1.5\]"):
        run()
    assert steps.numpy() == 3


def test_only_the_branch_that_is_taken_can_fail(function):
    def first_or_zero(x, use):
        return fg.cond(use, lambda: x[0], lambda: 0.0)

    run = function(first_or_zero, input_signature=[fg.TensorSpec([None]), fg.TensorSpec([], bool)])
    assert (run([], False).numpy(), run([4.0], True).numpy()) == (0, 4)
    with pytest.raises(InvalidArgument):
        run([], True)


def test_shape_clash_among_unknown_sizes_gives_the_nodes_line(function):
    add = function(lambda a, b: a + b, input_signature=[fg.TensorSpec([None])] * 2)
    with pytest.raises(InvalidArgument, match=r"AddV2\(float32\[2\], float32\[3\]\)") as caught:
        add(fg.ones([2]), fg.ones([3]))
    assert here(-3) in caught.value.message
    assert add([1.0], [2.0]).numpy() == 3


def test_loop_condition_may_have_effects(function):
    checks = fg.Variable(0)
    run = function(
        lambda: fg.while_loop(lambda x: checks.assign_add(1) < 4, lambda x: [x * 2], [1])
    )
    assert (run()[0].numpy(), checks.numpy()) == (8, 4)


def test_variable_may_change_shape_in_a_function(function):
    history = fg.Variable([0], shape=[None])
    append = function(lambda x: history.assign(fg.concat([history, [x]], 0)))
    append(fg.constant(1))
    assert append(fg.constant(2)).numpy().tolist() == [0, 1, 2]


def test_seeded_numbers_are_the_same_compiled_and_interpreted():
    def draws(n):
        return fg.while_loop(
            lambda i, x: i < n, lambda i, x: (i + 1, x + fg.random.uniform([3])), (0, fg.zeros([3]))
        )[1]

    results = []
    for jit_compile in (True, False):
        fg.random.set_seed(7)
        run = fg.function(draws, jit_compile=jit_compile)
        results.append([run(fg.constant(2)), run(fg.constant(2))])
    fg.random.set_seed(None)
    assert_same(*results)
    assert (results[0][0] != results[0][1]).numpy().all()
