"""Structured tensors hold records as TensorFlow's do."""

import pytest

import funcgraph as fg

Structured = fg.experimental.StructuredTensor
PEOPLE = [
    {"age": 12, "pets": [{"name": b"Rex", "toys": [1, 2]}, {"name": b"Tom", "toys": []}]},
    {"age": 82, "pets": []},
    {"age": 42, "pets": [{"name": b"Ada", "toys": [3]}]},
]


def plain(x):
    if hasattr(x, "to_pyval"):
        return x.to_pyval(), x.rank
    return x.to_list() if hasattr(x, "to_list") else (x.numpy().tolist(), x.dtype.name)


def program(tf, people):
    kind, partition = tf.experimental.StructuredTensor, tf.experimental.RowPartition
    pets = people.field_value("pets")
    grid = kind.from_fields_and_rank({"x": tf.reshape(tf.range(12), [2, 3, 2])}, 2)
    updates = {"age": lambda x: x + 1, ("pets", "name"): None, "rich": [True, False, True]}
    return [
        *(people[0], people[1:], people[:, "age"], people[2, "pets", 0, "toys"], pets[:, :1]),
        *(people.with_updates(updates), people.promote(("pets", "toys"), "toys"), people.nrows()),
        *(pets.merge_dims(0, -1), grid.merge_dims(0, 1), grid[:, 1], grid.field_value("x")),
        people.partition_outer_dimension(partition.from_row_lengths([2, 0, 1])),
        people.partition_outer_dimension(partition.from_uniform_row_length(1, 3)),
        *(tf.gather(people, [2, 2, 0]), tf.concat([pets, pets], 1), tf.expand_dims(people, 0)),
        *(tf.size(pets), tf.rank(pets), tf.zeros_like(pets), tf.ones_like(people, tf.int32)),
        *(
            kind.from_fields({}, [2]),
            kind.from_pyval([[{}], []]),
            people.with_shape_dtype(tf.int32),
        ),
    ]


def test_methods_and_functions_give_tensorflows_records(tf):
    import tensorflow.python.ops.structured.structured_array_ops  # noqa: F401

    expected = list(map(plain, program(tf, tf.experimental.StructuredTensor.from_pyval(PEOPLE))))
    people = Structured.from_pyval(PEOPLE)
    assert list(map(plain, program(fg, people))) == expected
    traced = fg.function(lambda people: program(fg, people), jit_compile=False)
    assert list(map(plain, traced(people))) == expected


def test_a_spec_gives_empty_lists_their_fields():
    spec = fg.type_spec_from_value(Structured.from_pyval(PEOPLE[2]))
    assert (spec.shape, spec.rank) == ([], 0)
    assert Structured.from_pyval(PEOPLE[2], spec).to_pyval() == PEOPLE[2]
    rows = fg.type_spec_from_value(Structured.from_pyval([[{"x": 1.5}], []]))
    assert Structured.from_pyval([[], []], rows).field_value("x").dtype == fg.float32


def test_datasets_slice_and_batch_records():
    rows = [{"x": i, "y": [i] * i} for i in range(4)]
    dataset = fg.data.Dataset.from_tensor_slices(Structured.from_pyval(rows))
    assert [row.to_pyval() for row in dataset] == rows
    assert [batch.to_pyval() for batch in dataset.batch(2)] == [rows[:2], rows[2:]]


def test_shuffling_keeps_each_record_whole():
    shuffled = fg.random.shuffle(Structured.from_pyval(PEOPLE), seed=1).to_pyval()
    assert sorted(shuffled, key=str) == sorted(PEOPLE, key=str)


def test_records_that_do_not_fit_are_refused():
    people = Structured.from_pyval(PEOPLE)
    for misuse in (
        lambda: Structured.from_pyval([{"a": 1}, {"b": 1}]),
        lambda: Structured.from_pyval([{"a": 1}, [{"a": 1}]]),
        lambda: Structured.from_fields({"a": [1], "b": [1, 2]}, [None]),
        lambda: Structured.from_fields({"1": 1}),
        lambda: people.with_updates({"pets": None, ("pets", "name"): None}),
        lambda: people.with_updates({"age": [1]}),
        lambda: people["age"],
    ):
        with pytest.raises(ValueError):
            misuse()
    uneven = {"a": fg.ragged.constant([[1], []]), "b": fg.ragged.constant([[], [1]])}
    with pytest.raises(fg.errors.InvalidArgumentError, match="same lengths"):
        Structured.from_fields_and_rank(uneven, 2, validate=True)
