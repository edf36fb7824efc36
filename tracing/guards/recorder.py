"""Records the Python state that a trace reads and writes, as it does so.

An object that existed before the trace has a `Source`, which says how the trace came by it. The
first read of one of its slots becomes a guard. Writes go to a log: the function's, or that of the
innermost branch or loop that is open.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Protocol

from ...executor.core.operators import Operand
from ...executor.core.thread_state import thread
from ...graph.errors import OperatorNotAllowedInGraphError
from ...graph.locations import Location, user_location
from . import tallies
from .logs import Log, Write
from .provenance import Provenance, Read, Source
from .slots import (
    Attribute,
    Contents,
    Count,
    Elements,
    Item,
    Key,
    Length,
    Membership,
    Slot,
    Values,
    instance_dict,
    is_keyed,
)
from .streams import SYSTEM_ENTROPY
from .values import (
    ABSENT,
    ARRAYS,
    ATOMS,
    SEQUENCES,
    is_a,
    is_atom,
    is_conflict,
    is_same_atom,
)

# A dict with more entries than this, all of them atoms, has one guard for all.
_MANY_ENTRIES = 64
_QUERIES = (Length, Elements, Membership, Values)
# The containers that are written as a whole.
_LOGS = (list, set, collections.deque)


class Speculation(BaseException):
    """Ends a trace that no call has asked for, before it does what cannot be undone."""


class Restart(BaseException):
    """Ends a trace that took a slot for a tally, which has turned out to be state."""


class Recorder(Provenance):
    # Gives the lower layers an object's special method, rewritten. `hooks/calls.py` sets it.
    special: ClassVar[Callable[[Any, str], Any]]

    def __init__(self, varying: frozenset[str] = frozenset(), is_speculative: bool = False) -> None:
        super().__init__(varying)
        self.parent = current.recorder
        self.logs = [Log(0)]
        self.is_speculative = is_speculative
        # By a function's id: itself, its code, and what to call in its place.
        self.callees: dict[int, tuple[Any, Any, Any]] = {}

        # Modes, for `setting`: whether reads are guesses, whether writes happen only while tracing,
        # and the slot that a tally is being written to.
        self.is_guessing = False
        self.is_final = False
        self.tallying: Key | None = None

        # The value of each slot that has a guard.
        self._seen: dict[Key, Any] = {}
        self._keys_before: dict[int, Sequence[Any]] = {}
        # The slots that could be tallies and were read, by this attempt and by those before it.
        self._read_keys: set[Key] = set()
        self.known_state: set[Key] | None = None

        # Why the trace is good for one call only, if it is, and the iterators that it has advanced.
        self.volatility: str | None = None
        self.advanced: list[tuple[Any, str]] = []
        # The UUIDs that have been drawn, and where, until it is known what they are for.
        self._uuids: dict[str, Location | None] = {}
        # Those that the trace has created, and with them those created under `init_scope`.
        self.variables_created = 0
        self.variables_built = 0
        # The slots whose writes under a tensor condition were taken for a lazy build, or merged.
        self.built_lazily: dict[Key, Location | None] = {}
        self.merged: set[Key] = set()

        # The errors that the user's code has raised, by id, and those that are left to run time.
        self.raised: dict[int, BaseException] = {}
        self.deferred: dict[str, BaseException] = {}
        # The `try` statements that are open, in any frame. Each is told of a deferred error.
        self.attempts: list[Callable[[BaseException], None]] = []

    def is_older(self, value: Any) -> bool:
        """Whether it existed before the innermost function, branch or loop began."""
        if len(self.logs) == 1:
            return self.source_of(value) is not None
        return self.births.get(id(value), (None, 0))[1] < self.logs[-1].opened

    def read(self, slot: Slot) -> Any:
        value = slot.get()
        self.note(slot, value)
        return value

    def read_registry(self, registry: dict[str, Any], key: str, label: str) -> None:
        """Guard an entry of a dict of ours, to which no read of the user's leads."""
        self.add_loose(registry, label)
        self.read(Item(registry, key))

    def note(self, slot: Slot, value: Any) -> None:
        """The trace has found this value in this slot."""
        owner, key = slot.owner, slot.key
        if is_conflict(value):
            self.refuse(value.reason)
        if self.lost:
            self.check_not_lost(owner)
        is_part = is_a(owner, _LOGS) and type(slot) in (Item, *_QUERIES)
        if is_part and not self._is_as_before(Contents(owner)):
            return
        could_be_tally = type(value) is int or value is ABSENT
        if self._is_as_before(slot) if could_be_tally else self.write_to(key) is None:
            self._guard(slot, value)

    def _guard(self, slot: Slot, value: Any) -> None:
        key, is_query = slot.key, type(slot) in _QUERIES
        if key in self._seen:
            if not (is_query or type(slot) is Count or is_same_atom(self._seen[key], value)):
                self.make_volatile(f"something else changed what was read at {user_location()}")
            return
        if (owner := self.source_of(slot.owner)) is None:
            return
        if is_query and id(slot.owner) in self._keys_before:
            value = type(slot)(dict.fromkeys(self._keys_before[id(slot.owner)]), slot.name).get()
        self._seen[key] = value
        found = None if is_atom(value) else self.add_source(value, slot.label(owner.label))
        if found is not None and found.argument is not None and is_a(value, Operand):
            self.pin(value)  # A variable that was passed has been found another way too.
        owner.reads.append(Read(slot, value, found, self.is_guessing))

    def _is_as_before(self, slot: Slot) -> bool:
        """Whether a slot that could hold a tally is unwritten. Reading it makes that state."""
        key = slot.key
        if not self.is_guessing and key not in self._read_keys:
            self._read_keys.add(key)
            for guards in tallies.writers.at(key):
                if (problem := guards.stop_tally(key)) is not None:
                    self.refuse(problem)
        tally = self.logs[0].writes.get(key)
        if tally is not None and tally.is_tally:
            if tally.is_conditional:
                self._make_conditional_state(tally)
            tally.is_tally = False
            self.guard_before(tally)
        return self.write_to(key) is None

    def _make_conditional_state(self, tally: Write) -> None:
        known, key = self.known_state, tally.slot.key
        if not (known is None or key in known or self.volatility or self.variables_created):
            known.add(key)
            raise Restart
        if tally.home in self.logs:  # Its branch or loop is still open, and can undo it after all.
            tally.home.writes[key], tally.is_conditional = self.logs[0].writes.pop(key), False
            for log in self.logs:
                log.tallied.pop(id(tally.slot.owner), None)
            return
        self.refuse(
            f"This reads what was added at {tally.location} under a tensor condition, which "
            "happened once, while tracing. Keep it in an fg.Variable, or in a list that the "
            "function makes itself."
        )

    def guard_before(self, write: Write) -> None:
        """The trace turns out to depend on what a slot held before it was written."""
        owner = write.slot.owner
        if type(write.slot) is not Contents:
            self._guard(write.slot, write.before)
        elif not is_a(owner, ARRAYS):
            self._guard_elements(owner, tuple(write.before), self._guard)

    def has_written_items(self, container: Any) -> bool:
        return id(container) in self._keys_before

    def was_read(self, key: Key) -> bool:
        return key in self._seen

    def read_elements(self, container: Any) -> tuple[Any, ...]:
        """What a container yields: a dict's keys, or all that any other holds."""
        elements: tuple[Any, ...] = Elements(container).get()
        if is_keyed(container):
            self.check_no_conflict(container)
            if (argument := self.copies.get(id(container))) is not None:
                self._guard_order(argument)
        self._guard_elements(container, elements, self.note)
        return elements

    def _guard_order(self, argument: Source) -> None:
        """A call's key covers all of a dict argument but its order."""
        if not argument.reads:
            slot = Elements(argument.value)
            keys = slot.get()
            found = None if is_atom(keys) else self.add_source(keys, slot.label(argument.label))
            argument.reads.append(Read(slot, keys, found, False))
            self._guard_elements(keys, keys, self._guard)

    def _guard_elements(
        self, container: Any, elements: tuple[Any, ...], guard: Callable[[Slot, Any], None]
    ) -> None:
        """Atoms get one guard for all. Objects get one each, and so a source."""
        is_whole = is_atom(elements) and id(container) not in self._keys_before
        if is_whole or not is_a(container, SEQUENCES):
            guard(Elements(container), elements)
            if not is_whole and id(elements) in self.sources:
                self._guard_elements(elements, elements, self._guard)
            return
        guard(Length(container), len(elements))
        for index, element in enumerate(elements if id(container) in self.sources else ()):
            guard(Item(container, index), element)

    def read_entries(self, mapping: Any, in_order: bool = True) -> list[tuple[Any, Any]]:
        if id(mapping) in self.copies and not in_order:
            self.check_no_conflict(mapping)
            return list(dict.items(mapping))
        keys = self.read_elements(mapping)
        if is_a(mapping, dict) and id(mapping) not in self._keys_before:
            values = Values(mapping).get()
            is_bulk = len(keys) > _MANY_ENTRIES and ATOMS.issuperset(map(type, values))
            if is_bulk or self.source_of(mapping) is None:
                self.note(Values(mapping), values)
                return list(dict.items(mapping))
        return [(key, self.read(Item(mapping, key))) for key in keys]

    def check_no_conflict(self, mapping: Any) -> None:
        if self.clock and is_a(mapping, dict):
            for value in filter(is_conflict, dict.values(mapping)):
                self.refuse(value.reason)

    def write_to(self, key: Key) -> Write | None:
        for log in self.logs:
            if key in log.writes:
                return log.writes[key]
        return None

    def write(self, slot: Slot, value: Any, location: Location | None = None) -> None:
        with self.writing(slot):
            slot.set(value)
        if location is not None and slot.key in self.logs[-1].writes:
            self.logs[-1].writes[slot.key].location = location

    @contextlib.contextmanager
    def writing(self, slot: Slot) -> Iterator[None]:
        """Log a slot that a `with` block writes, if the block succeeds."""
        if self.twins:
            self.lose_twins(slot.owner)
        if not self.is_older(slot.owner):
            yield
            return
        if type(slot) is Item and is_a(slot.owner, list):
            whole = Contents(slot.owner)
            if len(self.logs) > 1 or self.write_to(whole.key):
                self.read_elements(slot.owner)
                slot = whole  # Or two slots would overlap.
        before = None if slot.key in self.logs[-1].writes else slot.get()
        self.keep_keys(slot)
        yield
        self.log(slot, before)

    def keep_keys(self, slot: Slot) -> None:
        """Before a container's first write, note the keys that a later guard must expect."""
        if type(slot) is Item or type(slot) is Attribute:
            home = slot.owner if type(slot) is Item else instance_dict(slot.owner)
            if id(home) not in self._keys_before and id(slot.owner) in self.sources:
                keys = range(len(home)) if is_a(home, SEQUENCES) else Elements(home).get()
                self._keys_before[id(home)] = keys

    def log(self, slot: Slot, before: Any) -> None:
        """A slot of an older object has been written."""
        key = slot.key
        log = self.logs[0 if self.is_final else -1]
        if self.is_final and self.source_of(slot.owner) is None:
            return
        if (write := log.writes.get(key)) is None:
            log.writes[key] = Write(slot, before, user_location(), is_final=self.is_final)
        elif key != self.tallying:
            write.is_tally = False
            write.is_final &= self.is_final

    def begin_tally(self, slot: Slot) -> bool:
        """Log an update that is about to happen as a tally, unless some trace reads the slot."""
        key = slot.key
        write = self.write_to(key)
        if write is not None and not write.is_tally:
            return False
        if id(slot.owner) in self._keys_before and type(slot) is Contents:
            return False
        if self.source_of(slot.owner) is None or self._is_state(key):
            return False
        if write is None:
            self.keep_keys(slot)
            write = Write(slot, slot.get(), user_location(), is_tally=True, home=self.logs[-1])
            self.logs[0].writes[key] = write
        elif write.home is not self.logs[-1]:
            write.home = None
        for log in self.logs[1:]:
            write.is_conditional = True
            if is_a(slot.owner, list):
                log.tallied.setdefault(id(slot.owner), (slot.owner, len(slot.owner)))
        return True

    def inherit(self, write: Write) -> None:
        """A function that the trace calls has made a write that happens only while tracing."""
        if self.source_of(write.slot.owner) is not None:
            write = self.logs[0].writes.setdefault(write.slot.key, write)
            write.is_conditional |= len(self.logs) > 1
            write.home = None

    def _is_state(self, key: Key) -> bool:
        if key in self._read_keys or key in (self.known_state or ()):
            return True
        return bool(tallies.readers.at(key)) if self.parent is None else self.parent._is_state(key)

    def defer(self, text: str, error: BaseException) -> None:
        """The graph has a check with this text, whose failure stands for this error."""
        for notify in reversed(self.attempts):
            notify(error)
        self.deferred[text] = error

    def open_log(self) -> Log:
        self.settle_uuids()
        self.clock += 1
        self.logs.append(Log(self.clock, self.variables_built))
        return self.logs[-1]

    def close_log(self) -> Log:
        """End a branch or an iteration, and undo its writes."""
        self.logs[-1].undo()
        return self.logs.pop()

    def problem(self) -> Exception | None:
        """What the innermost branch or loop has done that cannot be done on a condition."""
        self.settle_uuids()
        return self.logs[-1].problem

    def draw_uuid(self, text: str) -> None:
        if not self.is_final:
            self._uuids[text] = user_location()

    def use_as_label(self, label: str) -> None:
        """A UUID that only makes a function's label unique need not be drawn for each call."""
        self._uuids = {text: at for text, at in self._uuids.items() if text not in label}

    def settle_uuids(self) -> None:
        """Those that have not become labels by now are random numbers like any others."""
        while self._uuids:
            self.advance(None, SYSTEM_ENTROPY, self._uuids.popitem()[1])

    def advance(self, value: Any, what: str, location: Location | None = None) -> None:
        """An iterator or random generator is about to move on, which nothing can repeat or undo."""
        self.check_not_lost(value)
        if self.is_final or not (value is None or self.is_older(value)):
            return
        location = location or user_location()
        if len(self.logs) > 1:
            self.logs[-1].problem = OperatorNotAllowedInGraphError(
                f"This uses {what} under a tensor condition, where it would run once, while "
                "tracing. Use it before the `if` or loop, or loop over a tensor and use fg.random."
                f"\n  at {location}"
            )
        self.advanced.append((value, what))
        self.make_volatile(f"{what} is used at {location}")

    def make_volatile(self, reason: str) -> None:
        if self.is_speculative:
            raise Speculation
        self.volatility = self.volatility or reason


class _Thread(Protocol):
    recorder: Recorder | None


# The thread's state, with the one field that is of a type from this layer.
current: _Thread = thread
