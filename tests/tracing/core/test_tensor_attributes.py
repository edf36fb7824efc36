"""Attributes on tensors, as Keras sets them, are Python state like any other."""

import pytest

import funcgraph as fg


def tagged(value, **attributes):
    tensor = fg.constant(value)
    vars(tensor).update(attributes)
    return tensor


def masked_sum(x):
    return fg.reduce_sum(x * getattr(x, "mask", 1.0))


@pytest.mark.parametrize("is_nested", [False, True])
def test_argument_has_the_attributes_of_the_tensor_that_was_passed(is_nested):
    inner = fg.function(masked_sum)
    traced = fg.function(lambda x: inner(x)) if is_nested else inner
    masks = [{}, {"mask": fg.constant([1.0, 0.0])}, {"mask": fg.constant([0.0, 1.0])}, {}]
    assert [float(traced(tagged([3.0, 4.0], **mask))) for mask in masks] == [7, 3, 4, 7]
    assert traced.experimental_get_tracing_count() == 2
    assert traced.retrace_reasons[0].startswith("x.mask: undefined -> tensor")


def test_attribute_of_a_captured_tensor_is_guarded():
    x = fg.constant([3.0, 4.0])
    traced = fg.function(lambda: masked_sum(x))
    assert float(traced()) == 7
    x.mask = 2.0
    assert float(traced()) == 14


def test_attributes_set_in_a_call_reach_the_caller():
    @fg.function
    def layer(x):
        x.seen = True
        y = x + 1
        y.logits, y.kind = x * 2, "sum"
        return y

    for value in (1.0, 5.0):
        y = layer(x := fg.constant(value))
        assert (float(y.logits), y.kind, x.seen) == (2 * value, "sum", True)
    assert float(fg.function(lambda x: layer(x).logits)(fg.constant(4.0))) == 8


def test_attributes_within_and_across_branches_and_loops():
    def program(x, n):
        y = x + 1
        y.scale = 1.0
        for _ in fg.range(n):
            z = x * 2
            z.half = x
            if z.half < 10:
                y.scale = y.scale * 2
            x = z + z.half
        return x * y.scale

    traced = fg.function(program)
    for n in map(fg.constant, (0, 4)):
        assert float(traced(fg.constant(1.0), n)) == float(program(fg.constant(1.0), n))


def test_graph_takes_tensors_that_have_no_attributes():
    traced, x = fg.function(masked_sum), fg.constant([3.0, 4.0])
    assert float(traced(x)) == 7
    assert float(traced.get_concrete_function(x)(x)) == 7
    assert traced.experimental_get_tracing_count() == 1


def test_only_a_tensor_with_a_value_has_a_numpy_method():
    assert not fg.function(lambda x: fg.constant(hasattr(x, "numpy")))(fg.constant(1.0))


def test_looking_for_an_attribute_of_an_integer_argument_costs_no_trace():
    step = fg.function(lambda x: x + getattr(x, "extra", 1))
    assert [int(step(fg.constant(n))) for n in range(3)] == [1, 2, 3]
    assert step.experimental_get_tracing_count() == 1


def test_set_shape_leaves_the_op_that_computed_a_tensor():
    @fg.function(input_signature=[fg.TensorSpec([None])])
    def gradient_through_op(x):
        with fg.GradientTape() as tape:
            tape.watch(x)
            chances = fg.nn.softmax(3.0 * x)
            chances.set_shape([2])
            assert (chances.op.type, chances.shape) == ("Softmax", [2])
            logits = chances.op.inputs[0]
        return tape.gradient(logits, x)

    assert gradient_through_op([1.0, 2.0]).numpy().tolist() == [3, 3]
