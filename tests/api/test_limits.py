"""The sizes in docs/limits.md. Those of workers are in tests/executor/remote."""

import struct

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.protos.graph_pb2 import FunctionDef, GraphDef
from funcgraph.protos.saved_model_pb2 import SavedModel
from funcgraph.protos.tensor_pb2 import TensorProto

InvalidArgument = fg.errors.InvalidArgumentError
FLOAT = fg.float32.as_datatype_enum


def test_a_graph_file_of_2_gib(tmp_path):
    with open(tmp_path / "huge.pb", "wb") as file:
        file.truncate(2**31)
    with pytest.raises(InvalidArgument, match="2 GiB"):
        fg.load_graph(tmp_path / "huge.pb", [], [])


def calling_chain(ctx, depth):
    for level in range(depth):
        nodes = [{"name": "call", "op": f"f{level + 1}"}] if level + 1 < depth else []
        ctx.add_function(FunctionDef(signature={"name": f"f{level}"}, node_def=nodes))


def test_nesting_of_functions(ctx):
    calling_chain(ctx, 65)
    with pytest.raises(InvalidArgument, match="more than 64 deep"):
        ctx.execute("f0", [])
    assert ctx.execute("f1", []) == []


def stored(dims, values):
    return TensorProto(
        dtype=FLOAT, tensor_shape={"dim": [{"size": n} for n in dims]}, float_val=values
    )


def test_rank():
    assert fg.make_ndarray(stored([1] * 64, [1])).ndim == 64
    with pytest.raises(InvalidArgument):
        fg.make_ndarray(stored([1] * 65, [1]))


@pytest.mark.parametrize("jit_compile", [False, True])
def test_rank_of_a_result(jit_compile):
    deepest = fg.reshape(1.0, [1] * 64)
    for deepen in (lambda x: x[None], lambda x: fg.stack([x]), lambda x: fg.reshape(x, [1] * 65)):
        with pytest.raises(InvalidArgument, match="65 axes"):
            deepen(deepest)
        with pytest.raises(InvalidArgument, match="65 axes"):
            fg.function(deepen, jit_compile=jit_compile)(deepest)


def test_a_constant_that_lists_only_its_first_values():
    with pytest.raises(InvalidArgument):
        fg.make_ndarray(stored([2**29 + 1], [1, 2]))


def test_a_list_of_outputs():
    with pytest.raises(InvalidArgument, match="1000000"):
        fg.raw_ops.Unpack(value=np.zeros(1_000_001, np.int8), num=1_000_001)


def test_branches_of_a_switch():
    graph = GraphDef()
    graph.node.add(name="i", op="Placeholder", attr={"dtype": {"type": 3}})
    attrs = {"T": {"type": 3}, "num_outs": {"i": 4097}}
    graph.node.add(name="switch", op="_SwitchN", input=["i", "i"], attr=attrs)
    graph.node.add(name="merge", op="Merge", input=["switch:0", "switch:1"])
    with pytest.raises(InvalidArgument, match="4097 outputs"):
        fg.load_graph(graph, ["i"], ["merge"])


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        (str(2**22 + 1), "has the length 4194306"),
        ("1" * 10, "has the index '111"),
        ("1" * 5000, "has the index '111"),
    ],
    ids=["just beyond", "10 digits", "5000 digits"],
)
def test_gaps_in_a_saved_list(tmp_path, index, cause):
    root = fg.Module()
    root.items = [fg.Variable(1.0)]
    fg.saved_model.save(root, tmp_path)
    model = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes())
    nodes = model.meta_graphs[0].object_graph_def.nodes
    (item,) = (child for node in nodes for child in node.children if child.local_name == "0")
    item.local_name = index
    (tmp_path / "saved_model.pb").write_bytes(model.SerializeToString())
    with pytest.raises(fg.errors.DataLossError, match=cause):
        fg.saved_model.load(tmp_path)


def test_a_decoded_image():
    header = b"BM" + struct.pack("<8xIIiiHHI", 54, 40, 2**15, 2**14, 1, 8, 0) + bytes(20)
    with pytest.raises(InvalidArgument, match=f"1 to {2**29} elements"):
        fg.image.decode_bmp(header)


def test_cpus_of_a_task(ctx):
    text = """job_name: "a" cluster { job { name: "a" tasks { key: 0 value: "127.0.0.1:0" } } }
        default_session_config { device_count { key: "CPU" value: 1025 } }"""
    with pytest.raises(InvalidArgument, match="1 to 1024 CPUs"):
        ctx.set_server_def(text)
