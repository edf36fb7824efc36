"""`make soak`: four clients of eight threads on two workers, one of which keeps being killed.

The threads update a variable, trace functions, and read record files. It needs Linux's /proc.
"""

import argparse
import contextlib
import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from soak.client import CLIENTS, THREADS, shared_counts

import funcgraph as fg
from support.workers import TESTS, Worker, server_def

# How much each figure may grow once caches have filled. gRPC starts and ends threads as it likes.
ALLOWED_GROWTH = {"MiB": 16, "threads": 8, "descriptors": 2, "held": 0, "objects": 2000}
DOOMED_CLIENT = """
import sys, funcgraph as fg
fg.connect_to_cluster({"worker": sys.argv[1:]}, keep_alive_secs=5)
with fg.device("/job:worker"):
    total = fg.Variable(fg.ones([1000]))
    print(flush=True)
    while True:
        total.assign_add(fg.ones([1000])).numpy()
"""


def usage(process):
    folder = Path(f"/proc/{process.pid}")
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    return {
        "MiB": int(status["RssAnon"].split()[0]) >> 10,
        "threads": int(status["Threads"]),
        "descriptors": len(os.listdir(folder / "fd")),
    }


def hear(client):
    line = client.stdout.readline()
    assert line, "A client has ended. Its last words are above."
    return json.loads(line)


class Soak(contextlib.ExitStack):
    """Owns every process of the run."""

    def start(self, seconds):
        self._processes = []
        watchdog = threading.Timer(seconds, self._give_up)
        watchdog.start()
        self.callback(watchdog.cancel)
        self.survivor, self.victim = self._worker(), self._worker()
        addresses = [self.survivor.address, self.victim.address]
        self.context = self.enter_context(fg.EagerContext())
        self.context.set_server_def(server_def(self.survivor), failure_timeout=60)
        fg.raw_ops.AssignVariableOp(shared_counts(), [0] * CLIENTS * THREADS)
        self.context.sync()
        self.clients = [self._client(number, addresses) for number in range(CLIENTS)]
        assert list(map(hear, self.clients)) == ["ready"] * CLIENTS

    def _give_up(self):
        print("The run is out of time.", file=sys.stderr)
        for process in self._processes:
            process.kill()

    def _worker(self, **options):
        worker = self.enter_context(Worker(**options))
        self._processes.append(worker.process)
        return worker

    def _client(self, number, addresses):
        folder = self.enter_context(tempfile.TemporaryDirectory())
        return self._python("-m", "soak.client", folder, str(number), *addresses)

    def _python(self, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        environment = os.environ | {"PYTHONPATH": TESTS, "FUNCGRAPH_CACHE_DIR": ""}
        process = subprocess.Popen([sys.executable, *arguments], env=environment, **pipes)
        self.enter_context(process)
        self.callback(process.kill)
        self._processes.append(process)
        return process

    def round(self, calls, traces, kills):
        """Each thread's share of work. Returns each client's report, and each process's usage."""
        doomed = self._python("-c", DOOMED_CLIENT, self.survivor.address) if kills else None
        assert not kills or doomed.stdout.readline()
        for client in self.clients:
            print(json.dumps([calls, traces]), file=client.stdin, flush=True)
        assert hear(self.clients[0]) == "halfway"
        if kills:
            doomed.kill()
            self.victim.kill()
            self.victim = self._worker(address=self.victim.address)
            self.survivor.wait_for("has been silent")
        reports = list(map(hear, self.clients))
        usages = {"surviving worker": usage(self.survivor.process)}
        for number, (client, report) in enumerate(zip(self.clients, reports, strict=True)):
            usages[f"client {number}"] = usage(client) | {x: report[x] for x in ("held", "objects")}
        return reports, usages

    def counts(self):
        return fg.raw_ops.ReadVariableOp(shared_counts(), dtype=fg.int32).numpy().tolist()


def soak(calls, traces, rounds, seconds):
    """Prints its figures, and returns what does not hold. Every other round has kills."""
    shares = [math.ceil(total / (rounds * CLIENTS * THREADS)) for total in (calls, traces)]
    faults, history, failures, began = [], [], 0, time.monotonic()
    with Soak() as run:
        run.start(seconds)
        for number in range(1, rounds + 1):
            kills = number % 2 == 1
            reports, usages = run.round(*shares, kills)
            history.append(usages)
            names = ("calls", "traces", "acknowledged", "failures")
            totals = {name: sum(report[name] for report in reports) for name in names}
            print(f"Round {number}, {time.monotonic() - began:.0f} s: {totals}", flush=True)
            if (totals["failures"] > failures) != kills:
                faults.append(f"Calls must fail only when a worker is killed: round {number}.")
            failures = totals["failures"]
            counts = run.counts()
            if counts != [count for report in reports for count in report["counts"]]:
                faults.append(f"After round {number}, the variable is not as it was acknowledged.")
    print(f"{sum(counts) - totals['acknowledged']} updates were applied by calls that failed.")
    return faults + growths(history)


def growths(history):
    """Compares the last round with the highest of the first half."""
    faults = []
    for process, figures in history[-1].items():
        for name, last in figures.items():
            series = [usages[process][name] for usages in history]
            print(f"{process:17}{name:12}", *(f"{x:7}" for x in series))
            if last > (before := max(series[: len(series) // 2])) + ALLOWED_GROWTH[name]:
                faults.append(f"{process}: {name} grew from {before} to {last}.")
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--traces", type=int, default=10_000, help="of the calls")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=900, help="after which it fails")
    faults = soak(**vars(parser.parse_args()))
    print(*faults or ["No update was lost or doubled, and nothing grew."], sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
