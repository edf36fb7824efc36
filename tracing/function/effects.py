"""The writes that a trace made to Python objects, which each call of it makes again."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...executor.core.tensor import Tensor
from ...graph.ir import Graph
from ...graph.locations import Location
from ..core.symbolic import SymbolicTensor
from ..guards.aliases import origin
from ..guards.logs import Write, has_changed
from ..guards.provenance import Source
from ..guards.recorder import Recorder, current
from ..guards.slots import Attribute, Contents, Item, Slot
from ..guards.values import ARRAYS, Rest, is_a, is_conflict
from ..signature import nest
from .influence import has_influence
from .recipes import Call, Recipe, Recipes


class Effect(NamedTuple):
    kind: type[Slot]
    name: Any
    owner: Recipe
    value: Recipe
    # Whether the call that made the trace has yet to make it.
    is_outstanding: bool


def apply(effects: Sequence[Effect], call: Call) -> None:
    due = [x for x in effects if x.is_outstanding or call.shells is None]
    for effect, owner, value in [(x, x.owner(call), x.value(call)) for x in due]:
        if owner is not None and current.recorder is not None:
            current.recorder.write(effect.kind(owner, effect.name), value)
        elif owner is not None:
            effect.kind(owner, effect.name).set(value)


def _result(index: int, call: Call) -> Tensor:
    return call.results[index]


class Effects:
    """Sorts a finished trace's writes. One whose value has its tensors is undone until it runs."""

    def __init__(self, recorder: Recorder) -> None:
        self.recipes = Recipes(recorder)
        self.found: list[Effect] = []
        self.owners: list[Source] = []
        # The writes that are left in place, each with its value.
        self.made: list[tuple[Write, Any]] = []
        # The writes of tensors to slots whose earlier values were read.
        self._overwritten: list[Write] = []
        self._recorder = recorder

    def add(self, slot: Slot, owner: Source, value: Recipe, is_outstanding: bool = True) -> None:
        recipe = self.recipes.found(owner)
        self.found.append(Effect(type(slot), slot.name, recipe, value, is_outstanding))
        self.owners.append(owner)

    def add_attributes(self, results: Sequence[Tensor]) -> None:
        """The attributes of a returned tensor go to the one that each call returns in its place."""
        for index, result in enumerate(results):
            holder = origin(result)
            is_own = is_a(holder, SymbolicTensor) and holder is result
            for name, value in list(getattr(holder, "__dict__", {}).items()):
                if not is_own:
                    self._recorder.note(Attribute(holder, name), value)
                owner = functools.partial(_result, index)
                self.found.append(Effect(Attribute, name, owner, self.recipes.of(value), True))

    def add_writes(self) -> None:
        recorder, writes = self._recorder, dict(self._recorder.logs[0].writes)
        for value, reason in recorder.lost.values():
            source = recorder.copies.get(id(value)) or recorder.sources.get(id(value))
            if source is not None and not source.is_loose:
                raise reason
        for key, write in list(writes.items()):
            if type(write.slot) is Item and (whole := writes.get(Contents(write.slot.owner).key)):
                whole.before[write.slot.name] = writes.pop(key).before
        repeated = [write for write in writes.values() if not (write.is_tally or write.is_final)]
        for write in reversed([write for write in repeated if self._add_write(write)]):
            write.slot.set(write.before)

    def _add_write(self, write: Write) -> bool:
        """Returns whether the value has tensors of the trace."""
        recipes, slot, value = self.recipes, write.slot, write.slot.get()
        owner, is_whole = self._recorder.sources[id(slot.owner)], type(slot) is Contents
        was_read = self.was_read(write)
        if not has_changed(write) and (was_read or is_a(slot.owner, ARRAYS)):
            return False
        if is_conflict(value):
            if value.leaked is None:
                raise value.reason
            slot.set(value := value.leaked)
        count = recipes.symbolic_count
        recipe = recipes.contents(slot.owner) if is_whole else recipes.of(value)
        is_symbolic = recipes.symbolic_count > count
        self.add(slot, owner, recipe, is_symbolic)
        if not is_symbolic:
            self.made.append((write, value))
        elif was_read and not owner.is_loose:
            self._overwritten.append(write)
        return is_symbolic

    def carried(
        self, body: Graph, captures: Sequence[Tensor]
    ) -> tuple[str, Location | None] | None:
        """The label and line of a tensor that each call hands on to the next, if there is one."""
        positions = {id(x): i for i, x in enumerate(captures, len(body.parameters) - len(captures))}
        for write in reversed(self._overwritten):
            owner = self._recorder.sources[id(write.slot.owner)]
            is_only_joined = id(write.before) in positions and all(
                read.is_guess for read in owner.reads if read.slot.key == write.slot.key
            )
            if not is_only_joined or has_influence(body, [positions[id(write.before)]]):
                return write.slot.label(owner.label), write.location
        return None

    def was_read(self, write: Write) -> bool:
        """Whether a guard has the value from before it."""
        if type(write.slot) is not Contents:
            return self._recorder.was_read(write.slot.key)
        owner = self._recorder.sources[id(write.slot.owner)]
        return bool(owner.reads) or owner.image is not None

    def undo(self, only_if_read: bool = False) -> None:
        for write, _ in reversed(self.made):
            if not only_if_read or self.was_read(write):
                write.slot.set(write.before)


def undo_unfinished(recorder: Recorder) -> None:
    """A trace has failed. Its tensors must not stay in older objects."""
    for write in reversed(recorder.logs[0].writes.values()):
        leaves = [] if write.is_tally else nest.flatten(write.slot.get())
        if any(is_conflict(x) or is_a(x, SymbolicTensor | Rest) for x in leaves):
            write.slot.set(write.before)
