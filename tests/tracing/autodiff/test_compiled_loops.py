"""Gradients of loops stay compiled for any trip count, and calls are not run twice."""

import functools
import sys

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.executor.runtime import program as runtime
from funcgraph.executor.xla import executable, resizing
from funcgraph.ops.control.control_flow import While
from funcgraph.ops.lists import compiled_value
from support.compare import assert_same, run_in_tensorflow

START, WEIGHTS = np.array([0.5, -0.3]), np.array([0.9, 1.2])


@pytest.fixture
def compiled(monkeypatch):
    """Each graph that gets compiled, with its executable. A loop on the host is an error."""
    found, original = [], executable.Executable.__init__

    def spy(self, graph, *rest):
        original(self, graph, *rest)
        found.append((graph, self))

    monkeypatch.setattr(executable.Executable, "__init__", spy)
    monkeypatch.setattr(While, "kernel", lambda *_: pytest.fail("a loop ran on the host"))
    return found


@pytest.fixture
def little_room(monkeypatch):
    """Lists start with eight rows at most, so short loops outgrow them."""
    monkeypatch.setattr(compiled_value, "PLENTY_OF_ROWS", 8)


def counted(tf, x, w, n):
    for _ in tf.range(n):
        x = tf.tanh(x * w + 0.1)
    return x


def until_large(tf, x, w, n):
    total = x * x
    while total[0] < tf.cast(n, tf.float64):
        total += 1 + tf.sin(total * w) / 9
    return total


def with_break_and_branch(tf, x, w, n):
    i = tf.constant(0)
    while i < 10**9:
        if i >= n:
            break
        x = tf.sin(x) * w if i % 2 == 0 else x + 0.1 * x * x
        i += 1
    return x


def nested(tf, x, w, n):
    for i in tf.range(n // 2):
        for _ in tf.range(i + 1):
            x = tf.sin(x * w) + 0.1
    return x


def nested_with_writes(tf, x, w, n):
    for i in tf.range(n // 2):
        for _ in tf.range(i + 1):
            x = tf.sin(x * w) + 0.1
            w.assign(w * 0.999)
    return x


def sized_array(tf, x, w, n):
    states = tf.TensorArray(tf.float64, n + 1, clear_after_read=False).write(0, x)
    for i in tf.range(n):
        states = states.write(i + 1, tf.sin(states.read(i) * w))
    return tf.reduce_sum(states.stack(), 0)


def growing_array(tf, x, w, n):
    states = tf.TensorArray(tf.float64, 0, dynamic_size=True).write(0, x)
    for i in tf.range(n):
        x = tf.sin(x * w)
        states = states.write(i + 1, x)
    return tf.reduce_sum(states.stack(), 0)


def appending(tf, x, w, n):
    states = [x]
    for _ in tf.range(n):
        x = tf.sin(x * w)
        states.append(x)
    return tf.reduce_sum(tf.stack(states), 0)


def windows(tf, x, w, n):
    series = tf.reshape(tf.sin(tf.range(16, dtype=tf.float64)[:, None] * x), [-1])
    for i in tf.range(n):
        x = tf.tanh(x * w + series[i * 2 : (i + 1) * 2] * tf.reduce_sum(series[i : i + 3]))
    return x


def gradients(tf, function, x, w, order):
    with tf.GradientTape() as tape:
        tape.watch(x)
        if order == 1:
            y = function(x)
        else:
            y = tf.add_n([g * g for g in gradients(tf, function, x, w, order - 1)[1:]])
    return y, *tape.gradient(y, [x, w], unconnected_gradients="zero")


def check_counts(tf, program, counts, tape_is_traced, order=1):
    """Yields after each count has given the results of TensorFlow's eager code."""
    theirs, ours = tf.Variable(WEIGHTS), fg.Variable(WEIGHTS)
    traced = fg.function(lambda x, n: program(fg, x, ours, n))

    def run(x, n):
        return gradients(fg, lambda x: traced(x, n), x, ours, order)

    run = fg.function(run) if tape_is_traced else run
    for n in counts:
        plain = functools.partial(program, tf, w=theirs, n=n)
        expected = gradients(tf, plain, tf.constant(START), theirs, order)
        assert_same((run(fg.constant(START), fg.constant(n)), ours), (expected, theirs), f"{n}")
        yield


def loops_among(compiled):
    return [code for graph, code in compiled if executable.may_loop(graph)]


def ops_of(graph):
    return [node.op.name for node in graph.all_nodes()]


@pytest.mark.usefixtures("little_room")
@pytest.mark.parametrize(
    ("program", "tape_is_traced"),
    [
        (counted, True),
        (counted, False),
        (until_large, True),
        (with_break_and_branch, False),
        (nested, True),
        (nested_with_writes, False),
        (sized_array, True),
        (growing_array, True),
        (appending, False),
        (windows, False),
    ],
)
def test_new_trip_counts_need_no_compiling(tf, compiled, program, tape_is_traced):
    steps = check_counts(tf, program, [0, 14, 13, 12, 10, 9], tape_is_traced)
    totals = [len(loops_among(compiled)) for _ in steps]
    assert len(set(totals[1:])) == 1


@pytest.mark.parametrize(
    ("program", "tape_is_traced"),
    [(counted, False), (nested_with_writes, True), (sized_array, True)],
)
def test_second_order_stays_compiled(tf, compiled, program, tape_is_traced):
    assert len(list(check_counts(tf, program, [6, 0, 5], tape_is_traced, order=2))) == 3


def test_sequences_of_new_lengths_need_no_compiling(compiled):
    @fg.function(input_signature=[fg.TensorSpec([None, 2], fg.float64)])
    def slopes(rows):
        with fg.GradientTape() as tape:
            tape.watch(rows)
            products = fg.scan(fg.multiply, rows, fg.ones([2], fg.float64))
            last = products[-1]
        return tape.gradient(last, rows)

    totals = set()
    for length in range(3, 10):
        rows = np.arange(1.0, 1 + 2 * length).reshape(-1, 2)
        assert_same(slopes(rows), rows.prod(0) / rows)
        totals.add(len(compiled))
    assert len(totals) == 1


def test_sequences_of_one_length_are_compiled_whole_for_any_batch(compiled):
    @fg.function(input_signature=[fg.TensorSpec([3, None])])
    def products(rows):
        return fg.scan(fg.multiply, rows + 1) + 1

    assert products(fg.ones([3, 1])).numpy().tolist() == [[3], [5], [9]]
    ((graph, _),) = compiled
    assert "TensorListStack" in ops_of(graph)


@pytest.mark.usefixtures("little_room")
def test_call_that_outgrows_its_lists_writes_and_draws_once():
    def run(jit_compile):
        fg.random.set_seed(3)
        calls, steps = fg.Variable(0), fg.Variable(0)

        @fg.function(jit_compile=jit_compile)
        def noisy(x, n):
            calls.assign_add(1)
            with fg.GradientTape() as tape:
                tape.watch(x)
                y = x * fg.random.uniform([2], 1, 2)
                for _ in fg.range(n):
                    steps.assign_add(1)
                    y *= fg.random.uniform([2], 0.9, 1.1)
            return y, tape.gradient(y, x)

        results = [noisy(fg.ones([2]), fg.constant(n)) for n in (20, 3)]
        assert (calls.numpy(), steps.numpy()) == (2, 23)
        return results

    results, interpreted = run(True), run(False)
    fg.random.set_seed(None)
    assert_same(results, interpreted)
    assert_same(*results[0])


@pytest.mark.usefixtures("little_room")
def test_failed_check_stops_a_loop_that_has_outgrown_its_lists(compiled):
    steps = fg.Variable(0)

    @fg.function
    def slope(x, limit):
        with fg.GradientTape() as tape:
            tape.watch(x)
            y = x
            while y > 0:
                fg.debugging.Assert(steps < limit, ["too far"])
                steps.assign_add(1)
                y *= x
        return tape.gradient(y, x)

    with pytest.raises(fg.errors.InvalidArgumentError, match="too far"):
        slope(fg.constant(1.0), fg.constant(20))
    assert steps.numpy() == 20


def test_memory_and_python_follow_the_trip_count(compiled, monkeypatch):
    w = fg.Variable(fg.eye(256))

    @fg.function
    def slope(x, n):
        with fg.GradientTape() as tape:
            tape.watch(x)
            y = x
            for _ in fg.range(n):
                y = fg.nn.relu(y @ w)
        return tape.gradient(y, [x, w])[0]

    def measure(n):
        """The bytes that the last executable of a call takes, and the call's Python frames."""
        ran, frames = [], []
        with monkeypatch.context() as patch:
            patch.setattr(executable.Executable, "run", spying(executable.Executable.run, ran))
            assert_same(slope(x, fg.constant(n)), x)
        slope(x, fg.constant(n))
        count = fg.constant(n)
        sys.setprofile(lambda frame, event, _: frames.append(event))
        try:
            slope(x, count)
        finally:
            sys.setprofile(None)
        return ran[-1]._compiled.memory_analysis().temp_size_in_bytes, frames.count("call")

    def spying(run, ran):
        return lambda self, *arguments: ran.append(self) or run(self, *arguments)

    monkeypatch.setattr(runtime, "handles_signals", lambda: False)  # It stays on this thread.
    x, row, others = fg.ones([1, 256]), 256 * 4, 4 * 256 * 256 * 4
    (_, few_frames), (large, many_frames) = measure(10), measure(3000)
    assert 3000 * row <= large <= 2 * 3000 * row + others
    assert many_frames <= few_frames + 10 < 150
    assert [measure(10)[0] for _ in range(resizing.PATIENCE)][-1] <= 256 * row + others
    assert len(compiled) == 2


def test_list_that_compiled_code_cannot_lengthen_goes_to_the_host():
    @fg.function
    def resized(n):
        items = fg.raw_ops.TensorListFromTensor(tensor=fg.constant([1.0, 2.0]), element_shape=-1)
        for size in fg.range(1, n):
            items = fg.raw_ops.TensorListResize(input_handle=items, size=size)
        return fg.raw_ops.TensorListGetItem(
            input_handle=items, index=n - 2, element_shape=-1, element_dtype=fg.float32
        )

    assert [resized(fg.constant(n)).numpy() for n in (2, 3, 2)] == [1, 0, 1]


def test_window_that_an_edge_cuts_short_gives_what_python_does():
    steps = fg.Variable(0)

    @fg.function
    def total(x, n):
        found = 0
        for i in fg.range(n):
            steps.assign_add(1)
            found += fg.reduce_sum(x[3 * i : 3 * i + 3])
        return found

    assert [total(fg.range(8), fg.constant(n)).numpy() for n in (2, 3, 4)] == [15, 28, 28]
    assert steps.numpy() == 9


def test_tensorflow_runs_the_gradient_of_a_loop(tf):
    def slope(tf, x, n):
        w = tf.constant(WEIGHTS)
        return gradients(tf, lambda x: growing_array(tf, nested(tf, x, w, n), w, n), x, w, 1)[:2]

    traced = fg.function(functools.partial(slope, fg))
    concrete = traced.get_concrete_function(fg.constant(START), fg.constant(0))
    found = run_in_tensorflow(tf, concrete, START, np.int32(5))
    assert_same(found, slope(tf, tf.constant(START), 5))


def test_loop_gradient_that_tensorflow_saved_is_compiled(tf, compiled, tmp_path):
    def slope(x, n):
        w = tf.constant(WEIGHTS)
        return gradients(tf, lambda x: counted(tf, x, w, n), x, w, 1)[:2]

    module = tf.Module()
    module.slope = tf.function(slope, [tf.TensorSpec([2], tf.float64), tf.TensorSpec([], tf.int32)])
    tf.saved_model.save(module, str(tmp_path))
    loaded = fg.saved_model.load(str(tmp_path))
    for n in (3, 7):
        assert_same(loaded.slope(START, fg.constant(n)), slope(tf.constant(START), n))
    assert len(compiled) == 1


def test_tape_around_a_call_keeps_what_its_backward_pass_uses(compiled):
    a, b = np.eye(128, dtype="float32") * 2, np.eye(128, dtype="float32") * 3
    first, second, x = fg.constant(a), fg.constant(b), fg.ones([128, 128]) / 4
    network = fg.function(lambda x: fg.reduce_sum(fg.exp(fg.tanh(x @ first) @ second + 1)))
    with fg.GradientTape() as tape:
        tape.watch(x)
        y = network(x)
    slope = 6 * np.exp(3 * np.tanh(0.5) + 1) / np.cosh(0.5) ** 2
    assert_same(tape.gradient(y, x), np.full([128, 128], slope, "float32"))
    (forward, _), (backward, _) = compiled
    assert [value.node.op.name for value in forward.outputs] == ["Sum", "Tanh", "Exp"]
    assert ops_of(backward).count("MatMul") == 2
    assert not {"Tanh", "Exp"} & set(ops_of(backward))


@pytest.mark.parametrize("tape_is_traced", [False, True], ids=["tape outside", "tape inside"])
def test_loop_in_a_call_runs_forward_once(compiled, tape_is_traced):
    inner = fg.function(lambda x, w, n: counted(fg, x, w, n))

    def run(x, w, n):
        return gradients(fg, lambda x: inner(x, w, n), x, w, 1)

    (fg.function(run) if tape_is_traced else run)(*map(fg.constant, (START, WEIGHTS, 3)))
    ops = [name for graph, _ in compiled for name in ops_of(graph)]
    assert [ops.count(x) for x in ("StatelessWhile", "Tanh", "TensorListPushBack")] == [2, 1, 1]
