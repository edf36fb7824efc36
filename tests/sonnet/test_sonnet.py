"""Stock Sonnet 2 runs under `funcgraph exec`."""

import importlib.metadata
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from support.compare import assert_same
from support.peer_python import PEER_PYTHON

EXEC = (sys.executable, "-m", "funcgraph", "exec")
TRAIN = Path(__file__).with_name("train.py")
# Of the tests that ship in Sonnet's wheel. The others are slower, or match TensorFlow's messages.
WHEEL_TESTS = [
    *("axis_norm", "batch_apply", "batch_norm", "bias", "build", "conv", "custom_getter"),
    *("deferred", "depthwise_conv", "dropout", "embed", "group_norm", "leaky_clip_by_value"),
    *("linear", "metrics", "mixed_precision", "moving_averages", "once", "pad", "parallel_linear"),
    *("regularizers", "scale_gradient", "sequential", "utils"),
]


def succeed(*command, **options):
    """In this process, `sonnet` is the name of the tests' folder."""
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture
def train(tmp_path):
    def run(*folders, on_funcgraph):
        succeed(*(EXEC if on_funcgraph else PEER_PYTHON), TRAIN, tmp_path / "results", *folders)
        return pickle.loads((tmp_path / "results").read_bytes())

    return run


def test_a_model_trains_as_in_tensorflow(train):
    ours, theirs = train(on_funcgraph=True), train(on_funcgraph=False)
    assert (ours["traces"], ours["names"]) == (theirs["traces"], theirs["names"])
    assert_same(ours["numbers"], theirs["numbers"])


@pytest.mark.slow
def test_checkpoints_and_saved_models_cross_both_ways(train, tmp_path):
    train(tmp_path / "first", on_funcgraph=True)
    theirs = train(tmp_path / "second", tmp_path / "first", on_funcgraph=False)
    ours = train(tmp_path / "third", tmp_path / "second", on_funcgraph=True)
    assert_same([theirs["restored"], ours["restored"]], [theirs["prediction"]] * 4)


@pytest.mark.slow
def test_sonnets_own_tests_pass(tmp_path):
    source = Path(importlib.metadata.distribution("dm-sonnet").locate_file("sonnet/src"))
    files = [source / f"{name}_test.py" for name in WHEEL_TESTS]
    options = ["-q", "-p", "no:cacheprovider", "-c", os.devnull, "--rootdir", source]
    succeed(*EXEC, "-B", "-m", "pytest", *options, *files, cwd=tmp_path)
