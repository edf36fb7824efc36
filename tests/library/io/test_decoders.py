"""Functions between strings and tensors."""

import gzip
import zlib

import cramjam
import pytest
from google.protobuf import duration_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorSet

import funcgraph as fg
from funcgraph.ops.io import compression
from support.compare import assert_like_tensorflow
from support.samples import floats, texts


def test_decoders_give_tensorflows_results(tf):
    def program(lib, lines, sound):
        io = lib.io
        sizes = lib.ones([2, 1], lib.int32)
        lists = io.encode_proto(sizes, [lines[:, None]], ["value"], "tensorflow.BytesList")
        wav = lib.audio.encode_wav(sound, 8000)
        return [
            io.decode_raw(lines, lib.int16, little_endian=False, fixed_length=6),
            io.decode_raw(lines[0], lib.uint8),
            io.decode_csv(lines, [[0], 0.5, [""]], na_value="NA"),
            io.decode_csv(lines, [lib.constant([], lib.int64), "?"], select_cols=[0, 2]),
            io.decode_base64(encoded := io.encode_base64(lines, pad=True)),
            encoded,
            io.decode_compressed(zlib.compress(b"abc"), "ZLIB"),
            io.decode_json_example('{"features": {}}'),
            io.parse_tensor(io.serialize_tensor(sound), lib.float32),
            io.decode_proto(lists, "tensorflow.BytesList", ["value"], [lib.string]).values,
            wav,
            lib.audio.decode_wav(wav, desired_channels=1, desired_samples=9).audio,
            lib.audio.decode_wav(wav).sample_rate,
        ]

    assert_like_tensorflow(tf, program, texts('1,NA,"a,b"', "2,2.5,"), floats(7, 2))


@pytest.mark.parametrize("columns", [[1, 0], [-1, 0], [0, 0], [0]])
def test_columns_must_rise_and_each_have_a_default(columns):
    with pytest.raises(ValueError, match="select_cols"):
        fg.io.decode_csv("1,2", [0, 0], select_cols=columns)


@pytest.mark.parametrize(
    ("kind", "compress"),
    [("GZIP", gzip.compress), ("ZLIB", zlib.compress), ("ZSTD", cramjam.zstd.compress)],
)
def test_decompression_is_bounded_and_notices_a_cut(monkeypatch, kind, compress):
    monkeypatch.setattr(compression, "MAX_PADDED_BYTES", 6_000_000)
    data = bytes(compress(bytes(3_000_000)))
    assert fg.io.decode_compressed([data] * 2, kind).numpy().tolist() == [bytes(3_000_000)] * 2
    with pytest.raises(fg.errors.ResourceExhaustedError, match="6000000 bytes"):
        fg.io.decode_compressed([data] * 3, kind)
    with pytest.raises(fg.errors.DataLossError, match="string 1"):
        fg.io.decode_compressed([data, data[:-3]], kind)


def test_a_type_comes_from_an_import_or_a_file_that_a_loaded_model_may_not_read(tmp_path):
    files = FileDescriptorSet()
    duration_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    (tmp_path / "types").write_bytes(files.SerializeToString())
    message = duration_pb2.Duration(seconds=7).SerializeToString()

    def seconds(source=str(tmp_path / "types")):
        kind = "google.protobuf.Duration"
        return fg.io.decode_proto(message, kind, ["seconds"], [fg.int64], source).values[0]

    assert seconds().numpy() == seconds("local://").numpy() == [7]
    model = fg.Module()
    model.f = fg.function(lambda: seconds(), [])
    fg.saved_model.save(model, tmp_path / "model")
    with pytest.raises(fg.errors.PermissionDeniedError, match="only its own assets"):
        fg.saved_model.load(tmp_path / "model").f()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("3;4", "record 1 has 1 with the delimiter b',': b'3;4'"),
        ('3,"1,234.5"', "field 1 of record 1: .*'1,234.5' to float32"),
        ("3,4\r\n", "without its line's end"),
    ],
)
def test_a_csv_record_in_another_form_is_refused_with_the_cause(line, cause):
    with pytest.raises(fg.errors.InvalidArgumentError, match=cause):
        fg.io.decode_csv(["1,2", line], [0, 0.0])
