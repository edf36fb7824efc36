"""Summaries for TensorBoard."""

__all__: list[str] = []
