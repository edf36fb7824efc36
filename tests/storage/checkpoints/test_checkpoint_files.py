"""Checkpoint files: what TensorFlow writes, and what is wrong with damaged ones."""

import struct
import tracemalloc
from pathlib import Path

import cramjam
import numpy as np
import pytest

import funcgraph as fg
from funcgraph.graph import dtypes
from funcgraph.graph.util.checksums import crc32c, masked
from funcgraph.protos.checkpoint_pb2 import BundleEntryProto
from funcgraph.storage.checkpoints import table

DATA = ".data-00000-of-00001"
VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
GRID = np.arange(400 * 6, dtype=np.float32).reshape(400, 6)
SAMPLES = {
    **{x.name: np.arange(6).reshape(2, 3).astype(x.numpy) for x in dtypes.PLAIN},
    "strings": np.array([[b"", b"\0\xff"], [b"x" * 300, "é".encode()]], object),
    "string": np.array(b"one", object),
    "no_strings": np.empty([0], object),
    "scalar": np.array(2.5),
    "empty": np.empty([3, 0], np.int32),
}


def write(folder, **values):
    variables = {name: fg.Variable(value) for name, value in values.items()}
    return fg.train.Checkpoint(**variables).write(folder / "ckpt")


def assert_same(found, expected):
    np.testing.assert_array_equal(np.asarray(found, expected.dtype), expected, strict=True)
    assert expected.dtype == object or found.dtype == expected.dtype


def test_every_dtype_is_read_from_tensorflow(tf, tmp_path):
    prefix = str(tmp_path / "ckpt")
    tensors = [tf.constant(x, tf.as_dtype(x.dtype)) for x in SAMPLES.values()]
    slices = [""] * len(tensors)
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=list(SAMPLES), shape_and_slices=slices, tensors=tensors
    )
    assert fg.train.list_variables(prefix) == tf.train.list_variables(prefix)
    for name, expected in SAMPLES.items():
        assert_same(fg.train.load_variable(prefix, name), expected)


def test_every_dtype_is_written_for_tensorflow(tf, tmp_path):
    prefix = write(tmp_path, **SAMPLES)
    for name, expected in SAMPLES.items():
        (found,) = tf.raw_ops.RestoreV2(
            prefix=prefix,
            tensor_names=[name + VALUE],
            shape_and_slices=[""],
            dtypes=[tf.as_dtype(expected.dtype)],
        )
        assert_same(found.numpy(), expected)


def test_tensorflow_finds_every_key_of_a_table_with_many_blocks(tf, tmp_path):
    names = [f"{number}{'x' * 3000}" for number in range(200)]
    reader = tf.train.load_checkpoint(write(tmp_path, **{x: i for i, x in enumerate(names)}))
    assert [reader.get_tensor(name + VALUE) for name in names] == list(range(200))


SLICES = [
    ("rows", "400 6 0,70:-", GRID[:70]),
    ("rows", "400 6 70,330:-", GRID[70:]),
    ("columns", "400 6 -:0,2", GRID[:, :2]),
    ("columns", "400 6 -:2,4", GRID[:, 2:]),
    ("words", "3 0,1", [b"a"]),
    ("words", "3 1,2", [b"bb", b""]),
]


def assert_slices_are_joined(prefix):
    assert fg.train.list_variables(prefix) == [
        ("columns", [400, 6]),
        ("rows", [400, 6]),
        ("words", [3]),
    ]
    assert_same(fg.train.load_variable(prefix, "rows"), GRID)
    assert_same(fg.train.load_variable(prefix, "columns"), GRID)
    assert fg.train.load_variable(prefix, "words").tolist() == [b"a", b"bb", b""]


def test_slices_in_several_shards_are_joined(tf, tmp_path):
    parts = [str(tmp_path / "parts" / name) for name in "ab"]
    for part, rows in zip(parts, (SLICES[::2], SLICES[1::2]), strict=True):
        names, slices, tensors = map(list, zip(*rows, strict=True))
        tf.raw_ops.SaveV2(prefix=part, tensor_names=names, shape_and_slices=slices, tensors=tensors)
    prefix = str(tmp_path / "ckpt")
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=prefix)
    assert_slices_are_joined(prefix)

    Path(f"{prefix}.data-00001-of-00002").unlink()
    with pytest.raises(fg.errors.NotFoundError, match=r"ckpt\.data-00001-of-00002"):
        fg.train.load_variable(prefix, "rows")


def test_the_single_file_format_is_read(tf, tmp_path):
    for shard, rows in enumerate((SLICES[::2], SLICES[1::2])):
        names, slices, tensors = map(list, zip(*rows, strict=True))
        path = str(tmp_path / f"ckpt-0000{shard}-of-00002")
        tf.raw_ops.SaveSlices(
            filename=path, tensor_names=names, shapes_and_slices=slices, data=tensors
        )
    assert_slices_are_joined(tmp_path / "ckpt")

    path = str(tmp_path / "whole")
    tf.raw_ops.Save(filename=path, tensor_names=["n", "w"], data=[7, GRID])
    n, w = fg.Variable(0, name="n"), fg.Variable(0 * GRID, name="w")
    fg.train.Checkpoint(any=n, other=w).restore(path).assert_consumed()
    assert n.numpy() == 7
    assert_same(w.numpy(), GRID)


def compressed_table(rows, compress):
    """A table whose blocks are marked as Snappy."""
    data = bytearray()

    def append(entries):
        block = bytes(compress(table._block(entries)))
        location = table.varint(len(data)) + table.varint(len(block))
        data.extend(block + b"\1" + struct.pack("<I", masked(crc32c(block + b"\1"))))
        return location

    index = [(rows[-1][0], append(rows))]
    footer = append([]) + append(index)
    return bytes(data) + footer.ljust(40, b"\0") + table.table_bytes({})[-8:]


def rows_of(index):
    with index.open("rb") as file:
        return list(table.read_table(file))


def test_snappy_blocks_are_read_and_their_sizes_doubted(tf, tmp_path):
    prefix, index = write(tmp_path, w=GRID), tmp_path / "ckpt.index"
    rows = rows_of(index)
    index.write_bytes(compressed_table(rows, cramjam.snappy.compress_raw))
    assert_same(tf.train.load_variable(prefix, "w" + VALUE), GRID)
    assert_same(fg.train.load_variable(prefix, "w" + VALUE), GRID)

    index.write_bytes(compressed_table(rows, lambda block: table.varint(2**31) + block))
    with pytest.raises(fg.errors.DataLossError, match="claims to hold 2147483648"):
        fg.train.list_variables(prefix)


def flipped(data, position=10):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


@pytest.mark.parametrize("suffix", [".index", DATA])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: b"", "truncated"),
        (flipped, "checksum"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
    ],
)
def test_damage_is_named_with_its_file(tmp_path, suffix, damage, cause):
    prefix, path = write(tmp_path, w=GRID), tmp_path / f"ckpt{suffix}"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(fg.errors.DataLossError, match=cause) as caught:
        fg.train.load_variable(prefix, "w" + VALUE)
    assert str(path) in str(caught.value)


def test_no_changed_byte_of_the_data_goes_unnoticed_or_reaches_a_variable(tmp_path):
    prefix, path = write(tmp_path, a=[1.0, 2.0], b=["x", "yy"]), tmp_path / f"ckpt{DATA}"
    data, a, b = path.read_bytes(), fg.Variable([0.0, 0.0]), fg.Variable(["", ""])
    for position in range(len(data)):
        path.write_bytes(flipped(data, position))
        with pytest.raises(fg.errors.DataLossError):
            fg.train.Checkpoint(a=a, b=b).read(prefix)
    assert a.numpy().tolist() == [0, 0]


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"shape": {"dim": [{"size": 2**40}]}, "size": 2**42}, "truncated"),
        ({"shape": {"dim": [{"size": 2**40}]}, "size": 4}, "4 bytes for"),
        ({"shape": {"dim": [{"size": 2**40}]}, "size": 4, "dtype": 7}, "4 bytes for"),
        ({"shape": {"dim": [{"size": -3}]}}, "impossible shape"),
        ({"shape": {"dim": [{"size": 2**40}]}, "slices": [{"extent": [{}]}]}, "lacks a slice"),
        ({"shape": {"dim": [{"size": 2}]}, "slices": [{"extent": [{"length": 1}]}] * 2}, "add up"),
        ({"size": 4, "shard_id": 5}, "no valid place"),
    ],
)
def test_what_an_index_declares_is_checked_first(tmp_path, claims, cause):
    prefix, index = write(tmp_path, w=1.0), tmp_path / "ckpt.index"
    entry = BundleEntryProto(**{"dtype": 1, **claims}).SerializeToString()
    index.write_bytes(table.table_bytes({**dict(rows_of(index)), b"big": entry}))
    with pytest.raises(fg.errors.DataLossError, match=cause):
        fg.train.load_variable(prefix, "big")


def test_listing_reads_no_data_and_any_file_of_a_checkpoint_names_it(tmp_path):
    prefix = write(tmp_path, w=GRID)
    (tmp_path / f"ckpt{DATA}").unlink()
    reader = fg.train.load_checkpoint(f"{prefix}.index")
    assert reader.get_variable_to_shape_map()["w" + VALUE] == [400, 6]
    assert reader.get_variable_to_dtype_map()["w" + VALUE] is fg.float32
    with pytest.raises(fg.errors.NotFoundError, match="no tensor named 'v'"):
        reader.get_tensor("v")
    with pytest.raises(fg.errors.NotFoundError, match=r"other\.index is missing"):
        fg.train.load_checkpoint(tmp_path / "other")
    with pytest.raises(ValueError, match="lists no checkpoint"):
        fg.train.load_checkpoint(tmp_path)


def test_a_value_is_never_copied_on_its_way_to_or_from_a_file(tmp_path):
    size = 2**24
    variable = fg.Variable(np.ones(size // 4, np.float32))
    checkpoint = fg.train.Checkpoint(v=variable)
    tracemalloc.start()
    try:
        prefix = checkpoint.write(tmp_path / "ckpt")
        assert tracemalloc.get_traced_memory()[1] < 0.1 * size
        checkpoint.read(prefix)
        assert size <= tracemalloc.get_traced_memory()[1] < 1.1 * size
    finally:
        tracemalloc.stop()
    address = np.asarray(variable, copy=False).ctypes.data
    total = fg.function(lambda: fg.reduce_max(variable), jit_compile=True)
    assert [float(total()) for _ in range(3)] == [1, 1, 1]
    assert np.asarray(variable, copy=False).ctypes.data == address
