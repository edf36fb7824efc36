"""A graph of a few ufuncs on small arrays skips XLA, and gives XLA's bits."""

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.ops.core.ufuncs import UFUNCS

UNARY = ["Abs", "Neg", "Sqrt", "Square", "LogicalNot"]
FLOATS = [0.0, -0.0, 1.5, -3.25, 0.1, 60000.0, np.inf, -np.inf, np.nan]
INTEGERS = [1, -1, 7, 127, -128, 100]


def where_it_runs(function, *arguments):
    with fg.profile() as profile:
        function(*arguments)
    return "xla" if " xla " in profile.summary(None) else "host"


def ops_for(dtype):
    logical = {name for name in UFUNCS if name.startswith("Logical")}
    if dtype == "bool":
        return sorted(logical)
    return sorted(set(UFUNCS) - logical - ({"Sqrt"} if dtype.startswith("int") else set()))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int64", "bool"])
def test_each_ufunc_gives_what_xla_does(dtype):
    row = np.array({"f": FLOATS, "i": INTEGERS, "b": [0, 1]}[dtype[0]]).astype(dtype)
    x, y = fg.constant(row), fg.constant(row[:, None])

    def apply(name, x, y):
        return getattr(fg.raw_ops, name)(*[x, y][: 1 if name in UNARY else 2])

    names = ops_for(dtype)
    compiled = fg.function(lambda: [apply(name, x, y) for name in names], jit_compile=True)()
    for name, expected in zip(names, compiled, strict=True):
        found, expected = fg.function(apply)(name, x, y).numpy(), expected.numpy()
        np.testing.assert_array_equal(found, expected, name, strict=True)
        is_number = found == found
        assert found[is_number].tobytes() == expected[is_number].tobytes(), name


@pytest.mark.parametrize(
    ("program", "size", "options", "expected"),
    [
        (lambda x: x * 2 + 1, 4, {}, "host"),
        (lambda x: x * 2 + 1, 4, {"jit_compile": True}, "xla"),
        (lambda x: x * 2 + 1, 10_000, {}, "xla"),
        (lambda x: sum(x * n for n in range(2, 20)), 4, {}, "xla"),
        (fg.tanh, 4, {}, "xla"),
    ],
)
def test_only_little_exact_work_skips_xla(program, size, options, expected):
    assert where_it_runs(fg.function(program, **options), fg.ones([size])) == expected


def test_repeated_calls_take_scalars_and_results_of_xla_and_never_warn():
    traced = fg.function(lambda x, y: (x / y + 1, y, fg.constant(5)))
    zero = fg.function(lambda x: x - x, jit_compile=True)(fg.constant(1.0))
    for _ in range(4):
        assert [x.numpy() for x in traced(fg.constant(1.0), zero)] == [np.inf, 0, 5]
