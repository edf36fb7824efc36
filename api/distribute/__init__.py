"""Distribution strategies."""

__all__: list[str] = []
