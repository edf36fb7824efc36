"""The strategy that is current outside every scope."""

import copy

import pytest

import funcgraph as fg


def _where(tf):
    distribute = tf.distribute
    return distribute.has_strategy(), distribute.in_cross_replica_context()


def _program(tf, wrap):
    strategy, weight, seen = tf.distribute.get_strategy(), tf.Variable([1.0, 2.0]), []

    def merge(strategy, step):
        seen.append(_where(tf))
        step = strategy.extended.reduce_to("SUM", step, weight)
        strategy.extended.update(weight, lambda v, by: v.assign_add(by), args=(step,))

    def replica(x, scale):
        context = tf.distribute.get_replica_context()
        seen.append(_where(tf))
        context.merge_call(merge, args=(context.all_reduce("mean", x) * scale,))
        return weight + tf.cast(context.replica_id_in_sync_group, tf.float32)

    @wrap
    def step(x):
        result = strategy.run(replica, args=(x,), kwargs={"scale": 2.0})
        return strategy.reduce("MEAN", result, axis=0), strategy.gather(result, 0)

    with strategy.scope():
        seen.append(_where(tf))
        results = step(tf.constant([3.0, 5.0]))
    return seen, [x.numpy().tolist() for x in results], strategy.num_replicas_in_sync


@pytest.mark.parametrize("traced", [False, True])
def test_the_one_replica_runs_as_in_tensorflow(tf, traced):
    ours, theirs = (_program(x, x.function if traced else lambda f: f) for x in (fg, tf))
    assert ours == theirs


def test_a_trace_follows_the_arguments_of_run():
    args = [1.0]
    double = fg.function(lambda: fg.distribute.get_strategy().run(lambda x: x * 2, args))
    assert double() == 2
    args[0] = 4.0
    assert double() == 8


def test_a_copy_of_the_default_strategy_is_itself():
    assert copy.deepcopy(fg.distribute.get_strategy()) is fg.distribute.get_strategy()
