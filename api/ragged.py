"""Ragged tensors."""

__all__: list[str] = []
