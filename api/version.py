"""Versions."""

__all__: list[str] = []
