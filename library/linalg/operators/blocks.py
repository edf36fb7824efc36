"""Operators whose blocks are operators."""

from __future__ import annotations

import abc
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from ....executor.core.context import convert_to_tensor
from ....executor.core.op_functions import emit
from ....executor.core.tensor import Tensor
from ...array.creation import zeros
from ...core.casts import cast
from .base import LinearOperator
from .batches import (
    joined,
    size,
)
from .products import Compound
from .shaped import require_fit
from .structured import (
    Measure,
    operators_of,
)


class _Blocks(Compound):
    """Its `_factors` lie on the diagonal. A list with a piece for each gives such a list."""

    @abc.abstractmethod
    def _off_diagonal(self) -> dict[tuple[int, int], Any]:
        """The other blocks that are not zero, by row and column. All are below the diagonal."""

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        rows, columns = (sum(size(x, axis) for x in self._factors) for axis in (-2, -1))
        return rows, columns

    def _operand(self, x: Any, axis: int, own_axis: int, rank: int) -> Any:
        if isinstance(x, list | tuple) and len(x) == len(self._factors):
            pairs = list(zip(self._factors, map(convert_to_tensor, x), strict=True))
            # Otherwise it is one tensor, written as a list.
            if all(_could_fit(block.shape[own_axis], piece, axis, rank) for block, piece in pairs):
                return [LinearOperator._operand(*pair, axis, own_axis, rank) for pair in pairs]
        return super()._operand(x, axis, own_axis, rank)

    def _pieces(self, x: Any, axis: int) -> list[Tensor]:
        if isinstance(x, list):
            return x
        sizes = [size(block, axis) for block in self._factors]
        return list(emit.several.SplitV(x, convert_to_tensor(sizes), -2, num_split=len(sizes)))

    def _others_in_row(self, row: int, pieces: Any, adjoint: bool) -> Iterator[Tensor]:
        """The products of the pieces and the blocks off the diagonal, in one row."""
        for place, block in self._off_diagonal().items():
            if place[adjoint] == row:
                yield block.matmul(pieces[place[not adjoint]], adjoint=adjoint)

    def _apply(self, x: Any, adjoint: bool) -> Any:
        pieces = self._pieces(x, -2 if adjoint else -1)
        products = [
            sum(
                self._others_in_row(row, pieces, adjoint),
                block.matmul(pieces[row], adjoint=adjoint),
            )
            for row, block in enumerate(self._factors)
        ]
        return products if isinstance(x, list) else joined(products, -2, rank=2)

    def _apply_inverse(self, x: Any, adjoint: bool) -> Any:
        solved = list(self._pieces(x, -1 if adjoint else -2))
        rows = list(enumerate(self._factors))
        for row, block in reversed(rows) if adjoint else rows:
            rest = functools.reduce(
                emit.Sub, self._others_in_row(row, solved, adjoint), solved[row]
            )
            solved[row] = block.solve(rest, adjoint=adjoint)
        return solved if isinstance(x, list) else joined(solved, -2, rank=2)

    def _to_dense(self) -> Tensor:
        factors = list(enumerate(self._factors))
        blocks = self._off_diagonal() | {(i, i): x for i, x in factors}
        heights, widths = ([size(x, axis) for _, x in factors] for axis in (-2, -1))

        def dense(row: int, column: int) -> Any:
            if (row, column) in blocks:
                return blocks[row, column].to_dense()
            return zeros([heights[row], widths[column]], self.dtype)

        rows = [joined([dense(i, j) for j, _ in factors], -1, rank=2) for i, _ in factors]
        return joined(rows, -2, rank=2)

    def _end_to_end(self, vectors: Iterable[Tensor]) -> Tensor:
        whole = joined([cast(x, self.dtype) for x in vectors], -1, rank=1)
        return self._filled(whole, size(self, -1))

    def _diag_part(self) -> Tensor:
        if not self._all("is_square"):
            return super()._diag_part()
        return self._end_to_end(x.diag_part() for x in self._factors)

    def _eigvals(self) -> Tensor:
        if not self._all("is_self_adjoint"):
            return super()._eigvals()
        return self._end_to_end(x.eigvals() for x in self._factors)


def _could_fit(wanted: int | None, piece: Tensor, axis: int, rank: int) -> bool:
    if piece.shape.rank is not None and piece.shape.rank < rank:
        return False
    return wanted is None or piece.shape[axis] in (None, wanted)


class LinearOperatorBlockDiag(_Blocks):
    """These operators along the diagonal. Its methods also take a list with a piece for each."""

    def __init__(
        self,
        operators: Iterable[Any],
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = True,
        name: str | None = None,
    ) -> None:
        self._operators = blocks = operators_of(operators)
        name = name or "_ds_".join(x.name for x in blocks)
        super().__init__(
            blocks[0].dtype,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )
        self._inherit("is_non_singular", "is_self_adjoint", "is_positive_definite")

    def _off_diagonal(self) -> dict[tuple[int, int], Any]:
        return {}

    def _assert_self_adjoint(self) -> None:
        for block in self._operators:
            block.assert_self_adjoint()

    def _assert_positive_definite(self) -> None:
        for block in self._operators:
            block.assert_positive_definite()


class LinearOperatorBlockLowerTriangular(_Blocks):
    """Rows of operators, each up to the diagonal. Its methods also take a piece for each row."""

    def __init__(
        self,
        operators: Iterable[Any],
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorBlockLowerTriangular",
    ) -> None:
        self._operators = rows = [list(row) for row in operators]
        dtype = operators_of(itertools.chain(*rows))[0].dtype
        if (lengths := list(map(len, rows))) != list(range(1, len(rows) + 1)):
            raise ValueError(f"The rows must have 1, 2, 3, ... operators, but have {lengths}.")
        diagonal = self._factors
        for (row, column), block in self._off_diagonal().items():
            require_fit(block, -2, diagonal[row].shape, -2)
            require_fit(block, -1, diagonal[column].shape, -1)
        if any(x.is_non_singular is False for x in diagonal):
            if is_non_singular:
                raise ValueError("is_non_singular=True contradicts a block on the diagonal.")
            is_non_singular = False
        super().__init__(
            dtype, None, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )
        self._inherit("is_non_singular", "is_square")

    @property
    def _factors(self) -> list[Any]:
        return [row[-1] for row in self._operators]

    def _off_diagonal(self) -> dict[tuple[int, int], Any]:
        return {(i, j): row[j] for i, row in enumerate(self._operators) for j in range(i)}
