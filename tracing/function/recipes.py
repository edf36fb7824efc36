"""Ways to build anew, after each call, the values that a trace has stored in Python objects."""

from __future__ import annotations

import collections
import copy
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...executor.core.composite import Composite
from ...executor.core.tensor import Tensor
from ..autograph.chosen_variable import ChosenVariable
from ..core.symbolic import SymbolicTensor
from ..core.traced_list import list_of_rows
from ..guards.checks import Live
from ..guards.provenance import Source
from ..guards.recorder import Recorder, current
from ..guards.slots import Contents, instance_dict
from ..guards.values import ARRAYS, blank_like, is_a, is_atom, is_plain_object, rest_of
from ..signature import nest

_COLLECTIONS = (list, set, collections.deque)
_DICTS = (dict, collections.OrderedDict, collections.defaultdict, collections.Counter)


@dataclass
class Call:
    """What the values of one call are built from."""

    live: Live
    # The tensors that the function returns, and the further ones that its effects need.
    results: Sequence[Tensor]
    outputs: Sequence[Tensor]
    # For the call that made the trace: the trace's own objects, which need only their tensors.
    shells: Sequence[Any] | None
    built: dict[int, Any] = field(default_factory=dict)


Recipe = Callable[[Call], Any]
_Filler = Callable[[Call, Any], None]


class Recipes:
    """No recipe refers to an object that could own the trace. Guards find those for it."""

    def __init__(self, recorder: Recorder) -> None:
        # The tensors that the graph must also return, and the objects that guards must find.
        self.outputs: list[Tensor] = []
        self.wanted: dict[Source, int] = {}
        self.shells: list[Any] = []
        # How many times a tensor of the trace has been met.
        self.symbolic_count = 0
        self._recorder = recorder
        self._numbers: dict[int, int] = {}
        self._fillers: dict[int, _Filler] = {}
        self._symbolic: set[int] = set()

    def position(self, source: Source) -> int:
        """Where among what the guards give a source's object is."""
        return self.wanted.setdefault(source, len(self.wanted) + 1)

    def found(self, source: Source) -> Recipe:
        position = self.position(source)
        return lambda call: call.live[position]

    def of(self, value: Any) -> Recipe:
        recorder = self._recorder
        source = recorder.copies.get(id(value)) or recorder.sources.get(id(value))
        if is_a(value, Composite) and not value._is_mutable and (not source or source.is_loose):
            spec, parts = value._type_spec, list(map(self.of, nest.flatten(value)))
            return lambda call: nest.fill(spec, (part(call) for part in parts))
        if source:
            source.is_root, source.is_loose = source.is_root or source.is_loose, False
            return self.found(source)
        inner = value.index if is_a(value, ChosenVariable) else value
        if is_a(inner, SymbolicTensor) and not inner.trace.is_finalized:
            return self._output(value) if inner is value else self._chosen(value)
        if is_atom(value) or is_a(inner, Tensor):
            return lambda call: value
        if is_a(value, tuple | frozenset):
            parts, make = list(map(self.of, value)), getattr(type(value), "_make", type(value))
            return lambda call: make([part(call) for part in parts])
        if type(value) is types.MethodType:
            function, owner = self.of(value.__func__), self.of(value.__self__)
            return lambda call: types.MethodType(function(call), owner(call))
        if is_a(value, ARRAYS) or type(value) in (*_COLLECTIONS, *_DICTS) or is_plain_object(value):
            return self._mutable(value)
        # All calls share what cannot be copied. Once it is gone, the trace is too.
        return self.found(recorder.add_source(value, "what a call has stored", is_root=True))

    def contents(self, container: Any) -> Recipe:
        """For the value of a Contents slot."""
        if (rest := rest_of(container)) is not None and not rest.handle.trace.is_finalized:
            stacked = self._output(rest.as_tensor())
            return lambda call: list_of_rows(stacked(call))
        if is_a(container, ARRAYS):
            kept = copy.copy(container)
            return lambda call: kept
        parts = list(map(self.of, Contents(container).get()))
        return lambda call: [part(call) for part in parts]

    def _output(self, tensor: Tensor) -> Recipe:
        index = len(self.outputs)
        self.outputs.append(tensor)
        self.symbolic_count += 1
        return lambda call: call.outputs[index]

    def _chosen(self, value: ChosenVariable) -> Recipe:
        """Once the call has run, it is known which variable the name holds."""
        index, count = self._output(value.index), len(value.variables)
        parts = list(map(self.of, value.variables))
        if (otherwise := value.otherwise) is not None:
            parts.append(self.of(otherwise))

        def build(call: Call) -> Any:
            found, chosen = [part(call) for part in parts], index(call)
            if is_a(chosen, SymbolicTensor):
                return ChosenVariable(found[:count], chosen, found[-1] if found[count:] else None)
            return found[int(chosen)]

        return build

    def _mutable(self, value: Any) -> Recipe:
        """It is built once for each call however often it is met, also from within itself."""
        fillers, empty = self._fillers, _emptied(value)
        if (number := self._numbers.get(id(value))) is None:
            number, count = len(self.shells), self.symbolic_count
            self._numbers[id(value)] = number
            self.shells.append(value)
            fillers[number] = self._filler(value)
            if self.symbolic_count > count:
                self._symbolic.add(number)
        elif number in self._symbolic:
            self.symbolic_count += 1

        def build(call: Call) -> Any:
            if number not in call.built:
                shell = _emptied(empty) if call.shells is None else call.shells[number]
                call.built[number] = shell
                if current.recorder is not None:
                    current.recorder.made(shell)
                fillers[number](call, shell)
            return call.built[number]

        return build

    def _filler(self, value: Any) -> _Filler:
        if is_a(value, ARRAYS):
            return lambda call, shell: None
        if type(value) in _COLLECTIONS:
            contents = self.contents(value)
            return lambda call, shell: Contents(shell).set(contents(call))
        parts = [(self.of(key), self.of(x)) for key, x in _entries(value).items()]

        def fill(call: Call, shell: Any) -> None:
            for key, part in parts:
                _entries(shell)[key(call)] = part(call)

        return fill


def _entries(value: Any) -> Any:
    return value if type(value) in _DICTS else instance_dict(value)


def _emptied(value: Any) -> Any:
    """A copy with nothing in it, but for an array, which can hold no tensor."""
    if is_plain_object(value):
        return blank_like(value)
    twin = copy.copy(value)
    if not is_a(value, ARRAYS):
        twin.clear()
    return twin
