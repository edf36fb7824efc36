"""Summaries for TensorBoard."""

from funcgraph.library.summary.graphs import graph, trace_export, trace_off, trace_on
from funcgraph.library.summary.plugins import audio, histogram, image, scalar, text
from funcgraph.library.summary.state import record_if, should_record_summaries
from funcgraph.library.summary.writers import (
    SummaryWriter,
    create_file_writer,
    create_noop_writer,
    flush,
)
from funcgraph.library.summary.writing import write
from funcgraph.summary import experimental

__all__ = [
    "SummaryWriter",
    "audio",
    "create_file_writer",
    "create_noop_writer",
    "experimental",
    "flush",
    "graph",
    "histogram",
    "image",
    "record_if",
    "scalar",
    "should_record_summaries",
    "text",
    "trace_export",
    "trace_off",
    "trace_on",
    "write",
]
