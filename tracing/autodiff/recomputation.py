"""The gradient that `recompute_grad` leaves in a trace, and when a tape must do without it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from ...graph.custom_gradients import CustomGradient


class Recomputation(CustomGradient):
    """The gradient that a carrier's inputs would have had anyway, at less memory.

    It leads from the first `width` of them, which are results, straight to the others.
    """

    def __init__(self, backward: Callable[[], Any], width: int) -> None:
        super().__init__(backward)
        self.width = width


def skipping_sources(path: Sequence[Any], sources: Collection[int]) -> set[int]:
    """The ids of the records whose recomputation would jump over one of these tensors' ids."""
    carriers = [x for x in path if x.op and isinstance(x.op.custom_gradient, Recomputation)]
    producers = {id(x): record for record in path for x in record.outputs} if carriers else {}
    found = set()
    for carrier in carriers:
        width = carrier.op.custom_gradient.width
        seen, pending = set(map(id, carrier.inputs[width:])), list(map(id, carrier.inputs[:width]))
        while pending:
            if (key := pending.pop()) in seen:
                continue
            seen.add(key)
            if key in sources:
                found.add(id(carrier))
            if key in producers:
                pending += map(id, producers[key].inputs)
    return found
