"""Turns strings into tensors, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...executor.core.dispatch import unary_elementwise
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor


def decode_raw(
    input_bytes: Any,
    out_type: Any,
    little_endian: bool = True,
    fixed_length: Any = None,
    name: str | None = None,
) -> Tensor:
    """Each string as a vector of numbers. With `fixed_length`, it is first cut or padded."""
    attrs = {"out_type": out_type, "little_endian": little_endian}
    if fixed_length is None:
        return emit.DecodeRaw(input_bytes, **attrs, name=name)
    return emit.DecodePaddedRaw(input_bytes, fixed_length, **attrs, name=name)


def decode_csv(
    records: Any,
    record_defaults: Sequence[Any],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """A tensor for each column, of its default's dtype. An empty default makes it required."""
    if select_cols is not None:
        select_cols = [int(column) for column in select_cols]
        if len(select_cols) != len(record_defaults):
            raise ValueError(
                f"select_cols has {len(select_cols)} columns, "
                f"but record_defaults has {len(record_defaults)}."
            )
        if select_cols != sorted({column for column in select_cols if column >= 0}):
            raise ValueError(f"select_cols must rise from 0 or more, unlike {select_cols}.")
    columns: list[Tensor] = emit.several.DecodeCSV(
        records,
        record_defaults,
        field_delim=field_delim,
        use_quote_delim=use_quote_delim,
        na_value=na_value,
        select_cols=select_cols,
        name=name,
    )
    return columns


@unary_elementwise
def encode_base64(input: Any, pad: bool = False, name: str | None = None) -> Tensor:
    """Each string in web-safe Base64, which has "-" and "_" for "+" and "/"."""
    return emit.EncodeBase64(input, pad=pad, name=name)


@unary_elementwise
def decode_base64(input: Any, name: str | None = None) -> Tensor:
    """The bytes that each string of web-safe Base64 stands for."""
    return emit.DecodeBase64(input, name=name)


@unary_elementwise
def decode_compressed(bytes: Any, compression_type: str = "", name: str | None = None) -> Tensor:
    """Each string, decompressed as "GZIP", "ZLIB" or "ZSTD", up to 2 GiB in all."""
    return emit.DecodeCompressed(bytes, compression_type=compression_type, name=name)


def decode_json_example(json_examples: Any, name: str | None = None) -> Tensor:
    """Each Example in JSON as a serialized one, for `parse_example`."""
    return emit.DecodeJSONExample(json_examples, name=name)


def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    """The tensor as a serialized TensorProto."""
    return emit.SerializeTensor(tensor, name=name)


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Tensor:
    """The tensor that `serialize_tensor` was given, which must have the dtype `out_type`."""
    return emit.ParseTensor(serialized, out_type=out_type, name=name)


def decode_proto(
    bytes: Any,
    message_type: str,
    field_names: Sequence[str],
    output_types: Sequence[Any],
    descriptor_source: Any = "local://",
    message_format: str = "binary",
    sanitize: bool = False,
    name: str | None = None,
) -> Any:
    """The `sizes` and the padded `values` of some fields of each serialized message.

    `descriptor_source` is a FileDescriptorSet, as a path or after "bytes://". By default, the type
    is among those that Python has imported.
    """
    return emit.several.DecodeProtoV2(
        bytes,
        message_type=message_type,
        field_names=field_names,
        output_types=output_types,
        descriptor_source=descriptor_source,
        message_format=message_format,
        sanitize=sanitize,
        name=name,
    )


def encode_proto(
    sizes: Any,
    values: Sequence[Any],
    field_names: Sequence[str],
    message_type: str,
    descriptor_source: Any = "local://",
    name: str | None = None,
) -> Tensor:
    """Serialized messages, from what `decode_proto` gives."""
    return emit.EncodeProto(
        sizes,
        values,
        field_names=field_names,
        message_type=message_type,
        descriptor_source=descriptor_source,
        name=name,
    )
