"""Damaged tensors, device names, checkpoints and models end in a result or one of our errors."""

import contextlib
import functools
import random
import struct
from pathlib import Path

import cramjam
import numpy as np
import pytest

import funcgraph as fg
from funcgraph.graph import dtypes
from funcgraph.graph.device_names import parse_device_name
from funcgraph.graph.serde.tensors import array_from_proto, array_to_proto
from funcgraph.protos import checkpoint_pb2
from funcgraph.protos.saved_model_pb2 import SavedModel
from funcgraph.storage.checkpoints import bundle, table
from funcgraph.storage.checkpoints.reader import OBJECT_GRAPH_KEY
from funcgraph.storage.checkpoints.slices import slice_key
from support import fuzz_seeds
from support.mutations import (
    faults_of,
    mutated,
    mutated_bytes,
    mutated_message,
    mutated_text,
    seeds,
)

X = np.float32([1, 2, 3])
DEVICES = ["/job:worker/replica:0/task:12/device:CPU:0", "/cpu:1", "GPU:*", "/job:*/device:*:3"]


def tensor_case(rng):
    dtype = rng.choice([x for x in dtypes.ALL if x.is_plain or x is fg.string])
    element = b"ab" if dtype is fg.string else 1
    array = np.full(rng.choice([(), (1,), (2, 3), (0, 2)]), element, dtype.numpy)
    proto = mutated_message(array_to_proto(array), rng)
    decoded = array_from_proto(proto)
    assert list(decoded.shape) == [dim.size for dim in proto.tensor_shape.dim]
    assert fg.as_dtype(decoded.dtype) is fg.as_dtype(proto.dtype)


def device_case(rng):
    name = parse_device_name(mutated_text(mutated_text(rng.choice(DEVICES), rng), rng))
    assert parse_device_name(str(name)) == name


@functools.cache
def sound_checkpoint():
    """Its table's rows and its data. One tensor is stored a second time, in two slices."""
    fg.train.Checkpoint(model=fuzz_seeds.Model()).write("sound")
    with open("sound.index", "rb") as file:
        rows = dict(table.read_table(file))
    whole = checkpoint_pb2.BundleEntryProto(dtype=1, shape={"dim": [{"size": 6}]})
    for start in (0, 3):
        part = whole.slices.add(extent=[{"start": start, "length": 3}])
        rows[slice_key(b"sliced", part)] = rows[b"model/scale/.ATTRIBUTES/VARIABLE_VALUE"]
    rows[b"sliced"] = whole.SerializeToString()
    return rows, Path("sound.data-00000-of-00001").read_bytes()


def table_with_checksums(rows, rng):
    """A table in which one block is damaged before, or after, it is compressed."""
    data, damaged = b"", rng.randrange(4)

    def append(entries, turn):
        nonlocal data
        block, kind = table._block(entries), rng.randrange(2)
        block = mutated_bytes(block, rng) if damaged == turn else block
        block = bytes(cramjam.snappy.compress_raw(block)) if kind else block
        block = mutated_bytes(block, rng) if damaged == turn + 1 else block
        location = table.varint(len(data)) + table.varint(len(block))
        data += block + struct.pack("<BI", kind, table._block_checksum(block, kind))
        return location

    index = append([(b"\xff", append(sorted(rows.items()), 0))], 2)
    return data + (index + index).ljust(40, b"\0") + table.table_bytes({})[-8:]


def read_all(prefix):
    reader = fg.train.load_checkpoint(prefix)
    for name, shape in reader.get_variable_to_shape_map().items():
        try:
            assert list(np.shape(reader.get_tensor(name))) == shape
        except fg.errors.OpError:
            continue
    restore(prefix)


def restore(prefix):
    try:
        fg.train.Checkpoint(model=fuzz_seeds.Model()).read(prefix).expect_partial()
    except ValueError as error:
        if not str(error).startswith("Cannot restore the variable"):
            raise


def bundle_case(rng):
    rows, data = sound_checkpoint()
    index, key = table.table_bytes(rows), rng.choice(sorted(rows))
    match rng.randrange(6):
        case 0:
            index = mutated_bytes(index, rng)
        case 1:
            data = mutated_bytes(data, rng)
        case 2 | 3:
            index = table_with_checksums(rows, rng)
        case _:
            kind = checkpoint_pb2.BundleEntryProto if key else checkpoint_pb2.BundleHeaderProto
            index = table.table_bytes(rows | {key: mutated(kind.FromString(rows[key]), rng)})
    Path("case.index").write_bytes(index)
    Path("case.data-00000-of-00001").write_bytes(data)
    read_all("case")


def object_graph_case(rng):
    sound_checkpoint()
    reader = fg.train.load_checkpoint("sound")
    tensors = {name: reader.read(name) for name in reader.entries}
    tensors[OBJECT_GRAPH_KEY] = np.array(mutated(reader.object_graph(), rng), object)
    data = Path("case.data-00000-of-00001")
    index = bundle.write_data(lambda shard: data.open("wb"), tensors.items())
    Path("case.index").write_bytes(index.to_bytes())
    restore("case")


def single_file_case(rng):
    listed = {"name": "a", "type": 1, "shape": {"dim": [{"size": 4}]}}
    halves = [{"extent": [{"start": start, "length": 2}]} for start in (0, 2)]
    parts = [{"data": {"name": "a", "slice": x, "data": {"float_val": [1, 2]}}} for x in halves]
    messages = [
        checkpoint_pb2.SavedTensorSlices(**x) for x in [{"meta": {"tensor": [listed]}}, *parts]
    ]
    rows = [message.SerializeToString() for message in messages]
    row = rng.randrange(len(rows))
    rows[row] = mutated(messages[row], rng)
    Path("single").write_bytes(table.table_bytes({b"\1" * i: x for i, x in enumerate(rows)}))
    read_all("single")


def state_file_case(rng):
    Path("folder").mkdir(exist_ok=True)
    text = 'model_checkpoint_path: "c-2"\nall_model_checkpoint_paths: "c-1"\n'
    text += "all_model_checkpoint_timestamps: 1.5\nlast_preserved_timestamp: 1.0\n"
    data = rng.choice([mutated_bytes(text.encode(), rng), mutated_text(text, rng).encode()])
    Path("folder/checkpoint").write_bytes(data)
    fg.train.CheckpointManager(fg.train.Checkpoint(), "folder", 2)
    fg.train.latest_checkpoint("folder")
    raise AssertionError("the folder has no such checkpoint")


DATA_CASES = [tensor_case, device_case, bundle_case, bundle_case]
DATA_CASES += [object_graph_case, single_file_case, state_file_case]


def data_case(seed):
    DATA_CASES[seed % len(DATA_CASES)](random.Random(seed))


@functools.cache
def sound_model():
    fuzz_seeds.save_model("model")
    return SavedModel.FromString(Path("model/saved_model.pb").read_bytes())


@contextlib.contextmanager
def unless_the_call_no_longer_fits():
    """A changed signature refuses the arguments, in the way that any Python function would."""
    try:
        yield
    except (TypeError, ValueError) as error:
        frame = error.__traceback__
        while frame.tb_next:
            frame = frame.tb_next
        source = Path(frame.tb_frame.f_code.co_filename).read_text().splitlines()
        if not source[frame.tb_lineno - 1].lstrip().startswith("raise "):
            raise


def model_case(seed):
    rng, model = random.Random(seed), SavedModel()
    model.CopyFrom(sound_model())
    (graph,) = model.meta_graphs
    part = rng.choice([model, graph.object_graph_def, graph.signature_def["serving_default"]])
    if seed % 3 == 0:  # Without its objects, it is loaded as a model from TensorFlow 1 is.
        part = model
        graph.ClearField("object_graph_def")
    if part is not model:
        part.CopyFrom(mutated_message(part, rng))
    data = mutated(model, rng, fuzz_seeds.OP_NAMES) if part is model else model.SerializeToString()
    Path("model/saved_model.pb").write_bytes(data)
    with unless_the_call_no_longer_fits():
        loaded = fg.saved_model.load("model")
        signatures = getattr(loaded, "signatures", {})
        functions = [*signatures.values()] if hasattr(signatures, "values") else []
        for function in filter(callable, [*functions, loaded, getattr(loaded, "shifted", None)]):
            with contextlib.suppress(fg.errors.InvalidArgumentError):
                function(fg.constant(X))


def test_tensors_device_names_and_checkpoints():
    assert faults_of(data_case, seeds(700)) == []


@pytest.mark.parametrize("count", [20, pytest.param(100, marks=pytest.mark.slow)])
def test_models(count):
    assert faults_of(model_case, seeds(count)) == []
