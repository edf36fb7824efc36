"""Lookup tables."""

__all__: list[str] = []
