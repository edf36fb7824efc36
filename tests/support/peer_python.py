"""Runs a script on TensorFlow, with less of its time spent in Python's garbage collector.

Usage: peer_python.py SCRIPT ARGUMENT...
"""

import atexit
import gc
import runpy
import sys
from pathlib import Path

PEER_PYTHON = [sys.executable, __file__]

if __name__ == "__main__":
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # Python collects several times more as it exits.
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).parent)
    runpy.run_path(sys.argv[0], run_name="__main__")
