import signal
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import funcgraph as fg

D = fg.data.Dataset
PATIENCE = 20
NUMBER = fg.TensorSpec([], fg.int64)


def workers():
    return {thread for thread in threading.enumerate() if thread.name == "funcgraph.data"}


def test_prefetch_reads_on_while_the_consumer_does_nothing_but_only_so_far():
    reached = [threading.Event() for _ in range(9)]

    def produce():
        for number, event in enumerate(reached):
            event.set()
            yield number

    iterator = D.from_generator(produce, output_signature=NUMBER).prefetch(3).as_numpy_iterator()
    assert next(iterator) == 0
    assert reached[3].wait(PATIENCE)
    assert not reached[4].is_set()
    assert list(iterator) == list(range(1, 9))


def meeting(count):
    """The identity, which returns only once so many calls are under way, the first one last."""
    barrier = threading.Barrier(count, timeout=PATIENCE)

    def meet(x):
        barrier.wait()
        return x

    return lambda x: fg.numpy_function(meet, [x], fg.int64)


def test_a_parallel_map_has_its_calls_under_way_together_and_keeps_their_order():
    assert list(D.range(12).map(meeting(3), 3).as_numpy_iterator()) == list(range(12))


def test_a_parallel_interleave_reads_its_datasets_together():
    meet = meeting(3)
    dataset = D.range(3).interleave(lambda n: D.from_tensors(n).repeat(2).map(meet), 3, 1, 3)
    assert list(dataset.as_numpy_iterator()) == [0, 1, 2, 0, 1, 2]


def test_seeded_draws_in_a_parallel_map_are_reproducible():
    def draws(calls):
        dataset = D.range(50).map(lambda _: fg.random.uniform([], seed=1), calls)
        return list(dataset.as_numpy_iterator())

    assert draws(4) == draws(None)


@pytest.mark.parametrize("fails", [False, True])
def test_a_dropped_iterator_ends_its_threads(fails):
    before = workers()
    never = D.counter().filter(lambda x: x < 3).prefetch(9)
    numbers = D.range(2).interleave(lambda _: never, 2, 1, 2).map(lambda x: 1 // (x + 1 - fails), 2)
    iterator = iter(numbers.prefetch(1))
    try:
        next(iterator)
    except fg.errors.InvalidArgumentError:
        assert fails
    started = workers() - before
    del iterator
    for thread in started:
        thread.join(PATIENCE)
    assert started
    assert not workers() & started


def test_errors_name_the_users_line():
    def divide(x):
        return 6 // x

    def produce():
        yield 1
        raise KeyError("gone")

    generated = D.from_generator(produce, output_signature=NUMBER)
    for dataset, error, where in [
        (D.range(2).map(divide, 2), fg.errors.InvalidArgumentError, "in divide"),
        (generated, fg.errors.UnknownError, "KeyError: 'gone'\n.*in produce"),
        (D.range(3).map(fg.range).batch(3), fg.errors.InvalidArgumentError, "in test_errors_name"),
    ]:
        for consume in (list, fg.function(lambda data: data.reduce(0, lambda n, _: n + 1))):
            with pytest.raises(error, match=where):
                consume(dataset.prefetch(1))


def test_memory_does_not_grow_with_the_data(tmp_path):
    (tmp_path / "lines").write_bytes((b"x" * 9999 + b"\n") * 1000)
    lines = fg.data.TextLineDataset(tmp_path / "lines").repeat().shuffle(8).batch(4).prefetch(2)
    iterator = lines.as_numpy_iterator()
    tracemalloc.start()
    try:
        for _ in range(600):
            next(iterator)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


WAITS = """
import signal, threading
import funcgraph as fg

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.

def produce():
    yield 0
    asked.wait()
    print("waiting", flush=True)
    threading.Event().wait()

fg.data.Dataset.range(1)
import funcgraph.library.data.stages.parallel as parallel
parallel.EXIT_SECONDS = 0.1
asked = threading.Event()
busy = iter(fg.data.Dataset.counter().prefetch(1))
next(busy)
stuck = iter(fg.data.Dataset.from_generator(produce, fg.int32).prefetch(1))
next(stuck)
try:
    asked.set()
    next(stuck)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_ends_a_wait_and_no_thread_keeps_the_process():
    with subprocess.Popen(
        [sys.executable, "-c", WAITS], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "waiting\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=PATIENCE)[0] == "interrupted\n"
            assert child.returncode == 0
        finally:
            child.kill()


def test_threads_that_share_an_iterator_get_each_element_once():
    iterator, found = D.range(600).batch(2).as_numpy_iterator(), []
    threads = [threading.Thread(target=lambda: found.extend(iterator)) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(np.concatenate(found)) == list(range(600))
