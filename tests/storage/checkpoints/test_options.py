"""The options of saving and loading: shards, callbacks, and models without their weights."""

import numpy as np
import pytest

import funcgraph as fg

VALUES = {
    "cube": np.arange(3 * 40 * 5, dtype=np.float32).reshape(3, 40, 5),
    "long": np.arange(300, dtype=np.int64),
    "half": np.arange(400, dtype=np.float16),
    "flags": np.arange(700) % 3 == 0,
    "empty": np.zeros([0, 9], np.float32),
    "scalar": np.float64(2.5),
    "words": np.array([b"a", b"bc"], object),
}


def holder(library, change=np.copy):
    return library.train.Checkpoint(**{k: library.Variable(change(x)) for k, x in VALUES.items()})


def blank(x):
    return np.full_like(x, b"" if x.dtype == object else 0)


def assert_has_values(loaded):
    for name, value in VALUES.items():
        np.testing.assert_array_equal(getattr(loaded, name).numpy(), value)


def at_most(size, kind=fg.train.CheckpointOptions):
    return kind(experimental_sharding_callback=fg.train.experimental.MaxShardSizePolicy(size))


@pytest.mark.parametrize("wrap", [lambda f: f, fg.function], ids=["eager", "traced"])
def test_shards_keep_within_their_size_and_tensorflow_reads_them(tf, tmp_path, wrap):
    prefix, blanks, full = str(tmp_path / "run"), holder(fg, blank), holder(fg)
    blanks.write(prefix)
    blanks.write(prefix, at_most(600))
    wrap(lambda: full.write(prefix, at_most(600)))()
    shards = list(tmp_path.glob("run.data-*"))
    assert {x.name[-5:] for x in shards} == {f"{len(shards):05d}"}
    *sizes, whole = sorted(x.stat().st_size for x in shards)
    assert max(sizes) <= 600 < whole == VALUES["half"].nbytes
    for library in (fg, tf):
        (restored := holder(library, blank)).read(prefix).assert_consumed()
        assert_has_values(restored)


def test_a_model_has_shards_too(tf, tmp_path):
    fg.saved_model.save(holder(fg), tmp_path, options=at_most(1000, fg.saved_model.SaveOptions))
    assert len(list(tmp_path.glob("variables/*.data-*"))) > 5
    for library in (fg, tf):
        assert_has_values(library.saved_model.load(str(tmp_path)))


def test_a_policy_of_ones_own_is_refused():
    with pytest.raises(fg.errors.UnimplementedError, match="MaxShardSizePolicy"):
        fg.train.CheckpointOptions(experimental_sharding_callback=lambda tensors: [])


def test_callbacks_follow_a_write(tmp_path):
    seen = []
    callbacks = [seen.append, lambda: seen.append((tmp_path / "run-1.index").exists())]
    options = fg.train.CheckpointOptions(experimental_write_callbacks=callbacks, enable_async=True)
    assert seen == [holder(fg).save(tmp_path / "run", options), True]


def test_a_model_loads_without_its_checkpoint_and_is_restored_later(tmp_path):
    model = fg.train.Checkpoint(v=(v := fg.Variable(3.0)), f=fg.Module())
    model.f.double = fg.function(lambda: v * 2, input_signature=[])
    fg.saved_model.save(model, tmp_path)
    options = fg.saved_model.LoadOptions(experimental_skip_checkpoint=True)
    loaded = fg.saved_model.load(tmp_path, options=options)
    with pytest.raises(fg.errors.FailedPreconditionError):
        loaded.f.double()
    fg.train.Checkpoint(loaded).read(tmp_path / "variables" / "variables")
    assert loaded.f.double() == 6


def test_a_fingerprint_reads_as_in_tensorflow(tf, tmp_path):
    fg.saved_model.save(holder(fg), tmp_path)
    ours, theirs = (x.saved_model.experimental.read_fingerprint(str(tmp_path)) for x in (fg, tf))
    assert ours.singleprint() == theirs.singleprint()
    assert ours.saved_model_checksum == theirs.saved_model_checksum
    with pytest.raises(FileNotFoundError):
        fg.saved_model.experimental.read_fingerprint(tmp_path / "variables")
