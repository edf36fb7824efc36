"""Ops that every member of a group runs together.

`xp.replica` is this member. Within one process the members meet on the host; between processes
the ops compile to XLA's own collectives over the mapped axis `AXIS`.
"""

from __future__ import annotations

import functools
from typing import Any, Literal

import numpy as np

from ...graph.dtypes import NUMERIC, PLAIN
from ...graph.errors import CancelledError, DTypeError, ShapeError
from ..core.base import (
    SCALAR,
    Applied,
    Array,
    Builder,
    Effect,
    Gradients,
    GradValue,
    Namespace,
    NeedsHost,
    NoGradient,
    Op,
    Shape,
    register_op,
    shape_of,
)
from ..math.scans import product_of_others

AXIS = "replica"

_UFUNCS: dict[str, Any] = {"product": np.multiply, "min": np.minimum, "max": np.maximum}


class Collective(Op):
    effect = Effect.WRITES
    checked = ("input",)
    communicates = True
    is_collective = True
    portable = False

    def combine(self, inputs: list[Array]) -> Array:
        """The result, from every member's input."""
        raise NotImplementedError

    def communicate(self, xp: Namespace, x: Array) -> Array:
        """The result, from XLA's collectives."""
        raise NotImplementedError

    def _outline(self, x: Array) -> str:
        """All that the members must agree on."""
        options = [f"{name}={value}" for name, value in self.attrs.items() if name != "T"]
        return f"{self.name}({', '.join([f'{self.T.name}{list(x.shape)}', *options])})"

    def kernel(self, xp: Namespace, x: Array) -> Array:
        replica = xp.replica
        if not replica.is_local:
            return xp.run_compiled(self, [x])
        return self.combine(replica.exchange(self._outline(x), x))

    def lower(self, xp: Namespace, x: Array) -> Array:
        if xp.replica.is_local:
            raise NeedsHost("its members are threads of this process")
        xp.replica.note(self._outline(x))
        _share_failures(xp)
        # Gloo has no bools.
        return self.communicate(xp, x.astype(np.uint8) if x.dtype == np.bool_ else x)


def _share_failures(xp: Any) -> None:
    """A member whose check has failed carries on with junk, so the others must not keep theirs."""
    if xp.status is not None and xp.status is not xp.shared_status:
        # As a sum of floats, it can travel with the small gradients.
        is_own = xp.arange(xp.replica.size) == xp.lax.axis_index(AXIS)
        flags = xp.lax.psum((is_own & (xp.status[0] != 0)).astype(np.float32), AXIS)
        failed = xp.where(flags.any(), flags.argmax(), -1)
        xp.require(failed < 0, "member {} failed a check".format, failed, error=CancelledError)
        xp.shared_status = xp.status


@register_op(inputs={"input": "T"}, outputs={"output": "T"}, T=NUMERIC)
class AllReduce(Collective):
    """The members' inputs, combined element by element."""

    reduction: Literal["sum", "mean", "product", "min", "max"]

    def shape(self, x: Shape) -> Shape:
        is_ordering = self.reduction in ("min", "max")
        if (is_ordering and self.T.is_complex) or (self.reduction == "mean" and self.T.is_integer):
            raise DTypeError(f"there is no {self.reduction} of {self.T.name} tensors")
        return x

    def combine(self, inputs: list[Array]) -> Array:
        result = functools.reduce(_UFUNCS.get(self.reduction, np.add), inputs)
        return result / len(inputs) if self.reduction == "mean" else result

    def communicate(self, xp: Namespace, x: Array) -> Array:
        if self.reduction == "product":  # JAX has no name for this reduction.
            return xp.prod(xp.lax.all_gather(x, AXIS), axis=0)
        return getattr(xp.lax, f"p{self.reduction}")(x, AXIS)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        (x,), (y,) = node.inputs, node.outputs
        total = emit.AllReduce(upstream, reduction="mean" if self.reduction == "mean" else "sum")
        if self.reduction in ("sum", "mean"):
            return [total]
        if self.reduction == "product":
            factors = emit.AllGather(emit.ExpandDims(x, 0))
            others = product_of_others(emit, factors, 0)
            own = emit.GatherV2(others, emit.ReplicaRank().rank, 0)
            return [total * (emit.Conj(own) if x.dtype.is_complex else own)]
        is_chosen = emit.Cast(x == y, DstT=x.dtype)
        return [total * is_chosen / emit.AllReduce(is_chosen, reduction="sum")]


@register_op(inputs={"input": "T"}, outputs={"output": "T"}, T=PLAIN)
class AllGather(Collective):
    """The members' inputs, which have one shape, joined in order along the first axis."""

    def shape(self, x: Shape) -> Shape:
        return Shape([None]) + x.with_rank_at_least(1)[1:]

    def combine(self, inputs: list[Array]) -> Array:
        return np.concatenate(inputs)

    def communicate(self, xp: Namespace, x: Array) -> Array:
        return xp.lax.all_gather(x, AXIS, tiled=True)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        rank, size = emit.ReplicaRank()
        by_member = emit.ConcatV2([emit.ExpandDims(size, 0), shape_of(emit, node.inputs[0])], 0)
        total = emit.Reshape(emit.AllReduce(upstream, reduction="sum"), by_member)
        return [emit.GatherV2(total, rank, 0)]


@register_op(inputs={"input": "T"}, outputs={"output": "T"}, T=PLAIN)
class Broadcast(Collective):
    """The input of the member `root`."""

    root: int = 0

    def shape(self, x: Shape) -> Shape:
        if self.root < 0:
            raise ShapeError(f"root must be at least 0, not {self.root}")
        return x

    def _check_root(self, size: int) -> None:
        if self.root >= size:
            raise ShapeError(f"root is {self.root}, but the group has {size} members")

    def combine(self, inputs: list[Array]) -> Array:
        self._check_root(len(inputs))
        return inputs[self.root]

    def communicate(self, xp: Namespace, x: Array) -> Array:
        self._check_root(xp.replica.size)
        return xp.lax.psum(xp.where(xp.lax.axis_index(AXIS) == self.root, x, 0), AXIS)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        total = emit.AllReduce(upstream, reduction="sum")
        return [emit.SelectV2(emit.ReplicaRank().rank == self.root, total, emit.ZerosLike(total))]


@register_op(inputs={}, outputs={"rank": "int32", "size": "int32"})
class ReplicaRank(NoGradient):
    """This member's position in its group, and the number of members."""

    effect = Effect.READS
    is_collective = True
    portable = False

    def shape(self) -> list[Shape]:
        return [SCALAR, SCALAR]

    def kernel(self, xp: Namespace) -> list[Array]:
        return [xp.replica.rank, xp.replica.size]

    def lower(self, xp: Namespace) -> list[Array]:
        if xp.replica.is_local:
            raise NeedsHost("its members share compiled code")
        return [xp.lax.axis_index(AXIS), xp.replica.size]
