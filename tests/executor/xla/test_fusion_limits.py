"""XLA's code for an unrolled loop grows as the loop does, and gives the same bits."""

import numpy as np
import pytest

import funcgraph as fg


def diffuse(x, steps):
    for _ in range(steps):
        around = fg.roll(x, 1, 0) + fg.roll(x, -1, 0) + fg.roll(x, 1, 1) + fg.roll(x, -1, 1)
        x = x + 0.1 * (around - 4 * x)
    return x


def logistic_slope(x, steps):
    with fg.GradientTape() as tape:
        tape.watch(y := x)
        for _ in range(steps):
            y = y + 0.01 * y * (1 - y)
    return tape.gradient(y, x)


def diffuse_in_a_loop(x, steps):
    count = fg.constant(0.0)
    for _ in fg.range(2):
        x = diffuse(x, steps)
    while count < 3:  # XLA would make one kernel of so small a loop.
        count += 1
    return x + count


def grid(size):
    return fg.constant(np.random.default_rng(0).random((size, size), np.float32))


def optimized_hlo(program, *arguments):
    return fg.function(program).get_concrete_function(*arguments).dump("hlo")


@pytest.mark.parametrize("program", [diffuse, logistic_slope, diffuse_in_a_loop])
def test_four_times_the_steps_are_about_four_times_the_code(program):
    short, long = (optimized_hlo(program, grid(16), steps).count("\n") for steps in (8, 32))
    assert long < 5 * short


@pytest.mark.parametrize(
    ("program", "size", "steps"),
    [
        (diffuse, 16, 8),
        (logistic_slope, 4, 16),
        (diffuse_in_a_loop, 16, 4),
        (diffuse_in_a_loop, 2, 2),
    ],
)
def test_stored_values_change_no_bit(program, size, steps):
    found = fg.function(program, jit_compile=True)(grid(size), steps)
    assert found.numpy().tobytes() == program(grid(size), steps).numpy().tobytes()


def test_an_ordinary_training_step_is_fused_freely():
    weights, moment, square = (fg.Variable(grid(8)) for _ in range(3))

    def step(x):
        with fg.GradientTape() as tape:
            loss = fg.reduce_mean(fg.square(fg.nn.relu(x @ weights) - x))
        slope = tape.gradient(loss, weights)
        moment.assign(0.9 * moment + 0.1 * slope)
        square.assign(0.99 * square + 0.01 * slope * slope)
        weights.assign_sub(0.01 * moment / (fg.sqrt(square) + 1e-7))

    assert "opt-barrier" not in optimized_hlo(step, grid(8))
