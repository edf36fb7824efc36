"""Lookup tables, eagerly and in traced functions."""

import copy

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same

WORDS = np.array([[b"cat", b"emu"], [b"dog", b"yak"]], object)
Index = fg.lookup.TextFileIndex


def static(tf, keys=("cat", "dog"), values=(3, 4), default=-1):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


def from_file(tf, path, **options):
    return tf.lookup.TextFileInitializer(
        str(path), tf.string, Index.WHOLE_LINE, tf.int64, Index.LINE_NUMBER, **options
    )


def counter(tf=fg, **options):
    return tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0, **options)


def pairs(tf, key_dtype="int64", empty=(0, 0), deleted=(-1, -1), default=-1.0):
    return tf.lookup.experimental.DenseHashTable(
        tf.as_dtype(key_dtype), tf.float32, default, empty, deleted, initial_num_buckets=4
    )


def test_static_tables_give_tensorflows_values(tf, tmp_path):
    (tmp_path / "words").write_text("dog\ncat\nemu\n")
    (tmp_path / "columns").write_text("7,cat,0.5\n9,yak,1.5\n")

    def program(tf, words, numbers):
        lookup, columns = tf.lookup, str(tmp_path / "columns")
        weights = lookup.TextFileInitializer(columns, tf.string, 1, tf.float32, 2, delimiter=",")
        ids = lookup.KeyValueTensorInitializer([5, 6], [1, 0], tf.int64, tf.int64)
        tables = [
            static(tf),
            lookup.StaticHashTable(weights, 0),
            lookup.StaticHashTable(from_file(tf, tmp_path / "words", value_index_offset=10), -1),
            lookup.StaticVocabularyTable(from_file(tf, tmp_path / "words", vocab_size=2), 50),
            lookup.StaticVocabularyTable(None, 7),
        ]
        narrow = lookup.StaticVocabularyTable(ids, 9, lookup_key_dtype=tf.int32)
        found = [(table[words], table.size()) for table in tables]
        return found, narrow.lookup(numbers), static(tf, [5], ["five"], "?").export()

    assert_like_tensorflow(tf, program, WORDS, np.int32([6, -3, 5, 77]))


def test_mutable_tables_change_as_tensorflows_do(tf):
    def program(tf, words, points):
        options = {"experimental_is_anonymous": True}
        kinds = tf.lookup.experimental
        counts = counter(tf, **options)
        counts.insert(words, [[1, 2], [3, 4]])
        counts.remove(words[0])
        vectors = kinds.MutableHashTable(tf.string, tf.float32, [0.0, 1.0], **options)
        vectors.insert(words[0, :1], [[5.0, 6.0]])
        grid = kinds.DenseHashTable(tf.int64, tf.float32, -1.0, [0, 0], [-1, -1], 4, **options)
        grid.insert_or_assign(points[:2], [1.5, 2.5])
        grid.erase(points[:1])
        return [
            (counts[words], counts.lookup(words, [[5, 6], [7, 8]]), counts.size()),
            (vectors.lookup(words), vectors.export()),
            (grid.lookup(points), grid.size()),
        ]

    assert_like_tensorflow(tf, program, WORDS, np.int64([[0, 1], [1, -1], [1, 0]]))


@pytest.mark.parametrize(
    ("dtype", "empty", "deleted"),
    [("int64", [0, 0], [-1, -1]), ("string", ["", ""], ["$", ""]), ("int32", [0], [-1])],
)
def test_buckets_of_vector_keys_are_where_tensorflow_looks(tf, dtype, empty, deleted):
    numbers = np.arange(-41, 79, 2)[: 30 * len(empty)].reshape(30, -1) * 3
    keys = numbers.astype("S").astype(object) if dtype == "string" else numbers.astype(dtype)
    values = np.arange(30, dtype=np.float32)
    for source, target in ((fg, tf), (tf, fg)):
        full, other = (pairs(x, dtype, empty, deleted) for x in (source, target))
        full.insert(keys, values)
        stored_keys, stored_values = (target.constant(x.numpy()) for x in full.export())
        target.raw_ops.LookupTableImportV2(
            table_handle=other.resource_handle, keys=stored_keys, values=stored_values
        )
        assert_same(other.lookup(keys), values)


def test_static_shapes_follow_the_shapes_of_keys_and_values():
    grid, vectors = pairs(fg), pairs(fg, default=[0.0, 0.0, 0.0])

    def find(points):
        return grid[points], vectors[points], *vectors.export()

    traced = fg.function(find).get_concrete_function(fg.TensorSpec([None, 2], fg.int64))
    shapes = [x.shape.as_list() for x in traced.structured_outputs]
    assert shapes == [[None], [None, 3], [None, 2], [None, 3]]


def test_a_trace_follows_a_table_that_changes_or_is_replaced():
    holder = fg.Module()
    holder.fixed, holder.counts = static(fg), counter()
    find = fg.function(lambda word: holder.fixed[word] + holder.counts[word])
    cat = fg.constant("cat")
    assert find(cat).numpy() == 3
    holder.counts.insert("cat", 10)
    assert (find(cat).numpy(), find.experimental_get_tracing_count()) == (13, 1)
    holder.fixed, holder.counts = static(fg, values=(5, 6)), counter()
    assert find(cat).numpy() == 5
    taking = fg.function(lambda table: table[cat])
    assert [taking(static(fg, values=(x, 0))).numpy() for x in (1, 2)] == [1, 2]


@pytest.mark.parametrize("is_concrete", [False, True])
def test_tables_may_be_created_on_the_first_call(is_concrete):
    class Lazy(fg.Module):
        fixed = counts = None

        @fg.function
        def scale(self, word):
            if self.fixed is None:
                words = fg.constant([f"word {i}" for i in range(100)])
                self.fixed = static(fg, words, fg.range(100))
            return self.fixed[word]

        @fg.function
        def count(self, word):
            if self.counts is None:
                self.counts = counter()
            self.counts.insert(word, self.counts[word] + self.scale(word))
            return self.counts[word]

    lazy, word = Lazy(), fg.constant("word 7")
    for name, expected in (("scale", [7, 7, 7]), ("count", [7, 14, 21])):
        function = getattr(lazy, name)
        function = function.get_concrete_function(word) if is_concrete else function
        assert [function(word).numpy() for _ in range(3)] == expected
    assert lazy.counts[word].numpy() == 21


def test_a_table_of_a_calls_own_data_is_made_by_each_call():
    outer = {"values": fg.constant([1.0, 2.0])}
    of_argument = fg.function(lambda values: static(fg, values=values)["dog"])
    of_state = fg.function(lambda: static(fg, values=outer["values"])["dog"])
    for value in (5.0, 6.0, 7.0):
        outer["values"] = fg.constant([0.0, value])
        assert of_argument(outer["values"]).numpy() == of_state().numpy() == value


def test_only_an_anonymous_mutable_table_is_made_anew_by_each_call():
    @fg.function
    def distinct(words, is_anonymous):
        seen = counter(experimental_is_anonymous=is_anonymous)
        seen.insert(words, fg.ones_like(words, fg.int32))
        return seen.size()

    assert [distinct(fg.constant([x, "b"]), True).numpy() for x in "abc"] == [2, 1, 2]
    with pytest.raises(ValueError, match="on a call other than its first"):
        distinct(fg.constant(["a"]), False)


def test_a_deep_copy_has_entries_of_its_own():
    first = counter()
    first.insert("a", 1)
    second = copy.deepcopy(first)
    second.insert("b", 2)
    assert [x[["a", "b"]].numpy().tolist() for x in (first, second)] == [[1, 0], [1, 2]]


@pytest.mark.parametrize(
    "data",
    [b"cat\ndog", b"\xef\xbb\xbfcat\r\ndog\r\n", b"cat\rdog\r", "cat\r\ndog\r\n".encode("utf-16")],
)
def test_a_vocabulary_is_read_however_an_editor_saved_it(tmp_path, data):
    (tmp_path / "words").write_bytes(data)
    table = fg.lookup.StaticHashTable(from_file(fg, tmp_path / "words"), -1)
    assert table[WORDS].numpy().tolist() == [[0, -1], [1, -1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("cat\ndog\n\n", "line 3 of .*words.* is empty"), ("cat\ncat\n", "cat.* two values, 0 and 1")],
)
def test_a_faulty_vocabulary_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "words").write_text(text)
    with pytest.raises(fg.errors.OpError, match=cause):
        fg.lookup.StaticHashTable(from_file(fg, tmp_path / "words"), -1)


@pytest.mark.parametrize(
    ("error", "misuse"),
    [
        ("TypeError", lambda tf: static(tf).lookup(tf.constant([1]))),
        ("TypeError", lambda tf: counter(tf).remove(tf.constant([1]))),
        ("TypeError", lambda tf: tf.lookup.StaticVocabularyTable(static(tf)._initializer, 1)),
        ("ValueError", lambda tf: static(tf, default=[0])),
        ("ValueError", lambda tf: tf.lookup.StaticVocabularyTable(None, 0)),
        ("ValueError", lambda tf: from_file(tf, "")),
        ("ValueError", lambda tf: from_file(tf, "words", vocab_size=0)),
        ("ValueError", lambda tf: tf.lookup.TextFileInitializer("x", tf.string, -1, tf.int64, 0)),
        ("NotFoundError", lambda tf: tf.lookup.StaticHashTable(from_file(tf, "absent"), -1)),
        ("InvalidArgumentError", lambda tf: static(tf, values=[1])),
        ("InvalidArgumentError", lambda tf: pairs(tf, deleted=[0, 0])),
        ("InvalidArgumentError", lambda tf: pairs(tf).lookup([[0, 0]])),
        ("InvalidArgumentError", lambda tf: pairs(tf).lookup([[1, 2, 3]])),
    ],
)
def test_misuse_raises_tensorflows_error(tf, error, misuse):
    for library in (tf, fg):
        builtin = {"TypeError": TypeError, "ValueError": ValueError}
        with pytest.raises(builtin.get(error) or getattr(library.errors, error)):
            misuse(library)
