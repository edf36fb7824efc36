"""The top-level names for gradients of graphs."""

__all__: list[str] = []
