"""recompute_grad: keeps a list of a function's pure ops in place of their results.

Ops that cannot be repeated, such as reads, writes and random draws, are left to the tapes as usual.
Their results are inputs of what is recomputed, as arguments are.
"""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeGuard

from ...executor.core import thread_state
from ...executor.core.context import Context
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import Interceptors, thread
from ...executor.eager.variable import variable_of
from ...graph.device_names import DeviceName
from ...graph.errors import UnimplementedError
from ...graph.locations import Location, user_location
from ...graph.op import Effect, Op, Role
from ...graph.passes.dce import prune
from ..autograph.runtime import converted
from ..core.context import executing_eagerly
from ..core.subgraphs import Flat, replay
from ..hooks.calls import passing_through
from ..signature import nest
from .backprop import GradientRule, Layer, Recording, Tape, active_layers, active_tapes
from .cotangents import ALWAYS_DIFFERENTIABLE, Gradient, MaybeSparse, carries_gradient, present
from .custom_gradient import carrier_of, trace_backward
from .higher_order import recording, stacked
from .recomputation import Recomputation
from .tensor_map import TensorMap


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function so that its intermediate results are computed again for its gradient.

    That trades time for memory. The gradient sees the same random numbers and values of variables,
    and no write is made twice.
    """

    @functools.wraps(f, updated=())
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        stack, journal = thread.interceptors, _Journal()
        if not executing_eagerly():
            stack = stacked([*active_layers(), journal])
        elif stack and isinstance(stack[-1], Recording):
            journal.tapes, stack = (stack[-1],), (*stack[:-1], journal)
        else:
            return converted(f)(*args, **kwargs)
        with thread_state.changed(interceptors=stack):
            results = converted(f)(*args, **kwargs)
        return journal.finish(results)

    return passing_through(recomputed)


class _Step(NamedTuple):
    """A pure op, with numbers for its tensors."""

    op: Op
    inputs: Sequence[int]
    outputs: Sequence[int]
    device: DeviceName
    location: Location | None


class _Journal(Layer):
    """The interceptor that lists the ops. In eager code it stands in for the tapes."""

    def __init__(self) -> None:
        super().__init__()
        self.tapes: Interceptors = ()
        self._steps: list[_Step] = []
        self._slots: TensorMap[int] = TensorMap()
        self._numbers = itertools.count()
        # What is not recomputed: tensors from elsewhere, and those that have their gradient.
        self._kept: dict[int, Tensor] = {}
        # Those of them that were read from variables, and whether from trainable ones.
        self._reads: dict[int, bool] = {}

    def run(
        self,
        context: Context,
        below: Interceptors,
        op: Op,
        inputs: Sequence[Tensor],
        device: DeviceName,
        name: str | None,
    ) -> list[Tensor]:
        if op.effect is Effect.PURE and not (op.handle_positions or op.needs_group):
            outputs = context.dispatch(below, op, inputs, device, name)
            sources = [self._slot(x, is_computed=False) for x in inputs]
            results = [self._slot(x, is_computed=True) for x in outputs]
            location = thread.location or user_location()
            self._steps.append(_Step(op, sources, results, device, location))
            return outputs
        if op.ir_role is Role.CALL and not op.needs_group:  # Most of its ops may be pure.
            with thread_state.changed(context=context, device=device, interceptors=(*below, self)):
                return replay(op.functions[0].derived(prune), inputs)
        if any(x in ALWAYS_DIFFERENTIABLE or not x.is_plain for x in op.output_dtypes):
            with thread_state.changed(context=context, interceptors=below):
                inputs = self._checkpoint(inputs)
        outputs = context.dispatch((*below, *self.tapes), op, inputs, device, name)
        if op.ir_role is Role.LOAD and (variable := variable_of(inputs[0])) is not None:
            self._reads[self._slot(outputs[0], is_computed=False)] = variable.trainable
        return outputs

    def note(self, rule: GradientRule, inputs: Flat, outputs: Flat) -> None:
        self._checkpoint(inputs)
        for tapes in self.tapes:
            tapes.note(rule, inputs, outputs)

    def finish(self, results: Any) -> Any:
        if self.tapes:  # Whatever has outlived the function may be asked about, result or not.
            self._checkpoint(self._slots.living())
            return results
        leaves = nest.flatten(results)
        tensors = iter(self._checkpoint([x for x in leaves if isinstance(x, Tensor)]))
        return nest.fill(results, (next(tensors) if isinstance(x, Tensor) else x for x in leaves))

    def _slot(self, tensor: Tensor, is_computed: bool) -> int:
        slot = None if is_computed else self._slots.get(tensor)
        if slot is None:
            slot = self._slots[tensor] = next(self._numbers)
            if not is_computed:
                self._kept[slot] = tensor
        return slot

    def _checkpoint(self, tensors: Flat) -> list[Tensor]:
        """The tensors, each with a gradient that recomputes what led to it."""
        slots = [self._slots.get(x) if carries_gradient(x) else None for x in tensors]
        pairs = zip(slots, tensors, strict=True)
        wanted = {slot: x for slot, x in pairs if slot is not None and slot not in self._kept}
        for group in self._independent_groups(wanted) if wanted else ():
            segment = _Segment(self._steps, self._kept, group)
            results = [wanted[slot] for slot in group]
            for tapes in self.tapes:
                tapes.note(segment.rule, segment.sources, results)
            kept = results if self.tapes else segment.carry(results, self._reads)
            self._kept.update(zip(group, kept, strict=True))
            for slot, tensor in zip(group, kept, strict=True):
                self._slots[tensor] = slot
        return [x if i is None else self._kept[i] for i, x in zip(slots, tensors, strict=True)]

    def _independent_groups(self, wanted: Mapping[int, Tensor]) -> list[list[int]]:
        """Each follows those that it is computed from, since a tape may ask how they relate."""
        depths: dict[int, int] = {}
        for step in self._steps:
            depth = max((depths.get(x, 0) + (x in wanted) for x in step.inputs), default=0)
            depths.update(dict.fromkeys(step.outputs, depth))
        groups = collections.defaultdict(list)
        for slot in wanted:
            groups[depths[slot]].append(slot)
        return [groups[depth] for depth in sorted(groups)]


class _Segment:
    """The steps that lead from kept tensors to some results."""

    def __init__(
        self, steps: Sequence[_Step], kept: Mapping[int, Tensor], results: Sequence[int]
    ) -> None:
        self._results = results
        self._steps: list[_Step] = []
        self._inputs: dict[int, Tensor] = {}
        needed = set(results)
        for step in reversed(steps):
            if not needed.isdisjoint(step.outputs):
                self._steps.append(step)
                self._inputs.update({x: kept[x] for x in step.inputs if x in kept})
                needed.update(x for x in step.inputs if x not in kept)
        self._steps.reverse()
        self._sources = [slot for slot, x in self._inputs.items() if carries_gradient(x)]
        self.sources = [self._inputs[slot] for slot in self._sources]

    def rule(self, emit: Any, node: Any, *upstream: Gradient) -> list[MaybeSparse]:
        return self._pull_back(dict(self._inputs), upstream, node.needs)

    def carry(self, results: Flat, reads: Mapping[int, bool]) -> Flat:
        """In a trace: the results, from a node that has `rule` for its gradient."""
        floats = {i: x for i, x in self._inputs.items() if _is_float(x) and x.type.value is None}
        # Copying the weights would gain nothing, since what they meet is new already.
        renewed = {slot: x for slot, x in floats.items() if slot not in reads} or floats

        def backward(upstream: Sequence[Gradient]) -> list[MaybeSparse]:
            # Otherwise a compiler would merge this with the forward pass, or run it as early.
            values = self._inputs | _after(upstream, renewed)
            gradients = self._pull_back(values, upstream, [True] * len(self.sources))
            found = dict(zip(self._sources, gradients, strict=True))
            # And it might put off the gradients of the weights, and keep what they need.
            of_weights = [x for slot, x in found.items() if reads.get(slot)]
            others = {slot: x for slot, x in found.items() if slot not in reads and _is_float(x)}
            return list((found | _after(of_weights, others)).values())

        try:
            wired, inputs = trace_backward("recompute_grad", backward, results, self.sources)
        except (LookupError, UnimplementedError):
            # Some source has no gradient, which matters only if that one is asked for.
            return results
        op = carrier_of(Recomputation(lambda: wired, len(results)), inputs)
        return thread.context.apply(op, inputs, "recompute_grad")[: len(results)]

    def _pull_back(
        self, values: dict[int, Tensor], upstream: Sequence[Gradient], needs: Sequence[bool]
    ) -> list[MaybeSparse]:
        tape, sources = Tape(watches_variables=False), [values[slot] for slot in self._sources]
        for source in itertools.compress(sources, needs):
            tape.watch(source)
        with thread_state.changed(interceptors=recording([*active_tapes(), tape])):
            for op, inputs, outputs, device, location in self._steps:
                with thread_state.changed(device=device, location=location):
                    found = thread.context.apply(op, [values[slot] for slot in inputs])
                for slot, tensor in zip(outputs, found, strict=True):
                    values.setdefault(slot, tensor)
        targets = [values[slot] for slot in itertools.compress(self._results, present(upstream))]
        return tape.gradients(targets, [seed for seed in upstream if seed is not None], sources)


def _after(tensors: Sequence[MaybeSparse], values: Mapping[int, Tensor]) -> dict[int, Tensor]:
    """The same values, in a form that a compiler takes for new ones which wait for the tensors.

    XLA drops an optimization barrier before it merges and orders ops, and TensorFlow has none.
    """
    firsts = [emit.Reshape(x, [-1])[:1] for x in tensors if _is_float(x)]
    if not firsts or not values:
        return {}
    truths = [emit.All(emit.Equal(x, x) | emit.NotEqual(x, x), 0) for x in firsts]
    always = functools.reduce(emit.LogicalAnd, truths)
    return {key: emit.SelectV2(always, x, 0) for key, x in values.items()}


def _is_float(x: MaybeSparse) -> TypeGuard[Tensor]:
    return isinstance(x, Tensor) and x.dtype in ALWAYS_DIFFERENTIABLE
