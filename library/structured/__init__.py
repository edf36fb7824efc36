"""StructuredTensor: an array of records, stored as one tensor for each field."""

from . import overrides as overrides
