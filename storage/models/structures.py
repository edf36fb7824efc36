"""Python values to and from StructuredValue, the form in which signatures are stored."""

from __future__ import annotations

import collections
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.composite.type_spec import TypeSpec
from ...executor.core.composite import Composite
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph import dtypes
from ...graph.device_names import ANYWHERE
from ...graph.dtypes import DType
from ...graph.errors import DataLossError
from ...graph.serde.tensors import (
    array_from_proto,
    array_to_proto,
    dtype_from_proto,
    dtype_to_proto,
    shape_from_proto,
    shape_to_proto,
)
from ...graph.shapes import Shape
from ...protos.saved_model_pb2 import StructuredValue, TypeSpecProto
from ...tracing.signature import nest
from .type_specs import class_named, class_proto


class VariableSpec(TensorSpec):
    """Stands for an argument that is a variable: the spec of its handle, and of what it holds."""

    __slots__ = ("content", "trainable")

    def __init__(self, shape: Any, dtype: Any, trainable: bool = True) -> None:
        super().__init__([], dtypes.resource)
        self.content = TensorSpec(shape, dtype)
        self.trainable = trainable

    def __repr__(self) -> str:
        return f"VariableSpec(shape={self.content.shape}, dtype={self.content.dtype!r})"


@dataclass(frozen=True, repr=False)
class OpaqueSpec(nest.Leaf):
    """Stands for a value of a class that funcgraph lacks, such as a dataset."""

    proto: TypeSpecProto

    def __repr__(self) -> str:
        kind = TypeSpecProto.TypeSpecClass.DESCRIPTOR.values_by_number.get(
            self.proto.type_spec_class
        )
        return self.proto.type_spec_class_name or (kind.name if kind else "TypeSpec")


def encode(value: Any) -> StructuredValue:
    """The stored form of a structure. Raises TypeError for a value that has none."""
    if nest.is_composite(value) and not isinstance(value, Composite):
        return StructuredValue(type_spec_value=_encode_type_spec(nest.spec_of(value)))
    if not nest.is_nested(value):
        return _encode_leaf(value)
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return StructuredValue(dict_value={"fields": {k: encode(v) for k, v in value.items()}})
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        pairs = [{"key": key, "value": encode(child)} for key, child in nest.items(value)]
        return StructuredValue(named_tuple_value={"name": type(value).__name__, "values": pairs})
    if isinstance(value, tuple):
        return StructuredValue(tuple_value={"values": list(map(encode, value))})
    if isinstance(value, list):
        return StructuredValue(list_value={"values": list(map(encode, value))})
    raise _unstorable(value)


def _encode_type_spec(spec: TypeSpec) -> TypeSpecProto:
    proto = class_proto(type(spec))
    proto.type_state.CopyFrom(encode(spec._serialize()))
    proto.num_flat_components = len(nest.flatten(spec))
    return proto


def _encode_leaf(value: Any) -> StructuredValue:
    match value:
        case None:
            return StructuredValue(none_value={})
        case bool():
            return StructuredValue(bool_value=value)
        case int() if -(2**63) <= value < 2**63:
            return StructuredValue(int64_value=value)
        case float():
            return StructuredValue(float64_value=value)
        case str():
            return StructuredValue(string_value=value)
        case Shape():
            return StructuredValue(tensor_shape_value=shape_to_proto(value))
        case DType():
            return StructuredValue(tensor_dtype_value=dtype_to_proto(value))
        case VariableSpec(content=content):
            state = encode((content.shape, content.dtype, value.trainable, None))
            spec = TypeSpecProto(
                type_spec_class=TypeSpecProto.VARIABLE_SPEC,
                type_state=state,
                type_spec_class_name="VariableSpec",
                num_flat_components=1,
            )
            return StructuredValue(type_spec_value=spec)
        case TensorSpec():
            shape, dtype = shape_to_proto(value.shape), dtype_to_proto(value.dtype)
            return StructuredValue(
                tensor_spec_value={"name": value.name, "shape": shape, "dtype": dtype}
            )
        case OpaqueSpec():
            return StructuredValue(type_spec_value=value.proto)
        case Tensor():
            return StructuredValue(tensor_value=array_to_proto(np.asarray(value)))
        case np.ndarray() | np.generic():
            return StructuredValue(numpy_value=array_to_proto(np.asarray(value)))
    raise _unstorable(value)


def _unstorable(value: Any) -> TypeError:
    return TypeError(
        f"A SavedModel cannot store {value!r:.80}. It holds None, numbers, strings, dtypes, "
        "shapes, specs, tensors, and lists, tuples, named tuples and string-keyed dicts of these."
    )


def decode(proto: StructuredValue) -> Any:
    """The inverse of `encode`. A named tuple comes back as a new class with the same name."""
    kind = proto.WhichOneof("kind")
    value: Any = kind and getattr(proto, kind)
    match kind:
        case None | "none_value":
            return None
        case "list_value":
            return list(map(decode, value.values))
        case "tuple_value":
            return tuple(map(decode, value.values))
        case "dict_value":
            return {key: decode(value.fields[key]) for key in sorted(value.fields)}
        case "named_tuple_value":
            make = _named_tuple(value.name, tuple(pair.key for pair in value.values))
            return make(*(decode(pair.value) for pair in value.values))
        case "tensor_shape_value":
            return shape_from_proto(value)
        case "tensor_dtype_value":
            return dtype_from_proto(value)
        case "tensor_spec_value" | "bounded_tensor_spec_value":
            shape = shape_from_proto(value.shape)
            return TensorSpec(shape, dtype_from_proto(value.dtype), value.name or None)
        case "type_spec_value":
            return decode_type_spec(value)
        case "tensor_value":
            return thread.context.eager.constant(array_from_proto(value), ANYWHERE)
        case "numpy_value":
            return array_from_proto(value)
    return value


def decode_type_spec(proto: TypeSpecProto) -> TypeSpec | OpaqueSpec:
    if proto.type_spec_class == TypeSpecProto.VARIABLE_SPEC:
        match decode(proto.type_state):
            case (Shape() as shape, DType() as dtype, *rest):
                return VariableSpec(shape, dtype, *rest[:1])
    if (kind := class_named(proto)) is None:
        return OpaqueSpec(proto)
    state = decode(proto.type_state)
    if any(isinstance(leaf, OpaqueSpec) for leaf in nest.flatten(state)):
        return OpaqueSpec(proto)
    try:
        spec = kind._deserialize(state)
        if all(isinstance(part, TensorSpec) for part in nest.flatten(spec)):
            return spec
    except (TypeError, ValueError, AttributeError, LookupError):
        pass
    raise DataLossError(f"A stored {kind.__qualname__} is invalid: {state!r:.200}.")


@functools.cache
def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    try:
        return collections.namedtuple(name, fields, rename=True)
    except ValueError:
        raise DataLossError(f"A stored named tuple has the invalid name {name!r}.") from None
