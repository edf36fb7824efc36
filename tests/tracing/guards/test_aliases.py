"""One object under two names is one object in a trace too."""

import numpy as np
import pytest

import funcgraph as fg


def gradient_of_product(a, b):
    with fg.GradientTape() as tape:
        tape.watch(a)
        y = a * b
    return tape.gradient(y, a)


def through_a_call(a, b):
    return TRACED(a, b) if not fg.executing_eagerly() else gradient_of_product(a, b)


def in_a_branch(a, b):
    with fg.GradientTape() as tape:
        tape.watch(a)
        y = a * b if fg.reduce_sum(a) > 0 else a
    return tape.gradient(y, b, unconnected_gradients="zero")


def jacobians(a, b):
    with fg.GradientTape(persistent=True) as tape:
        tape.watch(a)
        y = a * b
    return tape.jacobian(y, a)[0, 0, 0, 0] + tape.batch_jacobian(y, a)


def compared(a, b):
    return a * 2 if a is b else b


TRACED = fg.function(gradient_of_product)


@pytest.mark.parametrize("order", ["xx xy xx yy yx", "xy xx yx"])
@pytest.mark.parametrize(
    "function", [gradient_of_product, through_a_call, in_a_branch, jacobians, compared]
)
def test_tensor_passed_twice_is_one_tensor(function, order):
    tensors = {"x": fg.constant([[3.0]]), "y": fg.constant([[5.0]])}
    traced = fg.function(function)
    for pair in order.split():
        a, b = (tensors[name] for name in pair)
        np.testing.assert_array_equal(traced(a, b), function(a, b))
        np.testing.assert_array_equal(traced(b=b, a=a), function(a, b))
    assert traced.experimental_get_tracing_count() == 2
    assert traced.retrace_reasons[0].startswith("other tensors are one and the same")


@pytest.mark.parametrize("watches_argument", [True, False])
def test_tensor_that_is_passed_and_captured_is_one_tensor(watches_argument):
    x, y = fg.constant(3.0), fg.constant(5.0)

    @fg.function
    def traced(a):
        return gradient_of_product(a, x) if watches_argument else gradient_of_product(x, a)

    assert [float(traced(a)) for a in (x, y, x)] == [6, 3 if watches_argument else 5, 6]


def test_two_captures_that_become_one_tensor():
    state = {"a": fg.constant(3.0), "b": fg.constant(5.0)}
    traced = fg.function(lambda: gradient_of_product(state["a"], state["b"]))
    assert float(traced()) == 5
    state["b"] = state["a"]
    assert float(traced()) == 6


def test_aliasing_causes_no_retrace_where_it_cannot_matter():
    x, y = fg.constant(3.0), fg.constant(5.0)
    traced = fg.function(lambda a, b: gradient_of_product(a + 1, b))
    assert [float(traced(x, b)) for b in (x, y)] == [3, 5]
    assert traced.experimental_get_tracing_count() == 1


def test_graphs_do_not_rest_on_an_aliased_call(tmp_path):
    x, y = fg.constant(3.0), fg.constant(5.0)
    module = fg.Module()
    module.f = fg.function(gradient_of_product)
    assert float(module.f(x, x)) == 6
    fg.saved_model.save(module, tmp_path)
    assert float(fg.saved_model.load(tmp_path).f(x, y)) == 5
    assert float(module.f.get_concrete_function(x, x)(x, y)) == 5


def rebinds(v, n):
    h = v
    for _ in fg.range(n):
        h = h * 2
    v.assign(5.0)
    return h + 0


def hands_on(v, n):
    h, before = v, fg.constant(0.0)
    for _ in fg.range(n):
        before, h = h, h * 2
    v.assign(5.0)
    return 100 * before + h


def differentiates(v, n):
    with fg.GradientTape() as tape:
        h = v
        for _ in fg.range(n):
            h = h * 3
        y = h * h
    return tape.gradient(y, v)


def stores(v, n):
    holder = fg.Module()
    holder.h = v
    fg.while_loop(lambda i: i < n, lambda i: [setattr(holder, "h", holder.h * 2) or i + 1], [0])
    v.assign(5.0)
    return holder.h + 0


@pytest.mark.parametrize("function", [rebinds, hands_on, differentiates, stores])
def test_variable_that_a_loop_starts_from_stays_one_until_it_is_replaced(function):
    traced = fg.function(function)
    for n in map(fg.constant, range(3)):
        assert float(traced(fg.Variable(1.0), n)) == float(function(fg.Variable(1.0), n))


def test_state_that_starts_as_a_variable_is_handed_from_call_to_call():
    class Cell:
        def __init__(self):
            self.h = self.start = fg.Variable(1.0)

        def step(self, n):
            for _ in fg.range(n):
                self.h = self.h * 2
            return self.h + 0

    cell = Cell()
    step = fg.function(cell.step)
    assert float(step(fg.constant(0))) == 1
    cell.start.assign(5.0)
    assert [float(step(fg.constant(n))) for n in (0, 2, 1)] == [5, 20, 40]
