"""Loops over the rows of tensors, and branches on several conditions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...executor.composite.tensor_spec import TensorSpec, type_spec_from_value
from ...executor.composite.type_spec import TypeSpec
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...ops.core.batching import as_size
from ...tracing.autograph.cond_while import cond
from ...tracing.autograph.runtime import converted
from ...tracing.batching.mapping import map_in_python, map_rows
from ...tracing.core.context import executing_eagerly
from ...tracing.function.decorator import functions_run_eagerly
from ...tracing.signature import nest
from .rows import BroadcastRows, Columns, Rows, encoded, stacked

Function = Callable[..., Any]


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

    `fn_output_signature` gives the dtypes or specs of results that are unlike the rows.
    """
    fn = _as_function(fn)
    rows = Rows(elems)
    form = dtype if fn_output_signature is None else fn_output_signature
    if form is None:
        form = nest.map_structure(_of_any_size, rows.form, expand=False)
    form = nest.map_structure(
        lambda x: x if isinstance(x, TypeSpec) else TensorSpec(None, x), form, expand=False
    )
    columns = Columns(form, rows.count, infer_shape)
    arrays = rows.sweep(
        lambda arrays, index: columns.written(arrays, index, fn(rows.at(index))),
        columns.empty,
        skip=0,
        reverse=False,
        back_prop=back_prop,
        swap_memory=swap_memory,
        name=name,
    )
    return columns.stacked(arrays)


def _of_any_size(spec: Any) -> Any:
    """The spec that results have by default: that of the rows, less what it says of sizes."""
    if isinstance(spec, TensorSpec):
        return TensorSpec(None, spec.dtype)
    return spec._without_sizes()


def vectorized_map(
    fn: Function, elems: Any, fallback_to_while_loop: bool = True, warn: bool = True
) -> Any:
    """Like `map_fn`, but the results need no declaring, and a tensor of one row is broadcast.

    All rows are computed at once, by batched ops. An op that cannot be batched runs in a loop, with
    a warning if `warn` is set, or without `fallback_to_while_loop` is an error.
    """
    _as_function(fn)
    rows = BroadcastRows(elems)

    def row(tensors: Sequence[Tensor]) -> tuple[Any, list[Tensor]]:
        return encoded(converted(fn)(rows.row(tensors)))

    count = as_size(rows.count)
    if functions_run_eagerly() and executing_eagerly() and count:
        form, columns = map_in_python(row, rows.varying, count)
    else:
        form, columns = map_rows(row, rows.varying, count, fallback_to_while_loop, warn)
    return stacked(form, columns, rows.count)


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
    rows = Rows(elems)
    first, skip = rows.start(initializer, reverse)
    form = nest.map_structure(type_spec_from_value, first, expand=False)
    if not infer_shape:
        form = nest.map_structure(_of_any_size, form, expand=False)
    columns = Columns(form, rows.count, infer_shape=True)
    arrays = columns.empty
    if skip:
        arrays = columns.written(arrays, rows.count - 1 if reverse else 0, first)

    def step(state: Any, index: Tensor) -> Any:
        value = fn(state[0], rows.at(index))
        return value, columns.written(state[1], index, value)

    options = {"back_prop": back_prop, "swap_memory": swap_memory, "name": name}
    _, arrays = rows.sweep(step, (first, arrays), skip, reverse, **options)
    return columns.stacked(arrays)


def _fold(fn: Function, elems: Any, initializer: Any, reverse: bool, **options: Any) -> Any:
    fn = _as_function(fn)
    rows = Rows(elems)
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
