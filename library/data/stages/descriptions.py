"""Walks over what a pipeline is made of."""

from __future__ import annotations

import dataclasses
import hashlib
import secrets
from collections.abc import Iterator
from typing import Any

import numpy as np

from ....executor.core.variable_storage import Handle
from ....graph.dtypes import DType
from ....graph.ir import Graph
from ....graph.serde.tensors import array_to_proto
from ....graph.serde.to_proto import function_name
from ....graph.shapes import Shape
from ....ops.lists.variants import EncodedRagged, VariantArray
from ....ops.state.tables import Table
from .base import Described, Stage

_PLAIN = (type(None), bool, int, float, str, bytes, DType, Shape)


def parts(value: Any) -> Iterator[Any]:
    """The value and all that it consists of, in an order that only its construction decides."""
    yield value
    children: Any = ()
    if isinstance(value, Stage | EncodedRagged):
        children = [getattr(value, x.name) for x in dataclasses.fields(value) if not x.kw_only]
    elif isinstance(value, list | tuple):
        children = value
    elif isinstance(value, VariantArray):
        children = value.elements.flat
    elif isinstance(value, Described):
        children = value.description
    for child in children:
        yield from parts(child)


def fingerprint(stage: Stage) -> int:
    """A digest of the stages, their functions and data, and today's values of their variables."""
    digest = hashlib.blake2b(digest_size=8)
    for part in parts(stage):
        for chunk in _contents(part):
            digest.update(chunk)
    return int.from_bytes(digest.digest(), "little")


def _contents(part: Any) -> Iterator[bytes]:
    yield type(part).__name__.encode()
    if isinstance(part, Handle):
        with part.cell().lock:
            value = part.cell().value
        held = value.item() if value is not None and value.size == 1 else None
        for array in held.export() if isinstance(held, Table) else [value]:
            yield from _contents(array)
    elif isinstance(part, np.ndarray) and _has_proto(part):
        yield array_to_proto(part).SerializeToString()
    elif isinstance(part, Graph):
        yield function_name(part).encode()
    elif isinstance(part, _PLAIN):
        yield repr(part).encode()
    elif isinstance(part, list | tuple | VariantArray):
        yield repr(part.shape if isinstance(part, VariantArray) else len(part)).encode()
    elif not (isinstance(part, Stage | EncodedRagged | Described)):
        yield secrets.token_bytes(16)  # Such as a generator, of which nothing can be known.


def _has_proto(array: np.ndarray) -> bool:
    return array.dtype != object or all(isinstance(x, bytes) for x in array.flat)
