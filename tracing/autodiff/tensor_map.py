"""A mapping from tensors that keeps none of them alive."""

from __future__ import annotations

import functools
import weakref
from typing import Any, Generic, TypeVar

from ...executor.core.tensor import Tensor
from ...graph.ir import Value
from ..core.symbolic import SymbolicTensor

Entry = TypeVar("Entry")


class TensorMap(Generic[Entry]):
    """Tensors count by identity. A symbolic one also finds that of its value in the graph."""

    def __init__(self) -> None:
        self._by_id: dict[int, tuple[weakref.ref[Tensor], Entry]] = {}
        self._by_value: dict[Value, Entry] = {}

    def get(self, tensor: Tensor) -> Entry | None:
        if isinstance(tensor, SymbolicTensor) and tensor.value in self._by_value:
            return self._by_value[tensor.value]
        found = self._by_id.get(id(tensor))
        return None if found is None else found[1]

    def __setitem__(self, tensor: Tensor, entry: Entry) -> None:
        forget = functools.partial(_forget, weakref.ref(self), id(tensor))
        self._by_id[id(tensor)] = weakref.ref(tensor, forget), entry
        if isinstance(tensor, SymbolicTensor):
            self._by_value[tensor.value] = entry

    def living(self) -> list[Tensor]:
        """Its tensors that something else still refers to."""
        return [x for ref, _ in list(self._by_id.values()) if (x := ref()) is not None]


def _forget(owner: weakref.ref[TensorMap[Any]], key: int, _: object) -> None:
    if (tensors := owner()) is not None:
        tensors._by_id.pop(key, None)
