"""Times a script in a new process, until it prints its result, and finds its peak memory."""

import os
import subprocess
import sys
import tempfile
import time

# What each process prints last. Unlike getrusage's figure, it owes nothing to the parent.
PEAK = """
print(next(x.split()[1] for x in open("/proc/self/status") if x.startswith("VmHWM")))
"""


def run(script, *arguments):
    """The number that a new process prints, the seconds until then, and its peak bytes."""
    quiet = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3", "FUNCGRAPH_CACHE_DIR": ""}
    command = [sys.executable, "-c", script + PEAK, *arguments]
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, env=quiet) as child:
            result = child.stdout.readline()
            seconds = time.perf_counter() - start
            peak = child.stdout.read()
        if child.returncode:
            errors.seek(0)
            sys.exit(errors.read())
    return float(result), seconds, 1024 * int(peak)


def megabytes(size):
    return f"{size / 2**20:.0f} MB"
