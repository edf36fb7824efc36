"""What TensorFlow keeps under `experimental`."""

from funcgraph.experimental import dlpack, extension_type, numpy
from funcgraph.library.extension.dispatch import (
    dispatch_for_api,
    dispatch_for_binary_elementwise_apis,
    dispatch_for_binary_elementwise_assert_apis,
    dispatch_for_unary_elementwise_apis,
    unregister_dispatch_for,
)
from funcgraph.library.extension.optional import Optional
from funcgraph.library.extension.specs import ExtensionTypeBatchEncoder, ExtensionTypeSpec
from funcgraph.library.extension.types import BatchableExtensionType, ExtensionType
from funcgraph.library.ragged.partition import RowPartition
from funcgraph.library.ragged.shape import DynamicRaggedShape

__all__ = [
    "BatchableExtensionType",
    "DynamicRaggedShape",
    "ExtensionType",
    "ExtensionTypeBatchEncoder",
    "ExtensionTypeSpec",
    "Optional",
    "RowPartition",
    "dispatch_for_api",
    "dispatch_for_binary_elementwise_apis",
    "dispatch_for_binary_elementwise_assert_apis",
    "dispatch_for_unary_elementwise_apis",
    "dlpack",
    "extension_type",
    "numpy",
    "unregister_dispatch_for",
]
