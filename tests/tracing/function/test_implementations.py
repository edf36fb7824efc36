"""Functions that are marked as equal implementations of one computation."""

import uuid

import pytest

import funcgraph as fg

pytestmark = pytest.mark.filterwarnings("ignore:.*traced again")


def doubled(x):
    label = f"double_{uuid.uuid4()}"
    hints = {"api_implements": label, "api_preferred_device": "CPU"}
    function = fg.function(lambda x: x * 2, experimental_attributes=hints)
    concrete = function.get_concrete_function(x)
    concrete.add_to_graph()
    concrete.add_gradient_functions_to_graph()
    return function(x)


def test_a_uuid_that_labels_a_function_causes_no_retrace_even_in_a_loop():
    @fg.function
    def outer(x, count):
        for _ in fg.range(count):
            x = doubled(x)
        return doubled(x)

    assert [outer(fg.constant(1), fg.constant(n)).numpy() for n in range(3)] == [2, 4, 8]
    assert outer.experimental_get_tracing_count() == 1


def test_any_other_uuid_is_drawn_for_each_call():
    def draw(x):
        return str(uuid.uuid4()), doubled(x)

    traced = fg.function(draw)
    assert len({traced(fg.constant(1))[0].numpy() for _ in range(3)}) == 3
    with pytest.raises(fg.errors.OperatorNotAllowedInGraphError, match="random numbers"):
        fg.function(lambda x: draw(x)[0] if x > 0 else "")(fg.constant(1))


def test_attributes_that_are_more_than_hints_are_refused():
    with pytest.raises(fg.errors.UnimplementedError, match="_disable_acd"):
        fg.function(abs, experimental_attributes={"_disable_acd": True})
