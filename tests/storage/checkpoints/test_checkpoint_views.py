"""Views of checkpoints, Python state in them, and waiting for new ones."""

import funcgraph as fg


def viewed(tf, prefix):
    def module(*names):
        root = tf.Module()
        root.layers = [tf.Variable(1.0, name="first")]
        root.shared = root.layers[0]
        for name in names:
            setattr(root, name, tf.Variable(2.0, name=name))
        return root

    view = tf.train.CheckpointView(tf.train.Checkpoint(module("old")).write(prefix))
    other = module("new")
    matched, unmatched, extra = view.diff(other)
    assert matched[0] is other is tf.train.TrackableView(other).root
    return (
        [(node_id, view.children(node_id)) for node_id in view.descendants()],
        (sorted(matched), unmatched, [x.name for x in extra]),
        list(tf.train.TrackableView.children(other)),
        [getattr(x, "name", None) for x in tf.train.TrackableView(other).descendants()],
    )


def test_views_show_what_tensorflows_do(tf, tmp_path):
    assert viewed(fg, str(tmp_path / "fg")) == viewed(tf, str(tmp_path / "tf"))


def note(tf, text):
    class Note(tf.train.experimental.PythonState):
        def serialize(self):
            return self.text

        def deserialize(self, string_value):
            self.text = string_value

    state = Note()
    state.text = text
    return state


def test_python_state_goes_to_tensorflow_and_back(tf, tmp_path):
    for writer, reader in [(fg, tf), (tf, fg)]:
        prefix = writer.train.Checkpoint(note=note(writer, b"\0a\0")).write(str(tmp_path / "c"))
        checkpoint = reader.train.Checkpoint(note=note(reader, b""))
        checkpoint.read(prefix).assert_consumed()
        assert checkpoint.note.text == b"\0a\0"


def test_python_state_is_current_in_a_traced_write_and_in_a_saved_model(tf, tmp_path):
    checkpoint, late = fg.train.Checkpoint(note=note(fg, "")), fg.train.Checkpoint()
    write = fg.function(lambda: checkpoint.write(tmp_path / "ckpt"))
    for checkpoint.note.text in ("one", "two"):
        prefix = write()
    late.read(prefix)
    late.note = note(fg, "")
    assert late.note.text == b"two"
    checkpoint.v = fg.Variable(3)
    fg.saved_model.save(checkpoint, tmp_path / "model")
    for library in (fg, tf):
        assert library.saved_model.load(str(tmp_path / "model")).v.numpy() == 3


def test_the_iterator_gives_each_new_latest_checkpoint_until_it_times_out(tmp_path):
    checkpoint, prefix = fg.train.Checkpoint(v=fg.Variable(0)), tmp_path / "ckpt"
    assert list(fg.train.checkpoints_iterator(tmp_path, timeout=0)) == []
    checkpoint.save(prefix)
    latest = checkpoint.save(prefix)
    assert list(fg.train.checkpoints_iterator(tmp_path, timeout=0)) == [latest]

    def is_done():
        return checkpoint.save(prefix).endswith("-4")

    found = fg.train.checkpoints_iterator(tmp_path, timeout=0, timeout_fn=is_done)
    assert list(found) == [latest, f"{prefix}-3"]
