"""Lookup tables and users' own resources, in checkpoints and models."""

import pytest

import funcgraph as fg
from funcgraph.library.lookup.resource import TrackableResource


def tagger(tf, vocabulary):
    lookup, model = tf.lookup, tf.Module()
    words = lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1)
    model.ids = lookup.StaticVocabularyTable(words, 1)
    model.bonus = lookup.StaticHashTable(lookup.KeyValueTensorInitializer(["dog"], [0.5]), 0)
    model.seen = lookup.experimental.MutableHashTable(tf.string, tf.float32, [0.0, 0.0])
    model.pairs = lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0, [9, 9], [8, 8], 4)

    @tf.function(input_signature=[tf.TensorSpec([1], tf.string)])
    def tag(word):
        pair = tf.stack([model.ids[word], model.ids[word] - 5], 1)
        model.seen.insert(word, model.seen[word] + 1)
        model.pairs.insert(pair, model.pairs[pair] + 10)
        found = [tf.cast(model.ids[word], tf.float32), model.bonus[word]]
        return tf.concat([*found, model.seen[word][0], model.pairs[pair]], 0)

    model.tag = tag
    return model


def tag(tf, model, word="dog"):
    return model.tag(tf.constant([word])).numpy().tolist()


@pytest.fixture
def vocabulary(tmp_path):
    (tmp_path / "words.txt").write_text("cat\ndog\n")
    return tmp_path / "words.txt"


@pytest.fixture(params=["ours to ours", "ours to theirs", "theirs to ours"])
def libraries(request, tf):
    return [fg if side == "ours" else tf for side in request.param.split(" to ")]


def test_a_model_keeps_its_tables_and_its_vocabulary(libraries, vocabulary, tmp_path):
    writer, reader = libraries
    model = tagger(writer, vocabulary)
    tag(writer, model)
    writer.saved_model.save(model, str(tmp_path / "model"))
    vocabulary.unlink()
    loaded = reader.saved_model.load(str(tmp_path / "model"))
    assert tag(reader, loaded) == [1, 0.5, 2, 2, 20]
    assert tag(reader, loaded, "emu") == [2, 0, 1, 1, 10]
    assert (tmp_path / "model" / "assets" / "words.txt").read_text() == "cat\ndog\n"


def test_a_checkpoint_replaces_the_entries_of_mutable_tables(libraries, vocabulary, tmp_path):
    writer, reader = libraries
    first, second = tagger(writer, vocabulary), tagger(reader, vocabulary)
    tag(writer, first)
    tag(reader, second, "cat")
    prefix = writer.train.Checkpoint(model=first).write(str(tmp_path / "state"))
    reader.train.Checkpoint(model=second).read(prefix).assert_consumed()
    assert tag(reader, second) == [1, 0.5, 2, 2, 20]
    assert tag(reader, second, "cat") == [0, 0, 1, 1, 10]


def test_a_table_is_restored_when_it_appears_and_missed_if_the_file_lacks_it(tmp_path):
    def counter():
        return fg.lookup.experimental.MutableHashTable(fg.string, fg.int32, 0)

    first = fg.train.Checkpoint(counts=counter(), listed=[counter()])
    first.counts.insert("a", 3)
    first.listed[0].insert("a", 4)
    later = fg.train.Checkpoint(listed=[])
    status = later.read(first.write(tmp_path / "state"))
    later.counts = counter()
    later.listed.append(counter())
    assert [x["a"].numpy() for x in (later.counts, later.listed[0])] == [3, 4]
    status.assert_consumed()
    later.other = counter()
    with pytest.raises(AssertionError, match=r"no value for root\.other"):
        status.assert_existing_objects_matched()


def test_tables_that_a_function_makes_or_only_captures_are_saved(tf, tmp_path):
    def table(keys, values):
        return fg.lookup.StaticHashTable(fg.lookup.KeyValueTensorInitializer(keys, values), 0)

    outer, model = table([1], [10]), fg.Module()
    spec = fg.TensorSpec([], fg.int32)
    model.f = fg.function(lambda x: outer[x] + table([2], [20])[x] + table([x], [x])[x], [spec])
    fg.saved_model.save(model, tmp_path / "model")
    for library in (fg, tf):
        loaded = library.saved_model.load(str(tmp_path / "model"))
        assert [loaded.f(library.constant(x)).numpy() for x in (1, 2)] == [11, 22]


def test_a_users_resource_is_created_once_saved_and_destroyed(tf, tmp_path):
    events = []

    class Offsets(TrackableResource):
        def _create_resource(self):
            events.append("created")
            return fg.raw_ops.VarHandleOp(dtype=fg.float32, shape=[2])

        def _initialize(self):
            fg.raw_ops.AssignVariableOp(resource=self.resource_handle, value=[1.0, 2.0])

        def _destroy_resource(self):
            events.append("destroyed")

    Offsets()._initialize()
    assert events == ["created", "destroyed"]
    model = fg.Module()
    model.offsets = Offsets()
    model.offsets._initialize()
    model.read = fg.function(
        lambda: fg.raw_ops.ReadVariableOp(model.offsets.resource_handle, dtype=fg.float32), []
    )
    fg.saved_model.save(model, tmp_path / "model")
    for library in (fg, tf):
        assert library.saved_model.load(str(tmp_path / "model")).read().numpy().tolist() == [1, 2]
    assert events.count("created") == 2


@pytest.mark.slow
def test_tables_on_a_worker_are_used_checkpointed_and_saved(vocabulary, tmp_path):
    with fg.EagerContext(), fg.LocalCluster(1):
        with fg.device("/job:worker/task:0"):
            model = tagger(fg, vocabulary)
            assert tag(fg, model) == [1, 0.5, 1, 1, 10]
        for table in (model.ids, model.bonus, model.seen, model.pairs):
            assert "/job:worker" in table.resource_handle.device
        checkpoint = fg.train.Checkpoint(model)
        prefix = checkpoint.write(tmp_path / "state")
        assert tag(fg, model) == [1, 0.5, 2, 2, 20]
        checkpoint.read(prefix).assert_consumed()
        fg.saved_model.save(model, tmp_path / "model")
    assert tag(fg, fg.saved_model.load(tmp_path / "model")) == [1, 0.5, 2, 2, 20]
