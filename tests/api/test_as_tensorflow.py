"""`import tensorflow` gives funcgraph where that is asked for, and only there."""

import subprocess
import sys

import pytest


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_modules_and_versions_are_those_that_libraries_look_for(tf):
    code = f"""
import importlib.metadata, importlib.util, pytest, funcgraph as fg
fg.install_as_tensorflow()
fg.install_as_tensorflow()
import tensorflow as tf, tensorflow.io.gfile, tensorflow.compat.v2 as v2
from tensorflow.math import special
from tensorflow import nn
assert (tf.Variable, nn, special, tf.io.gfile) == (fg.Variable, fg.nn, fg.math.special, fg.io.gfile)
versions = tf.__version__, tf.version.VERSION, v2.__version__, tf.compat.v2.__version__
assert {{*versions, importlib.metadata.version("tensorflow")}} == {{{tf.__version__!r}}}
assert fg.__version__ == fg.version.VERSION != tf.__version__
assert fg.nn.__name__ == fg.nn.__spec__.name == "funcgraph.nn"
assert importlib.util.find_spec("tensorflow") and "ragged" in dir(tf)

first_use = tf.function(lambda x: tf.signal.frame(x, 1, 1))
first_use(tf.ones([2])), first_use(tf.ones([2]))
assert first_use.experimental_get_tracing_count() == 1

with pytest.raises(ModuleNotFoundError, match="out of funcgraph's scope"):
    import tensorflow.lite
from tensorflow.core.example import example_pb2, feature_pb2
from tensorflow.core.util.event_pb2 import Event
from tensorflow.python.client import device_lib
from tensorflow.python.framework import dtypes, errors_impl
from tensorflow.python.platform import tf_logging
assert (example_pb2.Example, feature_pb2.Feature) == (tf.train.Example, tf.train.Feature)
assert (dtypes.int8, errors_impl.OpError) == (tf.int8, tf.errors.OpError)
assert (Event, tf_logging.info) == (tf.compat.v1.Event, tf.compat.v1.logging.info)
assert device_lib.list_local_devices()[0].name == "/device:CPU:0"
with pytest.raises(ModuleNotFoundError, match="private to TensorFlow"):
    import tensorflow.python.util
with pytest.raises(AttributeError, match="out of funcgraph's scope"):
    tf.compat.v1.nn.dynamic_rnn
with pytest.raises(ModuleNotFoundError, match="has no module 'tensorflow.nothing'"):
    import tensorflow.nothing
with pytest.raises(AttributeError, match="out of funcgraph's scope"):
    tf.estimator
"""
    result = python("-c", code)
    assert result.returncode == 0, result.stderr


def test_it_is_refused_once_tensorflow_is_imported(tf):
    import funcgraph as fg

    with pytest.raises(RuntimeError, match="has been imported already"):
        fg.install_as_tensorflow()
    assert sys.modules["tensorflow"] is tf


SCRIPT = """
import multiprocessing, subprocess, sys
import neighbour

def which():
    import tensorflow
    return tensorflow.Variable.__module__.partition(".")[0]

if __name__ == "__main__":
    child = [sys.executable, "-c", "import tensorflow as tf; print(tf.Variable.__module__[:9])"]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        spawned = pool.apply(which)
    print(which(), spawned, subprocess.check_output(child, text=True).strip(), sys.argv[1:])
    sys.exit(7)
"""


def test_exec_runs_a_script_as_python_does_and_reaches_its_children(tmp_path):
    (tmp_path / "my train.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").touch()
    result = python("-m", "funcgraph", "exec", tmp_path / "my train.py", "--help", "$HOME", "--")
    expected = "funcgraph funcgraph funcgraph ['--help', '$HOME', '--']\n"
    assert (result.returncode, result.stdout) == (7, expected), result.stderr


def test_exec_runs_a_module_and_needs_something_to_run():
    result = python("-m", "funcgraph", "exec", "-m", "json.tool", input="[1]")
    assert result.stdout.split() == ["[", "1", "]"]
    result = python("-m", "funcgraph", "exec")
    assert (result.returncode, "needs a script" in result.stderr) == (2, True)
