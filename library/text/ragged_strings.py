"""The forms of `join`, `reduce_join` and `format` for ragged tensors."""

from __future__ import annotations

import functools
from typing import Any

from ...executor.core.dispatch import overrides
from ...executor.core.op_functions import emit
from ..ragged.broadcasting import map_flat_values
from ..ragged.printing import ragged_to_string
from ..ragged.reductions import reduce_ragged
from ..ragged.tensor import RaggedTensor
from . import strings


@overrides(strings.join, {"inputs": list[Any]})
def _join(inputs: Any, separator: str | bytes = "") -> Any:
    if not any(isinstance(x, RaggedTensor) for x in inputs):
        return NotImplemented
    return map_flat_values(strings.join, inputs, separator)


@overrides(strings.format, {"inputs": RaggedTensor | list[Any]})
def _format(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3) -> Any:
    inputs = strings.inputs_for(template, inputs, placeholder)
    if not any(isinstance(x, RaggedTensor) for x in inputs):
        return NotImplemented
    first, *rest = template.split(placeholder)
    pieces: list[Any] = [first]
    for x, text in zip(inputs, rest, strict=True):
        if isinstance(x, RaggedTensor):
            pieces += [ragged_to_string(x, summarize), text]
        else:
            pieces += [emit.StringFormat([x], summarize=summarize), text]
    return emit.StringJoin(pieces)


@overrides(strings.reduce_join, {"inputs": RaggedTensor})
def _reduce_join(
    inputs: RaggedTensor, axis: Any = None, keepdims: bool = False, separator: str | bytes = ""
) -> Any:
    along_axis = functools.partial(strings.reduce_join, separator=separator)
    by_segment = functools.partial(strings.unsorted_segment_join, separator=separator)
    return reduce_ragged(along_axis, by_segment, inputs, axis, keepdims)
