"""Sparse tensors. Importing any part lets the ordinary functions take them."""

from . import overrides as overrides
