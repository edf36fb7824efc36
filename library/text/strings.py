"""Functions of string tensors. They run on the host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable, unary_elementwise
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ..core.tensors import is_tensor


@unary_elementwise
def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Format each element as C's printf does. `fill` is one of its flags, such as "0"."""
    notation = {"precision": precision, "scientific": scientific, "shortest": shortest}
    return emit.AsString(input, **notation, width=width, fill=fill, name=name)


@dispatchable
def join(inputs: Any, separator: str | bytes = "", name: str | None = None) -> Tensor:
    """Join the strings at each position of several tensors. Scalars count at every position."""
    return emit.StringJoin(inputs, separator=separator, name=name)


@dispatchable
def format(
    template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None
) -> Tensor:
    """The template with a tensor for each placeholder, showing `summarize` entries at each end."""
    tensors = inputs_for(template, inputs, placeholder)
    attrs = {"template": template, "placeholder": placeholder, "summarize": summarize}
    return emit.StringFormat(tensors, **attrs, name=name)


def inputs_for(template: str, inputs: Any, placeholder: str) -> list[Any]:
    listed = [inputs] if is_tensor(inputs) else list(inputs)
    if (count := template.count(placeholder)) != len(listed):
        raise ValueError(f"{template!r} has {count} placeholders, but got {len(listed)} inputs.")
    return listed


@unary_elementwise
def length(input: Any, unit: str = "BYTE", name: str | None = None) -> Tensor:
    """The length of each string, in units of "BYTE" or "UTF8_CHAR"."""
    return emit.StringLength(input, unit=unit, name=name)


@unary_elementwise
def to_number(input: Any, out_type: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """Parse each string as a number."""
    return emit.StringToNumber(input, out_type=out_type, name=name)


@unary_elementwise
def to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    """A bucket for each string, the same as TensorFlow's. The hash is not cryptographic."""
    return emit.StringToHashBucketFast(input, num_buckets=num_buckets, name=name)


@unary_elementwise
def to_hash_bucket(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    """A bucket for each string, by the older and slower hash that some models were trained with."""
    return emit.StringToHashBucket(input, num_buckets=num_buckets, name=name)


@unary_elementwise
def to_hash_bucket_strong(
    input: Any, num_buckets: int, key: Sequence[int], name: str | None = None
) -> Tensor:
    """A bucket for each string, by SipHash. `key` is two integers, which should be secret."""
    return emit.StringToHashBucketStrong(input, num_buckets=num_buckets, key=key, name=name)


@unary_elementwise
def lower(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in lower case. Only ASCII letters change, unless `encoding` is "utf-8"."""
    return emit.StringLower(input, encoding=encoding, name=name)


@unary_elementwise
def upper(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in upper case. Only ASCII letters change, unless `encoding` is "utf-8"."""
    return emit.StringUpper(input, encoding=encoding, name=name)


@unary_elementwise
def strip(input: Any, name: str | None = None) -> Tensor:
    """Each string without the ASCII white space at its ends."""
    return emit.StringStrip(input, name=name)


@unary_elementwise
def substr(input: Any, pos: Any, len: Any, unit: str = "BYTE", name: str | None = None) -> Tensor:
    """Up to `len` units of each string from `pos`, which counts from the end if it is negative."""
    return emit.Substr(input, pos, len, unit=unit, name=name)


@dispatchable
def reduce_join(
    inputs: Any,
    axis: Any = None,
    keepdims: bool = False,
    separator: str | bytes = "",
    name: str | None = None,
) -> Tensor:
    """Join strings along each of the axes in turn. By default, join all in row-major order."""
    inputs = convert_to_tensor(inputs, dtypes.string)
    if axis is None:
        axis = emit.Range(emit.Rank(inputs) - 1, -1, -1)
    return emit.ReduceJoin(inputs, axis, keep_dims=keepdims, separator=separator, name=name)


@dispatchable
def unsorted_segment_join(
    inputs: Any,
    segment_ids: Any,
    num_segments: Any,
    separator: str | bytes = "",
    name: str | None = None,
) -> Tensor:
    """Join the rows that have each id, in order."""
    return emit.UnsortedSegmentJoin(
        inputs, segment_ids, num_segments, separator=separator, name=name
    )


@unary_elementwise
def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Tensor:
    """Whether the whole of each string matches `pattern`, in RE2's syntax."""
    return emit.RegexFullMatch(input, pattern, name=name)


@unary_elementwise
def regex_replace(
    input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None
) -> Tensor:
    r"""Replace every match of an RE2 pattern, or the first. In `rewrite`, \1 is the first group."""
    return emit.RegexReplace(input, pattern, rewrite, replace_global=replace_global, name=name)


@unary_elementwise
def unicode_script(input: Any, name: str | None = None) -> Tensor:
    """ICU's number for the script of each code point, or -1 for what is not one."""
    return emit.UnicodeScript(input, name=name)


@unary_elementwise
def unicode_transcode(
    input: Any,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    """Each string in "UTF-8", "UTF-16-BE" or "UTF-32-BE". `errors` may be "strict" or "ignore"."""
    return emit.UnicodeTranscode(
        input,
        input_encoding=input_encoding,
        output_encoding=output_encoding,
        errors=errors,
        replacement_char=replacement_char,
        replace_control_characters=replace_control_characters,
        name=name,
    )
