"""What TensorFlow keeps under `saved_model.experimental`."""

from funcgraph.library.lookup.resource import TrackableResource
from funcgraph.storage.models.save.fingerprints import Fingerprint, read_fingerprint

__all__ = ["Fingerprint", "TrackableResource", "read_fingerprint"]
