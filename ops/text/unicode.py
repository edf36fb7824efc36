"""Ops that convert between encoded strings and code points."""

from __future__ import annotations

import codecs
import functools
import itertools
import re
from typing import Any, Literal

import numpy as np

from ...graph.dtypes import INDICES, DType, int64
from ...graph.errors import InvalidArgumentError, ShapeError
from ..core.base import Array, Namespace, Shape, register_op
from ..core.sparse_components import VECTOR, OnStrings, concatenated, lengths_of, splits_of
from .strings import EachString

Encoding = Literal["UTF-8", "UTF-16-BE", "UTF-32-BE"]

# No valid text holds a surrogate, so _MARK + n can stand for n malformed bytes.
_MARK = 0xD800
_MALFORMED = re.compile("[\ud800-\udfff]")
_MALFORMED_OR_CONTROL = re.compile("[\0-\x1f\ud800-\udfff]")


def _mark(error: Any) -> tuple[str, int]:
    return chr(_MARK + error.end - error.start), error.end


codecs.register_error("funcgraph.mark", _mark)


class _Replacing(OnStrings):
    errors: Literal["strict", "replace", "ignore"] = "replace"
    replacement_char: int = 0xFFFD

    @functools.cached_property
    def replacement(self) -> str:
        if not 0 <= self.replacement_char < 0x110000:
            raise ShapeError(f"replacement_char {self.replacement_char} is not a code point")
        return chr(self.replacement_char)


class _Decoding(_Replacing):
    input_encoding: str
    replace_control_characters: bool = False

    def marked(self, string: bytes) -> str:
        """The text, with a mark for each malformed sequence."""
        try:
            return string.decode(self.input_encoding, "funcgraph.mark")
        except (LookupError, ValueError):
            raise InvalidArgumentError(f"unknown encoding {self.input_encoding!r}") from None

    @property
    def unwanted(self) -> re.Pattern[str]:
        return _MALFORMED_OR_CONTROL if self.replace_control_characters else _MALFORMED

    def mended(self, text: str, faults: re.Pattern[str]) -> str:
        """Drops or replaces what is unwanted. If `errors` is "strict", the faults are an error."""
        if self.errors == "strict" and (fault := faults.search(text)):
            raise InvalidArgumentError(
                f"character {fault.start()} of a string is not valid {self.input_encoding}"
            )
        substitute = "" if self.errors == "ignore" else self.replacement
        return self.unwanted.sub(lambda _: substitute, text)


_CODE_POINTS = {"row_splits": "Tsplits", "char_values": "int32"}


@register_op(inputs={"input": "string"}, outputs=_CODE_POINTS, Tsplits=INDICES)
class UnicodeDecode(_Decoding):
    """The code points of each string, as a ragged matrix."""

    Tsplits: DType = int64

    def shape(self, strings: Shape) -> list[Shape]:
        count = strings.num_elements()
        splits = Shape([None if count is None else count + 1])
        return [splits] + [VECTOR] * (len(self.output_dtypes) - 1)

    def kernel(self, xp: Namespace, strings: Array) -> list[Array]:
        texts = [self.mended(self.marked(string), _MALFORMED) for string in strings.flat]
        codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<i4")
        return [splits_of(list(map(len, texts))), codes]


@register_op(
    inputs={"input": "string"},
    outputs={**_CODE_POINTS, "char_to_byte_starts": "int64"},
    Tsplits=INDICES,
)
class UnicodeDecodeWithOffsets(UnicodeDecode):
    """UnicodeDecode, and the byte at which each character starts."""

    def kernel(self, xp: Namespace, strings: Array) -> list[Array]:
        decoded = super().kernel(xp, strings)
        return [*decoded, concatenated(list(map(self.starts, strings.flat)), np.int64)[0]]

    def starts(self, string: bytes) -> list[int]:
        text, codec = self.marked(string), self.input_encoding
        byte_order_mark = len("".encode(codec))
        widths = [
            ord(x) - _MARK if _MALFORMED.match(x) else len(x.encode(codec)) - byte_order_mark
            for x in text
        ]
        # Counting back from the end gives the first character any byte order mark.
        starts = [0, *(len(string) - sum(widths) + splits_of(widths)[1:]).tolist()]
        is_dropped = self.unwanted.match if self.errors == "ignore" else lambda _: None
        return [start for start, x in zip(starts, text, strict=False) if not is_dropped(x)]


@register_op(inputs={"input": "string"}, outputs={"output": "string"})
class UnicodeTranscode(_Decoding, EachString):
    """Each string in another encoding."""

    output_encoding: Encoding

    def convert(self, element: bytes) -> bytes:
        text = self.mended(self.marked(element), self.unwanted)
        return text.encode(self.output_encoding, "surrogatepass")


@register_op(
    inputs={"input_values": "int32", "input_splits": "Tsplits"},
    outputs={"output": "string"},
    Tsplits=INDICES,
)
class UnicodeEncode(_Replacing):
    """A string for each row of a ragged matrix of code points."""

    output_encoding: Encoding
    Tsplits: DType = int64

    def shape(self, codes: Shape, splits: Shape) -> Shape:
        codes.with_rank(1)
        count = splits.with_rank(1)[0]
        return Shape([count - 1 if count else None])

    def kernel(self, xp: Namespace, codes: Array, splits: Array) -> list[bytes]:
        is_valid = (codes >= 0) & (codes < 0x110000) & ((codes < 0xD800) | (codes > 0xDFFF))
        if self.errors == "strict" and not is_valid.all():
            raise InvalidArgumentError(f"{codes[is_valid.argmin()]} is not a valid code point")
        lengths_of(splits, len(codes))
        if self.errors == "replace":
            codes = np.where(is_valid, codes, ord(self.replacement))
        else:
            codes, splits = codes[is_valid], splits_of(is_valid)[splits]
        text = codes.astype("<i4").tobytes().decode("utf-32-le", "surrogatepass")
        rows = (text[start:stop] for start, stop in itertools.pairwise(splits.tolist()))
        return [row.encode(self.output_encoding, "surrogatepass") for row in rows]
