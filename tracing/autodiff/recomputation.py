"""The gradient that `recompute_grad` leaves in a trace, and when a tape must do without it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from ...executor.core.tensor import Tensor
from ...graph.custom_gradients import CustomGradient


class Recomputation(CustomGradient):
    """The gradient that a carrier's inputs would have had anyway, at less memory.

    It leads from the first `width` of them, which are results, straight to the others.
    """

    def __init__(self, backward: Callable[[], Any], width: int) -> None:
        super().__init__(backward)
        self.width = width


def originals(records: Sequence[Any]) -> dict[int, Tensor]:
    """By the id of each result of a carrier, the tensor that it stands for."""
    return {
        id(carrier.outputs[index]): carrier.inputs[index]
        for carrier in _carriers(records)
        for index in range(carrier.op.custom_gradient.width)
    }


def skipping_sources(path: Sequence[Any], sources: Collection[int]) -> set[int]:
    """The ids of the records whose recomputation would jump over one of these tensors' ids."""
    if not (carriers := _carriers(path)):
        return set()
    producers = {id(x): record for record in path for x in record.outputs}
    original = originals(carriers)
    found = set()
    for carrier in carriers:
        width = carrier.op.custom_gradient.width
        ends = set(map(id, carrier.inputs[width:]))
        seen = ends | {id(original[key]) for key in ends if key in original}
        pending = list(map(id, carrier.inputs[:width]))
        while pending:
            if (key := pending.pop()) in sources and key not in ends:
                found.add(id(carrier))
            if key not in seen and key in producers:
                seen.add(key)
                pending += map(id, producers[key].inputs)
    return found


def _carriers(records: Sequence[Any]) -> list[Any]:
    return [x for x in records if x.op and isinstance(x.op.custom_gradient, Recomputation)]
