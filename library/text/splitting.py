"""Functions that cut strings into rows of tokens or characters, and put such rows together."""

from __future__ import annotations

from typing import Any

from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import int32, int64
from ..ragged.partition import RowPartition
from ..ragged.rows import as_tensor_or_ragged, flat_values_of, partitions_of, splits_dtype
from ..ragged.sizes import arange, known_rank, size_of
from ..ragged.tensor import RaggedTensor


class _Strings:
    """Strings of any shape, dense or ragged, seen as one vector."""

    def __init__(self, given: Any) -> None:
        strings = as_tensor_or_ragged(given, dtypes.string)
        self._dtype, self.rank = splits_dtype(strings), strings.shape.rank
        if self.rank:
            strings = RaggedTensor._deepened(strings, self.rank - 1, self._dtype)
        self._outer = partitions_of(strings)
        self.vector = emit.Reshape(strings, [1]) if self.rank == 0 else flat_values_of(strings)

    def as_rows(self, values: Tensor, rows: RowPartition) -> Any:
        """The same shape, with a row of values in the place of each string."""
        if self.rank == 0:
            return values
        return RaggedTensor._nested(values, *self._outer, rows.with_dtype(self._dtype))

    def as_tokens(self, indices: Tensor, tokens: Tensor, shape: Tensor) -> Any:
        """`as_rows`, for the sparse matrix that an op gives."""
        count = size_of(self.vector, 0, int64)
        rows = RowPartition.from_value_rowids(indices[:, 0], count, validate=False)
        return self.as_rows(tokens, rows)


@dispatchable
def split(input: Any, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Any:
    """The tokens of each string, cut at `sep` or else at runs of white space, as a ragged axis."""
    strings, sep = _Strings(input), "" if sep is None else sep
    return strings.as_tokens(*emit.StringSplitV2(strings.vector, sep, maxsplit=maxsplit, name=name))


@dispatchable
def bytes_split(input: Any, name: str | None = None) -> Any:
    """The bytes of each string, as a ragged axis."""
    strings = _Strings(input)
    return strings.as_tokens(*emit.StringSplit(strings.vector, "", skip_empty=False, name=name))


def _decoded(
    input: Any,
    encoding: str,
    errors: str,
    replacement: int,
    replace_controls: bool = False,
    *,
    with_offsets: bool = False,
    as_strings: bool = False,
) -> list[Any]:
    """The characters, and perhaps their offsets."""
    strings, mending = _Strings(input), {"errors": errors, "replacement_char": replacement}
    if strings.rank is None:
        raise ValueError("The rank of the strings to decode must be known while tracing.")
    decode = emit.UnicodeDecodeWithOffsets if with_offsets else emit.UnicodeDecode
    attrs = {"input_encoding": encoding, "replace_control_characters": replace_controls, **mending}
    splits, characters, *offsets = decode(strings.vector, **attrs)
    if as_strings:
        singly = arange(size_of(characters, 0, int64) + 1, int64)
        characters = emit.UnicodeEncode(characters, singly, output_encoding=encoding, **mending)
    rows = RowPartition(splits)
    return [strings.as_rows(part, rows) for part in (characters, *offsets)]


@dispatchable
def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    """The code points of each string, as a ragged axis. `errors` may be "strict" or "ignore"."""
    return _decoded(input, input_encoding, errors, replacement_char, replace_control_characters)[0]


@dispatchable
def unicode_decode_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[Any, ...]:
    """`unicode_decode`, and the byte at which each character starts."""
    mending = errors, replacement_char, replace_control_characters
    return tuple(_decoded(input, input_encoding, *mending, with_offsets=True))


@dispatchable
def unicode_split(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> Any:
    """The characters of each string, as a ragged axis of strings in the same encoding."""
    return _decoded(input, input_encoding, errors, replacement_char, as_strings=True)[0]


@dispatchable
def unicode_split_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> tuple[Any, ...]:
    """`unicode_split`, and the byte at which each character starts."""
    mending = errors, replacement_char
    return tuple(_decoded(input, input_encoding, *mending, with_offsets=True, as_strings=True))


def _even_rows(dense: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The elements, the splits of their rows along the last axis, and the other axes' sizes."""
    if dense.shape.rank == 0:
        raise ValueError("The input needs at least one axis, along which its elements are joined.")
    sizes = emit.Shape(dense, out_type=int64)
    splits = arange(emit.Prod(sizes[:-1], 0) + 1, int64) * sizes[-1]
    return emit.Reshape(dense, [-1]), splits, sizes[:-1]


@dispatchable
def unicode_encode(
    input: Any,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> Any:
    """A string in "UTF-8", "UTF-16-BE" or "UTF-32-BE" for each row of code points."""
    codes = as_tensor_or_ragged(input, int32)
    attrs: dict[str, Any] = {"output_encoding": output_encoding, "errors": errors}
    attrs |= {"replacement_char": replacement_char, "name": name}
    if not isinstance(codes, RaggedTensor):
        flat, splits, outer = _even_rows(codes)
        return emit.Reshape(emit.UnicodeEncode(flat, splits, **attrs), outer)
    if known_rank(codes.shape, "the code points") > 2:
        return codes.with_values(unicode_encode(codes.values, **attrs))
    return emit.UnicodeEncode(codes.values, codes.row_splits, **attrs)


@dispatchable
def ngrams(
    data: Any,
    ngram_width: Any,
    separator: str | bytes = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Any:
    """The runs of tokens of each width along the last axis, joined. Dense data stays dense.

    Args:
        pad_values: a token to put at both ends of each row, or one for each end.
        padding_width: how many of those. By default, one less than the width.
        preserve_short_sequences: whether a row that is too short still gives one n-gram.
    """
    widths = list(ngram_width) if isinstance(ngram_width, list | tuple) else [ngram_width]
    if any(width < 1 for width in widths):
        raise ValueError(f"Each ngram_width must be positive, but got {ngram_width}.")
    attrs = {"ngram_widths": widths, "separator": separator, **_padding(pad_values, padding_width)}
    attrs |= {"preserve_short_sequences": preserve_short_sequences, "name": name}
    tokens = as_tensor_or_ragged(data, dtypes.string)
    if not isinstance(tokens, RaggedTensor):
        flat, splits, outer = _even_rows(tokens)
        joined, _ = emit.StringNGrams(flat, splits, **attrs)
        return emit.Reshape(joined, emit.ConcatV2([outer, [-1]], 0))
    depth = known_rank(tokens.shape, "the tokens") - 1
    tokens = RaggedTensor._deepened(tokens, depth, splits_dtype(tokens))
    joined, splits = emit.StringNGrams(tokens.flat_values, tokens.nested_row_splits[-1], **attrs)
    return RaggedTensor._nested(joined, *partitions_of(tokens)[:-1], RowPartition(splits))


def _padding(values: Any, width: int | None) -> dict[str, Any]:
    if width is not None and (width < 1 or values is None):
        raise ValueError(f"padding_width needs pad_values, and must be positive. It is {width}.")
    if values is None:
        return {"left_pad": "", "right_pad": "", "pad_width": 0}
    ends = values if isinstance(values, list | tuple) else (values, values)
    if len(ends) != 2 or not all(isinstance(end, str | bytes) for end in ends):
        raise TypeError(f"pad_values must be a string or a pair of strings, not {values!r}.")
    return {"left_pad": ends[0], "right_pad": ends[1], "pad_width": width or -1}
