"""The state of cursors as bytes: a JSON document, the tensors that it refers to, and a CRC."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from ....graph.errors import (
    DataLossError,
    FailedPreconditionError,
    OpError,
    UnimplementedError,
    error_for,
)
from ....graph.serde.tensors import array_from_proto, array_to_proto
from ....ops.lists.variants import EncodedRagged, VariantArray, of_elements
from ....protos.tensor_pb2 import TensorProto
from .base import Stage
from .descriptions import parts
from .shuffling import Seeds
from .sources import Listed

_VERSION = 1
_CRC_SIZE = 4


def encode(value: Any, constants: Sequence[Stage] = ()) -> bytes:
    """A dataset within the value must be one of the constants, or have its elements in memory."""
    tensors: list[bytes] = []
    numbers = {id(stage): number for number, stage in enumerate(constants)}

    def plain(x: Any) -> Any:
        match x:
            case None | bool() | int() | str():
                return x
            case np.ndarray():
                tensors.append(array_to_proto(x).SerializeToString())
                return {"tensor": len(tensors) - 1}
            case list() | tuple():
                return list(map(plain, x))
            case dict():
                return {"dict": {key: plain(child) for key, child in x.items()}}
            case EncodedRagged():
                return {"ragged": plain([x.values, x.splits])}
            case VariantArray():
                return {"variants": plain([x.shape, list(x.elements.flat)])}
            case Stage() if id(x) in numbers:
                return {"constant": numbers[id(x)]}
            case Listed():
                return {"listed": plain(x.elements)}
            case BaseException():
                return {"error": [int(getattr(x, "error_code", OpError.error_code)), str(x)]}
        kind = "dataset that a function made" if isinstance(x, Stage) else type(x).__name__
        raise UnimplementedError(f"Cannot save an element that holds a {kind}.")

    document = {"version": _VERSION, "value": plain(value), "sizes": list(map(len, tensors))}
    data = b"".join([json.dumps(document, separators=(",", ":")).encode(), b"\n", *tensors])
    return data + _checksum(data)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CRC_SIZE, "little")


def decode(data: bytes, constants: Sequence[Stage] = ()) -> Any:
    def value_of(x: Any) -> Any:
        match x:
            case list():
                return list(map(value_of, x))
            case {"tensor": number}:
                stored = body[offsets[number] : offsets[number + 1]]
                return array_from_proto(TensorProto.FromString(stored))
            case {"dict": entries}:
                return {key: value_of(child) for key, child in entries.items()}
            case {"ragged": [values, splits]}:
                return EncodedRagged(value_of(values), tuple(value_of(splits)))
            case {"variants": [dims, elements]}:
                return of_elements(value_of(elements), tuple(dims))
            case {"constant": number}:
                return constants[number]
            case {"listed": elements}:
                return Listed(value_of(elements))
            case {"error": [code, message]}:
                return error_for(code, message)
        return x

    data, checksum = data[:-_CRC_SIZE], data[-_CRC_SIZE:]
    if checksum != _checksum(data):
        raise DataLossError("This is not the saved state of a dataset, or it is damaged.")
    header, _, body = data.partition(b"\n")
    try:
        document = json.loads(header)
        if document["version"] != _VERSION:
            raise UnimplementedError("A newer funcgraph has saved this state of a dataset.")
        offsets = np.cumsum([0, *document["sizes"]]).tolist()
        return value_of(document["value"])
    except (ValueError, LookupError, TypeError, DecodeError) as error:
        raise DataLossError(f"This is not the saved state of a dataset ({error}).") from None


def _stages_and_seeds(dataset: Stage) -> tuple[list[Stage], list[Seeds]]:
    found = [x for x in parts(dataset) if isinstance(x, Stage | Seeds)]
    return [x for x in found if isinstance(x, Stage)], [x for x in found if isinstance(x, Seeds)]


def saved_position(dataset: Stage, cursor: Stage, layout: str) -> bytes:
    """The cursor's state, and what decides the order of later passes over the dataset."""
    stages, seeds = _stages_and_seeds(dataset)
    before, after = None, [[x.seeds, x.passes] for x in seeds]
    while before != after:  # A thread that works ahead may begin another pass meanwhile.
        state = cursor.save()
        before, after = after, [[x.seeds, x.passes] for x in seeds]
    return encode({"layout": layout, "seeds": after, "cursor": state}, stages)


def restored_cursor(dataset: Stage, data: bytes, layout: str) -> Stage:
    stages, seeds = _stages_and_seeds(dataset)
    match decode(data, stages):
        case {"layout": found, "seeds": list(positions), "cursor": dict(state)}:
            if found != layout or len(positions) != len(seeds):
                raise FailedPreconditionError(
                    f"The iterator was saved from another pipeline: that gave {found} and had "
                    f"{len(positions)} random stages, and this gives {layout} and has {len(seeds)}."
                )
            cursor = dataset.open().restore(state)
            for own, position in zip(seeds, positions, strict=True):
                own.seeds, own.passes = position
            return cursor
    raise DataLossError("This is not the saved state of an iterator.")
