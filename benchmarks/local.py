"""Dispatch, tracing, loops, training and inference on one machine, beside the fastest peer.

Arguments narrow it to the rows whose workloads they name. With MODELS set to a folder of cases,
each with `model`, `inputs.npz` and `case.json`, it also times those SavedModels.
"""

import functools
import json
import os
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from contenders import JAX, KERAS_ON, OURS, TENSORFLOW, TENSORFLOW_XLA, TORCH, Contender
from timing import report, report_ratio

ROUNDS = 21
EVERY_PEER = (TENSORFLOW, TENSORFLOW_XLA, JAX, TORCH)
ROUND_SECONDS = 0.1
WARM_UP_SECONDS = 10


class Row(NamedTuple):
    label: str
    workload: tuple[str, ...]
    peers: tuple[str, ...]
    limit: float | None
    # A round makes this many calls, or by default as many as fill ROUND_SECONDS.
    calls: int | None = None
    # Otherwise only the last result of a round is read.
    reads_each: bool = True
    tolerance: float = 1e-4
    # For work that is compiled only once it has been repeated.
    warm_up_calls: int = 0
    ours: str = OURS
    rounds: int = ROUNDS


def fit_row(label, model, limit):
    ours, *peers = KERAS_ON
    return Row(
        f"Keras fit, {label}",
        ("fit", model),
        tuple(peers),
        limit,
        1,
        tolerance=1e-3,
        ours=ours,
        rounds=9,
    )


ROWS = [
    Row("Eager x + x, 4 floats", ("eager_add",), (JAX,), 0.3, reads_each=False),
    Row("Eager reduce_mean((x * 2.0)[0])", ("eager_chain",), (TORCH,), 2, reads_each=False),
    Row("Eager step, MLP 16-32-32-10, with a tape", ("eager_step",), (TENSORFLOW,), 0.25),
    Row("Eager ops on a shape never seen", ("eager_unseen",), (TENSORFLOW,), 0.5, 15),
    Row("Traced function on a length never seen", ("traced_unseen",), (TENSORFLOW,), 1, 15),
    Row("Calling a traced x * 2 + 1, guards on", ("call",), (JAX,), 0.9, reads_each=False),
    Row("Calling with a dict of 50 tensors", ("call_with_dict",), (JAX,), 1.5, reads_each=False),
    Row("A Python float that changes on each call", ("changing_float",), (TENSORFLOW,), 0.25, 5),
    Row("First call of 24 unrolled stencil steps", ("unrolled_stencil",), (TENSORFLOW,), 4, 1),
    Row("Tracing 1,000 ops", ("trace",), (JAX,), 0.5),
    Row("10,000-step while_loop on 16 floats", ("loop",), EVERY_PEER, 1.1),
    Row("Training step, MLP 16-32-32-10", ("train", "small_mlp"), EVERY_PEER, 1.6),
    Row("Training step, MLP 784-512-512-10", ("train", "large_mlp"), EVERY_PEER, 1.0),
    Row("Training step, three convolutions", ("train", "cnn"), EVERY_PEER, 0.8),
    Row("Training step, 2-layer transformer", ("train", "transformer"), EVERY_PEER, 0.95),
    Row(
        "Shuffling, casting and batching 60,000 images",
        ("pipeline",),
        (TENSORFLOW,),
        1,
        1,
        rounds=5,
    ),
    fit_row("MLP 784-128-10", "mlp", 1.25),
    fit_row("two convolutions on 28x28", "convolutions", 1.0),
    fit_row("LSTM(64) over 50 steps", "lstm", 1.1),
]

contender = functools.cache(Contender)


def assert_equal(found, expected, tolerance):
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_equal(*pair, tolerance)
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(found, expected)


def measure(row):
    sides = {library: contender(library) for library in (row.ours, *row.peers)}
    ours, *theirs = [side.prepare(*row.workload) for side in sides.values()]
    for results in theirs:
        assert_equal(ours, results, row.tolerance)

    def calls_for(side):
        calls = 1
        while (seconds := side.seconds_per_call(calls, row.reads_each)) * calls < ROUND_SECONDS:
            calls = max(2 * calls, int(ROUND_SECONDS / seconds / 2))
        return calls

    if row.warm_up_calls:
        for side in sides.values():
            affordable = int(WARM_UP_SECONDS / side.seconds_per_call(3, True))
            side.seconds_per_call(min(row.warm_up_calls, affordable + 1), True)
    calls = {library: row.calls or calls_for(side) for library, side in sides.items()}
    times = {library: [] for library in sides}
    for _ in range(row.rounds):
        for library, side in sides.items():
            times[library].append(side.seconds_per_call(calls[library], row.reads_each))
    best = min(row.peers, key=lambda library: statistics.median(times[library]))
    return report(row.label, list(zip(times[row.ours], times[best], strict=True)), best, row.limit)


def measure_models(folder):
    options = {"tolerance": 1e-3, "warm_up_calls": 1000}
    ratios = [
        measure(Row(f"Inference, {case.name}", ("infer", case), (TENSORFLOW,), 1.5, **options))
        for case in sorted(model.parent for model in folder.glob("*/model"))
        if json.loads((case / "case.json").read_text())["kind"] == "saved_model"
    ]
    report_ratio("Inference, geometric mean", statistics.geometric_mean(ratios), TENSORFLOW, 0.6)


if __name__ == "__main__":
    wanted = set(sys.argv[1:])
    for row in ROWS:
        if not wanted or wanted & set(row.workload):
            measure(row)
    if os.environ.get("MODELS") and (not wanted or "infer" in wanted):
        measure_models(Path(os.environ["MODELS"]))
