"""Operations on the sets along the last axis of a tensor."""

from funcgraph.library.sparse.sets import difference, intersection, size, union

__all__ = ["difference", "intersection", "size", "union"]
