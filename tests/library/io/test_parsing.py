"""Examples, and the functions that parse them."""

import pickle

import numpy as np
import pytest
from google.protobuf import json_format, text_format

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same

io = fg.io


def feature(values, train=fg.train):
    if values and isinstance(values[0], bytes):
        return train.Feature(bytes_list=train.BytesList(value=values))
    if values and isinstance(values[0], float):
        return train.Feature(float_list=train.FloatList(value=values))
    return train.Feature(int64_list=train.Int64List(value=values))


def features(row, train=fg.train):
    return train.Features(feature={key: feature(values, train) for key, values in row.items()})


def example(**row):
    return fg.train.Example(features=features(row)).SerializeToString()


def sequence(context, steps, train=fg.train):
    lists = {
        key: train.FeatureList(feature=[feature(step[key], train) for step in steps])
        for key in (steps[0] if steps else ())
    }
    return train.SequenceExample(
        context=features(context, train), feature_lists=train.FeatureLists(feature_list=lists)
    )


def row(lengths, **others):
    """Values in rows of these lengths, with the partition in each of its forms."""
    splits = [0, *np.cumsum(lengths, dtype=int).tolist()]
    return {
        "values": list(range(10, 10 + splits[-1])),
        "lengths": lengths,
        "splits": splits,
        "starts": splits[:-1],
        "limits": splits[1:],
        "rowids": np.repeat(np.arange(len(lengths)), lengths).tolist(),
        "outer": [len(lengths), 0],
        **others,
    }


ROWS = [
    row([1, 0, 3, 2], id=[1], words=[b"a", b"b"], at=[7, 2], column=[0, 1], weight=[0.5, 1.5]),
    row([], id=[2], pair=[1.0, 2.0]),
    row([2, 2], id=[3], words=[b"c"], at=[4], column=[2], weight=[2.5], pair=[3.0, 4.0]),
]
EXAMPLES = np.array([example(**each) for each in ROWS], object)
STEPS = [row([1, 3], id=[1, 2]), row([], id=[3, 4]), row([0, 2], id=[5, 6])]
SEQUENCES = np.array(
    [
        sequence(ROWS[i], steps).SerializeToString()
        for i, steps in enumerate([STEPS, [], STEPS[2:]])
    ],
    object,
)


def ragged_features(lib, validate):
    kinds = lib.io.RaggedFeature
    partitions = {
        "flat": [],
        "by splits": [kinds.RowSplits("splits")],
        "by lengths": [kinds.RowLengths("lengths")],
        "by starts": [kinds.RowStarts("starts")],
        "by limits": [kinds.RowLimits("limits")],
        "by rowids": [kinds.ValueRowIds("rowids")],
        "pairs": [kinds.UniformRowLength(2), kinds.UniformRowLength(1)],
        "pairs of rows": [kinds.UniformRowLength(2), kinds.RowSplits("splits")],
        "nested": [kinds.RowLengths("outer"), kinds.RowLimits("limits")],
    }
    dtype = lib.int64 if validate else lib.int32
    return {key: kinds(lib.int64, "values", x, dtype, validate) for key, x in partitions.items()}


def plain_features(lib):
    return {
        "id": lib.io.FixedLenFeature([], lib.int64),
        "pair": lib.io.FixedLenFeature([2, 1], lib.float32, [-1, -2]),
        "name": lib.io.FixedLenFeature((), lib.string, "none"),
        "words": lib.io.VarLenFeature(lib.string),
    }


def example_features(lib):
    return {
        **plain_features(lib),
        "values": lib.io.FixedLenSequenceFeature([2], lib.int64, True, -1),
        "absent": lib.io.FixedLenSequenceFeature([], lib.string, True),
        "vector": lib.io.SparseFeature("at", "weight", lib.float32, 10),
        "unsorted": lib.io.SparseFeature("at", "weight", lib.float32, 10, already_sorted=True),
        "matrix": lib.io.SparseFeature(["column", "at"], "weight", lib.float32, [3, 10]),
    }


def parts(lib, parsed):
    return lib.nest.flatten(parsed, expand_composites=True)


def test_examples_are_parsed_as_in_tensorflow(tf):
    def program(lib, batch):
        specs = example_features(lib)
        one = lib.io.parse_single_example(batch[0], specs)
        return parts(lib, [one, *(lib.io.parse_example(x, specs) for x in (batch, batch[:0]))])

    assert_like_tensorflow(tf, program, EXAMPLES)


@pytest.mark.parametrize("validate", [False, True])
def test_each_kind_of_partition_gives_tensorflows_rows(tf, validate):
    def results(lib):
        specs = ragged_features(lib, validate)
        return [
            lib.io.parse_example(EXAMPLES, specs),
            lib.io.parse_single_example(EXAMPLES[0], specs),
            *lib.io.parse_sequence_example(SEQUENCES, specs, specs),
            *lib.io.parse_single_sequence_example(SEQUENCES[0], specs, specs),
        ]

    ours, theirs = results(fg), results(tf)
    assert [list(x) for x in ours] == [list(x) for x in theirs]
    assert_same(parts(fg, ours), parts(tf, theirs))


def test_sequences_are_parsed_as_in_tensorflow(tf):
    def program(lib, batch):
        context = {**plain_features(lib), "lengths": lib.io.RaggedFeature(lib.int64)}
        lists = {
            "id": lib.io.FixedLenSequenceFeature([2], lib.int64, allow_missing=True),
            "limits": lib.io.VarLenFeature(lib.int64),
            "rows": ragged_features(lib, False)["by rowids"],
        }
        one = lib.io.parse_single_sequence_example(batch[0], context, lists)
        return parts(lib, [one, lib.io.parse_sequence_example(batch, context, lists)])

    assert_like_tensorflow(tf, program, SEQUENCES)


def test_static_shapes_are_tensorflows(tf):
    def shapes(lib):
        found = []

        def parse(batch):
            for specs in (example_features(lib), ragged_features(lib, False)):
                for x in (batch, batch[0]):
                    parsed = lib.io.parse_example(x, specs)
                    found.append({key: value.shape.as_list() for key, value in parsed.items()})

        traced = lib.function(parse, autograph=False)
        traced.get_concrete_function(lib.TensorSpec([None], lib.string))
        return found[:4]

    assert shapes(fg) == shapes(tf)


def test_a_saved_parser_runs_in_tensorflow(tf, tmp_path):
    def parse(lib, batch):
        both = example_features(lib), ragged_features(lib, True)
        return parts(lib, [lib.io.parse_example(batch, specs) for specs in both])

    model = fg.Module()
    model.parse = fg.function(lambda x: parse(fg, x), [fg.TensorSpec([None], fg.string)])
    fg.saved_model.save(model, tmp_path)
    assert_same(tf.saved_model.load(str(tmp_path)).parse(EXAMPLES), parse(tf, EXAMPLES))


def test_values_that_would_move_to_another_example_are_refused():
    batch = [
        example(values=[1], lengths=[2], at=[0, 1]),
        example(values=[2, 3], lengths=[1], at=[0]),
    ]
    with pytest.raises(fg.errors.InvalidArgumentError, match="unequally many"):
        io.parse_example(batch, {"x": io.SparseFeature("at", "values", fg.int64, 2)})
    for partition in (io.RaggedFeature.RowLengths("lengths"), io.RaggedFeature.UniformRowLength(3)):
        spec = io.RaggedFeature(fg.int64, "values", [partition], validate=True)
        with pytest.raises(fg.errors.InvalidArgumentError, match="'x' do not line up"):
            io.parse_example(batch, {"x": spec})


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        ({}, "at least one"),
        ({"a": fg.int64}, "'a' must be one of"),
        ({"a": io.VarLenFeature(None)}, "needs a dtype"),
        ({"a": io.FixedLenFeature([None], fg.int64)}, "known sizes"),
        ({"a": io.FixedLenSequenceFeature([], fg.int64)}, "allow_missing=True"),
        ({"a": io.VarLenFeature(fg.int64), "b": io.RaggedFeature(fg.int64, "a")}, "both as"),
        ({"a": io.SparseFeature(["b", "c"], "d", fg.int64, 3)}, "2 index keys but 1 sizes"),
    ],
)
def test_a_description_that_cannot_work_is_refused(specs, message):
    with pytest.raises(ValueError, match=message):
        io.parse_example(EXAMPLES, specs)


def test_a_missing_feature_and_a_batch_in_place_of_one_example_are_refused():
    specs = {"pair": io.FixedLenFeature([2], fg.float32)}
    with pytest.raises(fg.errors.InvalidArgumentError, match="'pair' of example 'x' is required"):
        io.parse_example(EXAMPLES, specs, ["x", "y", "z"])
    with pytest.raises(ValueError, match="must be a scalar"):
        io.parse_single_example(EXAMPLES, specs)
    any_rank = fg.function(
        lambda x: io.parse_single_example(x, specs), [fg.TensorSpec(None, "string")]
    )
    assert any_rank(EXAMPLES[1])["pair"].numpy().tolist() == [1, 2]
    with pytest.raises(fg.errors.InvalidArgumentError):
        any_rank(EXAMPLES[1:])


def test_descriptions_and_messages_can_be_pickled():
    values = [example_features(fg), ragged_features(fg, True), sequence(ROWS[0], STEPS)]
    assert pickle.loads(pickle.dumps(values)) == values


def test_messages_have_tensorflows_bytes_text_and_json(tf):
    ours, theirs = (sequence(ROWS[0], STEPS, lib.train) for lib in (fg, tf))
    assert fg.train.SequenceExample.FromString(theirs.SerializeToString()) == ours
    assert ours.SerializeToString(deterministic=True) == theirs.SerializeToString(
        deterministic=True
    )
    assert str(ours) == str(theirs)
    assert text_format.Parse(str(theirs), fg.train.SequenceExample()) == ours
    assert json_format.MessageToDict(ours) == json_format.MessageToDict(theirs)
