"""Runs the Keras programs in child processes, and compares what they gave."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

from support.peer_python import PEER_PYTHON

RUNNER = Path(__file__).parents[1] / "keras" / "programs" / "run.py"
COMMANDS = {
    "funcgraph": [sys.executable, "-m", "funcgraph", "exec"],
    "tensorflow": PEER_PYTHON,
}


def outcomes(library, folder, *patterns):
    """By name, what each case that matches gives. They run in `folder / library`."""
    home = folder / library
    home.mkdir(exist_ok=True)
    settings = {
        "KERAS_BACKEND": "tensorflow",
        "KERAS_HOME": str(home),
        "TF_ENABLE_ONEDNN_OPTS": "0",
    }
    command = [*COMMANDS[library], RUNNER, "outcomes.pickle", *patterns]
    done = subprocess.run(
        command, cwd=home, env=os.environ | settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return pickle.loads((home / "outcomes.pickle").read_bytes())


def assert_close(actual, expected, path):
    assert type(actual) is type(expected), f"{path}: {actual!r} is not {expected!r}"
    if isinstance(expected, list):
        actual, expected = dict(enumerate(actual)), dict(enumerate(expected))
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), f"{path}: {list(actual)} are not {list(expected)}"
        for key in expected:
            assert_close(actual[key], expected[key], f"{path}[{key!r}]")
    elif expected.dtype.kind in "fc":
        tolerance = 2e-3 if expected.dtype == np.float16 else 1e-4
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0.1)
        np.testing.assert_allclose(
            actual, expected, 0, tolerance * scale, err_msg=path, strict=True
        )
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=path, strict=True)


def differences(actual, expected):
    """For each case that failed on either side, or differs, what is wrong."""
    assert actual.keys() == expected.keys() and expected
    found = {}
    for name in expected:
        if failures := [x for x in (expected[name], actual[name]) if isinstance(x, str)]:
            found[name] = failures[0]
            continue
        try:
            assert_close(actual[name], expected[name], "result")
        except AssertionError as error:
            found[name] = str(error)
    return found


def assert_same_outcomes(actual, expected):
    found = differences(actual, expected)
    assert not found, "\n\n".join(f"{name}: {problem}" for name, problem in found.items())
