"""WAV files."""

__all__: list[str] = []
