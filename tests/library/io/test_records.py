"""TFRecord files."""

import gzip
import re
import tracemalloc

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.graph.util.checksums import crc32c, masked
from funcgraph.library.io.records import tf_record_iterator

RECORDS = [b"first", b"", np.random.default_rng(0).bytes(1_200_000), bytes(100_000), b"last"]
each_compression = pytest.mark.parametrize("kind", ["", "GZIP", "ZLIB"])


def write(io, path, records, options=None):
    with io.TFRecordWriter(str(path), options) as writer:
        for record in records:
            writer.write(record)
    return path


@each_compression
def test_tensorflow_reads_our_records_and_we_read_its(tf, tmp_path, kind):
    ours = write(fg.io, tmp_path / "ours", RECORDS, kind)
    theirs = write(tf.io, tmp_path / "theirs", RECORDS, kind)
    assert list(tf.compat.v1.io.tf_record_iterator(str(ours), kind)) == RECORDS
    assert list(tf_record_iterator(theirs, fg.io.TFRecordOptions(kind))) == RECORDS
    assert kind or ours.read_bytes() == theirs.read_bytes()


@each_compression
def test_empty_and_joined_files_are_read(tmp_path, kind):
    path = write(fg.io, tmp_path / "a", [], kind)
    assert list(tf_record_iterator(path, kind)) == []
    path.write_bytes(write(fg.io, path, ["é"], kind).read_bytes() * 2)
    assert list(tf_record_iterator(path, kind)) == ["é".encode()] * 2


@each_compression
def test_a_flushed_or_forgotten_writer_loses_nothing(tmp_path, kind):
    writer = fg.io.TFRecordWriter(tmp_path / "a", kind)
    writer.write(b"one")
    writer.flush()
    assert list(tf_record_iterator(tmp_path / "a", kind)) == [b"one"]
    writer.write(b"two")
    del writer
    assert list(tf_record_iterator(tmp_path / "a", kind)) == [b"one", b"two"]


def test_each_cut_and_flipped_byte_is_reported_with_its_file_and_record(tmp_path):
    path = write(fg.io, tmp_path / "a", [b"1234", b"5678"])
    whole = path.read_bytes()
    cuts = [whole[:at] for at in range(21, 40)]
    flips = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(20, 40)]
    for damaged in cuts + flips:
        path.write_bytes(damaged)
        records = tf_record_iterator(path)
        assert next(records) == b"1234"
        with pytest.raises(fg.errors.DataLossError, match=f"{re.escape(str(path))}.* byte 20:"):
            next(records)


@pytest.mark.parametrize("kind", ["GZIP", "ZLIB"])
def test_a_compressed_file_that_is_cut_or_misnamed_is_an_error(tmp_path, kind):
    path = write(fg.io, tmp_path / "a", [b"1234", b"5678"], kind)
    with pytest.raises(fg.errors.DataLossError, match="If the file is compressed"):
        list(tf_record_iterator(path))
    whole = path.read_bytes()
    for damaged in [b"not compressed", *(whole[:at] for at in range(1, len(whole)))]:
        path.write_bytes(damaged)
        with pytest.raises(fg.errors.DataLossError, match="of the uncompressed data"):
            list(tf_record_iterator(path, kind))


@pytest.mark.parametrize("kind", ["", "GZIP"])
def test_a_huge_declared_length_is_refused(tmp_path, kind):
    length = (2**62).to_bytes(8, "little")
    header = length + masked(crc32c(length)).to_bytes(4, "little")
    (tmp_path / "a").write_bytes(gzip.compress(header) if kind else header)
    with pytest.raises(fg.errors.DataLossError, match=f"ends before its {2**62} bytes"):
        list(tf_record_iterator(tmp_path / "a", kind))


def test_reading_holds_little_more_than_one_record(tmp_path):
    path = write(fg.io, tmp_path / "a", [bytes(50_000)] * 200, "GZIP")
    tracemalloc.start()
    try:
        assert sum(map(len, tf_record_iterator(path, "GZIP"))) == 10_000_000
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_misuse_is_refused(tmp_path):
    with pytest.raises(ValueError, match="'gzip'"):
        fg.io.TFRecordWriter(tmp_path / "a", "gzip")
    with pytest.raises(fg.errors.InvalidArgumentError, match="compression_level=99"):
        fg.io.TFRecordWriter(tmp_path / "a", fg.io.TFRecordOptions("ZLIB", compression_level=99))
    with pytest.raises(fg.errors.NotFoundError):
        tf_record_iterator(tmp_path / "a")
    with fg.io.TFRecordWriter(tmp_path / "a") as writer, pytest.raises(TypeError, match="Serial"):
        writer.write(fg.train.Example())
    with pytest.raises(fg.errors.FailedPreconditionError, match="closed"):
        writer.write(b"")
