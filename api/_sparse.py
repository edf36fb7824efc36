"""The top-level names of sparse tensors."""

__all__: list[str] = []
