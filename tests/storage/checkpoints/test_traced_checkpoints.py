"""Checkpoints inside traced functions."""

import types

import pytest

import funcgraph as fg


def stored(prefix):
    names = [name for name, _ in fg.train.list_variables(prefix) if ".ATTRIBUTES" in name]
    return {x.partition("/.")[0]: fg.train.load_variable(prefix, x) for x in names}


def test_each_call_writes_the_values_of_that_point(ctx, tmp_path):
    count = fg.Variable(0)
    checkpoint = fg.train.Checkpoint(count=count)

    @fg.function
    def run(folder):
        for _ in fg.range(3):
            if count.assign_add(1) % 2 == 0:
                checkpoint.write(folder + fg.as_string(count))
        path = checkpoint.write(tmp_path / "last")
        count.assign_add(10)
        return path

    paths = [run(fg.constant(f"{tmp_path}/")).numpy() for _ in range(2)]
    assert paths == [bytes(tmp_path / "last")] * 2
    found = {path.stem: stored(path)["count"] for path in tmp_path.glob("*.index")}
    assert found == {"2": 2, "14": 14, "16": 16, "last": 16}
    assert run.experimental_get_tracing_count() == 1


def test_a_traced_write_gives_the_files_of_an_eager_one(tmp_path):
    model = fg.Module()
    model.table = fg.lookup.experimental.MutableHashTable(fg.string, fg.int64, -1)
    model.parts = {"words": [fg.Variable(["a", "b"])], "random": fg.random.Generator.from_seed(1)}
    checkpoint = fg.train.Checkpoint(model, extra=fg.Variable(1.0))
    write = fg.function(checkpoint.write)
    for value in (1, 2):
        model.table.insert(str(value), value)
        write(fg.constant(str(tmp_path / "traced")))
    assert checkpoint.write(fg.constant(str(tmp_path / "eager"))) == str(tmp_path / "eager")
    for path in tmp_path.glob("eager.*"):
        assert path.read_bytes() == path.with_stem("traced").read_bytes()


def test_a_traced_write_follows_the_objects_and_nothing_else(tmp_path):
    model = fg.Module()
    model.layers, model.stats, model.calls = [], types.SimpleNamespace(), 0
    checkpoint, prefix = fg.train.Checkpoint(model=model), str(tmp_path / "ckpt")
    write = fg.function(lambda: checkpoint.write(prefix))
    expected = {}
    for change, added in [
        (lambda: None, {}),
        (lambda: setattr(model, "calls", 1), {}),
        (lambda: model.layers.append(fg.Variable(1)), {"model/layers/0": 1}),
        (lambda: setattr(model, "late", fg.Variable(2)), {"model/late": 2}),
        (lambda: setattr(model.stats, "n", fg.Variable(3)), {"model/stats/n": 3}),
        (lambda: setattr(checkpoint, "own", fg.Variable(4)), {"own": 4}),
    ]:
        change()
        write()
        expected |= added
        assert stored(prefix) == expected
    assert write.experimental_get_tracing_count() == 5


def test_a_function_may_make_a_checkpoint_of_its_arguments(tmp_path):
    write = fg.function(lambda x: fg.train.Checkpoint(x=x).write(tmp_path / "ckpt"))
    for value in (1, 2):
        assert stored(write(fg.Variable(value)).numpy()) == {"x": value}


def test_what_would_happen_only_while_tracing_is_refused(tmp_path):
    step = fg.Variable(0)
    checkpoint = fg.train.Checkpoint(step=step)
    manager = fg.train.CheckpointManager(
        checkpoint, tmp_path, 1, step_counter=step, checkpoint_interval=5
    )
    prefix = manager.save()
    for call in (
        manager.save,
        manager.restore_or_initialize,
        lambda: checkpoint.read(prefix),
        lambda: checkpoint.restore(prefix),
    ):
        with pytest.raises(fg.errors.UnimplementedError, match="inside a traced function"):
            fg.function(call)()
