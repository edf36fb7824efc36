import numpy as np

import funcgraph as fg
from support.samples import Sample, floats, text, texts

NUMBERS = np.float32([0, -1.5, 1e-7, 123456789, np.inf, -np.inf, np.nan])
WORDS = texts("", "añb", "日本", "nul\0", "a longer string, which is hashed in several rounds" * 2)
CASED = texts("Straße İ", "ΟΔΟΣ x", b"A\xffb", "")
BROKEN = texts("a\té日😀", b"\xffx\xe6\x97y\xf0\x9f", "", b"\xed\xa0\x80\xc0\xaf")
UTF8 = {"input_encoding": "UTF-8"}
CODES = np.int32([71, 0x1F600, 0xD800, -1, 0x110000, 0xFFFE, 0xE9]), np.int64([0, 2, 2, 7])
EDGES = [-1.0, 0.0, 0.0, 0.1, 5.0]

SAMPLES = [
    Sample("AsString", NUMBERS, gradients=0),
    Sample("AsString", NUMBERS, precision=2, scientific=True, width=10, fill="0", gradients=0),
    Sample("AsString", NUMBERS, shortest=True, fill="+", gradients=0),
    Sample("AsString", np.int8([[-5, 70]]), width=4, fill="-"),
    Sample("AsString", np.uint64([2**64 - 1]), fill="+"),
    Sample("AsString", np.complex64([1 - 2j]), precision=1, width=5, gradients=0),
    Sample("AsString", np.array([True, False]), width=6),
    Sample("AsString", texts("ab", ""), width=4),
    Sample("AsString", np.int32(1), precision=2, fails=True),
    Sample("AsString", np.int32(1), fill="x", fails=True),
    Sample("StringJoin", [WORDS, np.array(b"x", object), WORDS], separator=", "),
    Sample("StringJoin", [WORDS, texts("a")], fails=True),
    Sample("StringLength", WORDS),
    Sample("StringLength", WORDS, unit="UTF8_CHAR"),
    Sample("StringToNumber", texts(" 1.5 ", "-2e3", ".5", "+7.", "-INF", "nan", "0x1F", "1e99")),
    Sample("StringToNumber", texts("-9223372036854775808", " 007 "), out_type=fg.int64),
    Sample("StringToNumber", texts("2147483648"), out_type=fg.int32, fails=True),
    Sample("StringToNumber", texts("1.0"), out_type=fg.int32, fails=True),
    Sample("StringToNumber", texts("-0"), out_type=fg.uint32, fails=True),
    Sample("StringToNumber", texts("1_000"), fails=True),
    Sample("StringToNumber", texts(""), fails=True),
    Sample("StringToHashBucketFast", WORDS, num_buckets=2**40 + 1),
    Sample("StringToHashBucket", WORDS, num_buckets=2**62 + 1),
    Sample("StringToHashBucketStrong", WORDS, num_buckets=2**62 + 1, key=[7, -3]),
    Sample("StringToHashBucketStrong", WORDS, num_buckets=3, key=[7], fails=True),
    Sample("Fingerprint", WORDS, text("farmhash64")),
    Sample("Fingerprint", WORDS[:4].reshape(2, 2), text("farmhash64")),
    Sample("Fingerprint", floats(2, 3, 2), text("farmhash64"), gradients=0),
    Sample("Fingerprint", WORDS, text("md5"), fails=True),
    Sample("Bucketize", np.float32([[0.1, -1, 0], [np.nan, 9, -7]]), boundaries=EDGES, gradients=0),
    Sample("Bucketize", np.float64([0.1, 5]), boundaries=EDGES, gradients=0),
    Sample("Bucketize", np.int64([-2, 0, 5, 2**40]), boundaries=EDGES),
    Sample("Bucketize", np.int32(3), boundaries=[]),
    Sample("Bucketize", np.int32(3), boundaries=[2.0, 1.0], fails=True),
    Sample("StringStrip", texts(" \t\v\f a b\r\n", "\u00a0x\0", " ")),
    Sample("StringLower", CASED),
    Sample("StringLower", CASED, encoding="utf-8"),
    Sample("StringUpper", CASED),
    Sample("StringUpper", CASED, encoding="utf-8"),
    Sample("StringUpper", CASED, encoding="latin-1", fails=True),
    Sample("UnicodeDecode", BROKEN.reshape(2, 2), **UTF8, Tsplits=fg.int32),
    Sample("UnicodeDecode", BROKEN, **UTF8, errors="ignore", replace_control_characters=True),
    Sample("UnicodeDecode", BROKEN[:1], **UTF8, errors="strict", replace_control_characters=True),
    Sample("UnicodeDecode", BROKEN, **UTF8, errors="strict", fails=True),
    Sample("UnicodeDecode", BROKEN, input_encoding="Klingon", fails=True),
    Sample("UnicodeDecodeWithOffsets", BROKEN, **UTF8, replacement_char=ord("\\")),
    Sample("UnicodeDecodeWithOffsets", BROKEN, **UTF8, errors="ignore"),
    Sample("UnicodeDecodeWithOffsets", texts("a日本".encode("sjis")), input_encoding="Shift_JIS"),
    Sample(
        "UnicodeDecodeWithOffsets",
        texts("a😀b".encode("utf-16"), "a😀".encode("utf-16-le")),
        input_encoding="UTF-16",
    ),
    Sample("UnicodeTranscode", BROKEN, **UTF8, output_encoding="UTF-16-BE"),
    Sample("UnicodeTranscode", BROKEN, input_encoding="ISO-8859-1", output_encoding="UTF-8"),
    Sample(
        "UnicodeTranscode",
        BROKEN,
        **UTF8,
        output_encoding="UTF-32-BE",
        errors="ignore",
        replace_control_characters=True,
    ),
    Sample("UnicodeScript", np.int32([[49, 97, 0x301, 0x416], [0x3042, 0x4E00, 0x1E900, 97]])),
    Sample("UnicodeScript", np.int32([-1, 0, 0x378, 0xD800, 0xE000, 0x10FFFF, 0x110000])),
    Sample("UnicodeScript", np.int32(0x5D0)),
    Sample("UnicodeScript", np.int32([])),
    Sample("UnicodeEncode", *CODES, output_encoding="UTF-8"),
    Sample("UnicodeEncode", *CODES, output_encoding="UTF-16-BE", replacement_char=63),
    Sample("UnicodeEncode", *CODES, output_encoding="UTF-32-BE", errors="ignore"),
    Sample("UnicodeEncode", *CODES, output_encoding="UTF-8", errors="strict", fails=True),
    Sample("UnicodeEncode", CODES[0], np.int64([0, 9]), output_encoding="UTF-8", fails=True),
]
