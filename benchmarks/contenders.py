"""Each library in a process of its own, doing one workload at a time on request."""

import gc
import importlib
import multiprocessing
import os
import time

OURS = "funcgraph"
TENSORFLOW, TENSORFLOW_XLA, JAX, TORCH = "TensorFlow", "TensorFlow XLA", "JAX", "PyTorch"
KERAS_ON = {f"Keras on {name}": name for name in (OURS, TENSORFLOW, JAX)}
FIRST_RESULTS = 4
# Long enough for the thread pool of the last contender to stop spinning.
PAUSE_SECONDS = 0.03


def _workloads(library):
    if library in (JAX, TORCH):
        module = {JAX: "with_jax", TORCH: "with_torch"}[library]
        return importlib.import_module(f"workloads.{module}").Workloads()
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    os.environ["FUNCGRAPH_CACHE_DIR"] = ""  # A first call is to compile.
    if library in KERAS_ON:
        os.environ["KERAS_BACKEND"] = "jax" if KERAS_ON[library] == JAX else "tensorflow"
        if KERAS_ON[library] == OURS:
            importlib.import_module("funcgraph").install_as_tensorflow()
        return importlib.import_module("workloads.with_keras").Workloads()
    tf = importlib.import_module("funcgraph" if library == OURS else "tensorflow")
    shared = importlib.import_module("workloads.with_tf_api")
    return shared.Workloads(tf, jit_compile=library == TENSORFLOW_XLA or None)


def _serve(library, pipe):
    workloads = _workloads(library)
    read, work = workloads.read, None
    for command, *arguments in iter(pipe.recv, None):
        if command == "prepare":
            work = getattr(workloads, arguments[0])(*arguments[1:])
            results = [read(work()) for _ in range(FIRST_RESULTS)]
            gc.collect()
            pipe.send(results)
            continue
        calls, reads_each = arguments
        start = time.perf_counter()
        for _ in range(calls - 1):
            read(work()) if reads_each else work()
        read(work())
        pipe.send((time.perf_counter() - start) / calls)


class Contender:
    def __init__(self, library):
        processes = multiprocessing.get_context("spawn")
        self._pipe, theirs = processes.Pipe()
        self._process = processes.Process(target=_serve, args=(library, theirs), daemon=True)
        self._process.start()
        theirs.close()

    def prepare(self, workload, *arguments):
        """Set a workload up, and return its first few results."""
        self._pipe.send(("prepare", workload, *arguments))
        return self._pipe.recv()

    def seconds_per_call(self, calls, reads_each):
        time.sleep(PAUSE_SECONDS)
        self._pipe.send(("time", calls, reads_each))
        return self._pipe.recv()
