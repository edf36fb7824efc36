"""Python's control flow on tensors works with variables, lists, gradients and callees."""

import functools
import types

import numpy as np
import pytest

import funcgraph as fg


def plain(result):
    return fg.nest.map_structure(lambda x: x.numpy().tolist(), result)


def test_only_the_chosen_branch_writes_its_variables(engine):
    evens, odds = fg.Variable(0), fg.Variable(0)

    @fg.function
    def tally(values):
        for value in values:
            if value < 0:
                return
            if value % 2:
                odds.assign_add(value)
            else:
                evens.assign_add(value)

    tally(fg.constant([1, 2, 3, 4, -1, 5]))
    assert (evens.numpy(), odds.numpy()) == (6, 4)


def test_what_a_loop_might_assign_but_does_not_stays_as_it_was():
    box = types.SimpleNamespace(total=fg.Variable(1), size=2)

    @fg.function
    def accumulate(n, reset=False):
        doubled = box.total
        for i in range(n):
            if reset:
                box.total, box.size = None, 0
            box.total.assign_add(i)
            doubled = doubled * 2
        return doubled

    assert accumulate(fg.constant(3)).numpy() == 8
    assert (box.total.numpy(), box.size) == (4, 2)


def test_variable_may_be_created_on_first_use_within_a_loop():
    box = types.SimpleNamespace(weight=None)

    @fg.function
    def power(x, n):
        for _ in range(n):
            if box.weight is None:
                box.weight = fg.Variable(2)
            x *= box.weight
        return x

    assert [power(fg.constant(1), fg.constant(n)).numpy() for n in (3, 0)] == [8, 1]


def test_rows_of_unknown_number_can_be_zipped_counted_and_reversed(engine):
    @fg.function(input_signature=[fg.TensorSpec([None], fg.int32)] * 2)
    def weighted(xs, ys):
        total = 0
        for i, (x, y) in enumerate(zip(xs, reversed(ys), strict=False)):
            total += (i + 1) * x * y
        return total, len(xs), max(ys)

    assert plain(weighted([1, 2, 3], [4, 5])) == (1 * 1 * 5 + 2 * 2 * 4, 3, 5)


def test_tensor_zipped_with_a_python_list_is_unrolled():
    @fg.function
    def apply_each(xs):
        results = []
        for function, x in zip([fg.negative, fg.square], xs, strict=True):
            results.append(function(x))
        return results

    assert plain(apply_each(fg.constant([2, 3]))) == [-2, 9]


def test_list_built_in_a_loop_stacks_concatenates_and_has_gradients(engine):
    @fg.function
    def powers(x, n):
        rows, row = [], fg.ones_like(x)
        for _ in fg.range(n):
            row *= x
            rows += [row]
        return fg.stack(rows), fg.stack(rows, axis=1), fg.concat(rows, 0)

    x = fg.constant([2.0, 3.0])
    with fg.GradientTape() as tape:
        tape.watch(x)
        results = powers(x, fg.constant(3))
    assert plain(results) == (
        [[2, 3], [4, 9], [8, 27]],
        [[2, 4, 8], [3, 9, 27]],
        [2, 3, 4, 9, 8, 27],
    )
    assert plain(tape.gradient(results[0], x)) == [1 + 4 + 12, 1 + 6 + 27]
    assert powers(x, fg.constant(0))[0].shape == (0, 2)


def test_list_of_matrices_concatenates_along_any_axis():
    @fg.function
    def repeat(x, n):
        parts = []
        for i in range(n):
            parts.append(x + i)
        return fg.concat(parts, -1)

    assert plain(repeat(fg.constant([[0], [10]]), fg.constant(3))) == [[0, 1, 2], [10, 11, 12]]


def test_list_of_messages_stays_a_python_list():
    log = []

    @fg.function
    def count(n):
        for _ in range(n):
            log.append("loop")
            if n > 0:
                log.append("first")
            else:
                log.append("second")

    count(fg.constant(3))
    assert log == ["loop", "first", "second"]


def test_tensor_array_is_state_of_loops_and_branches(engine):
    @fg.function
    def positives(xs):
        kept = fg.TensorArray(fg.int32, 0, dynamic_size=True)
        for x in xs:
            if x > 0:
                kept = kept.write(kept.size(), x)
        return kept.stack()

    assert plain(positives(fg.constant([3, -1, 4]))) == [3, 4]


def test_python_number_takes_the_dtype_that_it_meets():
    @fg.function
    def last_positive(xs):
        last = 0
        for x in xs:
            last = x if x > 0 else 0
        return last

    result = last_positive(fg.constant([1.0, 0.1], fg.float64))
    assert (result.dtype, result.numpy()) == (fg.float64, 0.1)


def test_loop_options_allow_growth_and_bound_the_iterations(engine):
    @fg.function
    def doubled(x):
        while fg.size(x) < 100:
            fg.autograph.experimental.set_loop_options(
                maximum_iterations=3, shape_invariants=[(x, fg.TensorShape([None]))]
            )
            x = fg.concat([x, x], 0)
        return x

    assert plain(doubled(fg.constant([1]))) == [1] * 8


def test_gradient_passes_through_jumps(engine):
    @fg.function
    def square_until_large(x):
        for _ in fg.range(10):
            if x > 50:
                return x
            x = x * x
        return -x

    x = fg.constant(3.0)
    with fg.GradientTape() as tape:
        tape.watch(x)
        y = square_until_large(x)
    assert plain([y, tape.gradient(y, x)]) == [3**4, 4 * 3**3]


def test_assert_on_a_tensor_is_checked_on_every_call(engine):
    @fg.function
    def root(x):
        assert x >= 0, "x must not be negative"
        return fg.sqrt(x)

    assert root(fg.constant(4.0)).numpy() == 2
    with pytest.raises(fg.errors.InvalidArgumentError, match="x must not be negative"):
        root(fg.constant(-4.0))
    with pytest.raises(AssertionError, match="x must not be negative"):
        root(-4.0)


def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


class Base(fg.Module):
    def __call__(self, x):
        return x if x > 0 else -x


class Derived(Base):
    def __init__(self):
        self.__limit = 3

    @logged
    @fg.Module.with_name_scope
    def __call__(self, x, *, floor=1):
        self.__last = 0
        if x < self.__limit:
            self.__last = super().__call__(x) if x != 0 else floor
        return self.__last


def test_whatever_user_code_is_called_is_converted():
    def factorial(x, depth):
        return 1 if depth == 0 or x < 2 else x * factorial(x - 1, depth - 1)

    def doubles(values):
        for value in values:
            yield value * 2

    up, down = lambda x: x + 1 if x > 0 else x, lambda x: x - 1 if x < 0 else x
    calls = [Derived(), functools.partial(factorial, depth=4), up, down]
    traced = fg.function(lambda x: list(doubles([call(x) for call in calls])))
    assert plain(traced(fg.constant(-2))) == [4, 2, -4, -6]
    assert plain(traced(fg.constant(4))) == [0, 48, 10, 8]


def absolute(x):
    return x if x > 0 else -x


def test_functions_given_to_cond_and_while_loop_are_converted():
    @fg.function
    def twice(x):
        x = fg.cond(x != 0, functools.partial(absolute, x), lambda: x)
        return fg.while_loop(lambda x: x < 0, absolute, [x - 5])[0]

    assert twice(fg.constant(-2)).numpy() == 3


def test_init_scope_runs_once_and_eagerly():
    runs = fg.Variable(0)

    @fg.function
    def shifted(x):
        with fg.init_scope():
            runs.assign_add(1)
            offset = int(runs) * 10 if runs > 0 else None
        return x + offset

    assert [shifted(np.int32(x)).numpy() for x in (1, 2)] == [11, 12]
    assert runs.numpy() == 1


def test_control_dependencies_see_the_writes_before_them(engine):
    total = fg.Variable(1)

    @fg.function
    def bump():
        with fg.control_dependencies([total.assign_add(1)]):
            return fg.identity(total)

    assert [bump().numpy() for _ in range(2)] == [2, 3]


@pytest.mark.parametrize("choose", [min, max])
def test_min_and_max_treat_ties_and_nan_as_python_does(choose):
    def chosen(values):
        with fg.GradientTape() as tape:
            tape.watch(values)
            result = choose(*fg.unstack(values))
        return result, tape.gradient(result, values)

    traced, nan = fg.function(chosen, jit_compile=True), float("nan")
    for values in ([1.0, nan, 2.0], [nan, 1.0, 2.0], [0.0, -0.0, 0.0], [-0.0, 0.0, 0.0]):
        result, gradient = traced(fg.constant(values))
        assert repr(float(result)) == repr(choose(values))
        assert (
            gradient.numpy().tolist()
            == fg.one_hot(values.index(choose(values)), 3).numpy().tolist()
        )
