"""Gradients in TensorFlow's form, for op types that have none."""

import pytest

import funcgraph as fg
from funcgraph.graph import registry


@pytest.fixture
def scale(request, monkeypatch):
    """A new op with no gradient, and its name."""
    monkeypatch.setattr(registry, "_OP_TYPES", dict(registry.op_types()))

    name = request.node.name.title().replace("_", "")

    @fg.register_op(name, inputs={"x": "T"}, outputs={"y": "T"}, T=[fg.float32])
    class Scale:
        by: float = 1.0

        def shape(self, x):
            return x

        def kernel(self, xp, x):
            return x * x * self.by

    def gradient(x):
        with fg.GradientTape() as tape:
            tape.watch(x)
            y = getattr(fg.raw_ops, name)(x=x, by=5.0)
        return tape.gradient(y, x)

    return name, gradient


def test_a_registered_rule_serves_eagerly_and_traced(scale):
    name, gradient = scale
    with pytest.raises(LookupError):
        gradient(fg.constant(3.0))
    fg.RegisterGradient(name)(lambda op, dy: dy * 2 * op.inputs[0] * op.get_attr("by"))
    assert gradient(fg.constant(3.0)) == fg.function(gradient)(fg.constant(3.0)) == 30


def test_no_gradient_gives_none(scale):
    name, gradient = scale
    fg.no_gradient(name)
    assert gradient(fg.constant(3.0)) is None


def test_a_rule_is_never_replaced():
    with pytest.raises(KeyError, match="custom_gradient"):
        fg.RegisterGradient("Relu")(lambda op, dy: dy)
