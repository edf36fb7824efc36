"""The op that reads the clock."""

from __future__ import annotations

import time

from ..core.base import SCALAR, Array, Effect, Namespace, NoGradient, Shape, register_op


@register_op(inputs={}, outputs={"ts": "float64"})
class Timestamp(NoGradient):
    """The seconds since 1970 began."""

    # Two readings are never merged, and each keeps its place among the effects that it times.
    effect = Effect.WRITES
    host_only = "it reads the clock"

    def shape(self) -> Shape:
        return SCALAR

    def kernel(self, xp: Namespace) -> Array:
        return time.time()
