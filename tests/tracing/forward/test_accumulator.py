"""ForwardAccumulator: eager and traced, through control flow, and nested."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.samples import floats

Accumulator = fg.autodiff.ForwardAccumulator


def forward(f):
    def derivative(x):
        with Accumulator(x, fg.ones_like(x)) as accumulator:
            y = f(x)
        return accumulator.jvp(y)

    return derivative


def reverse(f):
    def derivative(x):
        with fg.autodiff.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        return tape.gradient(y, x)

    return derivative


interpreted = fg.function(jit_compile=False)


@pytest.fixture(params=[lambda f: f, interpreted], ids=["eager", "traced"])
def run(request):
    return lambda f, *inputs: request.param(f)(*map(fg.constant, inputs))


def test_tangents_are_tensorflows(tf):
    def program(tf, x, w, z):
        primals = {"x": x, "rest": [w, z]}
        with tf.autodiff.ForwardAccumulator(primals, {"x": x * x, "rest": [-w, z + 1j]}) as acc:
            hidden = tf.tanh(x @ w)
            values, indices = tf.math.top_k(hidden, 2)
            results = [
                tf.nn.softmax(hidden),
                tf.gather(w, [2, 0, 2]),
                values,
                tf.exp(z) * tf.math.conj(z),
                tf.abs(z),
                tf.reduce_max(x, 1),
            ]
            unconnected = [indices, tf.stop_gradient(hidden), tf.ones_like(x)]
        assert acc.jvp(unconnected) == [None] * 3
        return acc.jvp(results), acc.jvp(unconnected, "zero")

    assert_like_tensorflow(tf, program, floats(2, 3), floats(3, 4), floats(2, dtype=np.complex64))


def test_a_variable_gives_its_tangent_to_each_read(run):
    table = fg.Variable([[1.0], [2.0]], trainable=False)
    look_up = fg.function(lambda: fg.gather(table, [1, 1]) ** 2)

    def program():
        with Accumulator(table, [[1.0], [10.0]]) as accumulator:
            before = look_up()
            table.assign(table * 3)
            after = table * table
        return accumulator.jvp([before, after, table])

    assert [x.numpy().ravel().tolist() for x in run(program)] == [[40, 40], [6, 120], [1, 10]]


def power_by_control_flow(x):
    """x ** 4, where `y` has a tangent only from the second iteration on."""
    y, z = fg.constant(1.0), fg.constant(1.0)
    for i in fg.range(4):
        y, z = z, z * x
        if i == 5:
            y = fg.constant(0.0)
    rows = fg.scan(lambda total, row: total * row, fg.stack([x, y]))
    return fg.switch_case(fg.cast(x, fg.int32), [lambda: x, lambda: 0.0, lambda: rows[1]])


@pytest.mark.parametrize(
    ("outer", "inner"), [(forward, forward), (forward, reverse), (reverse, forward)]
)
@pytest.mark.parametrize("call", [lambda f: f, interpreted], ids=["inline", "call"])
def test_accumulators_and_tapes_nest_in_any_order(run, outer, inner, call):
    assert run(outer(inner(call(power_by_control_flow))), 2.0).numpy() == 12 * 2**2


def test_an_accumulator_between_two_tapes_sees_the_inner_gradient(run):
    scale = fg.Variable(1.0)
    power = fg.function(lambda x: (scale * x) ** 4)
    assert run(reverse(forward(reverse(power))), 2.0).numpy() == 24 * 2


def test_a_paused_tape_stays_outside_an_accumulator():
    x = fg.Variable(3.0)
    with fg.GradientTape() as tape, Accumulator(x, 1.0) as accumulator:
        with tape.stop_recording():
            constant = x * 1.0
        y = x * x + constant * 0.0
    assert tape.gradient(accumulator.jvp(y), x).numpy() == 2


def test_an_inner_accumulator_does_not_see_an_outer_one():
    x = fg.constant(2.0)
    with Accumulator(x, 1.0) as outer, Accumulator(x, 1.0) as inner:
        y = x * x * x
    assert (outer.jvp(inner.jvp(y)).numpy(), inner.jvp(outer.jvp(y))) == (12, None)


def test_a_custom_gradient_gives_the_tangent(run):
    weight = fg.Variable(5.0)

    @fg.custom_gradient
    def rounded(x):
        y = fg.raw_ops.Unique(x=[fg.round(x * weight)])[0][0]  # It has no gradient of its own.
        return y, lambda upstream, variables: (upstream * x, [upstream * 100])

    def program(x):
        with Accumulator([x, weight], [2.0, 1.0]) as accumulator:
            y = rounded(x)
        return accumulator.jvp(y)

    assert run(program, 3.0).numpy() == 106


@pytest.mark.parametrize(
    "gradient",
    [fg.stop_gradient, lambda upstream: fg.numpy_function(np.copy, [upstream], fg.float32)],
)
def test_a_gradient_that_cannot_be_transposed_is_refused(run, gradient):
    identity = fg.custom_gradient(lambda x: (x + 0.0, gradient))
    with pytest.raises(fg.errors.UnimplementedError, match="no forward derivative"):
        run(forward(identity), 1.0)


def test_an_op_with_no_gradient_matters_only_to_what_depends_on_it():
    x = fg.constant([1.0, 2.0])
    with Accumulator(x, x) as accumulator:
        distinct, square = fg.function(fg.sin)(fg.raw_ops.Unique(x=x)[0]) + 1, x * x
    assert accumulator.jvp(square).numpy().tolist() == [2, 8]
    with pytest.raises(LookupError, match="Unique"):
        accumulator.jvp(distinct)


def test_a_py_function_has_a_tangent_and_runs_once(run):
    calls = []
    cube = fg.py_function(lambda x: calls.append(1) or x * x * x, Tout=fg.float32)
    assert (run(forward(cube), 2.0).numpy(), calls) == (12, [1])


def test_a_composite_has_a_composite_tangent(run):
    def program(values):
        rows = fg.RaggedTensor.from_row_lengths(values, [2, 1])
        with Accumulator(rows, rows * 10) as accumulator:
            squares = rows * rows
        return accumulator.jvp(squares)

    assert run(program, [1.0, 2.0, 3.0]).to_list() == [[20, 80], [180]]


def test_an_argument_that_is_passed_twice_has_one_tangent():
    @fg.function
    def product(a, b):
        with Accumulator(a, 1.0) as accumulator:
            y = a * b
        return accumulator.jvp(y)

    x = fg.constant(3.0)
    assert (product(x, x).numpy(), product(x, fg.constant(3.0)).numpy()) == (6, 3)


def test_eager_tangents_die_with_their_tensors():
    x = fg.constant([1.0])
    gc.disable()
    try:
        with Accumulator(x, x) as accumulator:
            y = fg.sin(x)
            tangent = weakref.ref(accumulator.jvp(y))
            y = fg.sin(y)
            assert tangent() is None
        tangent = weakref.ref(accumulator.jvp(y))
        del accumulator
        assert tangent() is None
    finally:
        gc.enable()


def test_memory_does_not_grow_with_the_trip_count():
    @fg.function(jit_compile=False)
    def iterate(x, count):
        return fg.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, fg.sin(y)), (0, x))[1]

    def peak(count):
        tracemalloc.start()
        try:
            forward(lambda x: iterate(x, fg.constant(count)))(fg.ones([100_000]))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(3)
    assert peak(50) < 1.2 * peak(5)


def test_a_loop_with_lists_and_its_tangents_are_compiled_whole():
    def running_products(x):
        return fg.scan(lambda total, row: total * row, x)

    x = fg.constant([1.0, 2.0, 3.0])
    function = fg.function(forward(running_products), jit_compile=True)
    assert function(x).numpy().tolist() == [1, 3, 11]
    dump = function.get_concrete_function(x).dump()
    assert "while_body_jvp" in dump
    assert "jvp/Mul" in dump
    assert "stablehlo.while" in function.get_concrete_function(x).dump("stablehlo")


def test_tensorflow_runs_a_saved_forward_derivative(tf, tmp_path):
    module = fg.Module()
    module.slope = fg.function(forward(power_by_control_flow), [fg.TensorSpec([])])
    fg.saved_model.save(module, tmp_path)
    assert_same(tf.saved_model.load(str(tmp_path)).slope(2.0), np.float32(4 * 2**3))


def test_bad_primals_and_tangents_are_refused():
    x = fg.constant([1.0, 2.0])
    for primals, tangents, message in [
        ([x, x], [x, x], "more than once"),
        ([x], [x, x], "structure"),
        (x, [1.0, 2.0, 3.0], "shape"),
        (1.0, 1.0, "tensors and variables"),
    ]:
        with pytest.raises(ValueError, match=message):
            Accumulator(primals, tangents)
    with Accumulator(x, x) as accumulator, pytest.raises(ValueError, match="already"):
        accumulator.__enter__()


def test_tangents_that_an_accumulator_has_not_seen_are_refused():
    def asked_inside(x):
        with Accumulator(x, 1.0) as accumulator:
            return fg.cond(x > 0, lambda: accumulator.jvp(x * x), lambda: x)

    def entered_inside(x):
        accumulator = Accumulator(x, 1.0)
        if x > 0:
            with accumulator:
                x = x * x
        return accumulator.jvp(x)

    for program in (asked_inside, entered_inside):
        with pytest.raises(fg.errors.UnimplementedError, match="accumulator"):
            fg.function(program)(fg.constant(1.0))
    x, scale = fg.Variable(1.0), fg.constant(2.0)
    with fg.GradientTape() as tape, Accumulator(x, 1.0) as accumulator:
        slope = tape.gradient(fg.function(lambda: scale * x * x)(), x)
    with pytest.raises(fg.errors.UnimplementedError, match="enter the accumulator first"):
        accumulator.jvp(slope)
