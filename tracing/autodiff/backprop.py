"""Reverse-mode differentiation of a list of applied ops."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ...executor.composite.indexed_slices import IndexedSlices
from ...executor.core import thread_state
from ...executor.core.context import Context
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import Interceptors, thread
from ...executor.eager.variable import Variable, variable_of
from ...graph import dtypes
from ...graph.calls import call_op
from ...graph.custom_gradients import CustomGradient
from ...graph.device_names import ANYWHERE, DeviceName
from ...graph.op import Op
from ...ops.control.callbacks import differentiable_callbacks
from ...ops.core.sparse_gradients import Rows
from ..core.symbolic import SymbolicTensor
from .cotangents import (
    ALWAYS_DIFFERENTIABLE,
    Gradient,
    MaybeSparse,
    carries_gradient,
    dense,
    sparse_total,
    zero_gradient,
)
from .recomputation import originals, skipping_sources

GradientRule = Callable[..., Sequence[MaybeSparse | Rows]]
_AS_IT_IS = contextlib.nullcontext()


@dataclass
class Record:
    """One op as it was applied. It is the `node` that gradient rules are given."""

    rule: GradientRule
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    device: DeviceName
    op: Op | None = None
    needs: Sequence[bool] = ()
    # The inputs whose gradients would reach the user sparse, if they were so.
    sparse: Sequence[bool] = ()
    # The key of the tape that is asking.
    asker: object = None

    @property
    def takes_sparse(self) -> bool:
        op = self.op
        return op is not None and op.keeps_gradient_sparse and op.custom_gradient is None


def rule_of(op: Op) -> GradientRule:
    """The gradient rule of an op that has no functions."""
    custom = op.custom_gradient
    return op.gradient if custom is None else functools.partial(_call_backward, custom)


def _call_backward(
    custom: CustomGradient, emit: Any, node: Record, *upstream: Gradient
) -> list[MaybeSparse]:
    backward, known = custom.backward(), [*upstream, *node.inputs]
    arguments = [
        zero_gradient(node.outputs[position]) if (given := known[position]) is None else given
        for position in backward.arguments
    ]
    results = iter(thread.context.apply(backward.function.derived(call_op), arguments))
    gradients: list[MaybeSparse] = [None] * len(node.inputs)
    for position, count in backward.result_groups():
        parts = itertools.islice(results, count)
        gradients[position] = next(parts) if count == 1 else IndexedSlices(*parts)
    return gradients


class Layer:
    """A tape, or an interceptor that nests with tapes. Each sees the work of those above it."""

    _heights = itertools.count()

    def __init__(self) -> None:
        self.move_to_top()

    def move_to_top(self) -> None:
        self.height = next(self._heights)

    def tracks_any(self, tensors: Sequence[Tensor]) -> bool:
        """Whether it has to see what is computed from these tensors."""
        return False


class Tape(Layer):
    """Records the ops that depend on watched tensors.

    It passes over ops that are hidden from its `key`, which a backward pass's own tape inherits.
    """

    def __init__(self, watches_variables: bool, key: object = None) -> None:
        super().__init__()
        self.key = key
        self.variables: list[Variable] = []
        self.records_everything = False
        self.has_callbacks = False
        # By id, results of ops that run graphs or Python: the op, its record and their position.
        self.producers: dict[int, tuple[Op, Record, int]] = {}
        # Such results, with gradients that it saw being computed from a recomputation of them.
        self.recomputed: list[tuple[Sequence[Tensor], Sequence[Tensor]]] = []
        self._watches_variables = watches_variables
        # By id, so each tensor is kept alive for as long as its id is in here.
        self._tracked: dict[int, Tensor] = {}
        self._records: list[Record] = []

    def copy(self) -> Tape:
        """One that goes on from here by itself."""
        twin = copy.copy(self)
        twin.producers, twin._tracked = dict(self.producers), dict(self._tracked)
        twin.variables, twin._records = list(self.variables), list(self._records)
        return twin

    def tracked(self) -> Iterable[Tensor]:
        return self._tracked.values()

    def watch(self, tensor: Tensor) -> None:
        if id(tensor) not in self._tracked:
            self._tracked[id(tensor)] = tensor
            if (variable := variable_of(tensor)) is not None:
                self.variables.append(variable)

    def tracks(self, tensor: Tensor) -> bool:
        return id(tensor) in self._tracked

    def is_interested(self, op: Op, inputs: Sequence[Tensor]) -> bool:
        if self.key in op.hidden_from:
            return False
        if self._watches_variables and op.output_dtypes:
            for position in op.handle_positions:
                variable = variable_of(inputs[position])
                if variable is not None and variable.trainable:
                    self.watch(inputs[position])
        if op.needs_client and differentiable_callbacks(op):  # It may read anything.
            self.has_callbacks = True
            return True
        return self.records_everything or self.tracks_any(inputs)

    def tracks_any(self, tensors: Sequence[Tensor]) -> bool:
        return not self._tracked.keys().isdisjoint(map(id, tensors))

    def add(self, record: Record) -> None:
        outputs = list(filter(carries_gradient, record.outputs))
        if outputs:
            self._records.append(record)
            for tensor in outputs:
                self._tracked[id(tensor)] = tensor
            if (op := record.op) is not None and (op.functions or op.client_only):
                for index, tensor in enumerate(record.outputs[: len(op.output_dtypes)]):
                    self.producers[id(tensor)] = op, record, index

    def leading_to(self, targets: Sequence[Tensor]) -> list[Record]:
        """The records that the targets depend on, the last first."""
        used, found = set(map(id, targets)), []
        for record in reversed(self._records):
            if not used.isdisjoint(map(id, record.outputs)):
                found.append(record)
                used.update(id(x) for x in record.inputs if carries_gradient(x))
        return found

    def reached_from(self, sources: Sequence[Tensor]) -> list[Tensor]:
        """The watched sources, and all that depends on them."""
        return [self._tracked[key] for key in self._path_from(self._watched(sources))[1]]

    def _watched(self, sources: Iterable[Tensor]) -> set[int]:
        return {id(x) for x in sources if id(x) in self._tracked and carries_gradient(x)}

    def _path_from(self, wanted: set[int]) -> tuple[list[Record], set[int]]:
        reached, path = set(wanted), []
        for record in list(self._records):
            if not reached.isdisjoint(map(id, record.inputs)):
                path.append(record)
                reached.update(map(id, filter(carries_gradient, record.outputs)))
        return path, reached

    def gradients(
        self,
        targets: Sequence[Tensor],
        seeds: Sequence[Tensor],
        sources: Sequence[Tensor],
        sparse: Iterable[bool] = (),
    ) -> list[MaybeSparse]:
        """For each source, the sum over targets of seed times the target's derivative.

        Sparse gradients can have sizes that XLA cannot compile, so they are kept so only on their
        way to the sources that `sparse` flags.
        """
        wanted = self._watched(sources)
        path, reached = self._path_from(wanted)
        if not_recomputed := skipping_sources(path, wanted):
            # The gradient then flows through the original ops, and so past their carriers.
            original = {k: x for k, x in originals(self._records).items() if self.tracks(x)}
            if not wanted.isdisjoint(original):
                return self.gradients(
                    targets, seeds, [original.get(id(x), x) for x in sources], sparse
                )
        stays_sparse = set(map(id, itertools.compress(sources, sparse)))
        for record in path:
            if not stays_sparse.isdisjoint(map(id, record.inputs)) and record.takes_sparse:
                stays_sparse.update(map(id, record.outputs))
        terms: dict[int, list[MaybeSparse]] = {}
        for target, seed in zip(targets, seeds, strict=True):
            if id(target) in reached:
                terms.setdefault(id(target), []).append(seed)

        def collect(tensor: Tensor) -> MaybeSparse:
            gradient = sparse_total(terms.pop(id(tensor), ()))
            if id(tensor) in wanted and gradient is not None:
                terms[id(tensor)] = [gradient]
            return gradient

        for record in reversed(path):
            first = record.outputs[0]
            is_plain = record.device == ANYWHERE and not isinstance(first, SymbolicTensor)
            with _AS_IT_IS if is_plain else thread_state.changed(**_settings_for(record)):
                upstream = list(map(collect, record.outputs))
                if all(gradient is None for gradient in upstream):
                    continue
                needs = [id(tensor) in reached for tensor in record.inputs]
                flags = [id(tensor) in stays_sparse for tensor in record.inputs]
                rule, op = record.rule, record.op
                if op is not None and id(record) in not_recomputed:
                    rule = op.gradient
                node = Record(
                    rule, record.inputs, record.outputs, record.device, op, needs, flags, self.key
                )
                given = upstream if any(flags) and record.takes_sparse else map(dense, upstream)
                results = rule(emit, node, *given)
                if op is not None and (op.functions or op.client_only):
                    note_recomputed(record.outputs, results)
            for tensor, needed, gradient in zip(record.inputs, needs, results, strict=False):
                if needed and gradient is not None:
                    term = IndexedSlices(*gradient) if isinstance(gradient, Rows) else gradient
                    terms.setdefault(id(tensor), []).append(term)
        return list(map(collect, sources))


def _settings_for(record: Record) -> dict[str, Any]:
    """A gradient runs where its op did, and that of `dense/MatMul` is in `gradients/dense/`."""
    settings: dict[str, Any] = {} if record.device == ANYWHERE else {"device": record.device}
    if isinstance(result := record.outputs[0], SymbolicTensor):
        outer = thread.name_prefix.removesuffix("gradients/")
        scope, slash, _ = result.value.node.name.removeprefix(outer).rpartition("/")
        settings["name_prefix"] = f"{outer}gradients/{scope}{slash}"
    return settings


# Runs an op that has functions so that it can be differentiated: (op, inputs) -> (outputs, rule).
# It is also told which inputs are tracked.
Expander = Callable[[Op, Sequence[Tensor], tuple[bool, ...]], tuple[list[Tensor], GradientRule]]


class Recording:
    """The interceptor for tapes that are next to each other, which share each op's residuals."""

    def __init__(self, tapes: Sequence[Tape], expand: Expander) -> None:
        self.tapes = tapes
        self._expand = expand

    def run(
        self,
        context: Context,
        below: Interceptors,
        op: Op,
        inputs: Sequence[Tensor],
        device: DeviceName,
        name: str | None,
    ) -> list[Tensor]:
        tapes = [tape for tape in self.tapes if tape.is_interested(op, inputs)]
        rule = rule_of(op)
        if (
            tapes
            and op.functions
            and any(dtype in _MAY_DIFFERENTIATE for dtype in op.output_dtypes)
        ):
            tracked = tuple([any(tape.tracks(x) for tape in tapes) for x in inputs])
            with thread_state.changed(context=context, device=device, interceptors=below):
                outputs, rule = self._expand(op, inputs, tracked)
        else:
            outputs = context.dispatch(below, op, inputs, device, name)
        for tape in tapes:
            tape.add(Record(rule, inputs, outputs, device, op))
        return outputs[: len(op.output_dtypes)]

    def note(self, rule: GradientRule, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        for tape in self.tapes:
            if tape.tracks_any(inputs):
                tape.add(Record(rule, inputs, outputs, thread.device))


_MAY_DIFFERENTIATE = ALWAYS_DIFFERENTIABLE | {dtypes.variant}


def tapes_in(stack: Interceptors) -> list[Tape]:
    return [tape for x in stack if isinstance(x, Recording) for tape in x.tapes]


def active_tapes() -> Sequence[Tape]:
    return tapes_in(thread.interceptors)


def active_layers() -> Sequence[Layer]:
    return [*active_tapes(), *(x for x in thread.interceptors if isinstance(x, Layer))]


def note_recomputed(results: Sequence[Tensor], gradients: Sequence[Any]) -> None:
    """Tell the active tapes that these gradients depend on those results, unseen by them."""
    for tape in active_tapes():
        found = [getattr(x, "values", x) for x in gradients if x is not None]
        tape.recomputed.append((results, found))
