"""Names that code uses to run on more than one release of TensorFlow."""

__all__: list[str] = []
