import copy
import pickle
from collections.abc import Mapping
from typing import Optional, Union

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same


class Masked(fg.experimental.BatchableExtensionType):
    values: fg.Tensor
    mask: fg.Tensor


class Toy(fg.experimental.ExtensionType):
    name: str
    price: fg.Tensor
    parts: tuple[Masked, ...] = ()
    notes: Mapping[str, int | fg.Tensor] = {}
    shape: Optional[fg.TensorShape] = None  # noqa: UP045
    next: Union["Toy", None] = None


def masked(values=(1.0, 2.0), mask=(True, False)):
    return Masked(values, mask)


def test_fields_are_converted_to_their_declared_types():
    toy = Toy("top", 2.5, [masked()], {"age": 3, "size": [1.0]}, [2, None], Toy("yo-yo", 1))
    assert toy.price.dtype is fg.float32
    assert type(toy.parts) is tuple
    assert toy.notes["age"] == 3
    assert toy.notes["size"].numpy().tolist() == [1.0]
    assert toy.shape == fg.TensorShape([2, None])
    assert toy.next.shape is None
    assert list(fg.experimental.extension_type.as_dict(toy))[:2] == ["name", "price"]
    assert len(fg.nest.flatten(toy)) == 1
    assert len(fg.nest.flatten(toy, expand_composites=True)) == 5


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Toy(1, 2.0), TypeError, "Toy.name must be a str"),
        (lambda: Toy("a", object()), TypeError, "Toy.price must be a Tensor"),
        (lambda: Toy("a", 1, [3]), TypeError, r"Toy.parts\[0\] must be a .*Masked"),
        (lambda: Toy("a"), TypeError, "missing a required argument: 'price'"),
        (lambda: Masked.Spec(1, 2), TypeError, "the spec of a Tensor"),
        (lambda: setattr(masked(), "mask", 1), AttributeError, "Cannot change `mask`"),
        (lambda: delattr(masked(), "mask"), AttributeError, "Cannot change `mask`"),
        (lambda: declare({"x": list[int]}), TypeError, "cannot be a list"),
        (lambda: declare({"Spec": int}), ValueError, "reserved name"),
        (lambda: declare({}, x=3), ValueError, "needs a type annotation"),
        (lambda: declare({"x": int}, __init__=lambda self: None)(), ValueError, "has not set"),
        (lambda: fg.map_fn(lambda x: x, Toy("a", [1.0])), TypeError, "cannot be stacked"),
    ],
)
def test_mistakes_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


def declare(annotations, **members):
    base = fg.experimental.ExtensionType
    return type(base)("Declared", (base,), {"__annotations__": annotations, **members})


def test_own_constructor_and_validation_are_traced_like_other_python():
    settings = {"discount": 0.5}

    class Priced(fg.experimental.ExtensionType):
        price: fg.Tensor

        def __init__(self, price):
            self.price = price * settings["discount"] if price > 10 else price

        def __validate__(self):
            self.price.shape.assert_has_rank(0)

        class Spec:
            dtype = property(lambda self: self.price.dtype)

    make = fg.function(lambda x: Priced(x))
    assert [float(make(fg.constant(x)).price) for x in (4.0, 20.0)] == [4, 10]
    settings["discount"] = 0.25
    assert float(make(fg.constant(20.0)).price) == 5
    assert fg.type_spec_from_value(Priced(1.0)).dtype is fg.float32
    with pytest.raises(ValueError, match="rank 0"):
        Priced(fg.constant([1.0]))


def test_equality_copies_and_pickles():
    toy = Toy("top", [2.5], [masked()], {"age": 3})
    for twin in (copy.deepcopy(toy), pickle.loads(pickle.dumps(toy))):
        assert twin == toy
        assert not (twin != toy)  # noqa: SIM202
    assert toy != Toy("top", [2.0], [masked()], {"age": 3})
    assert toy != Toy("top", [2.5], [masked()], {"age": 4})
    spec = fg.type_spec_from_value(toy)
    assert pickle.loads(pickle.dumps(spec)) == spec


def test_python_fields_are_part_of_a_calls_key_and_tensors_are_not():
    describe = fg.function(lambda toy: toy.price * len(toy.name))
    toys = [Toy("ab", 1.0), Toy("ab", 2.0), Toy("abc", 2.0)]
    assert [float(describe(toy)) for toy in toys] == [2, 4, 6]
    assert describe.experimental_get_tracing_count() == 2


def test_branches_with_unlike_python_fields_are_refused():
    choose = fg.function(lambda c: Toy("a", 1.0) if c else Toy("b", 1.0))
    with pytest.raises(TypeError, match="different type"):
        choose(fg.constant(True))


def test_batch_encoder_decides_what_a_row_is():
    class Encoder(fg.experimental.ExtensionTypeBatchEncoder):
        def encode(self, spec, value, minimum_rank=0):
            return fg.stack([value.low, value.high], -1)

        def decode(self, spec, encoded_value):
            return Interval(encoded_value[..., 0], encoded_value[..., 1])

        def encoding_specs(self, spec):
            return fg.TensorSpec(spec.low.shape + 2)

    class Interval(fg.experimental.BatchableExtensionType):
        low: fg.Tensor
        high: fg.Tensor
        __batch_encoder__ = Encoder()

    def widen(intervals):
        return fg.map_fn(lambda x: Interval(x.low - 1, x.high + 1), intervals)

    for run in (widen, fg.function(widen)):
        result = run(Interval([1.0, 2.0], [3.0, 4.0]))
        assert_same([result.low, result.high], [np.float32([0, 1]), np.float32([4, 5])])


def test_overrides_take_over_public_functions_until_they_are_removed():
    experimental = fg.experimental

    @experimental.dispatch_for_unary_elementwise_apis(Masked)
    def unary(api, x):
        return Masked(api(x.values), x.mask)

    @experimental.dispatch_for_binary_elementwise_apis(fg.Tensor | Masked, Masked)
    def binary(api, x, y):
        return Masked(api(getattr(x, "values", x), y.values), y.mask)

    @experimental.dispatch_for_binary_elementwise_assert_apis(Masked, Masked)
    def assertion(check, x, y):
        check(x.values[x.mask], y.values[y.mask])

    @experimental.dispatch_for_api(fg.reduce_sum)
    def total(input_tensor: Masked, axis=None, keepdims=False):
        kept = fg.where(input_tensor.mask, input_tensor.values, 0)
        return fg.reduce_sum(kept, axis) if fg.reduce_any(input_tensor.mask) else fg.constant(-1.0)

    @experimental.dispatch_for_api(fg.concat, {"values": list[Masked]})
    def concat(values, axis, name=None):
        return fg.nest.map_structure(lambda *x: fg.concat(x, axis), *values, expand_composites=True)

    def program(x):
        fg.debugging.assert_equal(x, masked([1.0, 7.0]))
        y = fg.constant(10.0) * fg.nn.leaky_relu(fg.negative(x), alpha=0.5)
        return fg.reduce_sum(fg.concat([y, fg.maximum(x, y=y)], 0), name="total")

    try:
        assert float(program(masked())) == float(fg.function(program)(masked())) == -5 + 1
        with pytest.raises(fg.errors.InvalidArgumentError):
            program(masked([3.0, 2.0]))
    finally:
        for target in (unary, binary, assertion, total, concat):
            experimental.unregister_dispatch_for(target)
    with pytest.raises(ValueError, match="Masked"):
        fg.negative(masked())
    with pytest.raises(ValueError, match="is no override"):
        experimental.unregister_dispatch_for(unary)


def test_override_must_fit_its_function():
    with pytest.raises(ValueError, match=r"must take \['x', 'y'\]"):
        fg.experimental.dispatch_for_api(fg.add, {"x": Masked})(lambda a, b: a)
    with pytest.raises(ValueError, match="cannot be overridden"):
        fg.experimental.dispatch_for_api(fg.function)


def test_optional_holds_a_structure_or_nothing():
    @fg.function
    def unless_negative(x):
        some = fg.experimental.Optional.from_value({"x": x * 2, "rest": ([1, 2], None, masked())})
        return fg.experimental.Optional.empty(some.element_spec) if x < 0 else some

    or_zero = fg.function(lambda o: o.get_value()["x"] if o.has_value() else 0.0)
    some, none = (unless_negative(fg.constant(x)) for x in (3.0, -3.0))
    assert [float(or_zero(x)) for x in (some, none)] == [6, 0]
    numbers, nothing, held = some.get_value()["rest"]
    assert (numbers.numpy().tolist(), nothing, bool(held == masked())) == ([1, 2], None, True)
    with pytest.raises(fg.errors.InvalidArgumentError, match="has no value"):
        none.get_value()


def test_gradients_pass_through_an_optional():
    x = fg.constant(3.0)
    with fg.GradientTape() as tape:
        tape.watch(x)
        a, b, _ = fg.experimental.Optional.from_value((x, x * x, 1)).get_value()
        y = a * b
    assert float(tape.gradient(y, x)) == 27


def test_an_empty_optional_of_no_type_takes_that_of_a_loops_body():
    Optional = fg.experimental.Optional

    @fg.function
    def last_square(count):
        def body(i, last):
            return i + 1, Optional.from_value({"square": i * i})

        return fg.while_loop(lambda i, _: i < count, body, [0, Optional.empty(None)])[1]

    assert last_square(fg.constant(4)).get_value()["square"] == 9
    assert not last_square(fg.constant(0)).has_value()
