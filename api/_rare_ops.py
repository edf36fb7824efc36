"""The top-level names of ops that few programs use."""

__all__: list[str] = []
