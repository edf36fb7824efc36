"""Calls and reads that go through wrapt's decorators, or through a patched class."""

import contextlib

import pytest
import wrapt

import funcgraph as fg


@wrapt.decorator
def plus_offset(wrapped, instance, args, kwargs):
    return wrapped(*args, **kwargs) + getattr(instance, "offset", 0)


class Layer(fg.Module):
    offset, scale = 10, 2

    @plus_offset
    @plus_offset
    def __call__(self, x):
        return x * self.scale if x > 0 else x

    @plus_offset
    def method(self, x):
        return x * self.scale if x > 0 else x

    @plus_offset
    @classmethod
    def of_class(cls, x):
        return -x if x > 0 else x

    @plus_offset
    @staticmethod
    def static(x):
        return -x if x > 0 else x


def test_a_trace_follows_wrapt_decorators_as_python_does():
    layer, x = Layer(), fg.constant(3)

    def program(x):
        return [
            layer(x),
            layer.method(x),
            Layer.method(layer, x),
            layer.of_class(x),
            layer.static(x),
        ]

    traced = fg.function(program)
    for layer.scale, layer.offset in [(2, 1), (2, 1), (3, 1), (3, 5)]:
        assert list(map(int, traced(x))) == list(map(int, program(x)))
    assert traced.experimental_get_tracing_count() == 3


def test_what_a_wrapt_decorated_function_reads_is_guarded():
    scale = [1]
    traced = fg.function(plus_offset(lambda x: x * scale[0]))
    assert [int(traced(fg.constant(3))) for scale[0] in (1, 1, 2)] == [3, 3, 6]
    assert traced.experimental_get_tracing_count() == 2


@pytest.mark.parametrize("is_patched_in_trace", [False, True])
def test_a_getattribute_that_is_patched_in_later_takes_effect(is_patched_in_trace):
    class Scale(fg.Module):
        pass

    @contextlib.contextmanager
    def doubling(*modules):
        chosen, original = frozenset(modules), Scale.__getattribute__

        def doubled(self, name):
            found = original(self, name)
            return found * 2 if self in chosen and name == "w" else found

        Scale.__getattribute__ = doubled
        yield
        Scale.__getattribute__ = original

    def read(patch):
        with doubling(module) if patch else contextlib.nullcontext():
            return module.w + 0

    module, traced = Scale(), fg.function(read)
    module.w = fg.Variable(3)
    assert int(traced(False)) == 3
    with contextlib.nullcontext() if is_patched_in_trace else doubling(module):
        assert [int(traced(is_patched_in_trace)) for _ in range(4)] == [6] * 4
    assert int(traced(False)) == 3
    assert traced.experimental_get_tracing_count() <= 3
