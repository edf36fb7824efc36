import subprocess
import sys

import pytest

import funcgraph as fg


def test_import_is_quiet_and_light_and_ignores_a_users_own_modules(tmp_path):
    (tmp_path / "graph.py").write_text("raise SystemExit('imported the wrong graph.py')")
    code = """
import sys, threading, funcgraph as fg
assert (fg.constant(1) + 1).numpy() == 2
assert threading.active_count() == 1
assert not {"grpc", "jax", "networkx", "scipy"} & sys.modules.keys()
assert fg.function(lambda x: x * 2)(fg.constant(2)).numpy() == 4
assert "tensorflow" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


@pytest.mark.parametrize("name", ["Session", "estimator", "lite"])
def test_what_is_out_of_scope_says_so(name):
    with pytest.raises(AttributeError, match="out of funcgraph's scope"):
        getattr(fg, name)
