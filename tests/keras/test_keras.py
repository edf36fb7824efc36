"""Stock Keras gives on funcgraph what it gives on TensorFlow."""

import pytest

from support.keras_programs import assert_same_outcomes, outcomes

QUICK = ["training/arrays", "training/steps_per_execution", "freezing/*", "files/write/export"]
QUICK += ["idioms/a_*"]


def _compare(folder, *patterns):
    assert_same_outcomes(*(outcomes(x, folder, *patterns) for x in ("funcgraph", "tensorflow")))


def test_a_model_trains_and_exports_as_on_tensorflow(tmp_path):
    _compare(tmp_path, *QUICK)


@pytest.mark.slow
@pytest.mark.parametrize("program", ["training", "idioms", "every_layer", "every_op", "objectives"])
def test_each_case_gives_tensorflows_numbers(tmp_path, program):
    _compare(tmp_path, f"{program}/*")


@pytest.mark.slow
def test_files_cross_both_ways(tmp_path):
    for reader, writer in [("funcgraph", "tensorflow"), ("tensorflow", "funcgraph")]:
        (tmp_path / reader).mkdir()
        (tmp_path / reader / "to_read").symlink_to(tmp_path / writer / "written")
    ours = outcomes("funcgraph", tmp_path, "files/write/*")
    theirs = outcomes("tensorflow", tmp_path, "files/*")
    ours |= outcomes("funcgraph", tmp_path, "files/read/*")
    assert_same_outcomes(ours, theirs)
    written = {name: theirs[name.replace("/read/", "/write/")] for name in theirs}
    assert_same_outcomes(theirs, written)
