"""Objects with `__tf_tensor__`."""

import pytest

import funcgraph as fg


class Weight:
    def __init__(self, value):
        self.value = value

    def __tf_tensor__(self, dtype=None, name=None):
        return fg.convert_to_tensor(self.value, dtype)

    def __array__(self, dtype=None, copy=None):
        raise AssertionError("A gradient cannot pass through NumPy.")


def slope(function, weight):
    with fg.GradientTape() as tape:
        tape.watch(weight)
        y = function(weight)
    return tape.gradient(y, weight)


SIX = {
    "op": fg.square,
    "after a number": lambda p: fg.add(1, p) * fg.subtract(p, 1),
    "raw": lambda p: fg.raw_ops.Mul(x=6, y=p),
    "operators": lambda p: fg.constant(6.0, fg.float64) * p - fg.zeros([], fg.float64) / p,
    "in lists": lambda p: fg.reduce_sum([[1, p], [p, p]]) + fg.add_n([p, p]) + fg.stack([0, p])[1],
    "einsum": lambda p: fg.einsum(",->", 6, p),
    "call": fg.function(lambda p: p.value * fg.identity(p)),
    "signature": fg.function(lambda x: x * x, input_signature=[fg.TensorSpec([], fg.float64)]),
    "custom": fg.custom_gradient(lambda x: (x, lambda upstream: 6 * upstream)),
    "py_function": lambda p: fg.py_function(fg.square, [p], fg.float64),
}


@pytest.mark.parametrize("function", SIX.values(), ids=SIX)
@pytest.mark.parametrize("make", [fg.Variable, fg.constant])
def test_gradient_reaches_what_it_wraps(function, make):
    weight = Weight(make(3.0, dtype=fg.float64))
    for f in (slope, fg.function(slope, jit_compile=False)):
        assert f(function, weight).numpy() == 6


def test_trace_follows_what_an_argument_wraps():
    weight, double = Weight(fg.Variable(1.0)), fg.function(lambda p: fg.multiply(p, 2))
    assert double(weight).numpy() == 2
    weight.value.assign(2.0)
    assert double(weight).numpy() == 4
    weight.value = fg.constant(5.0)
    assert double(weight).numpy() == 10


def test_it_may_be_an_index():
    x = fg.constant([4, 5, 6])
    assert x[Weight(1)].numpy() == 5
    assert x[Weight(1) :].numpy().tolist() == x[Weight([False, True, True])].numpy().tolist()


def test_computed_value_is_refused_as_a_source():
    class Positive(Weight):
        def __tf_tensor__(self, dtype=None, name=None):
            return fg.exp(self.value)

    with pytest.raises(ValueError, match="computes a new tensor"):
        slope(fg.square, Positive(fg.Variable(0.0)))


def test_the_tensors_in_a_list_are_cast_to_the_dtype_that_is_asked_for():
    packed = fg.convert_to_tensor([[fg.constant(1), 2.5]], fg.float32)
    assert packed.numpy().tolist() == [[1.0, 2.5]]
    assert fg.reshape(packed, [fg.constant(2.0), 1]).shape == [2, 1]


def test_a_trace_is_guarded_on_just_what_the_conversion_reads():
    class Scaled:
        scale, is_on = 2.0, False

        def __tf_tensor__(self, dtype=None, name=None):
            return fg.constant(self.scale if self.is_on else 1.0)

    value = Scaled()
    doubled = fg.function(lambda: fg.add(value, value))
    assert doubled() == 2
    value.scale = 3.0
    assert doubled() == 2
    assert doubled.experimental_get_tracing_count() == 1
    value.is_on = True
    assert doubled() == 6
