"""The user's JAX settings change nothing of ours, and ours nothing of theirs."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import funcgraph as fg
from support.scripts import printed_by

SETTINGS = {
    "jax_check_tracer_leaks": True,
    "jax_debug_infs": True,
    "jax_debug_nans": True,
    "jax_default_matmul_precision": "BF16_BF16_F32",
    "jax_disable_jit": True,
    "jax_enable_x64": True,
    "jax_no_execution": True,
    "jax_no_tracing": True,
    "jax_numpy_dtype_promotion": "strict",
    "jax_numpy_rank_promotion": "raise",
    "jax_transfer_guard": "disallow_explicit",
}


@contextlib.contextmanager
def setting(name, value):
    before = jax.config.values[name]
    jax.config.update(name, value)
    try:
        yield
    finally:
        jax.config.update(name, before)


class Training:
    """A step that has all that a setting could touch, with a check of its results."""

    def __init__(self):
        self.total, self.x, self.steps = fg.Variable(np.float64(0)), fg.constant([[257.0]]), 0

        @fg.function
        def step(x, half, count):
            for _ in fg.range(count):
                self.total.assign_add(2.0**-40 + 1)
            return x @ x + [1.0], fg.sqrt(-x), x / 0, half * 2

        self.step, self.root = step, fg.function(fg.sqrt, jit_compile=True)

    def check(self):
        for _ in range(3):
            results = self.step(self.x, fg.ones([1], fg.bfloat16), np.int64(1))
            self.steps += 1
            np.testing.assert_equal(list(map(float, results)), [66050, np.nan, np.inf, 2])
            assert float(self.total) == self.steps * (2.0**-40 + 1)
            assert np.isnan(self.root(-self.x).numpy()).all()
            assert self.x.numpy().tolist() == [[257]]


@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting_reaches_neither_a_new_function_nor_a_warm_one(engine, name):
    warm = Training()
    warm.check()
    with setting(name, SETTINGS[name]):
        Training().check()
        warm.check()
    warm.check()


def test_a_large_constant_keeps_its_64_bits_whatever_the_limits_on_constants():
    code = """
        steps = np.arange(1000) * 2.0**-40
        f = fg.function(lambda x: x + steps, autograph=False, jit_compile=True)
        print([np.array_equal(f(np.float64(1)), 1 + steps) for _ in range(3)])
    """
    limits = {"JAX_EMBEDDED_CONSTANTS_MAX_BYTES": "8", "JAX_ALLOWED_CONSTANTS_MAX_BYTES": "8"}
    assert printed_by(code, JAX_PLATFORMS="cuda", **limits) == ["[True, True, True]"]


@pytest.mark.parametrize("transform", [jax.jit, jax.grad, jax.checkpoint])
def test_a_call_inside_a_jax_transform_runs_at_once_and_leaves_its_variables_whole(transform):
    training = Training()
    for _ in range(2):
        transform(lambda y: training.check() or y)(1.0)
        training.check()


def test_the_users_own_nan_check_still_works_afterwards():
    def debug():
        root = jax.jit(lambda x: jax.lax.sqrt(x))
        root(1.0)
        Training().check()
        with pytest.raises(FloatingPointError):
            root(-1.0)

    # On a new thread, since JAX's own functions can leave the check off for the one they ran on.
    with setting("jax_debug_nans", True), ThreadPoolExecutor(1) as pool:
        pool.submit(debug).result()


def test_xla_flags_and_platforms_change_nothing():
    code = """
        f = fg.function(lambda x: (fg.math.is_nan(x), fg.maximum(x, 0), x / 41), autograph=False)
        print([y.numpy().tolist() for y in f(fg.constant([np.nan, 41.0]))])
    """
    flags = "--xla_cpu_enable_fast_math=true --xla_cpu_fast_math_honor_nans=false"
    printed = printed_by(code, XLA_FLAGS=flags, JAX_PLATFORMS="cuda")
    assert printed == ["[[True, False], [nan, 41.0], [nan, 1.0]]"]
