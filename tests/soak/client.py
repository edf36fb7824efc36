"""One client of the soak run. For each line of input it works one round, and reports on it."""

import contextlib
import gc
import itertools
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import funcgraph as fg
from support.workers import holdings, server_def, task

SURVIVOR, VICTIM = task(1), task(2)
CLIENTS, THREADS = 4, 8
# XLA takes 30 ms or more for a function, so most of those that are dropped are interpreted.
COMPILED_ONE_IN = 25
RECORDS = 12
# What a worker's death may cause. The last is for a tensor that it held.
LOSSES = (fg.errors.UnavailableError, fg.errors.AbortedError, fg.errors.CancelledError)
LOSSES += (fg.errors.InvalidArgumentError,)


def shared_counts():
    """The handle of a variable that all clients share, with one element for each thread."""
    with fg.device(SURVIVOR):
        return fg.raw_ops.VarHandleOp(dtype=fg.int32, shape=[CLIENTS * THREADS], shared_name="n")


def stored_numbers(path):
    """An endless dataset that keeps a file open and threads running."""
    with fg.io.TFRecordWriter(path, "GZIP") as writer:
        for number in range(RECORDS):
            example = fg.train.Example()
            example.features.feature["n"].int64_list.value.append(number)
            writer.write(example.SerializeToString())
    features = {"n": fg.io.FixedLenFeature([], fg.int64)}
    records = fg.data.TFRecordDataset(path, "GZIP").shuffle(4).repeat()
    parsed = records.map(lambda x: fg.io.parse_single_example(x, features)["n"], 2)
    return parsed.batch(RECORDS).prefetch(1)


class Client:
    def __init__(self, addresses, folder):
        self.context, self._definition = fg.context(), server_def(*addresses)
        self.context.set_server_def(self._definition, timeout=120, failure_timeout=60)
        self._mending = threading.Lock()
        counts = shared_counts()

        def add(step):
            with fg.device(SURVIVOR):
                fg.raw_ops.AssignAddVariableOp(counts, step)
                return fg.reduce_sum(fg.raw_ops.ReadVariableOp(counts, dtype=fg.int32) * step)

        def relay(step):
            with fg.device(VICTIM):
                step = step * step
            return add(step)

        self.add, self.relay = fg.function(add), fg.function(relay)
        self.double = fg.function(lambda x: x * 2)
        self.numbers = stored_numbers(f"{folder}/numbers.tfrecord")

    def mend(self):
        """Wait for the victim's successor, as a program that recovers would."""
        with self._mending, contextlib.suppress(*LOSSES):
            self.context.update_server_def(self._definition, timeout=120)

    def settle(self):
        gc.collect()
        with contextlib.suppress(*LOSSES):
            self.context.sync()  # It may report a failure that no thread was told of.
        held = holdings(self.context, SURVIVOR)
        return {"held": held.tensors + held.functions, "objects": len(gc.get_objects())}


class Thread:
    """Only this thread adds to its element, so it knows what each update must give."""

    def __init__(self, client, slot):
        self._client = client
        self._step = np.eye(CLIENTS * THREADS, dtype=np.int32)[slot]
        self._numbers = itertools.count(slot * 100_000)
        self._in_doubt = 0
        self.count = self.calls = self.traces = self.acknowledged = self.failures = 0

    def work(self, calls, traces):
        for turn in range(calls):
            if turn == calls // 2 and self._step.argmax() == 0:
                print(json.dumps("halfway"), flush=True)
            if (turn + 1) * traces // calls > turn * traces // calls:
                self._persist(self._trace_and_drop)
                self.traces += 1
            elif turn % 10 == 3:
                self._persist(self._call_victim)
            elif turn % 20 == 5:
                self._persist(self._read_and_drop)
            else:
                self._persist(self._update, self._client.relay if turn % 10 == 7 else None)
        self._persist(self._update, None)  # So that none is left in doubt.

    def _persist(self, call, *arguments):
        for attempts_left in reversed(range(50)):
            try:
                call(*arguments)
            except LOSSES:
                if not attempts_left:
                    raise
                self.failures += 1
                self._client.mend()
            else:
                self.calls += 1
                return

    def _update(self, function):
        self._in_doubt += 1
        with fg.device(SURVIVOR):
            count = int((function or self._client.add)(fg.constant(self._step)))
        assert count > self.count, f"An update was lost: {self.count} became {count}."
        assert count <= self.count + self._in_doubt, f"One was doubled: {self.count}, {count}."
        self.count, self._in_doubt = count, 0
        self.acknowledged += 1

    def _call_victim(self):
        with fg.device(VICTIM):
            assert int(self._client.double(fg.constant(self.calls))) == 2 * self.calls

    def _read_and_drop(self):
        batch = next(iter(self._client.numbers))
        with fg.device(SURVIVOR):
            assert sorted(self._client.double(batch).numpy()) == list(range(0, 2 * RECORDS, 2))

    def _trace_and_drop(self):
        number = next(self._numbers)

        @fg.function(jit_compile=number % COMPILED_ONE_IN == 0)
        def shift(x):
            return x * 3 + number

        with fg.device(VICTIM if number % 4 == 3 else SURVIVOR):
            assert int(shift(fg.constant(5))) == 15 + number


def main(folder, index, *addresses):
    client = Client(addresses, folder)
    threads = [Thread(client, int(index) * THREADS + n) for n in range(THREADS)]
    print(json.dumps("ready"), flush=True)
    with ThreadPoolExecutor(THREADS) as pool:
        for line in sys.stdin:
            for future in [pool.submit(thread.work, *json.loads(line)) for thread in threads]:
                future.result()
            totals = ("calls", "traces", "acknowledged", "failures")
            report = {name: sum(getattr(thread, name) for thread in threads) for name in totals}
            report["counts"] = [thread.count for thread in threads]
            print(json.dumps(report | client.settle()), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
