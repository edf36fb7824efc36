"""Test cases."""

__all__: list[str] = []
