"""Exchanging tensors with other libraries."""

from funcgraph.library.interop.dlpack import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
