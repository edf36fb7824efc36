import gzip
import io
import os
import tarfile
import zipfile

import numpy as np
import pytest
from google.protobuf import text_format

import funcgraph as fg
from funcgraph.protos.graph_pb2 import GraphDef
from funcgraph.protos.saved_model_pb2 import MetaGraphDef, SavedModel
from support.compare import assert_same
from support.sessions import assert_like_session, load, stored

errors = fg.errors
TEXT = """# Squares its input.
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "Square" input: "x" from_the_future { a: 1 } }
"""
GRAPH = text_format.Parse(TEXT, GraphDef(), allow_unknown_field=True)
BINARY = GRAPH.SerializeToString()
META = MetaGraphDef(meta_info_def={"tags": ["serve"]}, graph_def=GRAPH)


def graph_of(text):
    return text_format.Parse(text, GraphDef())


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, BINARY)
    return buffer.getvalue()


READABLE = {
    "binary": BINARY,
    "text": TEXT.encode(),
    "windows": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "meta": META.SerializeToString(),
    "meta text": str(META).encode(),
}
UNREADABLE = {
    "LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "zip archive": zipped("graph.pb"),
    "Keras model": zipped("metadata.json"),
    "gzip archive": gzip.compress(BINARY),
    "tar archive": tarfile.TarInfo("graph.pb").tobuf(),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(20),
    "TFLite": b"\x1c\x00\x00\x00TFL3" + bytes(20),
    "ONNX": b"\x08\x07\x12\x07pytorch",
    "web page": b"<!DOCTYPE html><html>",
    "is a SavedModel": SavedModel(
        saved_model_schema_version=1, meta_graphs=[META]
    ).SerializeToString(),
    "empty": b"",
    "truncated, damaged": BINARY[:-3],
    "text is truncated": TEXT.encode()[:60],
    "no nodes": b"# Nothing.\nversions { producer: 1 }",
}


@pytest.mark.parametrize("form", READABLE)
def test_files_load_as_people_have_them(tmp_path, form):
    path = tmp_path / "model.pb"
    path.write_bytes(READABLE[form])
    for source in (path, str(path), READABLE[form]):
        assert fg.load_graph(source, ["x"], ["y:0"], False)(3)[0].numpy() == 9.0


@pytest.mark.parametrize("cause", UNREADABLE)
def test_other_files_are_named_with_the_cause(tmp_path, cause):
    path = tmp_path / "model.pb"
    path.write_bytes(UNREADABLE[cause])
    with pytest.raises(errors.OpError, match=rf"model\.pb .*{cause}"):
        fg.load_graph(path, ["x"], ["y"])


def test_paths_that_lead_to_no_stored_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(errors.FailedPreconditionError, match="not a regular file"):
        fg.load_graph(tmp_path / "pipe", [], [])
    with pytest.raises(errors.InvalidArgumentError, match="zero byte"):
        fg.load_graph("model\0.pb", [], [])
    with pytest.raises(errors.UnimplementedError, match="not a local path"):
        fg.load_graph("gs://bucket/model.pb", [], [])


def test_an_output_number_too_long_to_read_is_named():
    reference = "x:" + "1" * 5000
    graph = GraphDef.FromString(BINARY)
    graph.node.add(name="z", op="f", input=["x"])
    graph.library.function.add(
        signature={
            "name": "f",
            "input_arg": [{"name": "x", "type": 1}],
            "output_arg": [{"name": "y", "type": 1}],
        },
        ret={"y": reference},
    )
    with pytest.raises(errors.InvalidArgumentError, match="no tensor 'x:111"):
        fg.load_graph(graph, ["x"], ["z"])


def test_folders_and_missing_files(tmp_path):
    with pytest.raises(errors.NotFoundError, match=r"missing\.pb"):
        fg.load_graph(tmp_path / "missing.pb", [], [])
    with pytest.raises(errors.InvalidArgumentError, match="is a folder"):
        fg.load_graph(tmp_path, [], [])
    (tmp_path / "saved_model.pb").touch()
    with pytest.raises(errors.InvalidArgumentError, match=r"saved_model\.load"):
        fg.load_graph(tmp_path, [], [])


@pytest.mark.parametrize(
    ("inputs", "outputs", "error", "message"),
    [
        (["x"], ["yy"], errors.NotFoundError, "Did you mean 'y'"),
        (["x"], ["y:1"], errors.InvalidArgumentError, "no tensor 'y:1'"),
        (["x"], ["y:a"], errors.InvalidArgumentError, "not the name of a tensor"),
        (["x:1"], ["x:1"], errors.InvalidArgumentError, "no such output"),
        (["x", "x:0"], ["y"], errors.InvalidArgumentError, "fed twice"),
        ([], ["y"], errors.InvalidArgumentError, "not among the inputs: 'x'"),
        ("x", ["y"], TypeError, "list of names"),
    ],
)
def test_wrong_names(inputs, outputs, error, message):
    with pytest.raises(error, match=message):
        fg.load_graph(BINARY, inputs, outputs)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ('node { name: "y" op: "Neg" input: "y" }', "depends on itself"),
        ('node { name: "y" op: "Neg" input: "gone" }', "no node is named 'gone'"),
        ('node { name: "y" op: "NoOp" } node { name: "y" op: "NoOp" }', "two nodes"),
        ('node { name: "y" op: "Gather" }', r"'y' \(Gather\).*expected 2 inputs"),
        ('node { name: "y" op: "Exit" input: "z" } node { name: "z" op: "NoOp" }', "in no loop"),
    ],
)
def test_malformed_graphs(nodes, message):
    with pytest.raises(errors.InvalidArgumentError, match=message):
        fg.load_graph(graph_of(nodes), [], ["y"])


def test_feeds_at_inner_tensors_cut_off_unsupported_ops(v1):
    _, labels = v1.FIFOQueue(1, [v1.float32, v1.int64]).dequeue()
    left, right = v1.split(v1.placeholder(v1.float32, [4]), 2)
    result = v1.cast(labels, v1.float32) + right
    assert_like_session(v1, [labels, right], [result, right], [[1, 2], np.float64([0.5, 1])])
    with pytest.raises(errors.InvalidArgumentError, match="placeholders"):
        load(v1, [labels, right], left)


def test_all_unsupported_ops_are_reported_at_once(tf, v1):
    calls_python = tf.function(lambda x: tf.numpy_function(abs, [x], tf.float64))
    v1.summary.scalar("never reached", 1.0)
    y = calls_python(v1.timestamp()) + v1.FIFOQueue(1, v1.float64).dequeue()
    with pytest.raises(errors.UnimplementedError) as caught:
        load(v1, [], y)
    assert str(caught.value).endswith(": FIFOQueueV2, PyFunc, QueueDequeueV2.")


def test_node_without_outputs_is_run_for_its_effect(v1):
    x = v1.placeholder(v1.float32, [], name="x")
    check = v1.Assert(x > 0, ["not positive"])
    function = fg.load_graph(stored(v1), ["x"], [check.name, "x"])
    assert_same(function(1), [np.float32(1)])
    with pytest.raises(errors.InvalidArgumentError, match="not positive"):
        function(-1)


def test_tables_are_filled_by_their_initializers(v1):
    words = v1.placeholder(v1.string)
    table = v1.lookup.StaticHashTable(v1.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
    assert_same(load(v1, [words], table.lookup(words))(["b", "c"]), np.int32([2, -1]))


def test_graph_cannot_write_a_file(v1, tmp_path):
    target = v1.print("text", output_stream=f"file://{tmp_path / 'log'}")
    with pytest.raises(errors.PermissionDeniedError):
        load(v1, [], target)()
    assert not list(tmp_path.iterdir())


def test_empty_shape_of_an_old_placeholder_means_unknown():
    proto = GraphDef.FromString(BINARY)
    proto.node[0].attr["shape"].shape.SetInParent()
    proto.versions.producer = 21
    assert_same(fg.load_graph(proto, ["x"], ["y"])([1, 2]), np.float32([1, 4]))
    proto.versions.producer = 22
    with pytest.raises(errors.InvalidArgumentError, match="must have shape"):
        fg.load_graph(proto, ["x"], ["y"])([1, 2])


def test_stale_shapes_are_not_trusted(tf):
    rows = tf.function(lambda x: tf.raw_ops.Shape(input=x * 2)[0], autograph=False)
    with tf.Graph().as_default() as graph:
        y = rows(tf.compat.v1.placeholder(tf.float32, [1, 3], name="x"))
    proto = graph.as_graph_def(add_shapes=True)
    proto.node[0].attr["shape"].shape.dim[0].size = -1
    assert fg.load_graph(proto, ["x"], [y.name])(np.ones([5, 3]))[0].numpy() == 5


def test_function_with_attrs_and_lists_of_its_own():
    library = """library { function {
      signature {
        name: "Halves" attr { name: "T" type: "type" } attr { name: "N" type: "int" }
        input_arg { name: "parts" type_attr: "T" number_attr: "N" }
        output_arg { name: "rows" type_attr: "T" number_attr: "N" }
      }
      node_def { name: "sum" op: "AddN" input: "parts" }
      node_def {
        name: "rows" op: "Unpack" input: "sum:sum:0" attr { key: "num" value { placeholder: "N" } }
      }
      ret { key: "rows" value: "rows:output" }
    } }"""
    proto = graph_of(library)
    proto.node.extend(GRAPH.node)
    attrs = {"T": {"type": "DT_FLOAT"}, "N": {"i": 2}}
    proto.node.add(name="call", op="Halves", input=["x", "y"], attr=attrs)
    assert fg.load_graph(proto, ["x"], ["call:1"])([2, 3])[0].numpy() == 12.0


@pytest.mark.slow
def test_loaded_function_runs_on_a_worker(v1):
    x = v1.placeholder(v1.float32, [])
    with v1.device("/job:elsewhere/device:GPU:0"):
        y = v1.while_loop(lambda v: v < 9, lambda v: v + x, [x])
    proto = stored(v1)
    with fg.EagerContext(), fg.LocalCluster(num_workers=1), fg.device("/job:worker/task:0"):
        (result,) = fg.load_graph(proto, [x.name], [y.name])(4.0)
        assert "/job:worker" in result.device
        assert result.numpy() == 12.0
