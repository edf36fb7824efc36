"""Collectives between three processes that die, freeze and are replaced."""

import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.executor.remote.transport.addresses import Address
from funcgraph.executor.remote.transport.credentials import check_may_use_gloo
from support.workers import eventually, server_def, strike, task


@pytest.mark.parametrize(("victim", "fault"), [(0, signal.SIGKILL), (2, signal.SIGSTOP)])
@pytest.mark.slow
def test_group_of_workers_survives_a_loss_and_forms_again(spawn, victim, fault):
    workers, devices = [spawn() for _ in range(3)], [task(index) for index in (1, 2, 3)]
    add = fg.function(lambda total: total.assign_add(fg.all_reduce(1)))
    with fg.EagerContext() as ctx:
        ctx.set_server_def(server_def(*workers), failure_timeout=3)
        parallel, totals = fg.ParallelDevice(devices), []
        for device in devices:
            with fg.device(device):
                totals.append(fg.Variable(0))
        add(parallel.pack(totals))
        strike(workers[victim].process, fault)
        with pytest.raises(fg.errors.UnavailableError, match=f"task:{victim + 1} at"):
            add(parallel.pack(totals))
        workers[victim] = spawn()
        ctx.update_server_def(server_def(*workers))
        with fg.device(devices[victim]):
            totals[victim] = fg.Variable(100)
        add(parallel.pack(totals))
        assert [total.numpy() for total in totals] == [103 if i == victim else 6 for i in range(3)]


def test_members_that_gloo_cannot_connect_give_up(spawn):
    workers = [spawn("--import", "support.stuck_gloo") for _ in range(2)]
    with fg.EagerContext() as ctx:
        ctx.set_server_def(server_def(*workers))
        parallel = fg.ParallelDevice([task(1), task(2)])
        with pytest.raises(fg.errors.UnavailableError, match="Gloo could not connect"):
            fg.all_reduce(parallel.pack([1, 2]))


@pytest.mark.slow
def test_slow_member_is_waited_for(spawn, tmp_path):
    started, released = tmp_path / "started", tmp_path / "released"

    @fg.function
    def late_sum(rank):
        def wait():
            return fg.raw_ops.TestMeet(rank, creates=str(started), awaits=str(released))

        return fg.all_reduce(fg.cond(rank == 1, wait, lambda: rank) + 1)

    with fg.EagerContext() as ctx:
        ctx.set_server_def(server_def(spawn(), spawn()), failure_timeout=1.5)
        parallel = fg.ParallelDevice([task(1), task(2)])
        threading.Thread(
            target=lambda: (eventually(started.exists), threading.Timer(4, released.touch).start())
        ).start()
        assert [x.numpy() for x in parallel.unpack(late_sum(parallel.device_ids))] == [3, 3]


def test_step_of_a_group_rounds_as_numpy_does(shared_workers):
    a = np.random.default_rng(0).uniform(1, 2, 1000).astype(np.float32)
    step = fg.function(lambda a, b: fg.all_reduce([a * a - b * b, a / 41], "max"))
    with fg.EagerContext() as ctx:
        ctx.set_server_def(server_def(*shared_workers))
        parallel = fg.ParallelDevice([task(1), task(2)])
        results = step(parallel.replicate(a), parallel.replicate(a))
        difference, quotient = (parallel.unpack(x)[0].numpy() for x in results)
    assert not difference.any()
    assert np.array_equal(quotient, a / np.float32(41))


PEER = """
import json, sys, funcgraph as fg
config = sys.argv[1]
fg.join_cluster(config, failure_timeout=3)
total = fg.Variable([[0.0, 0.0], [0.0, 0.0]])
add = fg.function(lambda x: total.assign_add(fg.all_reduce(x)))
pick = fg.function(lambda i: fg.gather([fg.all_reduce(1)], i))
rank = json.loads(config)["task"]["index"]
noise = fg.random.Generator.from_seed(1)

@fg.function(autograph=False, jit_compile=True)
def own_program(x, i):
    for _ in range(rank):
        x = x * x
    _, x = fg.while_loop(lambda n, x: n < i + 2, lambda n, x: (n + 1, x + rank), (0, x))
    summed = fg.all_reduce(x + 0 * noise.uniform([], dtype=fg.float64))
    total.assign_add(fg.fill([2, 2], float(rank)))
    gathered = fg.all_gather(fg.gather([rank, 7], i))
    of_constants = [fg.all_reduce(rank + 2, kind) for kind in ("sum", "product", "min", "max")]
    return summed + rank, gathered, fg.broadcast(rank == 1, 1), fg.stack(of_constants)

def own(i):
    results = own_program(fg.constant(2.0**20 + 1, fg.float64), fg.constant(i))
    return [x.numpy().tolist() for x in (*results, total[0, 0])]

@fg.function
def three_sums(x):
    # The peers' programs let different ones of these travel together.
    first = fg.all_reduce(x)
    second = fg.all_reduce(first * 5 if rank else x * 10)
    return fg.stack([first, second, fg.all_reduce(x * 100 if rank else first * 50)])

commands = {
    "three": lambda: three_sums(fg.constant(1.0)).numpy().tolist(),
    "own 0": lambda: own(0),
    "own 9": lambda: own(9),
    "eager add": lambda: fg.all_reduce(fg.constant([[1.0, 2.0], [3.0, 4.0]])).numpy().tolist(),
    "add": lambda: add(fg.constant([[1.0, 2.0], [3.0, 4.0]])).numpy().tolist(),
    "ints": lambda: fg.all_reduce(fg.ones([2, 2], fg.int32)).numpy().tolist(),
    "10": lambda: int(fg.all_reduce(10)),
    "100": lambda: int(fg.all_reduce(100)),
    "pick 0": lambda: int(pick(fg.constant(0))),
    "pick 9": lambda: int(pick(fg.constant(9))),
    "rejoin": lambda: fg.join_cluster(config, failure_timeout=3),
}
for line in sys.stdin:
    try:
        result = commands[line.strip()]()
    except fg.errors.OpError as error:
        result = f"{error.error_code.name}: {error}"
    print("\\n=" + json.dumps(result), flush=True)
"""


class Peers:
    def __init__(self, count):
        sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        self.cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in sockets]}
        for reserved in sockets:
            reserved.close()
        self.started = []
        self.processes = [self.start(index) for index in range(count)]

    def start(self, index):
        config = json.dumps({"cluster": self.cluster, "task": {"type": "worker", "index": index}})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.started.append(subprocess.Popen([sys.executable, "-c", PEER, config], **pipes))
        return self.started[-1]

    def tell(self, commands):
        """Give each peer its command, if it has one, and return what they answer."""
        told = [
            (p, command) for p, command in zip(self.processes, commands, strict=True) if command
        ]
        for process, command in told:
            print(command, file=process.stdin, flush=True)
        return [self.answer(process) for process, _ in told]

    def answer(self, process):
        return json.loads(next(line for line in process.stdout if line[0] == "=")[1:])


@pytest.fixture
def make_peers():
    groups = []
    yield lambda count: groups.append(Peers(count)) or groups[-1]
    for process in (process for group in groups for process in group.started):
        with process:
            process.kill()


def times(factor):
    return [[factor, 2 * factor], [3 * factor, 4 * factor]]


def test_peers_reduce_together_refuse_a_mismatch_and_exit_cleanly(make_peers):
    peers = make_peers(2)
    assert peers.tell(["add", "add"]) == [times(2)] * 2
    assert all(answer.startswith("INVALID_ARGUMENT") for answer in peers.tell(["add", "ints"]))
    assert peers.tell(["add", "add"]) == [times(4)] * 2
    peers.processes[1].stdin.close()
    assert peers.tell(["10", None])[0].startswith("UNAVAILABLE")
    assert peers.tell(["10", None])[0].startswith("UNAVAILABLE")
    peers.processes[0].stdin.close()
    assert [process.wait(60) for process in peers.processes] == [0, 0]


def test_peers_may_run_different_programs_around_the_same_collectives(make_peers):
    peers, x = make_peers(2), 2**20 + 1
    summed = x + (x * x + 2)
    for count in (1, 2):
        expected = [[summed + rank, [0, 1], True, [5, 6, 2, 3], count * rank] for rank in (0, 1)]
        assert peers.tell(["own 0"] * 2) == expected
    assert peers.tell(["add", "eager add"]) == [times(2)] * 2
    assert peers.tell(["10", "100"]) == [110] * 2
    assert peers.tell(["three"] * 2) == [[2, 20, 200]] * 2
    assert peers.tell(["add", "add"])[0] == times(4)
    cancelled, failed = peers.tell(["own 0", "own 9"])
    assert (cancelled[:9], failed[:16]) == ("CANCELLED", "INVALID_ARGUMENT")


def test_peers_never_reduce_different_steps_together_after_one_fails(make_peers):
    peers = make_peers(2)
    done, failed = peers.tell(["pick 0", "pick 9"])
    assert (done, failed[:16]) == (2, "INVALID_ARGUMENT")
    for process in peers.processes:
        print("10\n100\n10", file=process.stdin, flush=True)
    for process in peers.processes:
        tens, *later = (peers.answer(process) for _ in range(3))
        assert (tens.partition(":")[0] in ("CANCELLED", "ABORTED"), later) == (True, [200, 20])


@pytest.mark.parametrize(("victim", "fault"), [(0, signal.SIGKILL), (1, signal.SIGSTOP)])
@pytest.mark.slow
def test_surviving_peers_name_the_lost_one_and_carry_on_with_its_successor(
    make_peers, victim, fault
):
    peers = make_peers(3)

    def to_survivors(command):
        return peers.tell([None if index == victim else command for index in range(3)])

    assert peers.tell(["add"] * 3) == [times(3)] * 3
    strike(peers.processes[victim], fault)
    for answer in to_survivors("add"):
        assert answer.startswith("UNAVAILABLE")
        assert f"task:{victim} at" in answer
    peers.processes[victim].kill()
    peers.processes[victim].wait()
    peers.processes[victim] = peers.start(victim)
    assert to_survivors("rejoin") == [None, None]
    assert peers.tell(["add"] * 3) == [times(3 if index == victim else 6) for index in range(3)]


def test_gloo_beyond_loopback_needs_its_own_opt_in():
    """Only the rule is asked; nothing connects to the address, which is for documentation."""
    addresses = [Address("127.0.0.1", 1), Address("192.0.2.1", 1)]
    with pytest.raises(fg.errors.FailedPreconditionError, match="--insecure-collectives"):
        check_may_use_gloo(fg.Credentials(insecure=True), addresses)
    check_may_use_gloo(fg.Credentials(insecure_collectives=True), addresses)
    check_may_use_gloo(fg.Credentials(), addresses[:1])


@pytest.mark.slow
def test_collectives_and_copies_on_two_threads_do_not_deadlock(shared_workers):
    with fg.EagerContext() as ctx:
        ctx.set_server_def(server_def(*shared_workers))
        parallel = fg.ParallelDevice([task(1), task(2)])
        x = parallel.pack([1, 2])

        def reduce():
            with ctx:
                return {int(parallel.unpack(fg.all_reduce(x))[0]) for _ in range(40)}

        with ThreadPoolExecutor(1) as pool:
            sums, hops, count = pool.submit(reduce), fg.constant(0), 0
            while not sums.done():
                with fg.device(task(1 + count % 2)):
                    hops, count = hops + 1, count + 1
        assert (sums.result(), hops.numpy()) == ({3}, count)
