import numpy as np

from support.compare import assert_like_tensorflow
from support.samples import texts


def test_strings_are_made_and_read_between_numeric_ops(tf):
    def program(tf, x):
        s = tf.strings
        digits = tf.as_string(x * 2, precision=1)
        labels = s.join(["größe", digits], ": ")
        lengths = s.length(labels) - s.length(labels, "UTF8_CHAR")
        return labels, lengths, s.to_number(digits) + 1, s.to_hash_bucket_fast(labels, 1000)

    assert_like_tensorflow(tf, program, np.float32([[0.26, -11.0]]))


def test_string_functions_give_tensorflows_results(tf):
    def program(tf, x):
        strings = tf.strings
        return [
            strings.lower(x),
            strings.upper(x, "utf-8"),
            strings.strip(x),
            strings.substr(x, 1, 2, "UTF8_CHAR"),
            strings.reduce_join(x),
            strings.reduce_join(x, 0, True, "+"),
            strings.unsorted_segment_join(x, [1, 1], 2, "+"),
            strings.regex_full_match(x, r"\pL+"),
            strings.regex_replace(x, r"(\w)", r"\1\1", replace_global=False),
            strings.to_hash_bucket(x, 99),
            strings.to_hash_bucket_strong(x, 99, [1, 2]),
            strings.unicode_transcode(x, "UTF-8", "UTF-16-BE", "replace", 63, True),
        ]

    assert_like_tensorflow(tf, program, texts(" Ab\t", "éß", "c", "d e").reshape(2, 2))
