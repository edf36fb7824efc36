"""Ctrl-C ends a compiled loop. If it did not, these would fail by the suite's timeout."""

import contextlib
import signal
import threading

import jax
import numpy as np
import pytest

import funcgraph as fg


@contextlib.contextmanager
def signalled(handler=signal.default_int_handler):
    """Send this thread a signal, once the block has had time to get into its loop."""
    before = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)


def solve(x):
    while fg.reduce_max(x) > 0:
        x = fg.abs(fg.sin(x)) + 1
    return x


def solve_with_products(x):
    while x[0, 0] > 0:
        x = fg.tanh(x @ x)
    return x


def solve_within_a_branch_of_a_loop(x):
    for i in fg.range(3):
        if i == 1:
            x = solve(x)
    return x


def solve_under_a_tape(x):
    with fg.GradientTape() as tape:
        tape.watch(x)
        y = solve(x)
    return y * tape.gradient(y, x)


def count_for_ages(x):
    for _ in fg.range(2**30 if x[0] > 0 else 0):
        for _ in fg.range(2**10):
            x = fg.sin(x) + 1
    return x


@fg.from_jax
def solve_in_jax(x):
    def forever(x):
        return jax.lax.while_loop(lambda x: x[0] > 0, lambda x: abs(jax.numpy.sin(x)) + 1, x)

    return jax.lax.fori_loop(0, 2, lambda _, x: jax.lax.cond(x[0] > 0, forever, lambda x: x, x), x)


@pytest.mark.parametrize(
    ("loop", "shape"),
    [
        (solve, [4]),
        (solve_with_products, [300, 300]),
        (solve_within_a_branch_of_a_loop, [4]),
        (solve_under_a_tape, [4]),
        (count_for_ages, [4]),
        (solve_in_jax, [4]),
    ],
)
def test_ctrl_c_ends_a_loop_and_keeps_only_the_writes_before_it(ctx, engine, loop, shape):
    begun, result = fg.Variable(0), fg.Variable(fg.zeros(shape))

    @fg.function
    def step(x):
        begun.assign_add(1)
        result.assign(loop(x))

    step(-fg.ones(shape))
    ctx.sync()
    with pytest.raises(KeyboardInterrupt), signalled():
        step(fg.ones(shape))
        ctx.sync()
    assert begun.numpy() == 2
    np.testing.assert_array_equal(result.numpy(), -np.ones(shape))
    step(-2 * fg.ones(shape))
    np.testing.assert_array_equal(result.numpy(), -2 * np.ones(shape))


def test_variables_keep_whole_iterations():
    ups, downs = fg.Variable(0, dtype=fg.int64), fg.Variable(fg.zeros([100], fg.int64))

    @fg.function
    def train(limit):
        while ups != limit:
            ups.assign_add(1)
            downs.assign_sub(fg.ones_like(downs))

    train(np.int64(1))
    with pytest.raises(KeyboardInterrupt), signalled():
        train(np.int64(-1))
    assert ups.numpy() > 1
    assert (downs.numpy() == -ups.numpy()).all()


def test_a_handler_that_does_not_raise_leaves_the_loop_running():
    handled, x = [], fg.ones([4])
    run = fg.function(solve)
    run(-x)

    def handle(*_):
        if handled:
            raise SystemExit
        handled.append(True)
        again.start()

    again = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    with pytest.raises(SystemExit), signalled(handle):
        run(x)
    assert handled


def test_ctrl_c_ends_the_loops_of_a_parallel_device(ctx):
    both, run = fg.ParallelDevice(["CPU:0", "CPU:1"]), fg.function(solve)
    ending, endless = both.pack([[-1.0], [-2.0]]), both.pack([[1.0], [1.0]])
    run(ending)
    with pytest.raises(KeyboardInterrupt), signalled():
        run(endless)
    assert [x.numpy().tolist() for x in both.unpack(run(ending))] == [[-1], [-2]]
