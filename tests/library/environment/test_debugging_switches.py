import numpy as np
import pytest

import funcgraph as fg

debugging = fg.debugging


@pytest.fixture
def checking():
    yield debugging.enable_check_numerics
    debugging.disable_check_numerics()


def log_in_a_loop(x):
    for _ in fg.range(2):
        x = fg.math.log(x)
    return fg.where(fg.math.is_nan(x), 0.0, x)


def test_check_numerics_names_the_op_and_line_eagerly_and_in_old_traces(checking):
    bad, good = fg.constant(0.5), fg.constant(np.exp(np.e), fg.float32)
    calls = [log_in_a_loop, fg.function(log_in_a_loop)]
    assert [float(call(bad)) for call in calls] == [0, 0]
    checking()
    checking()
    for call in calls:
        assert float(call(good)) == pytest.approx(1)
        with pytest.raises(
            fg.errors.InvalidArgumentError, match=r"(?s)NaN.* of Log.*log_in_a_loop"
        ):
            call(bad)
    debugging.disable_check_numerics()
    assert [float(call(bad)) for call in calls] == [0, 0]


def test_check_numerics_covers_gradients_and_lets_an_infinite_constant_be(checking):
    checking()
    assert float(fg.reduce_max(fg.reshape([-np.inf, 1.0], [2, 1]))) == 1
    x = fg.Variable(0.0)
    with fg.GradientTape() as tape:
        y = fg.sqrt(x)
    with pytest.raises(fg.errors.InvalidArgumentError, match="Infinity"):
        tape.gradient(y, x)


def test_device_placement_is_logged_while_it_is_on(caplog):
    x = fg.constant(1.0)
    for is_on in (False, True, False):
        debugging.set_log_device_placement(is_on)
        assert debugging.get_log_device_placement() is is_on
        x + x
    assert caplog.messages == [f"Executing op AddV2 in device {x.device}"]


def test_traceback_filtering_is_read_back():
    debugging.disable_traceback_filtering()
    assert not debugging.is_traceback_filtering_enabled()
    debugging.enable_traceback_filtering()
    assert debugging.is_traceback_filtering_enabled()
