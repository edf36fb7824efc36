"""GradientTape."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator, Sequence
from typing import Any, Self

from ...executor.core import thread_state
from ...executor.core.context import convert_to_tensor, tensor_behind
from ...executor.core.conversion import has_tensor_protocol
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...executor.eager.variable import Variable
from ...graph.locations import user_location
from ...graph.op import Role
from ..core.subgraphs import Flat
from ..signature import nest
from . import call_gradients, jacobians, loop_gradients, result_gradients  # noqa: F401  (they register)
from .backprop import Tape
from .cotangents import MaybeSparse, in_structure_of, sparse_total, zero_gradient
from .higher_order import recording
from .scoped_tape import ScopedTape


class UnconnectedGradients(enum.Enum):
    """What `gradient` gives for a source that the target does not depend on."""

    NONE = "none"
    ZERO = "zero"


class _Sources:
    """The sources of a gradient, and then the aliases through which it reaches them too."""

    def __init__(self, tensors: Flat) -> None:
        self.tensors = list(tensors)
        self._owners: list[int] = []

    def add_used(self, aliases: Sequence[tuple[int, Tensor]], used: Flat) -> None:
        ids = set(map(id, used))
        for owner, alias in aliases:
            if id(alias) in ids:
                self.tensors.append(alias)
                self._owners.append(owner)

    def totals(self, gradients: Sequence[MaybeSparse]) -> list[MaybeSparse]:
        """The gradient of each source, given that of each of `tensors`."""
        count = len(self.tensors) - len(self._owners)
        totals = list(gradients[:count])
        for owner, part in zip(self._owners, gradients[count:], strict=True):
            totals[owner] = sparse_total([x for x in (totals[owner], part) if x is not None])
        return totals


class GradientTape:
    """Records the ops of a `with` block, eager or traced, so that they can be differentiated.

    Args:
        persistent: allow more than one call of `gradient`.
        watch_accessed_variables: watch every trainable variable that the block reads.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent = persistent
        self._watches_variables = watch_accessed_variables
        # Marks in graphs name the tape by this, which keeps nothing alive.
        self._key = object()
        self._renew()

    def _renew(self) -> None:
        self._scoped = ScopedTape(Tape(self._watches_variables, self._key))
        self._variables: list[Variable] = self._scoped.tape.variables

    def __enter__(self) -> Self:
        if self._scoped.is_spent:
            self._scoped.check_may_be_replaced()
            self._renew()
        if self._scoped.is_recording_here():
            raise ValueError("This tape is already recording.")
        self._scoped.tape.move_to_top()
        self._scoped.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._scoped.set_recording(False)

    def _open_tape(self) -> ScopedTape:
        if self._scoped.is_spent:
            raise RuntimeError(
                "This tape has already given its gradients. To ask more than once, "
                "make it with GradientTape(persistent=True)."
            )
        return self._scoped

    def watch(self, tensor: Any) -> None:
        """Record what is computed from these tensors or variables."""
        for watched in map(identity_of, nest.flatten(tensor)):
            scoped = self._open_tape()
            scoped.watch(watched)
            for alias in scoped.other_names_of(watched):
                scoped.watch(alias)

    def watched_variables(self) -> tuple[Variable, ...]:
        """The variables that it has watched so far, in order."""
        self._scoped.watch_variables_read_here()
        return tuple(self._variables)

    def reset(self) -> None:
        """Forget all that was watched and recorded."""
        was_recording = self._scoped.is_recording_here()
        self._scoped.check_may_be_replaced()
        self.__exit__()
        self._renew()
        if was_recording:
            self.__enter__()

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Leave the ops of a `with` block off this tape."""
        if not self._scoped.is_recording_here():
            raise RuntimeError("This tape is not recording.")
        self._scoped.set_recording(False)
        try:
            yield
        finally:
            if self._scoped.is_away or not self._scoped.is_spent:
                self._scoped.set_recording(True)

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """The gradient of the sum of `target` for each of `sources`, in their structure.

        `output_gradients` weights the target's elements; by default each counts once.
        """
        fill = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        if target is None:
            raise TypeError("The target of a gradient must be a tensor, but is None.")
        leaves = nest.flatten(sources)
        inputs = list(map(identity_of, leaves))
        targets = nest.flatten(target)
        seeds = [None] * len(targets)
        if output_gradients is not None:
            seeds = nest.flatten_up_to(targets, _listed(output_gradients, target), "gradient")
        seeds = [seed for x, seed in zip(targets, seeds, strict=True) if x is not None]
        targets = [self._as_target(x) for x in targets if x is not None]
        with self._spending(targets, inputs) as (tape, ends, starts):
            weights = list(map(seed_for, ends, seeds))
            flat = starts.tensors
            found = result_gradients.gradients(tape, ends, weights, flat, [True] * len(flat))
            gradients = starts.totals(found)
        if fill:
            rows = zip(gradients, inputs, strict=True)
            gradients = [zero_gradient(x) if found is None else found for found, x in rows]
        return in_structure_of(sources, gradients)

    def jacobian(
        self,
        target: Any,
        sources: Any,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """For each source, the derivatives of shape `target.shape + source.shape`.

        It takes a backward pass for each element of the target. They are batched, at most
        `parallel_iterations` at a time, unless `experimental_use_pfor` is false.
        """
        fill = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        inputs = list(map(identity_of, nest.flatten(sources, expand=False)))
        chunk_size = jacobians.chunk_size(parallel_iterations, experimental_use_pfor)
        with self._spending([self._as_target(target)], inputs) as (tape, (end,), starts):
            found = starts.totals(jacobians.full(tape, end, starts.tensors, fill, chunk_size))
        return nest.fill(sources, iter(found), expand=False)

    def batch_jacobian(
        self,
        target: Any,
        source: Any,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Tensor:
        """The Jacobian of each `target[i]` for `source[i]`. Examples must not affect each other.

        As in TensorFlow, a source that the target does not depend on always gives zeros.
        """
        UnconnectedGradients(unconnected_gradients)
        targets, inputs = [self._as_target(target)], [identity_of(source)]
        chunk_size = jacobians.chunk_size(parallel_iterations, experimental_use_pfor)
        with self._spending(targets, inputs) as (tape, (end,), starts):
            found = [jacobians.per_example(tape, end, x, chunk_size) for x in starts.tensors]
            return convert_to_tensor(starts.totals(found)[0])

    def _as_target(self, leaf: Any) -> Tensor:
        """A variable is read on the tape, so that it has a gradient with respect to itself."""
        if has_tensor_protocol(leaf) or (
            isinstance(leaf, Operand) and not isinstance(leaf, Tensor)
        ):
            with self._open_tape().recording_anyway():
                return convert_to_tensor(leaf)
        return identity_of(leaf)

    @contextlib.contextmanager
    def _spending(self, targets: Flat, sources: Flat) -> Iterator[tuple[Tape, Flat, _Sources]]:
        """The record, and these tensors as it knows them. Only a persistent tape keeps it."""
        scoped = self._open_tape()
        tape, known_as = scoped.for_gradient(targets, sources)
        if not self._persistent and scoped.is_recording and not scoped.is_away:
            self.__exit__()
        ends = list(map(known_as, targets))
        starts = _Sources(list(map(known_as, sources)))
        aliases = [
            (i, known_as(x))
            for i, source in enumerate(sources)
            for x in scoped.other_names_of(source)
        ]
        if aliases:
            starts.add_used(aliases, [*ends, *(x for r in tape.leading_to(ends) for x in r.inputs)])
        yield tape, ends, starts
        if not self._persistent:
            scoped.spend()


def _listed(output_gradients: Any, target: Any) -> list[Any]:
    """One entry for each target. A lone target's may be given bare or in a list."""
    if nest.is_nested(target):
        return nest.flatten_up_to(target, output_gradients, "gradient")
    is_wrapped = isinstance(output_gradients, list | tuple) and len(output_gradients) == 1
    if is_wrapped and isinstance(output_gradients[0], Tensor | None):
        return list(output_gradients)
    return [output_gradients]


def identity_of(leaf: Any) -> Tensor:
    """The tensor by which a tape knows this tensor or variable."""
    if isinstance(leaf, Variable):
        return leaf.handle
    if has_tensor_protocol(leaf):
        return _wrapped_by(leaf)
    if not isinstance(leaf, Tensor):
        raise ValueError(f"A tape works on tensors and variables, not on {leaf!r:.60}.")
    return leaf


def _wrapped_by(wrapper: Any) -> Tensor:
    """The tensor, or the handle of the variable, that `__tf_tensor__` hands out."""
    spy = Tape(watches_variables=False)
    spy.records_everything = True
    with thread_state.changed(interceptors=recording([spy])):
        found = identity_of(tensor_behind(wrapper))
    for record in spy.leading_to([found]):
        if record.op is None or record.op.ir_role not in (Role.IDENTITY, Role.LOAD):
            raise ValueError(
                f"This {type(wrapper).__name__} computes a new tensor each time it is converted, "
                "so a tape cannot follow it. Use the variable or tensor that it is computed "
                f"from.\n  at {user_location()}"
            )
        found = record.inputs[0]
    return found


def seed_for(target: Any, given: Any) -> Tensor:
    """The gradient that a target starts with: ones, unless one is given."""
    if given is None:
        return emit.OnesLike(target) if target.dtype.is_plain else target
    seed = convert_to_tensor(given, target.dtype)
    if seed.shape.is_fully_defined() and seed.shape == target.shape:
        return seed
    return emit.BroadcastTo(seed, emit.Shape(target))
