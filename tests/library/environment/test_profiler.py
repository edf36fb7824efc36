"""TensorFlow's calls for profiles."""

import json

import pytest

import funcgraph as fg


def test_a_profile_holds_the_blocks_that_the_user_named(tmp_path):
    profiler = fg.profiler.experimental
    with profiler.Profile(tmp_path / "logs"), profiler.Trace("step", step_num=7) as trace:
        trace.set_metadata(size=2)
        with pytest.raises(fg.errors.AlreadyExistsError):
            profiler.start(tmp_path)
    (file,) = (tmp_path / "logs").iterdir()
    (step,) = [x for x in json.loads(file.read_text())["traceEvents"] if x["name"] == "user step"]
    assert step["args"] == {"step_num": "7", "size": "2"}


def test_a_profile_can_be_dropped_but_not_stopped_twice(tmp_path):
    fg.profiler.experimental.start(tmp_path)
    fg.profiler.experimental.stop(save=False)
    assert not list(tmp_path.iterdir())
    with pytest.raises(fg.errors.UnavailableError):
        fg.profiler.experimental.stop()
