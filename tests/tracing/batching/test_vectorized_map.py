"""vectorized_map gives what a loop over the rows gives, without being one."""

import logging

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same
from support.samples import floats

X = floats(5, 4)
STEPS = np.array([3, 0, 1, 4, 2], np.int32)
W = floats(4, 4, seed=1)


def by_loop(fn, elems):
    elems = fg.nest.map_structure(fg.convert_to_tensor, elems)
    count = len(fg.nest.flatten(elems)[0])
    rows = [fn(fg.nest.map_structure(lambda x, i=i: x[i], elems)) for i in range(count)]
    return fg.nest.map_structure(lambda *xs: fg.stack(list(map(fg.convert_to_tensor, xs))), *rows)


def strictly(fn, elems):
    return fg.vectorized_map(fn, elems, fallback_to_while_loop=False)


def quietly(fn, elems):
    return fg.vectorized_map(fn, elems, warn=False)


def gradient(function, x):
    with fg.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return fg.convert_to_tensor(tape.gradient(y, x, unconnected_gradients="zero"))


def branches(x, n, w):
    if x[0] > 0:
        return fg.sqrt(x[0]) * w[0]
    if n == 0:
        return x * x
    return fg.math.log(-x[0]) * w[1] / fg.cast(12 // n, fg.float32)


def cases(x, n, w):
    return fg.switch_case(n - 1, [lambda: x * w[0], lambda: w[n + 1], lambda: fg.sin(x)])


def shared_branch(x, n, w):
    return x * 2 if w[0, 0] > 0 else w[1]


def uneven_loop(x, n, w):
    for i in fg.range(n):
        x = fg.tanh(x * w[i]) + fg.sqrt(fg.cast(n - i, fg.float32) * x * x)
    return x


def early_exit(x, n, w):
    total = w[0, 0]
    for value in x:
        if value < -1:
            break
        total += fg.sqrt(value + 1)
    return total


def even_loop(x, n, w):
    state, other = w[0], w[1]
    for _ in fg.range(3):
        state, other = other * 0.5, fg.tanh(state + x)
    return state + other


def scanned(x, n, w):
    return fg.scan(lambda state, row: fg.tanh(state * row + x), w, w[0])


def arrays(x, n, w):
    array = fg.TensorArray(fg.float32, 5).unstack(fg.concat([w, w[:1]], 0)).write(1, x)
    return array.read(n) + fg.reduce_sum(array.stack(), 0) + fg.cast(array.size(), fg.float32)


def indexed(x, n, w):
    i = n % 4
    parts = x[i], w[i, -i], w[1:, i], fg.gather(w * x, [i, 0])
    return fg.add_n([fg.reduce_sum(part * part) for part in parts])


def window(x, n, w):
    return fg.slice(w * x, [n % 3, 1], [2, 2]) + fg.slice(w, [1, n % 2], [2, 2])


def nested(x, n, w):
    return fg.vectorized_map(lambda row: branches(row * x, n, w), w)


@fg.custom_gradient
def clipped_gradient(x):
    return x * 1, lambda upstream: fg.clip_by_norm(upstream * x, 0.5)


def custom(x, n, w):
    return clipped_gradient(x * w[0]) * clipped_gradient(w[1]) * x


def called(x, n, w):
    return fg.function(lambda a, b: a[None] @ b)(x, w)


def of_gradient(program):
    def slope(x, n, w):
        return gradient(lambda w: program(x, n, w), w) + gradient(lambda x: program(x, n, w), x)

    slope.__name__ = f"gradient_of_{program.__name__}"
    return slope


def uneven_shapes(x, n, w):
    return fg.reduce_sum(fg.boolean_mask(x, x > 0)) + fg.reduce_sum(w[: n % 4] * x)


def growing(x, n, w):
    items = [x]
    for _ in fg.range(n):
        items.append(items[-1] * w[0])
    return fg.reduce_sum(fg.stack(items), 0)


BATCHED = [branches, cases, shared_branch, even_loop, scanned, arrays, indexed, nested, custom]
BATCHED += [called, window, uneven_loop, early_exit]
BATCHED += map(of_gradient, [branches, even_loop, scanned, indexed, custom, called])
LOOPED = [uneven_shapes, growing, of_gradient(uneven_loop), of_gradient(window)]


@pytest.mark.parametrize("program", BATCHED + LOOPED, ids=lambda program: program.__name__)
def test_results_and_gradients_are_those_of_a_loop(program):
    def results(mapper, x, steps, w):
        with fg.GradientTape() as tape:
            tape.watch([x, w])
            y = mapper(lambda row: program(*row, w), (x, steps))
            loss = fg.sin(y)
        found = tape.gradient(loss, [x, w], unconnected_gradients="zero")
        return y, *map(fg.convert_to_tensor, found)

    inputs = list(map(fg.constant, (X, STEPS, W)))
    expected = results(by_loop, *inputs)
    mapper = strictly if program in BATCHED else quietly
    assert_same(results(mapper, *inputs), expected, "eager")
    specs = [fg.TensorSpec([None, 4]), fg.TensorSpec([None], fg.int32), fg.TensorSpec([4, 4])]
    traced = fg.function(lambda *xs: results(mapper, *xs), specs, jit_compile=False)
    assert_same(traced(*inputs), expected, "with an unknown number of rows")


@pytest.mark.parametrize("mapper", [strictly, quietly])
@pytest.mark.parametrize("shape", [[5, 4], [None, None]])
def test_compiled_control_flow_takes_rows_of_any_size(mapper, shape):
    def row(pair):
        x, n = pair
        while n > 0:
            x, n = (x * 2 if x[0] > 0 else x - 1), n - 1
        return fg.reshape(x, [2, -1]) @ fg.reshape(x, [-1, 2])

    specs = [fg.TensorSpec(shape), fg.TensorSpec(shape[:1], fg.int32)]
    traced = fg.function(lambda *xs: mapper(row, xs), specs, jit_compile=True)
    assert_same(traced(X, STEPS), by_loop(row, (X, STEPS)))
    assert_same(traced(X, 0 * STEPS), by_loop(row, (X, 0 * STEPS)))


def test_no_rows_and_rows_of_unknown_rank():
    def row(pair):
        return branches(*pair, fg.constant(W))

    assert strictly(row, (X[:0], STEPS[:0])).shape == (0, 4)
    norms = fg.function(lambda x: quietly(lambda r: fg.norm(r * r + 1), x), [fg.TensorSpec(None)])
    assert_same(norms(X), np.linalg.norm(X * X + 1, axis=1))


def test_what_does_not_depend_on_the_row_is_computed_once():
    w = fg.Variable(W)
    mapped = fg.function(lambda x: strictly(lambda row: row[None] @ fg.exp(w), x))
    dump = mapped.get_concrete_function(X).dump(optimized=True)
    assert "float32[4,4] = Exp(" in dump
    assert "float32[5,4] = MatMul(" in dump
    assert "While" not in dump


def test_an_op_without_a_rule_loops_alone_and_is_named(caplog):
    def row(x):
        return fg.exp(fg.cast(fg.math.invert_permutation(x), fg.float32))

    orders = np.array([[1, 2, 0], [0, 2, 1]], np.int32)
    with caplog.at_level(logging.WARNING, "funcgraph"):
        traced = fg.function(lambda x: fg.vectorized_map(row, x)).get_concrete_function(orders)
    assert "uses a loop for InvertPermutation" in caplog.text
    assert_same(traced(orders), np.exp(np.argsort(orders).astype(np.float32)))
    for dump in (traced.dump(), traced.dump(optimized=True)):
        assert "InvertPermutation_for_each_row" in dump
        assert "float32[2,3] = Exp(" in dump
    line = row.__code__.co_firstlineno + 1
    with pytest.raises(ValueError, match=rf"(?s)InvertPermutation.*test_vectorized_map.py:{line}"):
        strictly(row, orders)


def test_only_rows_that_reach_a_check_can_fail_it():
    def row(x):
        if x > 0:
            fg.debugging.Assert(x < 5, ["too large:", x])
            if x > 3:
                raise KeyError("over three")
            return x
        return -x

    for mapped in (lambda x: strictly(row, x), fg.function(lambda x: strictly(row, x))):
        assert mapped(fg.constant([-9, 2, -7])).numpy().tolist() == [9, 2, 7]
        with pytest.raises(fg.errors.InvalidArgumentError, match=r"too large:\] \[8\]"):
            mapped(fg.constant([-9, 2, 8]))
        with pytest.raises(KeyError, match="over three"):
            mapped(fg.constant([-9, 2, 4]))


@pytest.mark.parametrize("wrap", [lambda f: f, fg.function], ids=["eager", "traced"])
def test_effects_happen_for_each_live_row_in_order(wrap, capfd):
    total, scale, seen = fg.Variable(0), fg.Variable(10), []

    def adds(x):
        if x > 1:
            total.assign_add(x)
        return x * scale

    def prints(x):
        fg.print("a", x)
        fg.print("b", x)
        return x

    def calls_python(x):
        return fg.py_function(lambda x: seen.append(int(x)) or x + 1, [x], fg.int32) * 2

    def run(fn):
        return wrap(lambda x: quietly(fn, x))(fg.constant([1, 2, 3])).numpy().tolist()

    assert (run(adds), int(total)) == ([10, 20, 30], 5)
    assert run(lambda x: total.assign_add(1) * x) == [6, 14, 24]
    run(prints)
    assert capfd.readouterr().err.split() == list("a1b1a2b2a3b3")
    assert (run(calls_python), seen) == ([4, 6, 8], [1, 2, 3])


@pytest.mark.parametrize("seeds", [(None, None), (1, None), (None, 2)])
def test_each_row_and_each_call_draws_its_own_numbers(seeds):
    def row(x):
        return [
            fg.random.uniform([4], seed=seeds[1]),
            fg.cond(x > 0, lambda: fg.random.normal([4], seed=seeds[1]), lambda: fg.ones([4])),
            fg.random.gamma([4], x),
            fg.random.uniform([4], 0, 10**9, fg.int32),
            fg.random.categorical(fg.zeros([1, 1000]), 4)[0],
        ]

    def draw():
        return strictly(row, fg.ones([3]))

    fg.random.set_seed(seeds[0])
    try:
        for run in (draw, fg.function(draw, jit_compile=False)):
            for drawn in zip(run(), run(), strict=True):
                assert len(np.unique(np.concatenate(drawn), axis=0)) == 6
    finally:
        fg.random.set_seed(None)


def test_eager_calls_see_current_state_and_may_use_python():
    settings, calls, kept = {"scale": 1.0}, [], []

    def scaled(x):
        calls.append("call")
        return x * settings["scale"]

    for settings["scale"] in (2.0, 3.0):
        assert_same(fg.vectorized_map(scaled, X), X * settings["scale"])
    assert len(calls) == 2

    def counts(x):
        settings["scale"] += 1
        return x * settings["scale"]

    assert fg.vectorized_map(counts, fg.ones([3])).numpy().tolist() == [4, 5, 6]
    assert_same(fg.vectorized_map(lambda x: np.sort(x.numpy()), X), np.sort(X))
    fg.vectorized_map(lambda x: kept.append(x) or x, X)
    assert_same(fg.stack(kept), X)


def test_a_tensor_of_one_row_is_broadcast_even_if_that_is_found_late():
    specs = [fg.TensorSpec([None, 4])] * 2
    product = fg.function(lambda *xs: strictly(lambda pair: pair[0] * pair[1], xs), specs)
    assert_same(product(X[:1], X), X[:1] * X)
    with pytest.raises(fg.errors.InvalidArgumentError, match="differ in length"):
        product(X[:2], X)


def test_per_example_gradients_of_a_convolutional_network():
    shapes = [(7, 3), (3, 3, 3, 4), (4,), (2, 2, 4, 1), (16, 3)]
    weights = [fg.Variable(floats(*shape, low=-0.5, high=0.5)) for shape in shapes]
    table, filters, scale, depthwise, dense = weights

    def gradients(example):
        with fg.GradientTape() as tape:
            x = fg.nn.conv2d(fg.gather(table, example[0])[None], filters, 1, "SAME")
            x = fg.nn.relu(fg.raw_ops.FusedBatchNormV3(x, scale, scale, [], [])[0])
            x = fg.nn.depthwise_conv2d(
                fg.nn.max_pool2d(x, 2, 2, "VALID"), depthwise, [1] * 4, "SAME"
            )
            logits = fg.reshape(x, [1, -1]) @ dense
            loss = fg.nn.sparse_softmax_cross_entropy_with_logits(example[1][None], logits)
        return tape.gradient(loss, weights)

    batch = np.random.default_rng(0).integers(0, 7, (3, 4, 4)), np.arange(3)
    assert_same(fg.function(lambda: strictly(gradients, batch))(), by_loop(gradients, batch))


def everything(x, steps):
    w = fg.constant(W)
    programs = branches, uneven_loop, scanned, indexed, uneven_shapes, of_gradient(called)
    return quietly(lambda row: [program(*row, w) for program in programs], (x, steps))


def test_tensorflow_runs_a_saved_batched_function_and_its_custom_gradient(tf, tmp_path):
    def slope(x, steps):
        return quietly(lambda row: custom(*row, fg.constant(W)), (x, steps))

    model, specs = fg.Module(), [fg.TensorSpec([None, 4]), fg.TensorSpec([None], fg.int32)]
    model.everything, model.custom = fg.function(everything, specs), fg.function(slope, specs)
    fg.saved_model.save(model, tmp_path)
    loaded, x = tf.saved_model.load(str(tmp_path)), tf.constant(X)
    assert_same(loaded.everything(X, STEPS), everything(X, STEPS))
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = loaded.custom(x, STEPS)
    assert_same(tape.gradient(y, x), gradient(lambda x: slope(x, STEPS), fg.constant(X)))


def test_a_batched_function_runs_on_a_worker():
    expected = everything(X, STEPS)
    with fg.EagerContext(), fg.LocalCluster(num_workers=1), fg.device("/job:worker/task:0"):
        found = fg.function(everything, jit_compile=False)(X, STEPS)
        assert all("worker" in x.device for x in found)
        assert_same(found, expected)
