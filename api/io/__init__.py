"""Files, records and their decoders."""

from funcgraph.io import gfile
from funcgraph.library.io.records import TFRecordOptions, TFRecordWriter

__all__ = ["TFRecordOptions", "TFRecordWriter", "gfile"]
