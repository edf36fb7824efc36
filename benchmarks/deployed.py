"""Batch 1 of models as Keras exports them, warm and from a new process. Arguments name models.

The models are made once, and kept in build/deployed.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from contenders import OURS, PAUSE_SECONDS, TENSORFLOW, Contender
from processes import run
from timing import report, report_ratio, seconds_per_call

HERE = Path(__file__).resolve().parent
CASES = HERE.parent / "build" / "deployed"
OPENVINO = "OpenVINO"
ROUNDS, ROUND_SECONDS, STARTS = 11, 0.1, 2
# Enough for each library to have settled on its code.
WARM_UP_CALLS = 10

# The clock starts once the library is imported, which takes TensorFlow far longer.
FIRST_RESULT = """
import os, sys, time, numpy as np, {library} as tf
os.environ["FUNCGRAPH_CACHE_DIR"] = sys.argv[2]
x = np.load(sys.argv[1] + "/inputs.npz")["x"]
start = time.perf_counter()
model = tf.saved_model.load(sys.argv[1] + "/model")
model.signatures["serving_default"](tf.constant(x))["output_0"].numpy()
print(time.perf_counter() - start, flush=True)
"""


class OpenVino:
    """A contender in this process, which is otherwise idle."""

    def __init__(self):
        # It reports its use to its makers from the moment that it is imported, unless told not to.
        os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
        import openvino

        self._openvino = openvino

    def prepare(self, workload, case):
        x, ov = np.load(case / "inputs.npz")["x"], self._openvino
        model = ov.convert_model(case / "model", input=[x.shape])
        compiled = ov.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        request = compiled.create_infer_request()
        self._work = lambda: list(request.infer([x]).values())
        return [self._work()]

    def seconds_per_call(self, calls, reads_each):
        time.sleep(PAUSE_SECONDS)
        return seconds_per_call(self._work, calls)


def cases():
    if not CASES.exists():
        draft = CASES.with_suffix(".draft")
        script = HERE / "workloads" / "keras_exports.py"
        environment = os.environ | {"KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "3"}
        subprocess.run([sys.executable, script, draft], env=environment, check=True)
        draft.rename(CASES)
    return [CASES / name for name in sys.argv[1:]] or sorted(CASES.iterdir())


def compare_warm(case, sides):
    results = {library: side.prepare("infer", case) for library, side in sides.items()}
    expected = results[TENSORFLOW][0][0]
    for (found,) in (result for each in results.values() for result in each):
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
    calls = {
        library: 1 + int(ROUND_SECONDS / side.seconds_per_call(WARM_UP_CALLS, True))
        for library, side in sides.items()
    }
    times = {library: [] for library in sides}
    for _ in range(ROUNDS):
        for library, side in sides.items():
            times[library].append(side.seconds_per_call(calls[library], True))
    best = min(TENSORFLOW, OPENVINO, key=lambda library: statistics.median(times[library]))
    pairs = list(zip(times[OURS], times[best], strict=True))
    return report(f"Batch 1, {case.name}", pairs, best, 1.35)


def compare_starts(case):
    scripts = [FIRST_RESULT.format(library=name) for name in ("funcgraph", "tensorflow")]
    with tempfile.TemporaryDirectory() as cache:
        run(scripts[0], case, cache)  # The first process, which compiles.
        pairs = [[run(script, case, cache)[0] for script in scripts] for _ in range(STARTS)]
    return report(f"Load and first result, {case.name}", pairs, TENSORFLOW, None)


if __name__ == "__main__":
    folders = cases()
    sides = {OURS: Contender(OURS), TENSORFLOW: Contender(TENSORFLOW), OPENVINO: OpenVino()}
    mean = statistics.geometric_mean([compare_warm(case, sides) for case in folders])
    report_ratio("Batch 1, geometric mean", mean, "the faster", 1.0)
    mean = statistics.geometric_mean(map(compare_starts, folders))
    report_ratio("Load and first result, geometric mean", mean, TENSORFLOW, 1.0)
