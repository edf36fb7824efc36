"""Moving averages and the coordinator of threads."""

import threading

import pytest

import funcgraph as fg
from support.compare import assert_same


def averages(tf, decorate):
    count = tf.Variable(0)
    variables = [tf.Variable([1.0, 2.0], name="a"), tf.Variable(3.0, dtype=tf.float64)]
    plain = tf.train.ExponentialMovingAverage(0.9)
    capped = tf.train.ExponentialMovingAverage(0.3, count, name="capped")

    @decorate
    def step(variable):
        variable.assign(variable * 2)
        count.assign_add(1)
        plain.apply(variables)
        capped.apply(variables)

    for _ in range(4):
        step(variables[0])
    return [ema.average(x) for ema in (plain, capped) for x in variables]


@pytest.mark.parametrize("decorate", [lambda f: f, fg.function], ids=["eager", "traced"])
def test_moving_averages_are_tensorflows(tf, decorate):
    ours = averages(fg, decorate)
    assert_same(ours, averages(tf, lambda f: f))
    assert (ours[0].name, ours[0].trainable) == ("a/ExponentialMovingAverage:0", False)


def test_a_trace_finds_the_average_of_the_variable_that_it_is_given():
    ema, a, b = fg.train.ExponentialMovingAverage(0.5), fg.Variable(1.0), fg.Variable(2.0)
    read = fg.function(lambda x: -1.0 if ema.average(x) is None else ema.average(x) + 0)
    assert read(a).numpy() == -1
    ema.apply([a, b])
    assert [read(x).numpy() for x in (a, b, a)] == [1, 2, 1]
    for wrong in (fg.constant(1.0), fg.Variable(1)):
        with pytest.raises(TypeError, match="float variables"):
            ema.apply([wrong])


@pytest.mark.parametrize("error", [KeyError("first"), fg.errors.OutOfRangeError(None, None, "end")])
def test_one_threads_error_stops_all_and_reaches_join_unless_it_is_a_clean_stop(error):
    coordinator = fg.train.Coordinator()

    def fail():
        with coordinator.stop_on_exception():
            raise error

    threads = [threading.Thread(target=work) for work in (coordinator.wait_for_stop, fail)]
    coordinator.register_thread(threads[0])
    for thread in threads:
        thread.start()
    if isinstance(error, KeyError):
        with pytest.raises(KeyError, match="first"):
            coordinator.join(threads[1:])
    else:
        coordinator.join(threads[1:])
    assert coordinator.joined
    assert not any(thread.is_alive() for thread in threads)
    coordinator.clear_stop()
    assert not coordinator.should_stop()


def test_join_names_the_threads_that_outlive_the_grace_period():
    coordinator, release = fg.train.Coordinator(), threading.Event()
    thread = threading.Thread(target=release.wait, name="stubborn", daemon=True)
    thread.start()
    coordinator.request_stop()
    coordinator.join([thread], 0, ignore_live_threads=True)
    with pytest.raises(RuntimeError, match="stubborn"):
        coordinator.join([thread], 0)
    release.set()


def test_average_cannot_start_under_a_tensor_condition():
    v, averages = fg.Variable(1.0), fg.train.ExponentialMovingAverage(0.5)

    @fg.function
    def sometimes(is_due):
        if is_due:
            averages.apply([v])

    with pytest.raises(TypeError, match=r"Call apply\(\) once before"):
        sometimes(fg.constant(False))
    averages.apply([v])
    v.assign(3.0)
    sometimes(fg.constant(True))
    assert float(averages.average(v)) == 2
