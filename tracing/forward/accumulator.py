"""ForwardAccumulator."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

from ...executor.core.context import Context, convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph.errors import UnimplementedError
from ...graph.locations import user_location
from ..autodiff.backprop import active_layers
from ..autodiff.cotangents import (
    carries_gradient,
    gradient_type,
    in_structure_of,
    or_zeros,
    shape_of_gradient,
)
from ..autodiff.higher_order import stacked
from ..autodiff.tape import UnconnectedGradients, identity_of
from ..core.context import TracingContext
from ..core.symbolic import SymbolicTensor
from ..guards.aliases import aliases_of
from ..signature import nest
from . import control_flow  # noqa: F401  (it registers)
from .interceptor import Tangents


class ForwardAccumulator:
    """Computes, along with each op of a `with` block, the derivative of its results.

    Args:
        primals: a tensor or variable, or a structure of these.
        tangents: the direction in which each of them moves, in the same structure.
    """

    def __init__(self, primals: Any, tangents: Any) -> None:
        self._tangents = Tangents()
        # Where it was made, and where it was last entered.
        self._home: Context = thread.context
        self._entered_in: Context = thread.context
        self._is_recording = False
        for primal, tangent in _pairs(primals, tangents):
            if self._tangents.tracks_any([primal]):
                raise ValueError(
                    "A tensor is among the primals more than once. Give it once, with the sum of "
                    f"its tangents.\n  at {user_location()}"
                )
            if carries_gradient(primal):
                self._tangents.of[primal] = _as_tangent(tangent, primal)

    def __enter__(self) -> Self:
        if self._is_recording:
            raise ValueError("This accumulator is already recording.")
        if isinstance(thread.context, TracingContext):
            self._watch_aliases()
        self._tangents.move_to_top()
        thread.interceptors = stacked([*active_layers(), self._tangents])
        self._is_recording, self._entered_in = True, thread.context
        return self

    def __exit__(self, *exception: object) -> None:
        thread.interceptors = stacked([x for x in active_layers() if x is not self._tangents])
        self._is_recording = False

    def _watch_aliases(self) -> None:
        """A function has a parameter of its own for each argument, even if two are one tensor."""
        known = self._tangents.of
        for tensor in known.living():
            for alias in aliases_of(tensor)[1:]:
                if known.get(alias) is None and (tangent := known.get(tensor)) is not None:
                    known[alias] = tangent

    def jvp(
        self,
        primals: Any,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """The tangents that have been computed for these tensors, in their structure."""
        fill = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        tensors = list(map(identity_of, nest.flatten(primals)))
        for tensor in tensors:
            self._check_has_seen(tensor)
        found = list(map(self._tangents.require, tensors))
        return in_structure_of(primals, list(map(or_zeros, found, tensors)) if fill else found)

    def _check_has_seen(self, tensor: Tensor) -> None:
        """It intercepts ops in one trace only, to which a branch, loop or call is a single op."""
        scope = self._entered_in
        if isinstance(scope, TracingContext) and scope.is_finalized and scope is not self._home:
            raise UnimplementedError(
                f"This accumulator was entered in the trace of {scope.name}, which has ended. Ask "
                "for the tangent there, or enter it around that function, branch or loop."
                f"\n  at {user_location()}"
            )
        trace = tensor.trace.parent if isinstance(tensor, SymbolicTensor) else scope
        while isinstance(trace, TracingContext) and trace is not scope:
            trace = trace.parent
        is_further_in = isinstance(tensor, SymbolicTensor) and (trace or scope.eager) is scope
        if is_further_in and not self._tangents.tracks_any([tensor]):
            raise UnimplementedError(
                "An accumulator from outside a traced function, branch or loop has no tangents for "
                "the tensors within it. Ask for those of its results, or make the accumulator "
                f"inside.\n  at {user_location()}"
            )


def _pairs(primals: Any, tangents: Any) -> Iterator[tuple[Tensor, Any]]:
    leaves = nest.flatten(primals, expand=False)
    try:
        given = nest.flatten_up_to(primals, tangents, "ForwardAccumulator", expand=False)
    except TypeError as error:
        raise ValueError(f"The tangents must have the structure of the primals. {error}") from None
    for primal, tangent in zip(leaves, given, strict=True):
        if nest.is_composite(primal):
            parts = nest.flatten_up_to(primal, tangent, "ForwardAccumulator")
            yield from zip(map(identity_of, nest.flatten(primal)), parts, strict=True)
        else:
            yield identity_of(primal), tangent


def _as_tangent(given: Any, primal: Tensor) -> Tensor:
    wanted = gradient_type(primal.type)
    tangent = convert_to_tensor(given, wanted.dtype)
    if not wanted.dtype.is_plain or (
        wanted.shape.is_fully_defined() and tangent.shape == wanted.shape
    ):
        return tangent
    if tangent.shape.rank != 0 and not tangent.shape.is_compatible_with(wanted.shape):
        raise ValueError(
            f"A tangent has shape {tangent.shape}, but its primal has shape {wanted.shape}."
            f"\n  at {user_location()}"
        )
    return emit.BroadcastTo(tangent, shape_of_gradient(primal))
