"""Cuts values into rows for a loop, and stacks the rows that it gives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...executor.composite.tensor_spec import TensorSpec, type_spec_from_value
from ...executor.composite.type_spec import BatchableTypeSpec
from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...tracing.autograph.cond_while import while_loop
from ...tracing.core.tensor_array import TensorArray
from ...tracing.signature import nest

Function = Callable[..., Any]

_UNEQUAL = "The tensors in elems differ in length"


class _Elements:
    """A structure of tensors that share their first axis."""

    def __init__(self, elems: Any) -> None:
        elems = nest.map_structure(as_value, elems, expand=False)
        values = nest.flatten(elems, expand=False)
        if not values or any(isinstance(x, Tensor) and x.shape.rank == 0 for x in values):
            raise ValueError("elems must hold at least one tensor, and no scalars.")
        specs = [_batchable(type_spec_from_value(x)) for x in values]
        # The structure of one row, with its specs for leaves.
        self.form = nest.fill(elems, (spec._unbatch() for spec in specs), expand=False)
        pairs = zip(specs, values, strict=True)
        self._tensors = tensors = [
            x for spec, value in pairs for x in spec._to_batched_tensor_list(value)
        ]
        self.count = self._count(tensors)

    def _count(self, tensors: Sequence[Tensor]) -> Tensor:
        known = {x.shape[0] for x in tensors} - {None}
        if len(known) > 1:
            raise ValueError(f"{_UNEQUAL}: {sorted(map(str, known))}.")
        lengths = list(map(_length, tensors))
        count = convert_to_tensor(known.pop()) if known else lengths[0]
        for x, length in zip(tensors, lengths, strict=True):
            if x.shape[0] is None and length is not count:
                emit.Assert(length == count, [_UNEQUAL, count, length])
        return count


class Rows(_Elements):
    """Rows for a loop, read from lists: the gradient of a slice would be as large as the whole."""

    def __init__(self, elems: Any) -> None:
        super().__init__(elems)
        self._lists = [TensorArray(x.dtype, self.count).unstack(x) for x in self._tensors]

    def at(self, index: Any) -> Any:
        return decoded(self.form, [rows.read(index) for rows in self._lists])

    def sweep(self, step: Function, state: Any, skip: int, reverse: bool, **options: Any) -> Any:
        """The state after `step(state, index)` for each row but the first `skip`."""
        last = self.count - 1

        def body(done: Tensor, state: Any) -> Any:
            return done + 1, step(state, last - done if reverse else done)

        start = (convert_to_tensor(skip), state)
        return while_loop(lambda done, _: done < self.count, body, start, **options)[1]

    def start(self, initializer: Any, reverse: bool) -> tuple[Any, int]:
        """The first accumulator, and how many rows that used up."""
        if initializer is None:
            return self.at(self.count - 1 if reverse else 0), 1
        return nest.map_structure(as_value, initializer, expand=False), 0


class BroadcastRows(_Elements):
    """Rows in which a tensor of length one stands for as many copies as the others need."""

    def __init__(self, elems: Any) -> None:
        super().__init__(elems)
        has_one = self.count.type.scalar() == 1
        self._shared = [None if has_one or x.shape[0] != 1 else x[0] for x in self._tensors]
        longer = [x for x, row in zip(self._tensors, self._shared, strict=True) if row is None]
        # Those that differ by row, each with `count` rows.
        self.varying = longer if len(longer) == 1 else list(map(self._stretched, longer))

    def _stretched(self, x: Tensor) -> Tensor:
        if x.shape[0] is not None:
            return x
        if x.dtype is dtypes.variant:
            return emit.GatherV2(x, emit.Minimum(emit.Range(0, self.count, 1), _length(x) - 1), 0)
        return emit.BroadcastTo(x, emit.ConcatV2([[self.count], emit.Shape(x)[1:]], 0))

    def _count(self, tensors: Sequence[Tensor]) -> Tensor:
        longer = [x for x in tensors if x.shape[0] != 1] or tensors
        if len(longer) == 1 or all(x.shape[0] is not None for x in longer):
            return super()._count(longer)
        lengths = emit.Pack([_length(x) for x in longer])
        count = emit.Max(lengths, 0) * emit.Sign(emit.Min(lengths, 0))
        emit.Assert(emit.All((lengths == count) | (lengths == 1), 0), [_UNEQUAL, lengths])
        return count

    def row(self, varying: Sequence[Tensor]) -> Any:
        """One row, given that of each tensor in `varying`."""
        rest = iter(varying)
        return decoded(self.form, [next(rest) if x is None else x for x in self._shared])


def _length(x: Tensor) -> Tensor:
    return emit.Shape(x)[0]


def as_value(leaf: Any) -> Any:
    """A composite stays one, unless it stands for a dense tensor."""
    is_composite = isinstance(leaf, Composite) and not isinstance(leaf, Operand)
    return leaf if is_composite else convert_to_tensor(leaf)


def encoded(row: Any) -> tuple[Any, list[Tensor]]:
    """A row's structure of specs, without their sizes, and the tensors of its encodings."""
    values = [x if x is None else as_value(x) for x in nest.flatten(row, expand=False)]
    specs = [_batchable(type_spec_from_value(x)) for x in values]
    tensors = [
        x for spec, value in zip(specs, values, strict=True) for x in spec._to_tensor_list(value)
    ]
    return nest.fill(row, (spec._without_sizes() for spec in specs), expand=False), tensors


def stacked(form: Any, tensors: Sequence[Tensor], count: Tensor) -> Any:
    """The values whose rows have these specs, from their stacked encodings."""
    size = count.type.scalar()
    return decoded(nest.map_structure(lambda spec: spec._batch(size), form, expand=False), tensors)


def _batchable(spec: Any) -> Any:
    if not isinstance(spec, BatchableTypeSpec):
        raise TypeError(f"Values of {spec!r} have no rows, and cannot be stacked.")
    return spec


def decoded(form: Any, tensors: Sequence[Tensor]) -> Any:
    """The values for a structure of specs, from all of their encodings."""
    rest = iter(tensors)

    def decode(spec: Any) -> Any:
        return spec._from_compatible_tensor_list([next(rest) for _ in spec._flat_tensor_specs])

    return nest.map_structure(decode, form, expand=False)


class Columns:
    """Collects rows of one structure of specs, in a list for each tensor of their encodings."""

    def __init__(self, form: Any, count: Tensor, infer_shape: bool) -> None:
        self._form, self._count = form, count
        self._specs = list(map(_batchable, nest.flatten(form, expand=False)))
        self.empty = [
            TensorArray(x.dtype, count, infer_shape=infer_shape, element_shape=x.shape)
            for spec in self._specs
            for x in spec._flat_tensor_specs
        ]

    def written(self, arrays: Sequence[TensorArray], index: Any, row: Any) -> list[TensorArray]:
        nest.assert_same_structure(self._form, row, check_types=False, expand=False)
        tensors = []
        for spec, value in zip(self._specs, nest.flatten(row, expand=False), strict=True):
            _check_fits(spec, value)
            tensors += spec._to_tensor_list(value)
        return [array.write(index, x) for array, x in zip(arrays, tensors, strict=True)]

    def stacked(self, arrays: Sequence[TensorArray]) -> Any:
        return stacked(self._form, [array.stack() for array in arrays], self._count)


def _check_fits(spec: Any, value: Any) -> None:
    is_dense = isinstance(spec, TensorSpec) and not nest.is_composite(value)
    if not (is_dense or isinstance(value, Operand) or spec.is_compatible_with(value)):
        raise ValueError(
            f"fn returned a {type_spec_from_value(value)!r}, where a {spec!r} was expected. "
            "State what it returns with fn_output_signature."
        )
