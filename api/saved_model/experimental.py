"""What TensorFlow keeps under `saved_model.experimental`."""

from funcgraph.library.lookup.resource import TrackableResource

__all__ = ["TrackableResource"]
