"""String functions that take or give ragged tensors."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same
from support.samples import texts

LINES = texts("a b  c", "", " é日😀 ", "x,y,,z", "it's \\", "\t\x01")
BROKEN = np.array([b"a\xffb", b"\x01\xe6\x97"], object)


def assert_like_tensorflow(tf, program, *arrays):
    """Eagerly and with sizes hidden, with the same static shapes and partitions."""

    def parts(library, *inputs):
        results = tf.nest.flatten(program(library, *inputs))
        flat = [[x.flat_values, *x.nested_row_splits] if is_ragged(x) else [x] for x in results]
        return flat, [x.shape.as_list() for x in results]

    def is_ragged(x):
        return isinstance(x, fg.RaggedTensor | tf.RaggedTensor)

    expected, shapes = parts(tf, *map(tf.constant, arrays))
    found, our_shapes = parts(fg, *map(fg.constant, arrays))
    assert_same(found, expected, "eager")
    assert our_shapes == shapes
    hidden = [fg.TensorSpec([None] * x.ndim, x.dtype) for x in arrays]
    assert_same(fg.function(lambda *x: parts(fg, *x)[0], hidden)(*arrays), expected, "traced")


def in_every_form(tf, lines):
    rows = tf.RaggedTensor.from_row_lengths
    grid = tf.reshape(lines, [3, 2])
    return [
        lines[0],
        lines,
        lines[:0],
        grid,
        grid[None],
        rows(lines, [4, 0, 2]),
        rows(grid, [1, 2]),
    ]


def test_strings_of_any_shape_are_cut_as_in_tensorflow(tf):
    def program(tf, lines):
        s = tf.strings
        return [
            [
                (s.split(x), s.split(x, ",", 2), s.bytes_split(x)),
                (s.unicode_split(x, "UTF-8"), s.unicode_decode_with_offsets(x, "UTF-8")),
            ]
            for x in in_every_form(tf, lines)
        ]

    assert_like_tensorflow(tf, program, LINES)


def test_encodings_and_their_faults_are_handled_as_in_tensorflow(tf):
    def program(tf, lines, broken, codes):
        s = tf.strings
        wide = s.unicode_transcode(lines, "UTF-8", "UTF-16-BE")
        decoded = [s.unicode_decode(x, "UTF-8") for x in in_every_form(tf, lines)]
        dense = [codes[0, 0], codes[0], codes, codes[:, :0]]
        dense.append(tf.RaggedTensor.from_row_lengths(codes[0], [0, 2]))
        return [
            [s.unicode_encode(x, "UTF-32-BE") for x in decoded],
            [s.unicode_encode(x, "UTF-8", replacement_char=63) for x in dense],
            s.unicode_script(decoded[1]),
            s.unicode_split_with_offsets(wide, "UTF-16-BE"),
            s.unicode_split_with_offsets(broken, "UTF-8", "ignore"),
            s.unicode_decode(broken, "UTF-8", "replace", 63, replace_control_characters=True),
        ]

    codes = np.int32([[[97, 0x65E5, -1], [0x1F600, 98, 0xD800]]])
    assert_like_tensorflow(tf, program, LINES, BROKEN, codes)


def test_every_character_that_unicode_15_has_gets_tensorflows_script(tf):
    codes = np.arange(0x20000, dtype=np.int32)
    ours, theirs = (x.strings.unicode_script(codes).numpy() for x in (fg, tf))
    is_known = ours != 103
    assert_same(ours[is_known], theirs[is_known])
    assert np.count_nonzero(theirs[~is_known] != 103) <= 5185  # What Unicode 16 added.


def test_ngrams_are_tensorflows(tf):
    def program(tf, lines):
        ngrams, forms = tf.strings.ngrams, in_every_form(tf, lines)
        return [
            (
                ngrams(x, 2),
                ngrams(x, [1, 3], "|", ("<", ">")),
                ngrams(x, 5, pad_values="_", padding_width=1, preserve_short_sequences=True),
            )
            for x in [*forms[1:-1], tf.strings.split(forms[-2])]
        ]

    assert_like_tensorflow(tf, program, LINES)


def test_ragged_strings_are_joined_and_changed_as_in_tensorflow(tf):
    def program(tf, lines):
        s = tf.strings
        rows, pairs = in_every_form(tf, lines)[-2:]
        words = s.split(rows)
        axes = [None, 0, 1, -1, [0, 1], [2, 0], [0, 1, 2], []]
        return [
            [s.reduce_join(x, axis, separator="-") for x in (words, pairs) for axis in axes],
            [s.reduce_join(words, axis, keepdims=True) for axis in (None, 1, 2)],
            s.join([words, "and", s.upper(words)], " "),
            (s.length(words), s.substr(words, 0, 1), s.regex_replace(words, "[a-c]", "?")),
            (s.to_number(s.as_string(s.to_hash_bucket_fast(words, 9))), s.strip(rows)),
        ]

    assert_like_tensorflow(tf, program, LINES)


def test_format_shows_tensors_as_tensorflow_does(tf):
    def program(tf, lines, numbers):
        format, rows = tf.strings.format, tf.RaggedTensor.from_row_lengths
        ragged = [rows(numbers, [0, 5, 1, 2, 0]), *in_every_form(tf, lines)[-2:]]
        return [
            format("{}!", numbers),
            format("% and %", (lines, [1, 2]), "%", summarize=-1),
            format("nothing", []),
            format("<{}>", ragged[0]),
            [format("{} {} {} {}", [*ragged, numbers], summarize=n) for n in (-1, 1, 2)],
        ]

    assert_like_tensorflow(tf, program, LINES, np.arange(8, dtype=np.float32) / 4)


def test_a_saved_text_pipeline_runs_in_tensorflow(tf, tmp_path):
    def pipeline(tf, lines):
        s = tf.strings
        pairs, codes = s.ngrams(s.split(lines), 2, "+", "_"), s.unicode_decode(lines, "UTF-8")
        scripts, letters = s.unicode_script(codes), s.unicode_split(lines, "UTF-8")
        return s.reduce_join(pairs, 0), s.format("{} {}", [scripts, letters])

    model = fg.Module()
    model.run = fg.function(lambda x: pipeline(fg, x), [fg.TensorSpec([None], fg.string)])
    fg.saved_model.save(model, tmp_path)
    lines = tf.constant(LINES)
    assert_same(tf.saved_model.load(str(tmp_path)).run(lines), pipeline(tf, lines))


@pytest.mark.parametrize(
    ("error", "misuse"),
    [
        (ValueError, lambda s: s.format("{} {}", [1])),
        (ValueError, lambda s: s.format("{}", s.split(["a"]), summarize=0)),
        (ValueError, lambda s: s.ngrams("a", 2)),
        (ValueError, lambda s: s.ngrams(["a"], [2, 0])),
        (ValueError, lambda s: s.ngrams(["a"], 2, padding_width=1)),
        (TypeError, lambda s: s.ngrams(["a"], 2, pad_values=0)),
        (ValueError, lambda s: s.unicode_encode(97, "UTF-8")),
        (None, lambda s: s.unicode_decode(BROKEN, "UTF-8", "strict")),
        (None, lambda s: s.join([s.split(["a b", "c"]), s.split(["a", "b c"])])),
    ],
)
def test_misuse_raises_tensorflows_error(tf, error, misuse):
    for library in (tf, fg):
        with pytest.raises(error or library.errors.InvalidArgumentError):
            misuse(library.strings)


def test_tables_keep_the_structure_of_ragged_and_sparse_keys():
    words = fg.strings.split([["cat emu", ""], ["dog", "cat"]])
    entries = fg.lookup.KeyValueTensorInitializer(["cat", "dog"], [0, 1], value_dtype=fg.int64)
    seen = fg.lookup.experimental.MutableHashTable(fg.string, fg.int64, 2)
    seen.insert(fg.ragged.constant([["cat"], ["dog"]]), fg.ragged.constant([[0], [1]], fg.int64))
    sparse = fg.SparseTensor([[1], [4]], ["emu", "dog"], [9])
    tables = [fg.lookup.StaticHashTable(entries, 2), fg.lookup.StaticVocabularyTable(entries, 1)]
    for table in (*tables, seen):
        for find in (table.lookup, fg.function(table.lookup)):
            assert find(words).to_list() == [[[0, 2], []], [[1], [0]]]
            found = find(sparse)
            assert_same([found.indices, found.values], [np.int64([[1], [4]]), np.int64([2, 1])])
