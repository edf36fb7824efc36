"""Views of the objects that a checkpoint would record, and of those that one has recorded."""

from __future__ import annotations

import enum
import weakref
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ...graph.util.files import AnyPath
from ...tracing.core.call_cache import CachingCallable
from . import objects
from .formats import open_checkpoint
from .waiting import can_be_restored

Vertex = TypeVar("Vertex")


class SaveType(enum.Enum):
    CHECKPOINT = "checkpoint"
    SAVEDMODEL = "savedmodel"


def breadth_first(
    root: Vertex, children: Callable[[Vertex], Iterable[Vertex]], key: Callable[[Vertex], int]
) -> list[Vertex]:
    found, seen = [root], {key(root)}
    for parent in found:
        for child in children(parent):
            if key(child) not in seen:
                seen.add(key(child))
                found.append(child)
    return found


class TrackableView:
    """The modules, variables and containers that an object's attributes lead to."""

    def __init__(self, root: Any) -> None:
        self._root = root

    @property
    def root(self) -> Any:
        """The object that the view starts from."""
        return self._root() if isinstance(self._root, weakref.ref) else self._root

    @classmethod
    def children(
        cls, obj: Any, save_type: Any = SaveType.CHECKPOINT, **kwargs: Any
    ) -> dict[str, Any]:
        """Those that an object holds itself, by name. For a SavedModel, its functions too."""
        if unknown := kwargs.keys() - {"cache"}:  # TensorFlow's cache changes no result.
            raise TypeError(f"children() does not take {', '.join(sorted(unknown))}.")
        if SaveType(getattr(save_type, "value", save_type)) is SaveType.CHECKPOINT:
            return objects.children_of(obj)
        return objects.children_of(obj, (*objects.STATEFUL, CachingCallable), "savedmodel")

    def descendants(self) -> list[Any]:
        """The root and all that it leads to, breadth first."""
        return breadth_first(self.root, lambda obj: self.children(obj).values(), id)


class CheckpointView:
    """The objects that a checkpoint has recorded. Each has an id, and the root's is 0."""

    def __init__(self, save_path: AnyPath) -> None:
        reader = open_checkpoint(save_path)
        if (graph := reader.object_graph()) is None:
            raise ValueError(f"{reader.prefix} records no objects: it is from TensorFlow 1.")
        self._nodes = graph.nodes

    def children(self, node_id: int) -> dict[str, int]:
        """The ids of those that one holds itself, by name."""
        edges = self._nodes[node_id].children
        return {x.local_name: x.node_id for x in edges if x.local_name != objects.OPTIONAL}

    def descendants(self) -> list[int]:
        """All ids, breadth first."""
        return breadth_first(0, lambda node_id: self.children(node_id).values(), int)

    def match(self, obj: Any) -> dict[int, Any]:
        """By id, the objects that the same names lead to from `obj` as from the root."""
        if not can_be_restored(obj):
            raise ValueError(f"Only a module, checkpoint or variable can match, not {obj!r:.60}.")

        def shared(pair: tuple[int, Any]) -> list[tuple[int, Any]]:
            stored, held = self.children(pair[0]), TrackableView.children(pair[1])
            return [(stored[name], held[name]) for name in stored if name in held]

        return dict(breadth_first((0, obj), shared, lambda pair: pair[0]))

    def diff(self, obj: Any) -> tuple[dict[int, Any], list[int], list[Any]]:
        """The `match`, the ids that it leaves out, and the descendants of `obj` that it does."""
        matched = self.match(obj)
        taken = set(map(id, matched.values()))
        return (
            matched,
            [node_id for node_id in self.descendants() if node_id not in matched],
            [x for x in TrackableView(obj).descendants() if id(x) not in taken],
        )
