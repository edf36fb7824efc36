"""What TensorFlow keeps under `experimental`."""

from funcgraph._absent import explaining
from funcgraph.experimental import dlpack, extension_type, numpy
from funcgraph.library.environment.execution import (
    async_clear_error,
    async_scope,
    enable_strict_mode,
    function_executor_type,
)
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
from funcgraph.library.structured.tensor import StructuredTensor

__all__ = [
    "BatchableExtensionType",
    "DynamicRaggedShape",
    "ExtensionType",
    "ExtensionTypeBatchEncoder",
    "ExtensionTypeSpec",
    "Optional",
    "RowPartition",
    "StructuredTensor",
    "async_clear_error",
    "async_scope",
    "dispatch_for_api",
    "dispatch_for_binary_elementwise_apis",
    "dispatch_for_binary_elementwise_assert_apis",
    "dispatch_for_unary_elementwise_apis",
    "dlpack",
    "enable_strict_mode",
    "extension_type",
    "function_executor_type",
    "numpy",
    "unregister_dispatch_for",
]
__getattr__ = explaining(
    __name__,
    {"dtensor": "DTensor", "register_filesystem_plugin": "Native code", "tensorrt": "The GPU"},
)
