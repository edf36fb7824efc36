"""The dataset stages in which peers consult each other."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...executor.core import thread_state
from ...executor.core.op_functions import emit
from ...graph.device_names import ANYWHERE
from ...graph.errors import InvalidArgumentError
from ..data.stages.base import UNKNOWN, Element, OneForOne, Transform
from ..data.stages.encoding import decode, encode
from .sharding import emptied

_BATCHES_DIFFER = (
    "The peers' datasets give different batches, so all now take their rows from the chief's. To "
    "spare that traffic, seed them alike. If each peer is meant to have examples of its own, set "
    "the dataset's auto_shard_policy to OFF."
)


def _eagerly(context: Any) -> contextlib.AbstractContextManager[None]:
    return thread_state.changed(context=context, interceptors=(), device=ANYWHERE, runs_inline=True)


def _summaries(data: bytes) -> Any:
    """The size and a digest of each peer's data. An encoded batch always has the same CRC."""
    digest = int.from_bytes(hashlib.sha256(data).digest()[:8], signed=True)
    return emit.AllGather(np.array([[len(data), digest]], np.int64)).numpy()


def require_same_files(context: Any, paths: Sequence[bytes]) -> None:
    """Each peer takes the files at some positions. Their folders may differ between machines."""
    with _eagerly(context):
        summaries = _summaries(b"/".join(map(os.path.basename, paths)))
    if (summaries != summaries[0]).any():
        raise InvalidArgumentError(
            "The peers list different files, or list them in different orders, so some would be "
            "read twice and others never. Sort the list, and shuffle it with Dataset.shuffle. If "
            "each peer is meant to have files of its own, set auto_shard_policy to OFF."
        )


@dataclass(eq=False, repr=False)
class UntilAllEnd(Transform):
    """Asks the peers for each step whether any has input left. Meanwhile this one has none."""

    empty: Element
    context: Any

    def cardinality(self) -> int:
        return UNKNOWN

    def start(self) -> None:
        super().start()
        self._empty = self.empty

    def next(self) -> Element | None:
        element = self.source.next()
        with _eagerly(self.context):
            is_over = not emit.AllReduce(int(element is not None), reduction="max").numpy()
        if element is None:
            return None if is_over else self._empty
        self._empty = emptied(element, self.empty)
        return element


@dataclass(eq=False, repr=False)
class SameOnAllPeers(OneForOne):
    """Peers that each take some rows of a batch need the same batch, or examples would be lost.

    They compare a digest of each. Where those differ, the chief sends its own.
    """

    context: Any

    def start(self) -> None:
        super().start()
        self.has_warned = False

    def next(self) -> Element | None:
        batch = self.source.next()
        data = encode(batch)
        with _eagerly(self.context):
            summaries = _summaries(data)
            if (summaries == summaries[0]).all():
                return batch
            if not self.has_warned:
                logging.getLogger("funcgraph").warning(_BATCHES_DIFFER)
                self.has_warned = True
            # Each size is compiled, so there are few.
            size = int(summaries[0, 0])
            padded = data[:size].ljust(1 << size.bit_length())
            received = emit.Broadcast(np.frombuffer(padded, np.uint8)).numpy()
        return decode(received[:size].tobytes())  # type: ignore[no-any-return]
