"""`experimental_enable_numpy_behavior` gives tensors NumPy's operators, methods and indexing."""

import operator

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.executor.core.operators import Operand
from funcgraph.executor.core.tensor import LocalTensor
from support.compare import assert_same

tnp = fg.experimental.numpy
CUBE = np.arange(24.0).reshape(2, 3, 4)


@pytest.fixture(autouse=True)
def numpy_behavior():
    """A program cannot switch it off again, but the other tests need that."""
    before = {owner: dict(vars(owner)) for owner in (Operand, fg.Tensor, LocalTensor, fg.Variable)}
    tnp.experimental_enable_numpy_behavior()
    yield
    tnp.experimental_enable_numpy_behavior(prefer_float32=False)
    for owner, members in before.items():
        for name, member in list(vars(owner).items()):
            if name not in members:
                delattr(owner, name)
            elif member is not members[name]:
                setattr(owner, name, members[name])


def test_operators_promote_as_numpy_does():
    arrays = [np.array([1, 2], kind) for kind in (np.int32, np.uint32, np.float16, np.float32)]
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "ge", "eq", "ne"):
        apply = getattr(operator, name)
        for x in arrays:
            for y in (*arrays, 2, 1.5, np.float64(2)):
                assert_same(apply(fg.constant(x), y), apply(x, y), name)
                assert_same(apply(y, fg.Variable(x)), apply(y, x), name)


def test_traced_operators_and_their_gradients_promote():
    @fg.function
    def slope(x, counts):
        with fg.GradientTape() as tape:
            tape.watch(x)
            y = x @ counts
            y += counts[0] / 2
        return y, tape.gradient(y, x)

    results = slope(fg.constant([1.0, 2.0]), fg.constant([3, 4]))
    assert_same(results, [np.float64(12.5), np.float32([3, 4])])


def test_other_operands_keep_their_meaning():
    assert (fg.constant("a") + "b").numpy() == b"ab"
    assert operator.eq(fg.constant(1), None) is False
    assert (fg.constant(1) + fg.ragged.constant([[1], []])).to_list() == [[2], []]
    assert tnp.divide(fg.constant(128, fg.uint8), 256).numpy() == 0.5


def test_our_own_functions_keep_tensorflows_dtypes():
    tnp.experimental_enable_numpy_behavior(prefer_float32=True)
    x = fg.Variable([0.5], dtype=fg.float16)
    with fg.GradientTape() as tape:
        y = fg.nn.gelu(x, approximate=True) + fg.math.erf(x)
    assert y.dtype == tape.gradient(y, x).dtype == fg.float16


def test_a_trace_follows_the_preferred_float():
    one = fg.function(lambda: tnp.asarray(1.0))
    assert one().dtype == fg.float64
    tnp.experimental_enable_numpy_behavior(prefer_float32=True)
    assert one().dtype == fg.float32


def test_a_function_that_was_traced_before_promotes_too():
    tnp.experimental_enable_numpy_behavior(dtype_conversion_mode="off")
    scaled = fg.function(lambda x: x * np.ones(1))
    assert scaled(fg.constant(1.0)).dtype == fg.float32
    tnp.experimental_enable_numpy_behavior()
    assert scaled(fg.constant(1.0)).dtype == fg.float64


def test_promotion_can_be_left_off():
    tnp.experimental_enable_numpy_behavior(dtype_conversion_mode="off")
    with pytest.raises(fg.errors.InvalidArgumentError):
        fg.constant(1).astype(float) + fg.constant(1)
    with pytest.raises(fg.errors.UnimplementedError, match="weakly typed"):
        tnp.experimental_enable_numpy_behavior(dtype_conversion_mode="all")


def test_tensors_have_the_methods_of_arrays():
    def use(x):
        shaped = [x.T, x.reshape(4, 6), x.reshape((-1,)), x.transpose(1, 0, 2), x.flatten("F")]
        return [*shaped, x.ravel(), x.astype(int), x.clip(2, 5), x.max(1), x.min(), x.mean(0)]

    x = fg.constant(CUBE)
    assert_same(use(x), use(CUBE))
    assert_same(fg.function(use)(x), use(CUBE))
    assert (x.size, x.tolist(), round(x[0, 0, 3] / 2).numpy()) == (24, CUBE.tolist(), 2)


def subscripts(x, rows, mask):
    return [
        *(x[1, None, 1:, ...], x[[1, 0, -1]], x[rows], x[:, rows, rows], x[rows, :, rows]),
        *(x[1, :, [0, 3]], x[..., rows[:, None], [0, -1, 2]], x[:, rows, ..., rows], x[[]]),
        *(x[mask], x[mask, 1:3], x[:, (True, False, True)], x[None, mask, 2], x[x > 20]),
        *(x[True], x[0, False], x[rows[0], rows], x[::-1, None, rows]),
    ]


def test_arrays_and_masks_index_as_in_numpy():
    arrays = CUBE, np.array([1, -2], np.int32), np.array([[1, 0, 1], [0, 0, 1]], bool)
    expected, tensors = subscripts(*arrays), list(map(fg.constant, arrays))
    assert_same(subscripts(*tensors), expected)
    assert_same(subscripts(fg.Variable(CUBE), *arrays[1:]), expected)
    hidden = [fg.TensorSpec([None] * x.ndim, x.dtype) for x in tensors]
    assert_same(fg.function(subscripts, hidden, jit_compile=False)(*tensors), expected)


def test_an_element_that_is_picked_twice_gets_both_gradients():
    x = fg.Variable([1.0, 2.0, 3.0])
    with fg.GradientTape() as tape:
        picked = x[[0, 0, -1]]
    assert tape.gradient(picked, x).numpy().tolist() == [2, 0, 1]


def test_bad_indices_are_refused():
    x = fg.constant([1, 2, 3])
    for key in ([0.5], [True, False], ([0], [0])):
        with pytest.raises(IndexError):
            x[key]
    for key in ([3], [-4]):
        with pytest.raises(fg.errors.InvalidArgumentError):
            x[key]
