"""Checkpoint and CheckpointManager."""

import collections
import gc
import os
import shutil
import time
import weakref

import numpy as np
import pytest

import funcgraph as fg

Pair = collections.namedtuple("Pair", "first second")


def tangle(tf, scale):
    """Every way of holding a variable, and the variables in a fixed order."""
    v = [tf.Variable(float(scale * number)) for number in range(1, 8)]
    root, inner = tf.Module(), tf.Module()
    root.inner, inner.back, inner.shared, root.shared = inner, root, v[0], v[0]
    root.listed = ["text", v[1], None, [v[2]]]
    root.keyed = {"a/b.c": v[3], "plain": 3}
    root.pair, root.row, inner._private = Pair(1, v[4]), (v[5],), v[6]
    root.rng = tf.random.Generator.from_seed(scale)
    return root, v


def values(variables):
    return [variable.numpy().tolist() for variable in variables]


@pytest.mark.parametrize("as_root", [False, True])
@pytest.mark.parametrize("we_write", [False, True])
def test_we_and_tensorflow_restore_each_others_objects(tf, tmp_path, we_write, as_root):
    def checkpoint(library, scale):
        root, variables = tangle(library, scale)
        step = library.Variable(scale)
        made = library.train.Checkpoint(**{"root" if as_root else "model": root}, step=step)
        return made, root, [*variables, step]

    writer, reader = (fg, tf) if we_write else (tf, fg)
    saved, saved_root, _ = checkpoint(writer, 10)
    prefix = saved.save(str(tmp_path / "run"))
    fresh, root, variables = checkpoint(reader, 0)
    assert reader.train.latest_checkpoint(str(tmp_path)) == prefix == str(tmp_path / "run-1")
    fresh.restore(prefix).assert_consumed()
    assert values([*variables, fresh.save_counter]) == [10, 20, 30, 40, 50, 60, 70, 10, 1]
    assert values([root.rng.state]) == values([saved_root.rng.state]) == [[10, 0, 0]]
    again = fresh.save(str(tmp_path / "run"))
    assert fg.train.list_variables(again) == tf.train.list_variables(prefix)


@pytest.mark.parametrize(
    ("wrong", "error"), [([0.0, 0.0], ValueError), (0, fg.errors.InvalidArgumentError)]
)
def test_a_mismatch_changes_no_variable(tmp_path, wrong, error):
    prefix = fg.train.Checkpoint(a=fg.Variable(1.0), b=fg.Variable(2.0)).save(tmp_path / "run")
    fresh = fg.train.Checkpoint(a=fg.Variable(0.0), b=fg.Variable(wrong, name="bias"))
    with pytest.raises(error, match=r"'bias:0'.*run-1.*'b/.ATTRIBUTES"):
        fresh.restore(prefix)
    assert values([fresh.a, fresh.save_counter]) == [0, 0]


def test_a_variable_of_open_shape_takes_the_stored_one(tmp_path):
    prefix = fg.train.Checkpoint(v=fg.Variable([1, 2, 3])).write(tmp_path / "run")
    fresh = fg.train.Checkpoint(v=fg.Variable([0], shape=[None]))
    fresh.read(prefix).assert_consumed()
    assert values([fresh.v]) == [[1, 2, 3]]


@pytest.mark.parametrize("names", ["ab", "a", "abc", "c"])
def test_statuses_agree_with_tensorflows(tf, tmp_path, names):
    def verdicts(library):
        def checkpoint(names):
            return library.train.Checkpoint(**{name: library.Variable(1) for name in names})

        prefix = checkpoint("ab").write(str(tmp_path / library.__name__))
        fresh = checkpoint(names)
        status = fresh.read(prefix).expect_partial()
        for check in ("consumed", "existing_objects_matched", "nontrivial_match"):
            try:
                yield getattr(status, f"assert_{check}")() is status
            except AssertionError:
                yield False

    assert list(verdicts(fg)) == list(verdicts(tf))


def test_unused_values_are_warned_of_unless_expected(tmp_path, caplog):
    prefix = fg.train.Checkpoint(a=fg.Variable(1), b=fg.Variable(2)).write(tmp_path / "run")
    fg.train.Checkpoint(a=fg.Variable(0)).read(prefix).expect_partial()
    gc.collect()
    assert prefix not in caplog.text
    fg.train.Checkpoint(a=fg.Variable(0)).read(prefix)
    gc.collect()
    assert f"{prefix} was restored, but nothing took these values: b/" in caplog.text


def test_restoring_none_restores_nothing():
    status = fg.train.Checkpoint(v=fg.Variable(1)).restore(None).expect_partial()
    with pytest.raises(AssertionError, match="None"):
        status.assert_existing_objects_matched()


class Lazy(fg.Module):
    def __init__(self):
        self.scale, self.terms, self.slots = None, [], {}

    def __call__(self, x):
        if self.scale is None:
            self.scale = fg.Variable(fg.ones_like(x))
            self.terms.append(fg.Variable(0.0))
            self.slots["deep"] = [fg.Variable(0.0)]
        return x * self.scale + self.terms[0] + self.slots["deep"][0]


@pytest.fixture
def lazy_prefix(tmp_path):
    model = Lazy()
    model(fg.constant(1.0))
    for variable, value in zip(model.variables, [3.0, 20.0, 100.0], strict=True):
        variable.assign(value)
    return fg.train.Checkpoint(model=model).write(tmp_path / "lazy")


@pytest.mark.parametrize("wrap", [lambda f: f, fg.function], ids=["eager", "traced"])
def test_variables_made_on_a_first_call_are_restored_before_use(ctx, lazy_prefix, wrap):
    model = Lazy()
    status = fg.train.Checkpoint(model=model).read(lazy_prefix)
    with pytest.raises(AssertionError, match="model/scale"):
        status.assert_consumed()
    call = wrap(model)
    assert call(fg.constant(2.0)).numpy() == 126
    status.assert_consumed()
    model.terms[0].assign(0.0)
    assert call(fg.constant(2.0)).numpy() == 26
    assert "handle" not in vars(fg.Variable), "variables are still being watched"


def test_an_object_that_is_attached_later_is_restored_then(lazy_prefix):
    checkpoint, model = fg.train.Checkpoint(), Lazy()
    checkpoint.read(lazy_prefix)
    assert model(fg.constant(2.0)).numpy() == 2
    checkpoint.model = model
    assert model(fg.constant(2.0)).numpy() == 126


def test_a_late_variable_of_the_wrong_shape_is_refused(lazy_prefix):
    model = Lazy()
    fg.train.Checkpoint(model=model).read(lazy_prefix)
    with pytest.raises(ValueError, match="model/scale"):
        model(fg.zeros([2]))
    del model
    gc.collect()


def test_waiting_keeps_no_object_alive(lazy_prefix):
    model = Lazy()
    model.terms.append(None)
    model.slots["back"] = model
    fg.train.Checkpoint(model=model).read(lazy_prefix).expect_partial()
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None
    assert "handle" not in vars(fg.Variable)


def test_the_later_of_two_restores_wins_for_late_variables(tmp_path):
    fresh = fg.train.Checkpoint()
    for value in (1, 2):
        prefix = fg.train.Checkpoint(v=fg.Variable(value)).write(tmp_path / str(value))
        fresh.read(prefix).expect_partial()
    fresh.v = fg.Variable(0)
    assert fresh.v.numpy() == 2


def test_mirrored_and_packed_variables_save_one_value_and_restore_all(ctx, tmp_path):
    device = fg.ParallelDevice(["CPU:0", "CPU:1"])
    parts = []
    for name in device.components:
        with fg.device(name):
            parts.append(fg.Variable(5.0))
    with device:
        checkpoint = fg.train.Checkpoint(mirrored=fg.Variable(3.0))
        checkpoint.packed = ctx.pack_variables(parts)
        prefix = checkpoint.save(tmp_path / "run")
        checkpoint.mirrored.assign(0.0)
    for part in parts:
        part.assign(0.0)
    checkpoint.restore(prefix).assert_consumed()
    assert values([*device.unpack(checkpoint.mirrored), *parts]) == [3, 3, 5, 5]


def test_a_remote_variable_is_saved_on_the_client_and_stays_remote(tmp_path):
    with fg.EagerContext(), fg.LocalCluster(num_workers=1):
        with fg.device("/job:worker/task:0"):
            model = fg.Module()
            model.v = fg.Variable([1.0, 2.0])
            model.f = fg.function(lambda x: x * model.v, [fg.TensorSpec([])])
            prefix = fg.train.Checkpoint(model).save(tmp_path / "run")
        model.v.assign([0.0, 0.0])
        fg.train.Checkpoint(model).restore(prefix).assert_consumed()
        assert values([model.v]) == [[1, 2]]
        assert "/job:worker" in model.v.device
        fg.saved_model.save(model, tmp_path / "model")
    assert fg.saved_model.load(tmp_path / "model").f(2.0).numpy().tolist() == [2, 4]


def test_what_cannot_be_saved_is_refused(tmp_path):
    with pytest.raises(ValueError, match="`rate`, of type float"):
        fg.train.Checkpoint(rate=0.1)
    checkpoint = fg.train.Checkpoint(table={1: fg.Variable(0)})
    with pytest.raises(ValueError, match=r"root\.table: the key 1 is not a string"):
        checkpoint.save(tmp_path / "run")
    with pytest.raises(fg.errors.UnimplementedError, match="inside a traced function"):
        fg.function(lambda: checkpoint.save(tmp_path / "run"))()
    with pytest.raises(fg.errors.UnimplementedError, match="skip_slot"):
        fg.train.CheckpointOptions(experimental_skip_slot_variables=True)
    with pytest.raises(fg.errors.UnimplementedError, match="not a local path"):
        checkpoint.write("gs://bucket/run")
    assert checkpoint.save_counter.numpy() == 0
    assert os.listdir(tmp_path) == []


def names(prefixes):
    return [prefix and os.path.basename(prefix) for prefix in prefixes]


def on_disk(folder):
    return sorted(path.stem for path in folder.glob("*.index"))


def test_managers_of_ours_and_tensorflows_carry_on_from_each_other(tf, tmp_path):
    for round_, library in enumerate([fg, tf, fg]):
        checkpoint = library.train.Checkpoint(v=library.Variable(0))
        manager = library.train.CheckpointManager(checkpoint, str(tmp_path), max_to_keep=2)
        manager.restore_or_initialize()
        assert checkpoint.v.numpy() == 3 * round_
        for _ in range(3):
            checkpoint.v.assign_add(1)
            manager.save()
        kept = [f"ckpt-{3 * round_ + 2}", f"ckpt-{3 * round_ + 3}"]
        assert names(manager.checkpoints) == on_disk(tmp_path) == kept
    assert len(os.listdir(tmp_path)) == 5
    ours, theirs = (x.train.get_checkpoint_state(str(tmp_path)) for x in (fg, tf))
    assert ours.SerializeToString() == theirs.SerializeToString()


def test_a_manager_saves_at_intervals_and_initializes_once(tmp_path):
    step, calls = fg.Variable(0), []
    manager = fg.train.CheckpointManager(
        fg.train.Checkpoint(step=step),
        tmp_path,
        None,
        checkpoint_name="at",
        step_counter=step,
        checkpoint_interval=3,
        init_fn=lambda: calls.append(1),
    )
    assert manager.restore_or_initialize() is None
    saved = [manager.save(step.assign_add(1)) for _ in range(5)]
    saved += [manager.save(step, check_interval=False) for _ in range(2)]
    assert names(saved) == ["at-1", None, None, "at-4", None, "at-5", None]
    assert manager.restore_or_initialize() == manager.latest_checkpoint == saved[5]
    assert calls == [1]


def test_a_manager_keeps_one_checkpoint_from_each_period(tmp_path, monkeypatch):
    minutes = [0]
    monkeypatch.setattr(time, "time", lambda: 1e9 + 60 * minutes[0])
    manager = fg.train.CheckpointManager(fg.train.Checkpoint(), tmp_path, 1, 1)
    for minutes[0] in (40, 80, 120, 160, 200):
        manager.save()
    assert on_disk(tmp_path) == ["ckpt-2", "ckpt-4", "ckpt-5"]
    fg.train.CheckpointManager(manager.checkpoint, tmp_path, 1).save()
    assert on_disk(tmp_path) == ["ckpt-2", "ckpt-4", "ckpt-6"]


def test_a_manager_of_a_copied_folder_leaves_the_original_alone(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    checkpoint = fg.train.Checkpoint(v=fg.Variable(np.int8(1)))
    fg.train.CheckpointManager(checkpoint, first, 1).save()
    shutil.copytree(first, second)
    assert fg.train.latest_checkpoint(second) == str(second / "ckpt-1")
    state = second / "checkpoint"
    state.write_text(state.read_text().replace('"ckpt', f'"{first}/ckpt'))
    fg.train.CheckpointManager(checkpoint, second, 1).save()
    assert on_disk(first) == ["ckpt-1"]


def test_a_damaged_state_file_is_not_taken_for_an_empty_folder(tmp_path):
    assert fg.train.latest_checkpoint(tmp_path / "absent") is None
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "ckp')
    with pytest.raises(fg.errors.DataLossError, match="not a list of checkpoints"):
        fg.train.latest_checkpoint(tmp_path)


def test_zero_byte_in_a_name_is_one_of_our_errors(tmp_path):
    (tmp_path / "checkpoint").write_text(r'model_checkpoint_path: "a\000b"')
    with pytest.raises(fg.errors.DataLossError, match="zero byte"):
        fg.train.CheckpointManager(fg.train.Checkpoint(), tmp_path, 2)
    with pytest.raises(fg.errors.InvalidArgumentError, match="zero byte"):
        fg.train.Checkpoint().write("a\0b")
