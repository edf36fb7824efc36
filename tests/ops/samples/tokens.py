import numpy as np

from support.samples import Fixed, Sample, text, texts

LINES = texts("a b  c", "", " x,y; ", "é\t日 ", ",,", "one ")
GRID = texts(*"abcdefghijkl").reshape(2, 3, 2)
ROWS = texts(*"abcdef"), np.int64([0, 4, 4, 5, 6])
WORDS = texts("héllo", "日本語", "ab")


def ngrams(*inputs, widths, pad=0, short=False, **more):
    marks = {"separator": "|", "left_pad": "<", "right_pad": ">"}
    settings = {"ngram_widths": widths, "pad_width": pad, "preserve_short_sequences": short}
    return Sample("StringNGrams", *inputs, **marks, **settings, **more)


SAMPLES = [
    Sample("StringSplit", LINES, text(" ")),
    Sample("StringSplit", LINES, text(", ;"), skip_empty=False),
    Sample("StringSplit", LINES, text("")),
    Sample("StringSplit", LINES[:1], text(" ")),
    Sample("StringSplit", texts(), text(" ")),
    Sample("StringSplit", GRID, text(" "), fails=True),
    Sample("StringSplitV2", LINES, text("")),
    Sample("StringSplitV2", LINES, text(""), maxsplit=1),
    Sample("StringSplitV2", LINES, text("  ")),
    Sample("StringSplitV2", LINES, text(","), maxsplit=1),
    Sample("StringSplitV2", LINES, text(""), maxsplit=0),
    ngrams(*ROWS, widths=[1, 2, 3]),
    ngrams(*ROWS, widths=[3, 2], pad=-1),
    ngrams(*ROWS, widths=[5], pad=1, short=True),
    ngrams(ROWS[0], np.int32([0, 6]), widths=[2], pad=9),
    ngrams(texts(), np.int64([0, 0]), widths=[2], pad=1),
    ngrams(ROWS[0], np.int64([0, 7]), widths=[2], fails=True),
    ngrams(*ROWS, widths=[0], fails=True),
    Sample("Substr", WORDS, np.int32(1), np.int32(3)),
    Sample("Substr", WORDS, np.int64([-2, 9, 0]), np.int64([-1, 1, 0])),
    Sample("Substr", WORDS, np.int32([[1], [-2]]), np.int32([[9], [1]]), unit="UTF8_CHAR"),
    Sample("Substr", text("ab"), np.int32(0), np.int32(1)),
    Sample("Substr", WORDS, np.int32(3), np.int32(1), fails=True),
    Sample("Substr", WORDS, np.int32(-3), np.int32(1), unit="UTF8_CHAR", fails=True),
    Sample("ReduceJoin", GRID, Fixed(-1), separator="-"),
    Sample("ReduceJoin", GRID, Fixed([0, 2]), keep_dims=True),
    Sample("ReduceJoin", GRID, Fixed([2, 1, 0])),
    Sample("ReduceJoin", GRID, np.int32([])),
    Sample("ReduceJoin", GRID[:, :0], Fixed(1)),
    Sample("ReduceJoin", GRID, Fixed([1, -2]), fails=True),
    Sample("ReduceJoin", GRID, Fixed(3), fails=True),
    Sample("UnsortedSegmentJoin", GRID, np.int32([[2, 0, 2], [2, 0, 0]]), Fixed(4), separator="+"),
    Sample(
        "UnsortedSegmentJoin", texts("", "a", "", "b"), np.int32([0] * 4), Fixed(1), separator="+"
    ),
    Sample("UnsortedSegmentJoin", WORDS, np.int64([1, 1, 0]), np.int64(2)),
    Sample("UnsortedSegmentJoin", WORDS, np.int32([0, -1, 0]), Fixed(2), fails=True),
    Sample("RegexFullMatch", WORDS, text(r"\p{Han}+|a.")),
    Sample("RegexFullMatch", WORDS, text(r"(a)\1"), fails=True),
    Sample("StaticRegexFullMatch", texts("a" * 5000, "aab", "b\n"), pattern="(a*)*b"),
    Sample("RegexReplace", LINES, text(r"(\w)(,)?"), text(r"<\2\1\\\0>")),
    Sample("RegexReplace", LINES, text(r"\s*"), text("-")),
    Sample("RegexReplace", LINES, text(r"^.|\b"), text("_")),
    Sample("RegexReplace", LINES, text(" "), text(r"\1")),
    Sample("RegexReplace", LINES, text("("), text(""), fails=True),
    Sample("StaticRegexReplace", LINES, pattern="[[:punct:] ]", rewrite="", replace_global=False),
    Sample("StaticRegexReplace", text("a b"), pattern=" ", rewrite=r"x\ny"),
    Sample("StaticRegexReplace", text("a b"), pattern=" ", rewrite=r"x\ny", replace_global=False),
]
