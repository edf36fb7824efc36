"""The top-level names for devices, logging and the making of variables."""

__all__: list[str] = []
