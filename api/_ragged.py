"""The top-level names of ragged tensors."""

__all__: list[str] = []
