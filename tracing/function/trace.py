"""One trace of a decorated function: its graph, its guards, and its effects on Python objects."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph.device_names import ANYWHERE
from ...graph.dtypes import DType
from ...graph.locations import Location
from ...graph.shapes import Shape
from ..core.call_cache import FlatFunction
from ..core.concrete import ConcreteFunction
from ..core.symbolic import SymbolicTensor
from ..guards.checks import Guards, Live
from ..guards.recorder import current
from . import effects
from .effects import Effect
from .recipes import Call
from .retracing import Signature


class Feed(NamedTuple):
    """A capture that is whatever tensor or array a guard finds."""

    position: int
    found_at: int
    is_array: bool = False
    dtype: DType | None = None


@dataclass(eq=False)
class Trace:
    function: ConcreteFunction
    # The same graph, with further results for the effects.
    flat: FlatFunction
    guards: Guards
    feeds: Sequence[Feed]
    effects: Sequence[Effect]
    # The label and line of a tensor that each call hands on to the next, if there is one.
    carried: tuple[str, Location | None] | None
    family: Hashable = None
    shapes: Sequence[Shape] = ()
    signature: Signature | None = None

    def __post_init__(self) -> None:
        self.is_static = not (self.feeds or self.effects or self.guards.has_tallies)

    @property
    def can_be_kept(self) -> bool:
        """One that closes over an enclosing trace's tensors is good for this call only."""
        return not any(isinstance(x, SymbolicTensor) for x in self.flat.captures)

    def bind(self, live: Live) -> FlatFunction:
        """The function for a call that reuses the trace."""
        if current.recorder is not None:
            self.guards.pass_on(current.recorder, live[0])
        self.guards.was_reused = True
        return self.with_effects(self._fed(live), live, None)

    def with_effects(
        self, flat: FlatFunction, live: Live, shells: Sequence[Any] | None
    ) -> FlatFunction:
        if not self.effects:
            return flat
        return flat._replace(unflatten=functools.partial(self._finish, live, shells))

    def _finish(self, live: Live, shells: Sequence[Any] | None, outputs: Iterator[Tensor]) -> Any:
        tensors = list(outputs)
        count = len(self.function.body.outputs)
        effects.apply(self.effects, Call(live, tensors[:count], tensors[count:], shells))
        return self.flat.unflatten(iter(tensors))

    def _fed(self, live: Live) -> FlatFunction:
        captures: Any = self.flat.captures
        for position, found_at, is_array, dtype in self.feeds:
            found = live[found_at]
            if found is not captures[position] and found is not None:
                captures = list(captures) if captures is self.flat.captures else captures
                captures[position] = (
                    thread.context.convert(found, dtype, ANYWHERE) if is_array else found
                )
        return (
            self.flat if captures is self.flat.captures else self.flat._replace(captures=captures)
        )

    def concrete(self, live: Live) -> ConcreteFunction:
        """Its graph, with the tensors and arrays that the guards have just found."""
        captures = self._fed(live).captures
        if any(a is not b for a, b in zip(captures, self.function.captured_inputs, strict=True)):
            twin = self.function.with_captures(captures)
            if any(isinstance(x, SymbolicTensor) for x in captures):
                return twin
            self.function = twin
        return self.function
