"""Automatic differentiation."""

__all__: list[str] = []
