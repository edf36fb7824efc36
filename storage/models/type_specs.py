"""The spec classes that a SavedModel can name."""

from __future__ import annotations

import importlib

from ...executor.composite.type_spec import TypeSpec, spec_classes
from ...protos.saved_model_pb2 import TypeSpecProto

# These have numbers of their own. Their modules are imported only for a file that needs them.
_BUILT_IN = {
    TypeSpecProto.SPARSE_TENSOR_SPEC: ("library.sparse.tensor", "SparseTensorSpec"),
    TypeSpecProto.INDEXED_SLICES_SPEC: ("executor.composite.indexed_slices", "IndexedSlicesSpec"),
    TypeSpecProto.RAGGED_TENSOR_SPEC: ("library.ragged.tensor", "RaggedTensorSpec"),
    TypeSpecProto.TENSOR_ARRAY_SPEC: ("tracing.core.tensor_array", "TensorArraySpec"),
    TypeSpecProto.OPTIONAL_SPEC: ("library.extension.optional", "OptionalSpec"),
    TypeSpecProto.ROW_PARTITION_SPEC: ("library.ragged.partition", "RowPartitionSpec"),
}
_ANONYMOUS = "library.extension.types", "AnonymousExtensionTypeSpec"


def _imported(module: str, name: str) -> type[TypeSpec]:
    kind: type[TypeSpec] = getattr(importlib.import_module(f"...{module}", __package__), name)
    return kind


def class_proto(kind: type[TypeSpec]) -> TypeSpecProto:
    """The fields that say which class a spec has."""
    for number, (module, name) in _BUILT_IN.items():
        if kind.__name__ == name and kind is _imported(module, name):
            return TypeSpecProto(type_spec_class=number, type_spec_class_name=name)
    is_extension = issubclass(kind, _imported(*_ANONYMOUS).__base__ or kind)
    number = (
        TypeSpecProto.EXTENSION_TYPE_SPEC if is_extension else TypeSpecProto.REGISTERED_TYPE_SPEC
    )
    return TypeSpecProto(type_spec_class=number, type_spec_class_name=kind._stored_name)


def class_named(proto: TypeSpecProto) -> type[TypeSpec] | None:
    """None if this program has no such class. A file never makes it import a module of its own."""
    if proto.type_spec_class in _BUILT_IN:
        return _imported(*_BUILT_IN[proto.type_spec_class])
    kind = spec_classes.get(proto.type_spec_class_name)
    if proto.type_spec_class == TypeSpecProto.EXTENSION_TYPE_SPEC:
        return kind or _imported(*_ANONYMOUS)
    return kind if proto.type_spec_class == TypeSpecProto.REGISTERED_TYPE_SPEC else None
