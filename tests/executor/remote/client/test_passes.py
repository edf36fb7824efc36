"""Passes run on the client, and workers run what comes out."""

import collections
import json

import numpy as np
import pytest

import funcgraph as fg
from support.errors import fails, here
from support.workers import server_def, task

T1, T2 = task(1), task(2)


@pytest.fixture
def cluster(shared_workers):
    with fg.EagerContext() as context:
        context.set_server_def(server_def(*shared_workers))
        yield context


def on(device, make, *arguments):
    with fg.device(device):
        return make(*arguments)


def spans(path):
    """How often each span occurs on the client, and on all workers together."""
    events = json.loads(path.read_text())["traceEvents"]
    tasks = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    counts = {True: collections.Counter(), False: collections.Counter()}
    for event in events:
        counts[tasks.get(event.get("pid")) == "client"][event["name"]] += 1
    return counts[True], counts[False]


@pytest.mark.parametrize("second", [T1, T2], ids=["whole", "in parts"])
def test_passes_run_once_on_the_client_and_never_on_a_worker(cluster, tmp_path, engine, second):
    @fg.function(jit_compile=True)
    def relay(x):
        return on(second, fg.negative, x + x)

    with fg.profile(tmp_path / "profile.json"):
        assert [on(T1, relay, fg.constant(2.0)).numpy() for _ in range(2)] == [-4, -4]
    client, workers = spans(tmp_path / "profile.json")
    assert [client[f"pass {name}"] for name in fg.passes.names()] == [1] * len(fg.passes.names())
    assert sum(n for name, n in workers.items() if name.startswith("compile")) == len({T1, second})
    assert [name for name in workers if name.startswith("pass")] == []


def test_pass_that_is_turned_off_is_off_on_workers(cluster, tmp_path):
    twice = fg.function(lambda x: fg.exp(x) + fg.exp(x), jit_compile=False)

    def exponentials():
        with fg.profile(tmp_path / "profile.json"):
            assert on(T1, twice, fg.constant(0.0)).numpy() == 2
        return spans(tmp_path / "profile.json")[1]["Exp"]

    assert exponentials() == 1
    with fg.passes.disabled("merge_common"):
        assert exponentials() == 2
    fg.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        assert exponentials() == 2
    finally:
        fg.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
    assert exponentials() == 1


def test_pass_that_only_the_client_has_reaches_bodies_on_workers(cluster):
    def multiply(graph):
        def rule(editor, node):
            return editor.add("Mul", *node.inputs) if node.op.name == "AddV2" else None

        return fg.passes.rewrite(graph, rule)

    double = fg.function(lambda x: fg.cond(x > 0, lambda: x + x, lambda: x))
    assert on(T1, double, fg.constant(3)).numpy() == 6
    fg.passes.register(multiply)
    try:
        assert on(T1, double, fg.constant(3)).numpy() == 9
        with fg.passes.disabled("bodies"):
            assert on(T1, double, fg.constant(4)).numpy() == 16
    finally:
        fg.passes.unregister("multiply")
    assert on(T1, double, fg.constant(3)).numpy() == 6


def test_inlined_op_that_is_bound_to_fail_does_so_only_if_it_is_reached(cluster):
    square = fg.function(lambda x: fg.matmul(x, x), input_signature=[fg.TensorSpec(None)])
    line = here(-1)
    choose = fg.function(lambda go, x: fg.cond(go, lambda: fg.reduce_sum(square(x)), lambda: 7.0))
    assert on(T1, choose, fg.constant(False), fg.ones([2, 3])).numpy() == 7
    with fails(cluster, fg.errors.InvalidArgumentError, "inner sizes") as caught:
        on(T1, choose, fg.constant(True), fg.ones([2, 3])).numpy()
    assert line in caught.value.message


def test_inlined_copies_of_a_seeded_op_carry_on_one_sequence(cluster, tf):
    def draws(tf, count):
        draw = tf.function(lambda: tf.random.uniform([2], seed=3))
        tf.random.set_seed(5)
        return draw, [draw().numpy() for _ in range(count)]

    expected = draws(tf, 3)[1]
    tf.random.set_seed(None)
    draw, first = on(T1, draws, fg, 1)
    rest = [x.numpy() for x in on(T1, fg.function(lambda: [draw(), draw()]))]
    fg.random.set_seed(None)
    np.testing.assert_array_equal([*first, *rest], expected)


def test_callees_that_share_a_name_stay_apart(cluster):
    def named_f(op):
        trace = fg.create_function("f")
        x = trace.add_parameter(fg.int32, [])
        return trace.finalize(trace.execute(op, [x, x]))

    add, multiply = named_f("AddV2"), named_f("Mul")
    both = fg.function(lambda x: add(x) + multiply(x))
    with fg.passes.disabled("inline"):
        assert [y.numpy() for y in on(T1, both, fg.constant(3))] == [6, 9]
