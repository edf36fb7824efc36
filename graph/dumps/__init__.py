"""Graphs in forms meant for people and for other tools."""

from .dot import as_dot
from .escaping import safe_file_name
from .html import as_frame, as_html
from .interchange import as_networkx, as_pbtxt
from .placements import Placement, traced_back
from .svg import as_svg
from .text import as_text

__all__ = [
    "Placement",
    "as_dot",
    "as_frame",
    "as_html",
    "as_networkx",
    "as_pbtxt",
    "as_svg",
    "as_text",
    "safe_file_name",
    "traced_back",
]
