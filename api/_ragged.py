"""The top-level names of ragged tensors."""

from funcgraph.library.ragged.tensor import RaggedTensor, RaggedTensorSpec

__all__ = ["RaggedTensor", "RaggedTensorSpec"]
