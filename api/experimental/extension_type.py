"""Functions of extension types."""

from funcgraph.library.extension.types import as_dict

__all__ = ["as_dict"]
