"""Checks, before each call, that the Python state which a trace read is still as it was."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ...executor.core.tensor import Tensor
from ...executor.eager.variable import Variable
from ...graph.locations import Location
from . import tallies
from .aliases import alias_pattern, origin
from .codegen import GuardWriter
from .expectations import ArrayLike, Expectation, Identical
from .guard_graph import Finding, Node, Passed, Schedule, nodes_for
from .logs import Write
from .provenance import Source
from .recorder import Recorder
from .slots import Contents, Elements, Key, Slot
from .values import is_a, is_atom

# What a call was passed, and then the objects that its guards were asked to find.
Live = tuple[Any, ...]
Check = Callable[[Sequence[Any], Sequence[Any]], Live | None]


class Change(NamedTuple):
    text: str
    label: str
    # Whether it is a tensor or array that the trace built in, and a later one could be fed.
    could_be_fed: bool = False


class _Address(NamedTuple):
    """A slot, by the node of its owner."""

    owner: Node
    kind: type[Slot]
    name: Any
    location: Location | None = None


class Guards:
    """The guards of one trace.

    `hold(held, fed)` gives None if something has changed. Otherwise it gives that pair, and then
    the object that each of `wanted` stands for now. `fed` has the tensors among the arguments.
    """

    def __init__(
        self,
        recorder: Recorder,
        captures: Sequence[Tensor],
        wanted: Sequence[Source],
        held: Sequence[Any],
        fed: Sequence[Any],
        unaliased: Sequence[Source],
    ) -> None:
        """`unaliased` lists objects that are written, or could become one that is."""
        self.hold: Check = _never
        # Whether a call has reused the trace, and so has left out its tallies.
        self.was_reused = False
        self._captured = frozenset(map(id, captures))
        nodes = nodes_for(recorder, self._captured, set(wanted))
        self._wanted = [nodes[source] for source in wanted]
        self._schedule = Schedule(list(nodes.values()), self._wanted)
        passed = [x for x in nodes if x.argument is not None and is_a(x.value, Variable)]
        self._variables = [nodes[source] for source in passed if not nodes[source].is_pinned]
        self._compared = [(nodes[a], nodes[b], a.value is b.value) for a, b in recorder.compared]
        self._unaliased = [nodes[source] for source in unaliased]
        self._alias_count = len({*map(id, held), *(id(source.value) for source in unaliased)})
        self.depends_on_aliasing = recorder.depends_on_aliasing
        self._fed_ids = [id(origin(x)) for x in fed]
        self._tensor_ids = {nodes[x]: id(origin(x.value)) for x in nodes if is_a(x.value, Tensor)}
        self._tallies = {
            key: _Address(nodes[owner], type(write.slot), write.slot.name, write.location)
            for key, write in recorder.logs[0].writes.items()
            if write.is_tally and is_atom(write.slot.name)
            if (owner := recorder.sources.get(id(write.slot.owner))) is not None
        }
        self._could_be_tallies = dict(_possible_tallies(nodes))
        self._on_death: Callable[[], None] | None = None
        self._watchers: list[weakref.ref[Any]] = []

    def activate(self, on_death: Callable[[], None]) -> None:
        """The trace is kept. `on_death` is called, in any thread, once it can never match again."""
        self._on_death = on_death
        self._refresh()
        tallies.writers.add(self, self._tallies)
        tallies.readers.add(self, self._could_be_tallies)

    def release(self) -> None:
        """The trace is dropped. What is left can still say why."""
        self._on_death, self._watchers, self.hold = None, [], _never
        for node in self._schedule.defined:
            if isinstance(node.expected, ArrayLike):
                node.expected.release()

    def _refresh(self) -> None:
        """Leave out the objects that have died, and watch the rest."""
        self._schedule = schedule = Schedule(list(self._schedule.defined), self._wanted)
        essential, watchers = schedule.essential(), []
        for node in schedule.defined:
            is_fatal = node in essential and (type(node.expected) is Identical or not node.is_loose)
            for get in filter(None, (node.direct, node.array if is_fatal else None)):
                if type(value := get()).__weakrefoffset__:
                    watchers.append(
                        weakref.ref(
                            value, functools.partial(_died, weakref.ref(self), is_fatal=is_fatal)
                        )
                    )
        self._watchers = watchers
        # The code is written at the first check, since many a trace is never looked for again.
        self.hold = functools.partial(_update_and_hold, weakref.ref(self), Guards._install)

    def _install(self) -> None:
        pending = self.hold
        hold = self._generate()
        if self.hold is pending:  # Or an object has died meanwhile.
            self.hold = hold

    def _generate(self) -> Check:
        writer = GuardWriter(self._schedule)
        name = writer.variable
        for node in self._variables:
            writer.require(f"id({name(node)}.handle) not in {writer.constant(self._captured)}")
        for a, b, is_same in self._compared:
            if "None" not in (name(a), name(b)):
                writer.require(f"({name(a)} is {name(b)}) is {is_same}")
        if self._unaliased:
            living = [f"id({name(x)})" for x in self._unaliased if x in self._schedule.defined]
            count = self._alias_count - len(self._unaliased) + len(living)
            writer.require(f"len({{{', '.join([*living, '*map(id, held)'])}}}) == {count}")
        if self.depends_on_aliasing:
            self._require_same_aliasing(writer)
        return writer.finish(self._wanted)

    def _require_same_aliasing(self, writer: GuardWriter) -> None:
        found = {x: key for x, key in self._tensor_ids.items() if x in self._schedule.defined}
        fixed = list(self._captured.difference(found.values()))
        expected = alias_pattern([*self._fed_ids, *found.values(), *fixed])

        def matches(*tensors: Tensor) -> bool:
            return alias_pattern([*(id(origin(x)) for x in tensors), *fixed]) == expected

        names = ", ".join(["*fed", *map(writer.variable, found)])
        writer.require(f"{writer.constant(matches)}({names})")

    @property
    def expects_aliased_arguments(self) -> bool:
        """Whether the trace is right only for calls that pass a tensor under a second name."""
        ids, others = set(self._fed_ids), self._captured.union(self._tensor_ids.values())
        return self.depends_on_aliasing and (len(ids) < len(self._fed_ids) or bool(ids & others))

    @functools.cached_property
    def has_feedable(self) -> bool:
        """Whether some change could be one that `could_be_fed`."""
        nodes = self._schedule.defined
        guards = (guard for node in nodes for guard in node.guards)
        expected = [*(node.expected for node in nodes), *(guard.expected for guard in guards)]
        return any(isinstance(x, Expectation) and x.is_feedable for x in expected)

    def changes(self, passed: Passed | None) -> list[Change]:
        """What is not as the trace found it. Without `passed`, the arguments are left out."""
        return [
            _change(finding) for finding in self._schedule.evaluate(passed) if not finding.holds
        ]

    def pass_on(
        self, recorder: Recorder, passed: Passed, once: Sequence[Write] | None = None
    ) -> None:
        """Make a trace that is calling this one depend on all that this one does.

        `once` has the writes that happen only while tracing, if they have just been made.
        """
        recorder.depends_on_aliasing |= self.depends_on_aliasing
        written = {write.slot.key for write in once or ()}
        compared = {node for pair in self._compared for node in pair[:2]}
        for node, guard, slot, value, expected, _ in self._schedule.evaluate(passed):
            if guard is not None and slot is not None and slot.key not in written:
                with recorder.setting(is_guessing=guard.is_guess):
                    if guard.kind is Elements:
                        recorder.read_elements(slot.owner)
                    else:
                        recorder.note(slot, value)
            elif node is not None and node.direct is not None:
                recorder.add_loose(value, node.label)
            if isinstance(expected, ArrayLike):
                if expected.has_image:
                    recorder.take_image(value)
            elif node is not None and (node.is_pinned or node in compared):
                recorder.pin(value)
        for write in self._tallies_now(passed) if once is None else once:
            recorder.inherit(write)

    @property
    def has_tallies(self) -> bool:
        return bool(self._tallies)

    def _tallies_now(self, passed: Passed) -> Iterator[Write]:
        found = self._schedule.objects(passed) if self._tallies else {}
        for owner, kind, name, location in self._tallies.values():
            if owner in found:
                slot = kind(found[owner], name)
                yield Write(slot, slot.get(), location, is_tally=True)

    def _slot_at(self, key: Key) -> Slot | None:
        owner, kind, name, _ = self._tallies.get(key) or self._could_be_tallies[key]
        value = self._schedule.objects(None).get(owner)
        return None if value is None else kind(value, name)

    def reaches(self, key: Key) -> bool:
        slot = None if self._on_death is None else self._slot_at(key)
        return slot is not None and slot.key == key

    def stop_tally(self, key: Key) -> str | None:
        """Another trace reads a slot that this one has as a tally. Says what is lost, if any is."""
        tally, slot = self._tallies[key], self._slot_at(key)
        if self.was_reused and slot is not None:
            return (
                f"This reads `{slot.label(tally.owner.label)}`, which is updated at "
                f"{tally.location}. That update counts traces: calls that reused the trace have "
                "left it out. Keep it in an fg.Variable."
            )
        _died(weakref.ref(self), is_fatal=True)
        return None


def _change(finding: Finding) -> Change:
    named: Any = finding.guard or finding.node
    if isinstance(finding.expected, Expectation):
        text = finding.expected.difference(named.label, finding.value)
        return Change(text, named.label, finding.expected.could_be_fed(finding.value))
    return Change(f"{named.label} is no longer {named.expected.label}", named.label)


def _never(held: Sequence[Any], fed: Sequence[Any]) -> None:
    return None


def _died(ref: weakref.ref[Guards], dead: object = None, *, is_fatal: bool) -> None:
    guards = ref()
    if guards is None or (on_death := guards._on_death) is None:
        return
    if is_fatal:
        on_death()
    else:
        guards.hold = functools.partial(_update_and_hold, ref, Guards._refresh)


def _update_and_hold(
    ref: weakref.ref[Guards],
    update: Callable[[Guards], None],
    held: Sequence[Any],
    fed: Sequence[Any],
) -> Live | None:
    """Stands in for `hold` until the next check, at which `update` replaces it."""
    if (guards := ref()) is None or guards._on_death is None:
        return None
    update(guards)
    return guards.hold(held, fed)


def _possible_tallies(nodes: dict[Source, Node]) -> Iterator[tuple[Key, _Address]]:
    """The slots that were read, and that another trace could take for tallies."""
    for source, node in nodes.items():
        for slot, value, _, is_guess in source.reads:
            if not is_guess and is_a(source.value, list | set):
                yield Contents(source.value).key, _Address(node, Contents, None)
            if not is_guess and type(value) is int and is_atom(slot.name):
                yield slot.key, _Address(node, type(slot), slot.name)
