"""What a function is given while it is traced, and how its changes to that reach the caller."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.tensor import Tensor
from ...executor.eager.variable import Variable
from ...graph.locations import user_location
from ...graph.shapes import Shape
from ...graph.types import TensorType
from ..core.concrete import Fixed
from ..core.context import TracingContext
from ..guards.aliases import origin
from ..guards.provenance import Source
from ..guards.recorder import Recorder
from ..guards.slots import Contents, Item, Slot
from ..guards.values import ABSENT, is_a, is_atom, is_conflict, is_structural, rest_of
from ..hooks.attributes import plain_slot
from ..signature import nest
from ..signature.arguments import (
    Arguments,
    Identity,
    Parameters,
    default_name,
    describe_constant,
    has_tracing_type,
    is_fed,
    label,
)
from .effects import Effects
from .recipes import Call, Recipe


class Input(NamedTuple):
    """A parameter to be: the tensor or spec that was passed for it, its shape, and any name."""

    given: Any
    shape: Shape
    name: str | None


class Request(NamedTuple):
    """A call that no trace answers."""

    function: Callable[..., Any]
    parameters: Parameters
    arguments: Arguments
    inputs: Sequence[Input]
    # The objects that its key describes, and the caller's own wherever the arguments have copies.
    described: Sequence[Any]
    held: Sequence[Any]
    # For each input, the object whose identity it has.
    fed: Sequence[Any]
    jit_compile: bool | None
    lineage: object


class _Copy(NamedTuple):
    value: Any
    source: Source
    before: dict[Any, Any]


class GivenArguments:
    """A parameter for each tensor, a copy of each container, and all else as it is."""

    def __init__(self, request: Request, context: TracingContext, recorder: Recorder) -> None:
        self._context, self._recorder, self._held = context, recorder, request.held
        self._positions = {id(x): i for i, x in reversed(list(enumerate(request.described)))}
        self._fed = request.fed
        self._inputs = enumerate(request.inputs)
        self._leaves: list[Fixed | TensorSpec] = []
        self._copies: list[_Copy] = []
        self._variables: dict[int, Variable] = {}
        args, kwargs = request.arguments
        self.args = [self._substitute(x, (name,)) for name, x in request.parameters.named(args)]
        keywords = {name: self._substitute(x, (name,)) for name, x in nest.items(kwargs)}
        self.kwargs = {name: keywords[name] for name in kwargs}
        # The arguments, with a TensorSpec or Fixed for each leaf.
        self.described: Arguments = nest.disassembled(request.arguments, iter(self._leaves))

    def _substitute(self, value: Any, path: nest.Path) -> Any:
        recorder, position = self._recorder, self._positions.get(id(value))
        if nest.is_nested(value):
            children = {key: self._substitute(x, (*path, key)) for key, x in nest.items(value)}
            twin = nest.rebuild(value, children)
            if position is not None:
                source = Source(self._held[position], label(path), argument=position)
                recorder.copies[id(twin)] = source
                self._copies.append(_Copy(twin, source, children))
            return twin
        if is_fed(value):
            index, parameter = self._parameter(path)
            if not isinstance(value, Variable):
                recorder.passed[id(parameter)] = parameter, (given := origin(self._fed[index]))
                recorder.fed_places.setdefault(id(given), (index, label(path)))
                return parameter
            self._context.stand_for(parameter, value.handle)
            self._variables[index] = value
        else:
            self._leaves.append(Fixed(value))
        may_be_another = isinstance(value, Variable) or has_tracing_type(value)
        if not may_be_another and isinstance(describe_constant(value), Identity):
            recorder.add_source(value, label(path), is_root=True)
        elif not is_atom(value):
            recorder.add_source(value, label(path), argument=position)
        return value

    def _parameter(self, path: nest.Path) -> tuple[int, Tensor]:
        index, (given, shape, name) = next(self._inputs)
        name = name or default_name(path)
        self._leaves.append(TensorSpec(shape, given.dtype, name))
        actual = given if isinstance(given, Tensor) else None
        type_ = TensorType(
            given.dtype, shape, content=None if actual is None else actual.type.content
        )
        return index, self._context.parameter(type_, name, actual)

    def write_back(self, effects: Effects) -> None:
        """What the function did to its copies is to be done to the caller's own containers."""
        for twin, source, before in self._copies:
            now = dict(nest.items(twin))
            for value in filter(is_conflict, now.values()):
                raise value.reason
            keys = dict.fromkeys([*(twin if is_a(twin, dict) else now), *before])
            changed = [key for key in keys if now.get(key, ABSENT) is not before.get(key, ABSENT)]
            if changed and isinstance(twin, Sequence):
                kept = 0 if rest_of(twin) is not None else changed[0]
                tail = effects.recipes.contents(list(twin)[kept:])
                joined = functools.partial(_joined, effects.recipes.found(source), kept, tail)
                effects.add(Contents(twin), source, joined)
                continue
            for slot in (self._slot(twin, key, source) for key in changed):
                effects.add(slot, source, effects.recipes.of(slot.get()))

    def _slot(self, twin: Any, key: Any, source: Source) -> Slot:
        if is_a(twin, dict):
            return Item(twin, key)
        if hasattr(twin, "keys") or (slot := plain_slot(twin, key)) is None:
            self._recorder.refuse(f"`{source.label}` is changed. Pass a dict or list in its place.")
        return slot

    def unaliased(self, written: Sequence[Source]) -> list[Source]:
        """Where something is written, it matters which containers are one and the same."""
        recorder, held = self._recorder, list(map(id, self._held))
        copied = {id(twin.source.value) for twin in self._copies}
        for source in (x for x in written if id(x.value) in copied):
            if held.count(id(source.value)) > 1 or id(source.value) in recorder.sources:
                recorder.refuse(
                    f"`{source.label}` is changed, and the function also reaches it by another "
                    "name. Use just the argument, or return the new values."
                )
        kinds = {type(source.value) for source in written}
        if not (kinds and held) and not any(map(is_structural, kinds)):
            return []
        others = (x for x in recorder.sources.values() if type(x.value) in kinds)
        return list(dict.fromkeys([*written, *others]))

    def variable_check(self) -> Callable[[Sequence[Tensor]], None] | None:
        """A concrete function can take other variables, unless the trace told these from others."""
        pinned = self._recorder.pinned
        fixed = {
            index: weakref.ref(variable.handle)
            for index, variable in self._variables.items()
            if id(variable) in pinned or id(variable.handle) in pinned
        }
        return functools.partial(_check_variables, self._context.name, fixed) if fixed else None


def _joined(owner: Recipe, kept: int, tail: Recipe, call: Call) -> list[Any]:
    return [*list(owner(call))[:kept], *tail(call)]


def _check_variables(
    name: str, fixed: dict[int, weakref.ref[Tensor]], tensors: Sequence[Tensor]
) -> None:
    if any(tensors[index] is not handle() for index, handle in fixed.items()):
        raise TypeError(
            f"This trace of {name}() knows a variable that it was passed by other means too, so it "
            f"cannot take another. Call the function itself.\n  at {user_location()}"
        )
