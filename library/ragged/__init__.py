"""Ragged tensors. Importing any part of this package registers what they override."""

from . import broadcasting

__all__ = ["broadcasting"]
