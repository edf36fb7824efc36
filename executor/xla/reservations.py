"""Room for lists whose length is known only at run time, which XLA needs fixed.

Compiled code reserves a number of rows that is a guess, and reports how many it needed. A wrong
guess fails like a check, except that all writes are undone, so that the call can be made again.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...graph.dtypes import variant
from ...graph.ir import Graph, Node
from ...ops.core.namespace import Array, Namespace, NeedsHost
from ...ops.lists.compiled_value import USUAL_ROW_BYTES, StackedList, least_room


class WrongGuess(NeedsHost):
    """Raised by a run that changed nothing. `needed` has the rows that each site asked for."""

    def __init__(self, reason: str, node: Node, needed: Mapping[Hashable, int]) -> None:
        super().__init__(reason, node)
        self.needed = needed


class Reservation(NamedTuple):
    slot: int
    rows: int
    row_bytes: int


def count_lists(graph: Graph) -> int:
    return sum(x.type.dtype is variant for node in graph.all_nodes() for x in node.outputs)


class Reservations:
    """The guesses of one compilation. A site is a node and the position of a list that it gives.

    Without `expected` there can be no second attempt, and so no guess.
    """

    def __init__(
        self,
        xp: Namespace,
        fail_unless: Callable[[Array, str], None],
        expected: Mapping[Hashable, int] | None = None,
        usage: Any = None,
    ) -> None:
        self._xp = xp
        self._fail_unless = fail_unless
        self._expected = expected
        # A variable with the greatest length so far in each reservation's slot.
        self.usage = usage
        self.made: dict[Hashable, Reservation] = {}
        self.is_in_loop = False
        # By id, tracers that are the lengths of lists, each with the most that it can be.
        self._bounds: dict[int, tuple[Array, int]] = {}

    @property
    def can_guess(self) -> bool:
        return self._expected is not None

    @contextlib.contextmanager
    def in_loop(self) -> Iterator[None]:
        outer, self.is_in_loop = self.is_in_loop, True
        try:
            yield
        finally:
            self.is_in_loop = outer

    def reserve(self, row_bytes: int | None, site: Hashable = None) -> tuple[Hashable, int]:
        """The site, which by default is the current node's list, and its number of rows."""
        site = site or (self._xp.node, 0)
        if self._expected is None or (site not in self.made and len(self.made) == self._slots):
            raise NeedsHost("the length of a list depends on a computed value")
        if site not in self.made:
            rows = max(least_room(row_bytes, self.is_in_loop), self._expected.get(site, 0))
            self.made[site] = Reservation(len(self.made), rows, row_bytes or USUAL_ROW_BYTES)
        return site, self.made[site].rows

    @property
    def _slots(self) -> int:
        return 0 if self.usage is None else len(self.usage.value)

    def require(self, lists: Sequence[StackedList], is_final: bool) -> None:
        """Check that these lists fit. One that may go on growing asks for more than it needs."""
        xp, fits = self._xp, np.True_
        for x in lists:
            length = xp.asarray(x.length, np.int64)
            needed = length if is_final else xp.where(length > x.room, 2 * length, length)
            is_own = np.arange(self._slots) == self.made[x.site].slot
            self.usage.value = xp.maximum(self.usage.value, xp.where(is_own, needed, 0))
            fits &= length <= x.room
        self.assume(fits, "a list outgrows its room")

    def assume(self, ok: Array | bool, otherwise: str) -> None:
        """Go on as if this holds. Where it does not, the host must do the work."""
        is_known = isinstance(ok, bool) or self._xp.is_known(ok)
        if is_known and np.all(ok):
            return
        if is_known or not self.can_guess:
            raise NeedsHost(otherwise)
        self._fail_unless(self._xp.all(ok), otherwise)

    def bounded(self, length: Array, most: int) -> Array:
        """Note that a length is at most this, so another list of that length needs no guess."""
        length = self._xp.lax.convert_element_type(length, np.int32)
        self._bounds[id(length)] = length, most
        return length

    def bound_on(self, length: Array) -> int | None:
        return self._bounds.get(id(length), (None, None))[1]
