"""Printing from inside traced functions."""

from __future__ import annotations

import itertools
import os
import pprint
import sys
from typing import Any

from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...graph import dtypes
from ...ops.control.printing import FILE_PREFIX
from ...tracing.signature import nest

_DEFAULTS: dict[str, Any] = {
    "output_stream": None,
    "summarize": 3,
    "sep": " ",
    "end": os.linesep,
    "name": None,
}


class _Slot:
    """Where a tensor's value will go. It shows as a code point that no text may contain."""

    def __repr__(self) -> str:
        return "\ufdd0"


class Verbatim:
    """A scalar string that is printed with no quotes: the text that an override made of a value."""

    def __init__(self, text: Any) -> None:
        self.text = text


@dispatchable
def printable(value: Any, summarize: int | None) -> Any:
    """What is printed for a leaf. A composite that has no override shows its components."""
    return value


def print(*inputs: Any, **kwargs: Any) -> None:
    """Print tensors and Python values each time the code runs, in order with its other effects.

    Keywords:
        output_stream: sys.stderr (the default), sys.stdout, or "file://PATH" to append to a file.
        summarize: how many entries to show at each end of each axis; -1 shows all.
        sep, end: as for Python's print.
    """
    if unknown := kwargs.keys() - _DEFAULTS.keys():
        raise ValueError(f"fg.print has no keyword {', '.join(sorted(unknown))}.")
    stream, summarize, sep, end, name = (_DEFAULTS | kwargs).values()
    stream = _stream_name(stream)
    inputs = nest.map_structure(lambda x: printable(x, summarize), inputs, expand=False)
    if len(inputs) == 1 and _is_text(inputs[0]):
        text = inputs[0]
    else:
        template = str(sep).join(map(_template, inputs))
        shown = [leaf for leaf in nest.flatten(inputs) if isinstance(leaf, Operand | Verbatim)]
        text = _filled(template, shown, 3 if summarize is None else summarize)
    emit.PrintV2(text, output_stream=stream, end=end, name=name)


def _filled(template: str, shown: list[Any], summarize: int) -> Any:
    slot = repr(_Slot())
    if not any(isinstance(x, Verbatim) for x in shown):
        return emit.StringFormat(shown, template=template, placeholder=slot, summarize=summarize)
    first, *rest = template.split(slot)
    texts = [x.text if isinstance(x, Verbatim) else _filled(slot, [x], summarize) for x in shown]
    return emit.StringJoin([first, *itertools.chain(*zip(texts, rest, strict=True))])


def _is_text(value: Any) -> bool:
    return isinstance(value, Operand) and value.dtype is dtypes.string and value.shape.rank == 0


def _template(value: Any) -> str:
    if isinstance(value, str):
        return value
    return pprint.pformat(_with_slots(value), sort_dicts=False)


def _with_slots(value: Any) -> Any:
    """The value with its tensors blanked out, and its parts in the order that `nest` has them."""
    if not nest.is_nested(value):
        return _Slot() if isinstance(value, Operand | Verbatim) else value
    parts = {key: _with_slots(part) for key, part in nest.items(value)}
    if not isinstance(value, list | tuple):
        return parts
    return getattr(value, "_make", type(value))(parts.values())


def _stream_name(stream: Any) -> str:
    if stream is None or stream is sys.stderr:
        return "stderr"
    if stream is sys.stdout:
        return "stdout"
    if isinstance(stream, str) and stream.startswith(FILE_PREFIX):
        return stream
    raise ValueError(
        f'output_stream must be sys.stdout, sys.stderr or "file://PATH", not {stream}.'
    )
