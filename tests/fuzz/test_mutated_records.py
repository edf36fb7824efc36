"""Damaged record files, examples, tables and iterator states give what was stored, or our error."""

import functools
import gzip
import random
from pathlib import Path

import funcgraph as fg
from support.mutations import faults_of, mutated, mutated_bytes, seeds

RECORDS = [b"", b"a", b"record" * 20, bytes(range(256)), b"last"]
FEATURES = {
    "label": fg.io.FixedLenFeature([], fg.int64, 0),
    "point": fg.io.FixedLenFeature([2], fg.float32),
    "words": fg.io.VarLenFeature(fg.string),
    "counts": fg.io.RaggedFeature(fg.int64, partitions=[fg.io.RaggedFeature.RowLengths("rows")]),
    "weights": fg.io.SparseFeature("rows", "point", fg.float32, 9),
}


def damage(path, rng):
    Path(path).write_bytes(mutated_bytes(Path(path).read_bytes(), rng))


def read_until_an_error(dataset, path):
    found = []
    try:
        found.extend(dataset.as_numpy_iterator())
    except fg.errors.OpError as error:
        if path not in error.message:
            raise AssertionError(f"The message does not name the file: {error}") from None
    return found


def record_case(rng):
    kind = rng.choice(["", "GZIP", "ZLIB"])
    with fg.io.TFRecordWriter("case.tfrecord", kind) as writer:
        for record in RECORDS:
            writer.write(record)
    damage("case.tfrecord", rng)
    found = read_until_an_error(fg.data.TFRecordDataset("case.tfrecord", kind), "case.tfrecord")
    assert found == RECORDS[: len(found)]


def text_case(rng):
    data = b'1,2.5,"a,""b""\nc"\r\n2,,d\n-3,1e3,""\n'
    kind = rng.choice(["", "", "GZIP"])
    with fg.io.gfile.GFile("case.csv", "wb") as file:
        file.write(gzip.compress(data, mtime=0) if kind else data)
    damage("case.csv", rng)
    readers = [
        fg.data.experimental.CsvDataset("case.csv", [fg.int32, 0.0, ""], kind),
        fg.data.TextLineDataset("case.csv", kind),
        fg.data.FixedLengthRecordDataset("case.csv", 4, 1, 1, compression_type=kind),
    ]
    read_until_an_error(rng.choice(readers), "case.csv")


def example_case(rng):
    values = {
        "label": {"int64_list": {"value": [3]}},
        "point": {"float_list": {"value": [1, 2]}},
        "words": {"bytes_list": {"value": [b"a", b""]}},
        "counts": {"int64_list": {"value": [4, 5, 6]}},
        "rows": {"int64_list": {"value": [1, 2]}},
    }
    sound = fg.train.Example(features={"feature": values})
    name = rng.choice(sorted(FEATURES))
    batch = [sound.SerializeToString(), mutated(sound, rng)]
    assert fg.io.parse_example(batch, {name: FEATURES[name]})[name].shape[0] in (2, None)


def saved_dataset_case(rng):
    folder = f"saved {rng.random()}"
    fg.data.Dataset.range(6).batch(2).save(folder, rng.choice([None, "GZIP"]))
    damage(rng.choice(sorted(x for x in Path(folder).rglob("*") if x.is_file())), rng)
    found = [x.tolist() for x in fg.data.Dataset.load(folder).as_numpy_iterator()]
    assert found == [[0, 1], [2, 3], [4, 5]][: len(found)]


def cache_case(rng):
    name = f"cache {rng.random()}"
    list(fg.data.Dataset.range(6).batch(2).cache(name))
    damage(f"{name}.elements", rng)
    found = read_until_an_error(fg.data.Dataset.range(6).batch(2).cache(name), name)
    assert [x.tolist() for x in found] == [[0, 1], [2, 3], [4, 5]][: len(found)]


@functools.cache
def resumable():
    return fg.data.Dataset.range(20).shuffle(4, 1).map(fg.as_string).batch(2).repeat(2).prefetch(1)


def iterator_case(rng):
    iterator = resumable().as_numpy_iterator()
    next(iterator)
    state = mutated_bytes(iterator.save().numpy(), rng)
    expected = [x.tolist() for x in iterator]
    iterator.restore(fg.constant(state))
    assert [x.tolist() for x in iterator] == expected


CASES = [record_case, text_case, example_case, cache_case, saved_dataset_case, iterator_case]


def case(seed):
    CASES[seed % len(CASES)](random.Random(seed))


def test_records_tables_examples_and_iterators():
    assert faults_of(case, seeds(600)) == []
