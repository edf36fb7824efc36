import gzip
import os

import pytest

import funcgraph as fg
from support.pipelines import outcomes, plain, ragged, sparse

D = fg.data.Dataset
TABLE = 'id,size,name,big\n1,2.5,"a, ""b""",1\r\n2,,"two\nlines",3000000000\n3,1e2,NA,\n4,7,d,5'
BROKEN = b'c,3\ra,1\n"",\ne"x,5\nh,7,\n i , 8 \nk,x\n"open,1\nz,2\n'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    files = {"a.txt": b"one\r\ntw\ro\n\n\xff\r", "b.txt": b"1\n2\n", "empty.txt": b""}
    files |= {"fixed": b"HHaaabbbF", "table.csv": TABLE.encode(), "broken.csv": BROKEN}
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
        (folder / f"{name}.gz").write_bytes(gzip.compress(contents))
    with fg.io.TFRecordWriter(folder / "examples") as writer:
        for n in range(5):
            ints = fg.train.Feature(int64_list={"value": [n]})
            features = fg.train.Features(feature={"x": ints, "y": ints})
            writer.write(fg.train.Example(features=features).SerializeToString())
    return folder


def features(tf):
    return {"x": tf.io.VarLenFeature(tf.int64), "y": tf.io.FixedLenFeature([], tf.int64)}


TEXTS = ["a.txt", "empty.txt", "b.txt"]
READERS = {
    "lines": lambda tf, data: data.TextLineDataset(TEXTS),
    "lines in parallel": lambda tf, data: data.TextLineDataset(TEXTS, num_parallel_reads=2),
    "compressed lines": lambda tf, data: data.TextLineDataset("a.txt.gz", "GZIP"),
    "listed": lambda tf, data: data.Dataset.list_files(["*.txt", "fix*"], seed=3),
    "listed lines": lambda tf, data: data.Dataset.list_files("*.txt", False).interleave(
        data.TextLineDataset, 2
    ),
    "fixed": lambda tf, data: data.FixedLengthRecordDataset("fixed", 3, 2, 1),
    "compressed fixed": lambda tf, data: data.FixedLengthRecordDataset(
        "fixed.gz", 3, 2, 1, compression_type="GZIP"
    ),
    "records": lambda tf, data: data.TFRecordDataset(data.Dataset.from_tensors("examples")),
    "examples": lambda tf, data: data.experimental.make_batched_features_dataset(
        "examples", 2, features(tf), label_key="y", num_epochs=1, shuffle_seed=1
    ),
    "csv": lambda tf, data: data.experimental.CsvDataset(
        "table.csv", [tf.int32, [-1.0], "?"], header=True, na_value="NA", exclude_cols=[3]
    ),
    "csv columns": lambda tf, data: data.experimental.CsvDataset(
        "table.csv.gz", ["", ""], "GZIP", select_cols=[0, 2]
    ),
    "broken csv": lambda tf, data: data.experimental.CsvDataset("broken.csv", ["z", 0]),
    "inferred": lambda tf, data: data.experimental.make_csv_dataset(
        "table.csv", 3, label_name="id", num_epochs=1, shuffle_seed=2
    ),
    "inferred for ever": lambda tf, data: data.experimental.make_csv_dataset(
        "table.csv", 3, select_columns=["big", 1], shuffle=False
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_files_give_tensorflows_elements_and_resume(tf, name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    ours, theirs = (READERS[name](x, x.data) for x in (fg, tf))
    assert plain(ours.element_spec) == plain(theirs.element_spec)
    assert int(ours.cardinality()) == int(theirs.cardinality())
    iterator = iter(ours)
    first = outcomes(iterator, 1)
    path = fg.train.Checkpoint(iterator=iterator).write("state")
    fg.train.Checkpoint(iterator=(twin := iter(READERS[name](fg, fg.data)))).read(path)
    assert first + outcomes(twin, 19) == outcomes(iter(theirs), 20)


def test_errors_name_the_file_and_the_line(folder):
    data, errors = fg.data, fg.errors
    for dataset, error, text in [
        (data.TextLineDataset(folder / "absent"), errors.NotFoundError, "absent"),
        (data.TextLineDataset(folder / "a.txt", "GZIP"), errors.DataLossError, "a.txt"),
        (data.TFRecordDataset(folder / "table.csv"), errors.DataLossError, "table.csv"),
        (
            data.FixedLengthRecordDataset(folder / "fixed", 4),
            errors.InvalidArgumentError,
            "9 bytes",
        ),
        (
            data.experimental.CsvDataset(folder / "table.csv", ["", 0.0, "", 0], header=True),
            errors.InvalidArgumentError,
            "table.csv, line 3: in field 3",
        ),
    ]:
        with pytest.raises(error, match=f"{text}.*\n  at .*test_files.py"):
            list(dataset)


def test_a_byte_order_mark_is_no_part_of_the_first_column(tmp_path):
    (tmp_path / "t.csv").write_text('"a",b\n1,2\n', "utf-8-sig")
    dataset = fg.data.experimental.make_csv_dataset(tmp_path / "t.csv", 1)
    assert list(dataset.element_spec) == ["a", "b"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_text_file_reads_alike_however_it_was_saved(tmp_path, encoding, end):
    lines = ["", "n,name", "1,é", "", " ", ",", "2,b", ",", ""]
    (path := tmp_path / "t.csv").write_text("".join(x + end for x in lines), encoding, newline="")
    assert [x.decode() for x in fg.data.TextLineDataset(path).as_numpy_iterator()] == lines
    rows = fg.data.experimental.make_csv_dataset(path, 9, num_epochs=1, shuffle=False)
    (columns,) = rows.as_numpy_iterator()
    assert columns["n"].tolist() == [1, 0, 2]
    assert columns["name"].tolist() == ["é".encode(), b"", b"b"]
    first = fg.data.experimental.CsvDataset(path, [7], header=True, select_cols=[0])
    assert list(first.as_numpy_iterator()) == [(1,), (7,), (2,), (7,)]


def test_a_blank_line_in_a_table_of_one_column_lacks_its_value(tmp_path):
    (tmp_path / "t.csv").write_text("\n1\n\n2\n")
    rows = fg.data.experimental.CsvDataset(tmp_path / "t.csv", [7])
    assert list(rows.as_numpy_iterator()) == [(7,), (1,), (7,), (2,)]


def test_a_file_that_would_be_misread_is_refused_with_the_cause(tmp_path):
    (path := tmp_path / "t.csv").write_text("a;b\n1;2\n")
    with pytest.raises(ValueError, match="field_delim=';'"):
        fg.data.experimental.make_csv_dataset(path, 1)
    path.write_text("one\ntwo\n", "utf-16-le")
    with pytest.raises(fg.errors.DataLossError, match="UTF-16-LE"):
        list(fg.data.TextLineDataset(path))


def test_a_written_dataset_of_records_reads_back(tmp_path):
    words = D.from_tensor_slices(["a", "", "bc"])
    fg.data.experimental.TFRecordWriter(tmp_path / "r", "ZLIB").write(words)
    assert plain(fg.data.TFRecordDataset(tmp_path / "r", "ZLIB")) == plain(words)


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_saved_datasets_cross_both_ways(tf, compression, tmp_path):
    def numbers(tf):
        return tf.data.Dataset.range(5).map(lambda x: (x, {"a": tf.as_string(tf.range(x))}))

    for writer, reader in [(fg, tf), (tf, fg)]:
        path = str(tmp_path / writer.__name__)
        numbers(writer).save(path, compression)
        loaded = reader.data.Dataset.load(path, compression=compression)
        assert (plain(loaded), len(loaded)) == (plain(numbers(reader)), 5)


def test_shards_and_composite_values_are_saved(tmp_path):
    D.range(6).save(tmp_path / "n", shard_func=lambda x: x % 2)
    by_shard = D.load(tmp_path / "n", reader_func=lambda shards: shards.flat_map(lambda x: x))
    assert list(by_shard.as_numpy_iterator()) == [0, 2, 4, 1, 3, 5]
    iterator, twin = (by_shard.as_numpy_iterator() for _ in range(2))
    next(iterator)
    twin.restore(iterator.save())
    assert list(twin) == [2, 4, 1, 3, 5]
    composites = D.from_tensors((ragged(fg), sparse(fg)))
    composites.save(tmp_path / "n")
    assert plain(D.load(tmp_path / "n")) == plain(composites)
    with pytest.raises(fg.errors.DataLossError, match="another dataset"):
        list(D.load(tmp_path / "n", fg.TensorSpec([])))


@pytest.mark.parametrize("keep", [lambda x, _: x.cache(), D.cache, D.snapshot])
def test_only_a_whole_pass_is_kept(keep, tmp_path):
    calls = []
    noted = D.range(3).map(
        lambda x: fg.numpy_function(lambda x: calls.append(x) or x, [x], fg.int64)
    )
    dataset = keep(noted, tmp_path / "kept")
    assert len(list(dataset.take(2))) == 2
    assert not [name for _, _, names in os.walk(tmp_path) for name in names]
    for _ in range(2):
        assert list(dataset.as_numpy_iterator()) == [0, 1, 2]
    assert calls == [0, 1, 0, 1, 2]


def test_a_snapshot_serves_only_the_pipeline_that_wrote_it(tmp_path):
    variable = fg.Variable(1)

    def kept(data, factor):
        dataset = D.from_tensor_slices(data).map(lambda x: x * factor * variable)
        return list(dataset.snapshot(tmp_path).as_numpy_iterator())

    assert [kept([1], 2), kept([1], 2), kept([1], 3), kept([5], 3)] == [[2], [2], [3], [15]]
    variable.assign(2)
    assert kept([1], 2) == [4]
    assert len(os.listdir(tmp_path)) == 4
    assert D.range(3).fingerprint() == D.range(3).fingerprint() != D.range(4).fingerprint()
