"""Types for annotations."""

__all__: list[str] = []
