"""Ops on whole files."""

import os

import numpy as np
import pytest

import funcgraph as fg

FILE_OPS = {
    "write": lambda lib, path: lib.io.write_file(path, "overwritten"),
    "read": lambda lib, path: lib.io.read_file(path),
    "list": lambda lib, path: lib.io.matching_files(path),
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("wrap", [lambda f: f, fg.function], ids=["eager", "traced"])
def test_reads_and_writes_keep_their_order_in_every_call(ctx, wrap):
    def work(path, count):
        before = fg.io.matching_files(path)
        fg.io.write_file(path, "a")
        first = fg.io.read_file(path)
        for _ in fg.range(count):
            fg.io.write_file(path, fg.io.read_file(path) + "b")
        return fg.size(before), first, fg.io.read_file(path), fg.size(fg.io.matching_files(path))

    run, path = wrap(work), fg.constant("new/folder/file")
    assert [x.numpy() for x in run(path, fg.constant(2))] == [0, b"a", b"abb", 1]
    assert [x.numpy() for x in run(path, fg.constant(1))] == [1, b"a", b"ab", 1]


@pytest.mark.parametrize("name", ["*", "a[1] $(b) `c`; é", "~", "-"])
def test_a_path_is_only_text(tmp_path, name):
    fg.io.write_file(name, b"\0\r\n")
    assert os.listdir() == [name]
    assert fg.io.read_file(tmp_path / name).numpy() == b"\0\r\n"


def test_patterns_match_what_they_do_in_tensorflow(tf, tmp_path):
    for name in ["a.txt", "b.txt", ".hidden", "d/x.txt", "d/e/y.txt", "s[1]", "A*"]:
        fg.io.write_file(name, "")
    patterns = [
        "*",
        "./*.txt",
        "d/*",
        "d/*/",
        "d/",
        "**/*.txt",
        "[^a].txt",
        "[!a].txt",
        "[a-b].t?t",
    ]
    patterns += ["s\\[1\\]", "s[1]", "A\\*", "no/*", "", "a.txt", "d/../a.*", "[a-", "{a,b}.txt"]
    patterns += [f"{tmp_path}/*/*/*", f"file://{tmp_path}/a*"]
    for pattern in patterns:
        assert sorted(fg.io.gfile.glob(pattern)) == sorted(tf.io.gfile.glob(pattern)), pattern
    assert list(fg.io.matching_files(patterns).numpy()) == list(tf.io.matching_files(patterns))
    with pytest.raises(fg.errors.UnimplementedError, match="named class"):
        fg.io.gfile.glob("[[:digit:]]")


def test_names_that_are_matched_once_stay_as_they_were():
    fg.io.write_file("d/a", "")
    names = fg.io.match_filenames_once("d/*")
    fg.io.write_file("d/b", "")
    assert names.numpy().tolist() == [b"d/a"]
    assert not names.trainable


@pytest.mark.parametrize("op", FILE_OPS)
def test_a_url_is_refused(op):
    with pytest.raises(fg.errors.UnimplementedError, match="not a local path"):
        FILE_OPS[op](fg, "other://bucket/file")
    assert not os.listdir()


@pytest.mark.parametrize("op", FILE_OPS)
@pytest.mark.parametrize("saver", ["funcgraph", "tensorflow"])
def test_a_loaded_model_cannot_touch_a_file(tf, tmp_path, saver, op):
    lib, file = {"funcgraph": fg, "tensorflow": tf}[saver], tmp_path / "private"
    file.write_text("private")

    def touch():
        result = FILE_OPS[op](lib, str(file))
        return None if op == "write" else result

    model = lib.Module()
    model.f = lib.function(touch, [], autograph=False)
    lib.saved_model.save(model, "model")
    outer = fg.Module()
    outer.loaded = fg.saved_model.load("model")
    fg.saved_model.save(outer, "again")
    loaded = outer.loaded.f
    for call in (loaded, fg.function(lambda: loaded()), fg.saved_model.load("again").loaded.f):
        with pytest.raises(fg.errors.PermissionDeniedError, match="a loaded model may"):
            call()
    assert file.read_text() == "private"


@pytest.mark.parametrize("wrap", [lambda f: f, fg.function], ids=["eager", "traced"])
def test_an_error_about_the_contents_of_a_file_names_it(wrap):
    png = fg.io.encode_png(np.zeros((4, 4, 3), np.uint8)).numpy()
    fg.io.write_file("good.png", png)
    fg.io.write_file("cut.png", png[:40])

    def load(first, second):
        return [fg.io.decode_png(x) for x in [fg.io.read_file(first), fg.io.read_file(second)]]

    with pytest.raises(fg.errors.InvalidArgumentError, match=r"'cut\.png'.* offset 40"):
        wrap(load)(fg.constant("cut.png"), fg.constant("good.png"))
    with pytest.raises(fg.errors.InvalidArgumentError, match=r"DecodePng\(string\[\]\): "):
        fg.io.decode_png(png[:41])


@pytest.mark.parametrize("as_text", [True, False])
def test_a_written_graph_is_read_by_tensorflow(tf, as_text):
    from google.protobuf import text_format

    graph = fg.function(fg.sin).get_concrete_function(fg.TensorSpec([])).graph
    assert fg.io.write_graph(graph, "graphs", "sin", as_text) == os.path.join("graphs", "sin")
    data, kind = fg.io.read_file("graphs/sin").numpy(), tf.compat.v1.GraphDef
    read = text_format.Parse(data, kind()) if as_text else kind.FromString(data)
    assert "Sin" in [node.op for node in read.node]
