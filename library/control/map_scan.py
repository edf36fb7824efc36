"""Loops over the rows of tensors, and branches on several conditions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...executor.composite.tensor_spec import TensorSpec
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import as_dtype
from ...graph.errors import UnimplementedError
from ...tracing.autodiff.row_loop import tabulate
from ...tracing.autograph.cond_while import cond, while_loop
from ...tracing.autograph.runtime import converted
from ...tracing.core.tensor_array import TensorArray
from ...tracing.signature import nest

Function = Callable[..., Any]

_UNEQUAL = "The tensors in elems differ in length"


class _Rows:
    """A structure of tensors, cut along the first axis that they share.

    They are read from lists, since the gradient of a slice would be as large as the whole.
    """

    def __init__(self, elems: Any) -> None:
        self.structure = nest.map_structure(convert_to_tensor, elems)
        tensors = nest.flatten(self.structure)
        if not tensors or any(x.shape.rank == 0 for x in tensors):
            raise ValueError("elems must hold at least one tensor, and no scalars.")
        self.count = self._count(tensors)
        self._lists = [TensorArray(x.dtype, self.count).unstack(x) for x in tensors]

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

    def at(self, index: Any) -> Any:
        return nest.fill(self.structure, (rows.read(index) for rows in self._lists))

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
        return nest.map_structure(convert_to_tensor, initializer), 0


class _Broadcast(_Rows):
    """Rows in which a tensor of length one stands for as many copies as the others need."""

    def __init__(self, elems: Any) -> None:
        super().__init__(elems)
        self._last_rows = [_length(x) - 1 for x in nest.flatten(self.structure)]

    def _count(self, tensors: Sequence[Tensor]) -> Tensor:
        longer = [x for x in tensors if x.shape[0] != 1] or tensors
        if len(longer) == 1 or all(x.shape[0] is not None for x in longer):
            return super()._count(longer)
        lengths = emit.Pack([_length(x) for x in longer])
        count = emit.Max(lengths, 0) * emit.Sign(emit.Min(lengths, 0))
        emit.Assert(emit.All((lengths == count) | (lengths == 1), 0), [_UNEQUAL, lengths])
        return count

    def at(self, index: Any) -> Any:
        pairs = zip(self._lists, self._last_rows, strict=True)
        return nest.fill(self.structure, (rows.read(emit.Minimum(index, n)) for rows, n in pairs))


def _length(x: Tensor) -> Tensor:
    return emit.Shape(x)[0]


def _written(arrays: Sequence[TensorArray], index: Any, form: Any, row: Any) -> list[TensorArray]:
    nest.assert_same_structure(form, row, check_types=False)
    return [array.write(index, x) for array, x in zip(arrays, nest.flatten(row), strict=True)]


def _as_function(fn: Any) -> Function:
    if not callable(fn):
        raise TypeError(f"fn must be a function, not {fn!r:.60}.")
    function: Function = converted(fn)
    return function


def map_fn(
    fn: Function,
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """The stacked results of `fn` for each row of `elems`, a tensor or a structure of them.

    `fn_output_signature` gives the dtypes or TensorSpecs of results that are unlike the rows.
    """
    fn = _as_function(fn)
    rows = _Rows(elems)
    form = dtype if fn_output_signature is None else fn_output_signature
    if form is None:
        form = nest.map_structure(lambda x: x.dtype, rows.structure)
    specs = [
        x if isinstance(x, TensorSpec) else TensorSpec(None, as_dtype(x))
        for x in nest.flatten(form)
    ]
    arrays = rows.sweep(
        lambda arrays, index: _written(arrays, index, form, fn(rows.at(index))),
        [
            TensorArray(x.dtype, rows.count, infer_shape=infer_shape, element_shape=x.shape)
            for x in specs
        ],
        skip=0,
        reverse=False,
        back_prop=back_prop,
        swap_memory=swap_memory,
        name=name,
    )
    return nest.fill(form, (array.stack() for array in arrays))


def vectorized_map(
    fn: Function, elems: Any, fallback_to_while_loop: bool = True, warn: bool = True
) -> Any:
    """Like `map_fn`, but the results need no declaring, and a tensor of one row is broadcast.

    The rows are computed by one loop, which XLA compiles, rather than by batched ops.
    """
    fn = _as_function(fn)
    if not fallback_to_while_loop:
        raise UnimplementedError("fg.vectorized_map always runs as a loop.")
    rows = _Broadcast(elems)
    return tabulate(lambda index: fn(rows.at(index)), rows.count)


def scan(
    fn: Function,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Each value that an accumulator takes, as `fn(accumulator, row)` is applied to each row.

    Without an initializer, the first row is the first value.
    """
    fn = _as_function(fn)
    rows = _Rows(elems)
    first, skip = rows.start(initializer, reverse)
    arrays = [
        TensorArray(x.dtype, rows.count, element_shape=x.shape if infer_shape else None)
        for x in nest.flatten(first)
    ]
    if skip:
        arrays = _written(arrays, rows.count - 1 if reverse else 0, first, first)

    def step(state: Any, index: Tensor) -> Any:
        value = fn(state[0], rows.at(index))
        return value, _written(state[1], index, first, value)

    options = {"back_prop": back_prop, "swap_memory": swap_memory, "name": name}
    _, arrays = rows.sweep(step, (first, arrays), skip, reverse, **options)
    return nest.fill(first, (array.stack() for array in arrays))


def _fold(fn: Function, elems: Any, initializer: Any, reverse: bool, **options: Any) -> Any:
    fn = _as_function(fn)
    rows = _Rows(elems)
    first, skip = rows.start(initializer, reverse)
    return rows.sweep(lambda value, i: fn(value, rows.at(i)), first, skip, reverse, **options)


def foldl(
    fn: Function,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last value of `scan`."""
    return _fold(
        fn, elems, initializer, False, back_prop=back_prop, swap_memory=swap_memory, name=name
    )


def foldr(
    fn: Function,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """Like `foldl`, from the last row to the first."""
    return _fold(
        fn, elems, initializer, True, back_prop=back_prop, swap_memory=swap_memory, name=name
    )


def case(
    pred_fn_pairs: Any,
    default: Function | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """The result of the first function whose condition holds, or else of `default`.

    It is an error if none holds and there is no default, or if several do and `exclusive` is set.
    Unless `strict` is set, a list or tuple of one result is unwrapped.
    """
    pairs = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, Mapping) else pred_fn_pairs)
    if not all(isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1]) for pair in pairs):
        raise TypeError("pred_fn_pairs must be a list of (condition, function) tuples.")
    if not (callable(default) or (default is None and pairs)):
        raise TypeError("fg.case needs at least one function to choose.")
    conditions = [convert_to_tensor(condition) for condition, _ in pairs]
    if any(x.dtype is not dtypes.bool for x in conditions):
        raise TypeError("The conditions of fg.case must be bools.")
    holding = sum(emit.Cast(x, DstT=dtypes.int32) for x in conditions)
    if exclusive:
        emit.Assert(holding <= 1, ["More than one condition of fg.case holds", holding])
    if default is None:
        emit.Assert(holding >= 1, ["No condition of fg.case holds, and there is no default"])
        default = pairs.pop()[1]

    def unwrapping(branch: Function) -> Any:
        result = converted(branch)()
        is_single = isinstance(result, list | tuple) and len(result) == 1
        return result[0] if is_single and not strict else result

    choose = functools.partial(unwrapping, default)
    for condition, (_, branch) in reversed(list(zip(conditions, pairs, strict=False))):
        choose = functools.partial(
            cond, condition, functools.partial(unwrapping, branch), choose, name
        )
    return choose()
