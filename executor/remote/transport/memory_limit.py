"""Keeps a worker's tensors within its limit."""

from __future__ import annotations

import collections
import itertools
import os
import sys
import threading
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ....graph.errors import ResourceExhaustedError
from ....graph.ir import Graph
from ....graph.types import TensorType
from ....ops.lists.value import TensorList
from ....ops.lists.variants import EncodedRagged, VariantArray
from ....ops.state.tables import Table
from ...core.variable_storage import Cell

DEFAULT_SHARE_OF_MEMORY = 0.75


def default_limit() -> int:
    """A share of the machine's memory, or of the container's if that is less."""
    available = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    container = Path("/sys/fs/cgroup/memory.max")
    if container.is_file() and (stated := container.read_text().strip()).isdigit():
        available = min(available, int(stated))
    return int(available * DEFAULT_SHARE_OF_MEMORY)


class Charge:
    """Bytes that count against the limit until this object dies."""

    __slots__ = ("_refunds", "size")

    def __init__(self, size: int, refunds: collections.deque[int]) -> None:
        self.size = size
        self._refunds = refunds

    def __del__(self) -> None:
        self._refunds.append(self.size)  # The collector may run this anywhere, so it takes no lock.


class Ledger:
    """The bytes in the tensors and variables that all of a worker's clients hold."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._used = 0
        self._refunds: collections.deque[int] = collections.deque()
        self._of_cell: weakref.WeakKeyDictionary[Cell, Charge] = weakref.WeakKeyDictionary()
        self._lock = threading.RLock()

    @property
    def used(self) -> int:
        with self._lock:
            while self._refunds:
                self._used -= self._refunds.popleft()
            return self._used

    def check_room(self, size: int) -> None:
        if size and (used := self.used) + size > self._limit:
            raise ResourceExhaustedError(
                f"The worker holds {used:,} bytes of tensors, and {size:,} more would pass its "
                f"limit of {self._limit:,}. Drop some tensors, or raise --memory-limit."
            )

    def charge(self, size: int) -> Charge:
        with self._lock:
            self.check_room(size)
            self._used += size
        return Charge(size, self._refunds)

    def recharge(self, cell: Cell) -> None:
        """Count a variable at its present size. Its value was within the limit as a tensor."""
        size, charge = size_of(cell.held), self._of_cell.get(cell)
        if charge is None or charge.size != size:
            with self._lock:
                self._used += size
                self._of_cell[cell] = Charge(size, self._refunds)


def size_of(value: Any) -> int:
    if isinstance(value, TensorList):
        # The versions of a list that another list holds share their elements.
        sizes = list(map(size_of, value.elements()))
        are_lists = isinstance(value.get(0), TensorList)
        return max(sizes) if are_lists else sum(sizes)
    if isinstance(value, VariantArray):
        return sum(map(size_of, value))
    if isinstance(value, EncodedRagged):
        return sum(map(size_of, (value.values, *value.splits)))
    if isinstance(value, Table):
        return sum(map(sys.getsizeof, itertools.chain(*(value.entries or {}).items())))
    if isinstance(value, bytes):
        return len(value)
    size: int = getattr(value, "nbytes", 0)
    return size + sum(map(size_of, value.flat)) if size and value.dtype.hasobject else size


def foreseen_size(types: Iterable[TensorType]) -> int:
    return sum((type_.shape.num_elements() or 0) * type_.dtype.size for type_ in types)


def largest_tensor(graph: Graph) -> int:
    """The size of the largest value of known shape that the function computes."""
    values = (value for node in graph.all_nodes() for value in node.outputs)
    return max((foreseen_size([value.type]) for value in values), default=0)
