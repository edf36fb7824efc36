"""recompute_grad changes no gradient, repeats no effect, and saves memory."""

import tracemalloc

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.executor.xla import executable
from support.compare import assert_same
from support.samples import floats


def gradients(f, x, *variables):
    with fg.GradientTape() as tape:
        tape.watch(x)
        y = f(x)
    return tape.gradient(y, [x, *variables])


# Each gives the function that differentiates `f`.
WAYS = {
    "eager": lambda f: lambda *xs: gradients(f, *xs),
    "traced": lambda f: fg.function(lambda *xs: gradients(f, *xs), jit_compile=True),
    "around a call": lambda f: lambda *xs: gradients(fg.function(f), *xs),
}
ways = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


@ways
def test_gradients_are_those_without_it(tf, way):
    def model(tf, decorate):
        w, scale = tf.Variable(floats(3, 3)), tf.constant(2.0)

        def block(x, *, more, name):
            hidden = tf.function(lambda x: tf.tanh(x @ w))(x) * scale
            rows = tf.map_fn(lambda row: tf.sin(row) * w[0], hidden)
            return {name: hidden, "rest": [rows * more["x"], tf.argmax(x), None]}

        def apply(x):
            found = decorate(block)(x, more={"x": x * x}, name="hidden")
            return found["hidden"] + found["rest"][0]

        return apply, tf.constant(floats(2, 3)), w

    apply, x, w = model(tf, lambda f: f)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = apply(x)
    apply, *sources = model(fg, fg.recompute_grad)
    assert_same(way(apply)(*sources), tape.gradient(y, [x, w]))


@ways
@pytest.mark.parametrize("inner", [lambda f: f, fg.function], ids=["inline", "call"])
def test_draws_and_reads_are_repeated_and_writes_are_not(way, inner):
    generator = fg.random.Generator.from_seed(1)
    scale, noise = fg.Variable(2.0), fg.Variable(fg.zeros([4]))

    def block(x):
        drawn = fg.random.uniform([4]) + generator.normal([4])
        noise.assign(drawn)
        y = x * drawn * scale
        scale.assign_add(1.0)
        return y

    of_x, of_scale = way(fg.recompute_grad(inner(block)))(fg.ones([4]), scale)
    assert_same([of_x, of_scale, scale], [2 * noise.numpy(), noise.numpy().sum(), np.float32(3)])
    twin = fg.random.Generator.from_seed(1)
    twin.normal([4])
    assert_same(generator.state, twin.state)


@ways
def test_higher_orders_pass_through_it_and_its_custom_gradients(way):
    scale = fg.Variable(1.0)

    @fg.custom_gradient
    def cube(x):
        square = x * x
        return square * x, lambda upstream: 3 * upstream * square

    power = fg.recompute_grad(lambda x: fg.recompute_grad(cube)(x * scale) * x)
    second = way(lambda x: gradients(power, x)[0])(fg.constant(2.0), scale)
    assert [x.numpy() for x in second] == [12 * 2**2, 12 * 2**3]


@pytest.mark.parametrize("decorate", [lambda f: f, fg.function])
def test_one_result_may_be_the_source_for_another(decorate):
    @fg.recompute_grad
    def block(x):
        square = x * x
        return square, square * square

    def slopes(x):
        with fg.GradientTape() as tape:
            tape.watch(x)
            square, power = block(x)
        return tape.gradient(power, [x, square])

    assert [x.numpy() for x in decorate(slopes)(fg.constant(3.0))] == [108, 18]


@pytest.mark.parametrize("decorate", [lambda f: f, fg.function])
def test_a_result_and_a_tensor_from_within_may_both_be_sources(decorate):
    def slopes(x):
        cubes = []

        @fg.recompute_grad
        def block(x):
            square = x * x
            cubes.append(square * square * square)
            return square, 2 * cubes[0]

        with fg.GradientTape() as tape:
            tape.watch(x)
            square, power = block(x)
            total = power + 5 * square
        return tape.gradient(total, [x, square, cubes[0]])

    assert [x.numpy() for x in decorate(slopes)(fg.constant(2.0))] == [404, 101, 2]


@ways
def test_a_tensor_that_leaves_by_another_way_has_its_gradient(way):
    def total(x):
        penalties = []
        y = fg.recompute_grad(lambda x: penalties.append(x * x) or x * 2)(x)
        return y + penalties[0]

    assert way(total)(fg.constant(3.0))[0].numpy() == 8


@pytest.mark.parametrize("where", ["eager", "traced", "around a call"])
def test_a_tensor_from_within_may_be_a_source(where):
    def network(x):
        found = []

        @fg.recompute_grad
        def block(x):
            found.append(x * x)
            return found[0] * found[0]

        return fg.recompute_grad(lambda x: 3 * block(x))(x) + found[0], found[0]

    def slopes(x):
        with fg.GradientTape() as tape:
            tape.watch(x)
            y, hidden = (fg.function(network) if where == "around a call" else network)(x)
        return tape.gradient(y, [hidden, x])

    found = (fg.function(slopes) if where == "traced" else slopes)(fg.constant(2.0))
    assert [x.numpy() for x in found] == [25, 100]


@ways
def test_an_op_with_no_gradient_is_harmless_off_the_path(way):
    data = fg.constant([2.0, 2.0])
    block = fg.recompute_grad(lambda x: x * fg.raw_ops.Unique(x=data)[0][0])
    assert way(block)(fg.constant(1.0))[0].numpy() == 2


def test_a_trace_follows_the_state_of_a_decorated_method():
    class Layer:
        scale = 2.0

        @fg.recompute_grad
        def method(self, x):
            return x * self.scale

        def __call__(self, x):
            return x * self.scale

    layer, x = Layer(), fg.constant(1.0)
    wrapped = fg.recompute_grad(layer)
    functions = [fg.function(lambda x: layer.method(x)), fg.function(lambda x: wrapped(x))]
    functions.append(fg.function(wrapped))
    assert [f(x).numpy() for f in functions] == [2, 2, 2]
    layer.scale = 3.0
    assert [f(x).numpy() for f in functions] == [3, 3, 3]


def deep_step(decorate):
    """The gradients of 6 blocks of 6 layers, whose activations are far larger than the weights."""
    blocks = [[fg.Variable(floats(16, 16, seed=6 * i + j) / 4) for j in range(6)] for i in range(6)]

    @decorate
    def block(x, weights):
        for w in weights:
            x = fg.tanh(x @ w)
        return x

    def step(x):
        with fg.GradientTape() as tape:
            for weights in blocks:
                x = block(x, weights)
            loss = fg.reduce_mean(x * x)
        return tape.gradient(loss, blocks)

    return step


@pytest.mark.parametrize("decorate", [lambda f: f, fg.function(jit_compile=False)])
def test_it_halves_the_peak_memory_on_the_host(decorate):
    def peak(step, x=fg.constant(floats(4096, 16))):  # noqa: B008
        step(x)
        tracemalloc.start()
        try:
            step(x)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    with_it, without = (peak(decorate(deep_step(x))) for x in (fg.recompute_grad, lambda f: f))
    assert with_it <= 0.5 * without


def test_it_halves_the_peak_memory_of_compiled_code(monkeypatch):
    sizes, compile_strictly = [], executable.compile_strictly

    def measuring(lowered):
        compiled = compile_strictly(lowered)
        sizes.append(compiled.memory_analysis().temp_size_in_bytes)
        return compiled

    monkeypatch.setattr(executable, "compile_strictly", measuring)
    x = fg.constant(floats(4096, 16))
    steps = [fg.function(deep_step(d), jit_compile=True) for d in (fg.recompute_grad, lambda f: f)]
    assert_same(*(step(x) for step in steps))
    with_it, without = sizes
    assert with_it <= 0.5 * without
    assert "recompute_grad" in steps[0].get_concrete_function(x).dump()


def test_tensorflow_runs_and_differentiates_a_saved_function(tf, tmp_path):
    module, spec = fg.Module(), [fg.TensorSpec([])]
    module.scale = fg.Variable(2.0)
    block = fg.recompute_grad(lambda x: module.scale * x * x)
    module.apply = fg.function(block, spec)
    module.slope = fg.function(lambda x: gradients(block, x)[0], spec)
    fg.saved_model.save(module, tmp_path)
    loaded, x = tf.saved_model.load(str(tmp_path)), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = loaded.apply(x)
    found = [y, loaded.slope(x), *tape.gradient(y, [x, loaded.scale])]
    assert [x.numpy() for x in found] == [18, 12, 12, 9]
