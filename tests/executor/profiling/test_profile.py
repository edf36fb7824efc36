"""Profiles: which spans there are, where, and how they nest. Never how long they take."""

import collections
import json
import signal
import threading

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.executor.eager import profile_scopes
from funcgraph.executor.profiling import recorder
from funcgraph.executor.remote.client import profile_collector
from funcgraph.executor.remote.transport.server_def import make_server_def
from support.workers import MM, M, eventually, server_def, square_on, strike, task

ONE, TWO = "/job:localhost/replica:0/task:1", "/job:localhost/replica:0/task:2"


class Trace:
    def __init__(self, path):
        whole = json.loads(path.read_text())
        self.notes, events = whole["otherData"]["notes"], whole["traceEvents"]
        self.tasks = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
        self.threads = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        self._spans = [event for event in events if event["ph"] == "X"]
        assert all(span["ts"] >= 0 and span["dur"] >= 0 for span in self._spans)

    def spans(self, name, task="client"):
        return [s for s in self._spans if (s["name"], self.tasks[s["pid"]]) == (name, task)]

    def counts(self, *kinds, task="client"):
        return collections.Counter(
            s["name"] for s in self._spans if s["cat"] in kinds and self.tasks[s["pid"]] == task
        )


def encloses(outer, inner):
    return outer["ts"] <= inner["ts"] and inner["ts"] + inner["dur"] <= outer["ts"] + outer["dur"]


def rows(profile):
    """The summary's numbers by task, kind and name."""
    lines = [line.split() for line in profile.summary(None).splitlines()[1:]]
    return {tuple(cells[:3]): cells[3:] for cells in lines}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.json"


def square(x):
    return fg.matmul(x, x)


def test_function_is_traced_optimized_and_compiled_once_and_run_each_time(ctx, path):
    traced = fg.function(square)
    with fg.profile(path) as profile:
        results = [traced(fg.constant(M)) for _ in range(3)]
    assert results[-1].numpy().tolist() == MM
    trace = Trace(path)
    assert trace.counts("trace", "compile", "function", "xla", "host") == {
        "trace square": 1,
        "compile square": 1,
        "function square": 3,
        "xla square": 3,
    }
    assert trace.counts("pass")["pass inline"] == trace.counts("pass")["pass prune"] == 1
    assert all(map(encloses, trace.spans("function square"), trace.spans("xla square")))
    assert rows(profile)["client", "xla", "square"][0] == "3"
    assert str(profile) == profile.summary()


def test_warm_functions_and_eager_ops_are_seen_only_inside_the_block(path):
    traced, x = fg.function(square), fg.constant(M)

    def work():
        traced(x), x + x, x + x, fg.transpose(x)

    work()
    with fg.profile(path) as profile:
        work()
    work()
    expected = {"function square": 1, "AddV2": 2, "Transpose": 1}
    assert Trace(path).counts("trace", "compile", "function", "op") == expected
    assert rows(profile)["client", "op", "AddV2"][0] == "2"


def test_xla_has_finished_when_a_profiled_call_returns():
    weights = fg.Variable(np.eye(700, dtype=np.float32))
    step = fg.function(lambda: weights.assign(square(square(weights))) is None)
    traced = fg.function(lambda x: square(square(x)))
    with fg.profile():
        for _ in range(3):
            assert traced(fg.ones([700, 700])).buffer.is_ready()
            step()
            assert weights.handle.host.cell().buffer.is_ready()


def test_regions_and_host_ops_lie_within_their_function(path):
    @fg.function(jit_compile=True)
    def mixed(x):
        return fg.numpy_function(np.negative, [x * x], fg.float32) + 1.0

    with fg.profile(path):
        assert mixed(fg.constant(3.0)).numpy() == -8
    trace = Trace(path)
    regions = ["xla mixed_region_0", "host mixed_region_1", "xla mixed_region_2"]
    assert trace.counts("xla", "host") == dict.fromkeys(regions, 1)
    (function,) = trace.spans("function mixed")
    assert all(encloses(function, *trace.spans(name)) for name in regions)
    assert encloses(*trace.spans(regions[1]), *trace.spans("PyFunc"))


def test_dumping_does_not_hide_or_double_the_passes(path, tmp_path):
    with fg.dump_to(tmp_path / "dumps"), fg.profile(path):
        fg.function(square)(fg.constant(M))
    assert Trace(path).counts("pass")["pass inline"] == 1


def test_self_time_leaves_out_what_is_nested(path):
    with fg.profile(path) as profile:
        fg.function(square)(fg.constant(M))
    (outer,), (inner,) = (Trace(path).spans(f"{kind} square") for kind in ("function", "xla"))
    _, total, own, _ = rows(profile)["client", "function", "square"]
    assert float(total) == pytest.approx(outer["dur"] / 1000, abs=1e-3)
    assert float(own) == pytest.approx((outer["dur"] - inner["dur"]) / 1000, abs=1e-3)
    assert len(profile.summary(2).splitlines()) == 4


def test_every_thread_has_its_row_and_profiles_nest(path, tmp_path):
    helper = threading.Thread(target=lambda: fg.exp(1.0), name="helper")
    with fg.profile(path):
        with fg.profile(tmp_path / "inner.json"):
            helper.start()
            helper.join()
        fg.sin(1.0)
    trace = Trace(path)
    assert trace.counts("op") == {"Exp": 1, "Sin": 1}
    assert trace.threads[trace.spans("Exp")[0]["tid"]] == "helper"
    assert Trace(tmp_path / "inner.json").counts("op") == {"Exp": 1}


def test_file_is_written_when_the_block_raises(path):
    with pytest.raises(fg.errors.InvalidArgumentError, match="MatMul"), fg.profile(path):
        fg.matmul(fg.ones([2, 3]), fg.ones([2, 3]))
    assert "error" in Trace(path).spans("MatMul")[0]["args"]


def test_misuse_is_refused(tmp_path):
    with pytest.raises(fg.errors.NotFoundError, match=r"profile .*missing"):
        fg.profile(tmp_path / "missing" / "profile.json")
    with pytest.raises(fg.errors.FailedPreconditionError, match="directory"):
        fg.profile(tmp_path)
    with fg.profile() as profile:
        pass
    with pytest.raises(fg.errors.FailedPreconditionError, match="once"), profile:
        pass
    with pytest.raises(fg.errors.InvalidArgumentError, match="limit"):
        profile.summary(-1)


def test_flood_of_ops_is_cut_short_and_leaves_room_for_the_rest(path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_SPANS", 20)
    with fg.profile(path) as profile:
        for _ in range(50):
            fg.exp(1.0)
        fg.function(square)(fg.constant(M))
    assert Trace(path).counts("op", "xla") == {"Exp": 20, "xla square": 1}
    assert "first 20 of 50 op spans" in profile.summary()


def test_workers_report_their_work_and_transfers(cluster, path):
    @fg.function
    def relay(x):
        with fg.device(task(1)):
            y = square(x)
        with fg.device(task(2)):
            return fg.transpose(y + y)

    with fg.profile(path) as profile:
        assert relay(fg.ones([32, 32])).numpy()[0, 0] == 64
    trace = Trace(path)
    assert list(trace.tasks.values()) == ["client", ONE, TWO]
    assert not trace.notes
    assert trace.counts("compile", "xla") == {}
    for worker, part in (ONE, "relay_part_0"), (TWO, "relay_part_1"):
        counts = trace.counts("compile", "xla", task=worker)
        assert counts == {f"compile {part}": 1, f"xla {part}": 1}
    moves = [trace.spans("transfer upload"), trace.spans("transfer pull", TWO)]
    assert [span["args"] for (span,) in [*moves, trace.spans("transfer fetch")]] == [
        {"to": ONE, "bytes": 4096},
        {"from": ONE, "bytes": 4096},
        {"from": TWO, "bytes": 4096},
    ]
    assert rows(profile)[TWO, "transfer", "pull"][-1] == "4,096"


def test_workers_times_are_moved_by_their_clocks_offset(monkeypatch):
    ticks = iter([0, 900, 1000, 1020, *range(2000, 9000, 500)])
    monkeypatch.setattr(
        profile_collector, "time", type("Clock", (), {"perf_counter_ns": ticks.__next__})
    )
    worker = type("Worker", (), {"read_clock": lambda: 50_000})
    assert profile_collector._clock_offset(worker) == 1010 - 50_000


def test_cluster_that_comes_and_goes_inside_the_block_is_covered(shared_workers, path):
    with fg.profile(path), fg.EagerContext() as ctx:
        ctx.set_server_def(server_def(shared_workers[0]))
        with fg.device(task(1)):
            for _ in range(5):
                fg.matmul(M, M)
    assert Trace(path).counts("op", task=ONE) == {"MatMul": 5}


def test_work_that_a_server_in_this_process_does_is_not_taken_for_the_clients(path):
    definition = make_server_def({"worker": ["127.0.0.1:0"]}, "worker", 0)
    with fg.Server(definition) as server, fg.EagerContext() as ctx:
        ctx.set_server_def(server_def(server.address))
        with fg.profile(path):
            square_on(task(1))
    assert Trace(path).counts("op") == {}
    assert Trace(path).counts("op", task=ONE) == {"MatMul": 1}


@pytest.mark.slow
def test_lost_workers_are_named_and_the_rest_is_kept(spawn, shared_workers, path):
    killed, frozen = spawn(), spawn()
    with fg.EagerContext() as ctx:
        ctx.set_server_def(server_def(shared_workers[0], killed, frozen), failure_timeout=3)
        with fg.profile(path) as profile:
            assert [square_on(task(index)) for index in (1, 2, 3)] == [MM] * 3
            killed.kill()
            strike(frozen.process, signal.SIGSTOP)
    trace = Trace(path)
    assert trace.counts("op", task=ONE) == {"MatMul": 1}
    assert [note.split(": ")[0][-6:] for note in trace.notes] == ["task:2", "task:3"]
    assert profile.summary().count("Incomplete") == 2


def test_busy_worker_gives_what_it_has_and_other_clients_work_is_left_out(
    shared_workers, path, tmp_path, monkeypatch
):
    monkeypatch.setattr(profile_scopes, "PATIENCE_SECONDS", 0.1)
    started, released = tmp_path / "started", tmp_path / "released"
    with fg.EagerContext() as other:
        other.set_server_def(server_def(shared_workers[0]))
        with fg.EagerContext() as ctx:
            ctx.set_server_def(server_def(shared_workers[0]))
            attrs = {"creates": str(started), "awaits": str(released)}
            waiter = threading.Thread(target=ctx.execute, args=("TestMeet", [M], attrs, task(1)))
            with fg.profile(path):
                square_on(task(1))
                other.execute("Exp", [M], device=task(1))[0].numpy()
                waiter.start()
                eventually(started.exists)
            released.touch()
            waiter.join()
    trace = Trace(path)
    by_row = collections.defaultdict(list)
    for span in trace.spans("MatMul", ONE) + trace.spans("Exp", ONE):
        by_row[span["pid"]].append(span["name"])
    assert sorted(by_row.values()) == [["Exp"], ["MatMul"]]
    assert any("still at work" in note for note in trace.notes)
