"""Runs compiled code whose lists have room for a guess at their lengths, and mends the guess."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from ...ops.lists.compiled_value import round_up
from ..core.cancellation import stop_if_cancelled
from ..core.variable_storage import Cell
from .executable import Executable
from .reservations import WrongGuess

Expected = Mapping[Hashable, int]
Compile = Callable[[Sequence[Any], Sequence[Cell], Expected], Executable]

# Room is given up once so many calls in a row have left three quarters of it, and so much, unused.
PATIENCE = 3
_WASTED_BYTES = 1 << 20
_MAX_EXECUTABLES = 32


class ResizingExecutable(Executable):
    """One executable for each guess. Guesses are powers of two, so there are few.

    It is an Executable so as to be run under the cells' locks. `run` raises NeedsHost, having
    changed nothing, if more room would not help.
    """

    may_spin = True

    def __init__(self, first: Executable, compile_: Compile) -> None:
        self._compile = compile_
        self._executables: dict[frozenset[Any], Executable] = {frozenset(): first}
        self._first = first.reserved
        self._expected: Expected = {}
        self._oversized: list[Expected] = []

    def run(self, arguments: Sequence[Any], cells: Sequence[Cell] = ()) -> list[Any]:
        expected = self._expected
        while True:
            executable = self._executable_for(expected, arguments, cells)
            try:
                results = executable.run(arguments, cells)
            except WrongGuess as wrong:
                reserved = executable.reserved
                more = {x: round_up(n) for x, n in wrong.needed.items() if n > reserved[x].rows}
                if not more:
                    raise
                expected = {**expected, **more}
                stop_if_cancelled()
            else:
                needed = results.pop() if executable.has_guesses else {}
                self._expected = self._trimmed(expected, needed, executable)
                return results

    def _executable_for(
        self, expected: Expected, arguments: Sequence[Any], cells: Sequence[Cell]
    ) -> Executable:
        key = frozenset(expected.items())
        if (executable := self._executables.get(key)) is None:
            executable = self._compile(arguments, cells, expected)
            recent = list(self._executables.items())[1 - _MAX_EXECUTABLES :]
            self._executables = dict([*recent, (key, executable)])
        return executable

    def _trimmed(self, expected: Expected, needed: Expected, executable: Executable) -> Expected:
        """The guess for the next call."""
        wasted = 0
        for site, rows in expected.items():
            if site in needed and 4 * needed[site] <= rows:
                wasted += (rows - needed[site]) * executable.reserved[site].row_bytes
        self._oversized = recent = [*self._oversized, needed] if wasted > _WASTED_BYTES else []
        if len(recent) < PATIENCE:
            return expected
        self._oversized = []
        most = {site: round_up(max(x.get(site, 0) for x in recent)) for site in expected}
        first = self._first
        return {x: rows for x, rows in most.items() if rows > (first[x].rows if x in first else 0)}
