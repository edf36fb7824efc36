"""SavedModels as people have them: in odd places, damaged, or reaching for other files."""

import contextlib
import io
import os
import random
import shutil
import tarfile
import zipfile

import pytest

import funcgraph as fg
from funcgraph.protos.saved_model_pb2 import SavedModel
from support.models import applying, meta_graph, node, signature, string, write

errors = fg.errors
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
SHARD = "variables/variables.data-00000-of-00001"


def result(path, tags=None):
    return float(fg.saved_model.load(path, tags).signatures["serving_default"](x=[3.0])["y"])


@pytest.fixture(scope="module")
def original(tf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    (folder / "note.txt").write_text("hello")
    root = tf.Module()
    root.w, root.note = tf.Variable([2.0]), tf.saved_model.Asset(str(folder / "note.txt"))
    root.read = tf.function(lambda: tf.io.read_file(root.note), [])
    root.times = tf.function(lambda x: {"y": x * root.w}, [tf.TensorSpec([1])])
    tf.saved_model.save(root, str(folder / "model"), root.times)
    return folder / "model"


@pytest.fixture
def model(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def test_a_model_is_found_by_its_folder_or_its_file(model, monkeypatch):
    assert result(model) == result(str(model)) == result(os.fsencode(model)) == 6
    assert result(model / "saved_model.pb") == result(f"{model}/") == 6
    assert fg.saved_model.contains_saved_model(model)
    assert not fg.saved_model.contains_saved_model(model.parent)
    monkeypatch.chdir(model)
    loaded = fg.saved_model.load("saved_model.pb")
    monkeypatch.chdir("..")
    assert loaded.read().numpy() == b"hello"


def test_of_numbered_versions_the_highest_whole_one_is_loaded(tmp_path):
    write(tmp_path / "9", applying("Neg"))
    write(tmp_path / "00010", applying("Square"))
    (tmp_path / "11").mkdir()
    assert result(tmp_path) == 9


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_loads_with_comments_and_windows_line_ends(tmp_path, encoding):
    text = ("# Édité à la main\n" + applying("Neg")).replace("\n", "\r\n")
    (tmp_path / "saved_model.pbtxt").write_bytes(text.encode(encoding))
    assert result(tmp_path) == -3


def test_files_that_are_links_into_a_cache_load(model, tmp_path):
    for index, file in enumerate([path for path in model.rglob("*") if path.is_file()]):
        file.symlink_to(file.rename(tmp_path / f"blob{index}"))
    assert result(model) == result(model / "saved_model.pb") == 6
    assert fg.saved_model.load(model).read().numpy() == b"hello"


def test_loading_writes_nothing(model):
    def snapshot():
        return {path: path.stat().st_mtime_ns for path in model.parent.rglob("*")}

    before = snapshot()
    result(model)
    assert snapshot() == before


def test_tags_must_equal_a_stored_set(tmp_path):
    write(tmp_path, applying("Neg", ["serve", "gpu"]) + applying("Square", ["train"]))
    assert (result(tmp_path, ["gpu", "serve"]), result(tmp_path, "train")) == (-3, 9)
    assert result(tmp_path, ["train", "train"]) == 9
    for tags in (["serve"], ["serve", "gpu", "train"], []):
        with pytest.raises(errors.NotFoundError, match=r"saved_model.pb.*\['gpu', 'serve'\] and"):
            fg.saved_model.load(tmp_path, tags)
    with pytest.raises(ValueError, match="Choose one"):
        fg.saved_model.load(tmp_path)


def test_options_of_another_class_are_refused(model):
    with pytest.raises(TypeError, match="LoadOptions"):
        fg.saved_model.load(model, options=object())


def test_a_missing_model_is_not_found(model, tmp_path):
    with pytest.raises(errors.NotFoundError, match="nowhere"):
        fg.saved_model.load(tmp_path / "nowhere")
    with pytest.raises(errors.NotFoundError, match=f"There is a SavedModel at {model}"):
        fg.saved_model.load(tmp_path)
    (model / "saved_model.pb").unlink()
    with pytest.raises(errors.NotFoundError, match=r"no saved_model.pb.*variables"):
        fg.saved_model.load(model)


def test_the_variables_folder_is_needed_only_by_variables(model, tmp_path):
    assert result(write(tmp_path / "plain", applying("Neg"))) == -3
    shutil.rmtree(model / "variables")
    with pytest.raises(errors.NotFoundError, match=r"variables\.index"):
        fg.saved_model.load(model)


def flipped(data):
    return bytes([data[0] ^ 1]) + data[1:]


@pytest.mark.parametrize(
    ("name", "change", "error", "cause"),
    [
        (SHARD, None, errors.NotFoundError, None),
        (SHARD, flipped, errors.DataLossError, "checksum"),
        (SHARD, lambda data: data[:2], errors.DataLossError, None),
        (SHARD, lambda data: LFS_POINTER, errors.OpError, "LFS"),
        ("variables/variables.index", flipped, errors.DataLossError, None),
        ("saved_model.pb", lambda data: data[: len(data) // 2], errors.DataLossError, "truncated"),
        ("saved_model.pb", lambda data: data[:2], errors.DataLossError, "truncated"),
        ("saved_model.pb", lambda data: b"", errors.DataLossError, "empty"),
        ("saved_model.pb", lambda data: b"not a model", errors.DataLossError, None),
        ("saved_model.pb", lambda data: LFS_POINTER, errors.OpError, "LFS"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(model, name, change, error, cause):
    if change is None:
        (model / name).unlink()
    else:
        (model / name).write_bytes(change((model / name).read_bytes()))
    with pytest.raises(error, match=cause) as caught:
        fg.saved_model.load(model)
    assert str(model / name) in str(caught.value)


def test_a_changed_byte_in_the_graph_gives_a_clear_error_or_none(model):
    file, draw = model / "saved_model.pb", random.Random(0)
    data = file.read_bytes()
    for _ in range(100):
        at = draw.randrange(len(data))
        file.write_bytes(data[:at] + bytes([data[at] ^ 1 << draw.randrange(7)]) + data[at + 1 :])
        with contextlib.suppress(errors.OpError):
            for function in fg.saved_model.load(model).signatures.values():
                function.check()


def test_another_models_checkpoint_is_refused(tf, model):
    tf.train.Checkpoint(w=tf.Variable([1.0, 2.0])).write(str(model / "variables/variables"))
    with pytest.raises(errors.DataLossError, match=r"float32\[2\] for the variable"):
        fg.saved_model.load(model)
    tf.train.Checkpoint(v=tf.Variable([1.0])).write(str(model / "variables/variables"))
    with pytest.raises(errors.NotFoundError, match="no value for the variables"):
        fg.saved_model.load(model)


def zipped(member):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(member, "{}")
    return data.getvalue()


def tarred():
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("saved_model.pb"))
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("model.zip", zipped("saved_model.pb"), "zip archive"),
        ("model.tar.gz", tarred(), "gzip archive"),
        ("model.keras", zipped("metadata.json"), "Keras"),
        ("model.h5", b"\x89HDF\r\n\x1a\n\0\0", "Keras"),
        ("model.tflite", b"\x1c\0\0\0TFL3\0\0", "TFLite"),
        ("frozen.pbtxt", string("x", "").encode(), "load_graph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind_is_named_for_what_it_is(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(errors.InvalidArgumentError, match=f"{name} is .*{cause}"):
        fg.saved_model.load(tmp_path / name)
    with pytest.raises(errors.NotFoundError, match=name):
        fg.saved_model.load(tmp_path)


@pytest.mark.parametrize("name", ["../../outside", "a/../../b", "/outside", "C:\\outside", ""])
def test_an_asset_must_be_inside_the_assets_folder(model, name):
    stored = SavedModel.FromString((model / "saved_model.pb").read_bytes())
    stored.meta_graphs[0].asset_file_def[0].filename = name
    (model / "saved_model.pb").write_bytes(stored.SerializeToString())
    with pytest.raises(errors.InvalidArgumentError, match="outside its assets folder"):
        fg.saved_model.load(model)


def main_op(name):
    return f"collection_def {{ key: 'legacy_init_op' value {{ node_list {{ value: '{name}' }} }} }}"


def test_a_model_cannot_read_a_file_that_is_not_its_asset(model, tmp_path):
    other = fg.saved_model.load(model)
    path = string("path", other.note.numpy().decode())
    read = meta_graph([path, node("y", "ReadFile", "path")], signature("f", [], ["y"], "DT_STRING"))
    with pytest.raises(errors.PermissionDeniedError, match="only its own assets"):
        fg.saved_model.load(write(tmp_path / "read", read)).signatures["f"]()

    table = node("t", "HashTableV2", key_dtype="type: DT_STRING", value_dtype="type: DT_INT64")
    indices = {"key_index": "i: -2", "value_index": "i: -1"}
    fill = node("fill", "InitializeTableFromTextFileV2", "t", "path", **indices)
    nodes = [path, table, fill, node("y", "LookupTableSizeV2", "t")]
    sizing = meta_graph(nodes, main_op("fill"), signature("f", [], ["y"], "DT_INT64"))
    with pytest.raises(errors.PermissionDeniedError, match=r"note\.txt"):
        fg.saved_model.load(write(tmp_path / "fill", sizing)).signatures["f"]()


def test_a_model_cannot_write_a_file(tmp_path):
    stream = f"s: 'file://{tmp_path}/written'"
    nodes = [string("text", "hello"), node("print", "PrintV2", "text", output_stream=stream)]
    with pytest.raises(errors.PermissionDeniedError, match="may not write"):
        fg.saved_model.load(write(tmp_path, meta_graph(nodes, main_op("print"))))
    assert not (tmp_path / "written").exists()


def test_a_signature_takes_no_more_by_position_than_it_has_keywords(tf, tmp_path):
    module = tf.Module()
    module.one = tf.function(lambda: {"y": tf.constant(1.0)}, input_signature=[])
    tf.saved_model.save(module, str(tmp_path), signatures=module.one)
    stored = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes())
    for saved in stored.meta_graphs[0].object_graph_def.nodes:
        if saved.HasField("bare_concrete_function"):
            saved.bare_concrete_function.allowed_positional_arguments = 1
    (tmp_path / "saved_model.pb").write_bytes(stored.SerializeToString())
    (tmp_path / "fingerprint.pb").unlink()
    with pytest.raises(TypeError, match="takes 0 arguments by position"):
        fg.saved_model.load(tmp_path).signatures["serving_default"](fg.constant(2.0))
