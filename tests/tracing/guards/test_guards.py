"""No Python value goes silently stale, and every retrace has a reason."""

import dataclasses
import gc
import types
import warnings
import weakref
from unittest import mock

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.tracing.function.trace_cache import MAX_TRACES
from funcgraph.tracing.guards import checks
from support.errors import here

RATE = 2
CALLS = 0


def count(function):
    return function.experimental_get_tracing_count()


def reasons(function):
    return [reason.partition(" (called at")[0] for reason in function.retrace_reasons]


def scaled(x):
    return x * RATE


class Layer:
    bias = 0

    def __init__(self, rate):
        self.rate = rate

    @property
    def doubled(self):
        return self.rate * 2

    def __call__(self, x):
        return x * self.rate + self.bias

    @fg.function
    def apply(self, x):
        return self(x)


@pytest.mark.parametrize("autograph", [True, False])
def test_global_read_by_a_callee_is_guarded(monkeypatch, autograph):
    table = {"step": scaled}
    function = fg.function(lambda x: table["step"](x), autograph=autograph)
    assert function(np.int32(5)).numpy() == 10
    monkeypatch.setitem(globals(), "RATE", 3)
    assert function(np.int32(5)).numpy() == 15
    assert reasons(function) == ["RATE: 2 -> 3"]


def test_code_without_source_is_guarded():
    namespace = {"rate": 2}
    exec("def helper(x): return x * rate\ndef main(x): return helper(x)", namespace)
    function = fg.function(namespace["main"])
    assert function(5).numpy() == 10
    namespace["rate"] = 3
    assert function(5).numpy() == 15
    exec("def helper(x): return -x", namespace)
    assert function(5).numpy() == -5


def test_each_value_of_a_closure_cell_keeps_its_trace():
    function = fg.function(lambda: mode.upper())
    for mode in ("train", "test", "".join(["tr", "ain"]), "test"):
        assert function().numpy().decode() == mode.upper()
    assert reasons(function) == ["mode: 'train' -> 'test'"]


def test_changed_attribute_is_named_with_the_line_of_the_call():
    layer, x = Layer(0.1), fg.constant(100.0)
    assert layer.apply(x).numpy() == pytest.approx(10)
    layer.rate = 0.01
    assert layer.apply(x).numpy() == pytest.approx(1)
    (reason,) = layer.apply.retrace_reasons
    assert reason.startswith(f"self.rate: 0.1 -> 0.01 (called at {here(-2)}")
    layer.bias = 5
    assert layer.apply(x).numpy() == pytest.approx(6)


@dataclasses.dataclass(slots=True)
class Slotted:
    rate: int


def through_a_local(holder):
    return lambda: sum(part.rate for part in [holder])


@pytest.mark.parametrize(
    "make",
    [
        lambda holder: lambda: holder.rate,
        lambda holder: lambda boxes={"a": [holder]}: boxes["a"][0].rate,
        lambda holder: (lambda model: lambda: model.inner.rate)(
            types.SimpleNamespace(inner=holder)
        ),
        lambda holder: lambda name="rate": getattr(holder, name),
        through_a_local,
    ],
)
@pytest.mark.parametrize("kind", [Layer, lambda rate: types.SimpleNamespace(rate=rate), Slotted])
def test_attribute_is_guarded_however_its_object_is_reached(make, kind):
    holder = kind(2)
    body = make(holder)
    function = fg.function(lambda: body())
    assert function().numpy() == 2
    holder.rate = 3
    assert function().numpy() == 3


def test_attributes_of_arguments_and_behind_properties_are_guarded():
    function, layer = fg.function(lambda layer: layer.doubled), Layer(2)
    assert function(layer).numpy() == 4
    layer.rate = 3
    assert function(layer).numpy() == 6


def test_replaced_variable_array_list_or_object_is_noticed():
    function = fg.function(lambda: fg.reduce_sum(held(1) if callable(held) else held))
    makers = [fg.Variable, np.int32, lambda n: np.array([n]), lambda n: [n], Layer]
    for number, make in enumerate(makers):
        for value in (number * 2, number * 2 + 1):
            held = make(value)
            with warnings.catch_warnings(action="ignore"):
                assert function().numpy() == value


def test_another_tensor_of_the_same_spec_is_fed_without_a_trace(engine):
    layer = Layer(fg.constant(2.0))
    outer = fg.function(lambda x: layer.apply(x) + 1)
    first = outer.get_concrete_function(fg.constant(1.0))
    for rate in (3.0, 4.0):
        layer.rate = fg.constant(rate)
        with fg.GradientTape() as tape:
            tape.watch(layer.rate)
            y = outer(fg.constant(10.0))
        assert (y.numpy(), tape.gradient(y, layer.rate).numpy()) == (10 * rate + 1, 10)
    assert (count(outer), count(layer.apply)) == (1, 1)
    assert first(fg.constant(10.0)).numpy() == 21
    layer.rate = fg.constant([1.0, 2.0])
    assert outer(fg.constant(10.0)).numpy().tolist() == [11, 21]
    assert reasons(outer) == ["layer.rate: tensor float32[] -> tensor float32[2]"]


def test_small_integer_tensor_is_fed_once_it_has_been_seen_to_change():
    function = fg.function(lambda: step * 2)
    for value in range(5):
        step = fg.constant(value)
        assert function().numpy() == value * 2
    assert count(function) == 2


def test_tensor_with_two_names_or_read_by_python_is_not_fed():
    a = b = c = fg.constant(1.0)
    c = fg.constant(1.0)
    function = fg.function(lambda: a * 10 + b + c * c.numpy().item() * 100)
    assert function().numpy() == 111
    a = fg.constant(2.0)
    assert function().numpy() == 121
    c = fg.constant(2.0)
    assert function().numpy() == 421


def test_caller_inherits_the_guards_of_a_trace_that_it_reuses():
    layer, x = Layer(2), fg.constant(5)
    layer.apply(x)
    outer = fg.function(lambda x: layer.apply(x) + 1)
    assert outer(x).numpy() == 11
    layer.rate = 3
    assert outer(x).numpy() == 16


def test_what_the_trace_writes_and_what_containers_hold_are_not_guarded():
    log, cell, box = [], 0, types.SimpleNamespace(traces=0)

    @fg.function
    def noisy(x):
        global CALLS
        nonlocal cell
        CALLS, cell = CALLS + 1, cell + 1
        box.traces += 1
        log.append(len(log))
        return x

    for size in (1, 2, 1, 2):
        noisy(fg.zeros([size]))
    assert (count(noisy), cell, box.traces, log) == (2, 2, 2, [0, 1])


def test_copying_an_attribute_to_other_objects_leaves_it_guarded():
    class Stack(Layer):
        def __call__(self, x):
            for layer in self.layers:
                layer.rate = self.rate
                x = layer(x)
            return x

    stack = Stack(2)
    stack.layers = [Layer(0), Layer(0)]
    assert stack.apply(np.int32(1)).numpy() == 4
    stack.rate = 3
    assert stack.apply(np.int32(1)).numpy() == 9


def test_global_read_by_a_constructor_is_guarded(monkeypatch):
    class Options:
        def __init__(self):
            self.rate = RATE

    function = fg.function(lambda: Options().rate)
    assert function().numpy() == 2
    monkeypatch.setitem(globals(), "RATE", 3)
    assert function().numpy() == 3


def test_objects_that_last_only_for_the_trace_cause_no_retrace():
    class Step:
        def __init__(self):
            self.options = Slotted(2)

        def run(self, x):
            return x * self.options.rate

    function = fg.function(lambda x: Step().run(x))
    assert [function(np.int32(x)).numpy() for x in (1, 2, 3)] == [2, 4, 6]
    assert count(function) == 1


def test_guards_keep_no_instance_alive():
    class Model:
        def __init__(self):
            self.options = types.SimpleNamespace(rate=2, owner=self)
            self.layers = [Layer(3)]
            self.layers[0].owner = self
            self.finish = lambda x: x * self.options.rate

        @fg.function
        def apply(self, x):
            for layer in self.layers:
                x = layer(x)
            return self.finish(x)

    model = Model()
    assert model.apply(fg.constant(1)).numpy() == 6
    watched = weakref.ref(model)
    del model
    gc.collect()
    assert watched() is None


def test_guards_are_written_at_their_first_check_and_expect_what_the_trace_read(monkeypatch):
    monkeypatch.setattr(checks, "GuardWriter", writer := mock.Mock(wraps=checks.GuardWriter))
    layer, one = Layer(2), fg.constant(1)
    function = fg.function(lambda x: x * layer.rate)
    assert (function(one).numpy(), writer.call_count) == (2, 0)
    layer.rate = 3
    assert [function(one).numpy() for _ in range(4)] == [3] * 4
    assert (count(function), writer.call_count) == (2, 2)


def test_reasons_name_what_differs_from_the_closest_trace():
    function = fg.function(lambda x, options: x)
    function(fg.zeros([8, 3]), {"k": 1})
    function(fg.zeros([9, 3]), {"k": 1})
    function(fg.zeros([8, 3], fg.int32), {"k": 1})
    function(fg.zeros([9, 3]), {"k": 2})
    function(fg.zeros([9, 3]), {"k": 2, "more": None})
    assert reasons(function) == [
        "x: shape [8,3] -> [9,3]",
        "x: dtype float32 -> int32",
        "options['k']: 1 -> 2",
        "options['more']: absent -> None",
    ]


def test_frequent_retracing_warns_once_with_the_reason_and_the_fix():
    function = fg.function(lambda x: x)
    with pytest.warns(UserWarning, match=r"(?s)x: shape \[4\] -> \[5\].*input_signature") as caught:
        for size in range(20):
            function(fg.zeros([size]))
    assert [f"{warning.filename}:{warning.lineno}" for warning in caught] == [here(-1)]


def test_occasional_retracing_does_not_warn():
    function = fg.function(lambda x: x)
    with warnings.catch_warnings(action="error"):
        for size in range(60):
            function(fg.zeros([size // 5]))


@pytest.mark.filterwarnings("ignore:.*traced again")
def test_cache_drops_the_traces_that_were_used_least_recently():
    function = fg.function(lambda n: n)
    dropped = weakref.ref(function.get_concrete_function(-1))
    for n in range(MAX_TRACES + 10):
        function(0), function(n)
    gc.collect()
    assert dropped() is None
    assert count(function) == MAX_TRACES + 11 == len(function.retrace_reasons) + 1
