"""Branches and loops on tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...executor.composite.indexed_slices import IndexedSlices
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.locations import user_location
from ...graph.shapes import Shape
from ...graph.types import TensorType
from ..core import subgraphs
from ..core.concrete import as_results, tensors_in, with_tensors
from ..core.context import executing_eagerly
from ..core.subgraphs import Flat, as_condition
from ..rewriting.jumps import ANY_EXIT
from ..signature import nest
from .branches import TracedBranch
from .frames import Flow
from .invariants import component_shapes, invariant_shape, invariant_shell
from .loop_state import LoopState
from .phi import common_shell
from .runtime import converted
from .state_slots import State

BranchStatement = Callable[[], Any]


def cond(
    pred: Any,
    true_fn: BranchStatement | None = None,
    false_fn: BranchStatement | None = None,
    name: str | None = None,
) -> Any:
    """`true_fn()` if `pred` holds, else `false_fn()`. Only the chosen one's effects happen."""
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("fg.cond needs two functions, true_fn and false_fn.")
    if executing_eagerly() or isinstance(pred, bool | np.bool_):
        return converted(true_fn if pred else false_fn)()
    return _trace_branches(as_condition(pred), {"true_fn": true_fn, "false_fn": false_fn}, name)


def switch_case(
    branch_index: Any,
    branch_fns: Sequence[Any] | Mapping[int, BranchStatement],
    default: BranchStatement | None = None,
    name: str | None = None,
) -> Any:
    """The result of the branch with this index; else of `default`, or of the last branch."""
    pairs = branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns
    numbered = [(i, entry) if callable(entry) else entry for i, entry in enumerate(pairs)]
    if not numbered or sorted(index for index, _ in numbered) != list(range(len(numbered))):
        raise ValueError("The branches of fg.switch_case must be numbered 0, 1, 2 and so on.")
    branches = {f"branch_{index}": dict(numbered)[index] for index in range(len(numbered))}
    if default is not None:
        branches["default"] = default
    if executing_eagerly():
        index = int(branch_index)
        return converted(list(branches.values())[index if 0 <= index < len(branches) else -1])()
    return _trace_branches(convert_to_tensor(branch_index, dtypes.int32), branches, name)


def _trace_branches(
    selector: Tensor, branches: dict[str, BranchStatement], name: str | None
) -> Any:
    result = State("The result")
    results: dict[str, Any] = {}
    with Flow() as flow:
        branch = TracedBranch(flow, selector, lambda: [result], [ANY_EXIT] * len(branches))
        for label, function in branches.items():
            branch.start(label)
            with branch:
                returned = as_results(converted(function)(), label)
                results[label] = _with_indices_like(next(iter(results.values()), None), returned)
                result.write(results[label])
            if label in results:
                _check_branches_agree(next(iter(results.items())), (label, results[label]))
            branch.stop()
        branch.finish(name)
    return result.read()


def _with_indices_like(first: Any, other: Any) -> Any:
    """The rows that branches give may have indices of either width. The first branch decides."""
    wanted, given = (nest.flatten(x, expand=False) for x in (first, other))
    if len(wanted) != len(given) or not any(isinstance(x, IndexedSlices) for x in wanted):
        return other

    def conform(like: Any, rows: Any) -> Any:
        if not (isinstance(like, IndexedSlices) and isinstance(rows, IndexedSlices)):
            return rows
        dtype, size = like.indices.dtype, rows.dense_shape
        fits = dtype is dtypes.int64 or (size is not None and size.dtype is dtypes.int32)
        if dtype is rows.indices.dtype or not fits:
            return rows
        return IndexedSlices(rows.values, emit.Cast(rows.indices, DstT=dtype), size)

    return nest.fill(other, map(conform, wanted, given), expand=False)


def _check_branches_agree(first: tuple[str, Any], other: tuple[str, Any]) -> None:
    advice = f"The branches become one graph, so they must agree.\n  at {user_location()}"
    try:
        nest.assert_same_structure(first[1], other[1])
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"{first[0]} and {other[0]} return unlike things. {error} {advice}"
        ) from None
    for (path, a), b in zip(nest.leaves_with_paths(first[1]), nest.flatten(other[1]), strict=True):
        kinds = ["None" if leaf is None else leaf.dtype.name for leaf in (a, b)]
        if kinds[0] != kinds[1]:
            raise TypeError(
                f"The result{nest.path_text(path)} is {kinds[0]} in {first[0]}, "
                f"but {kinds[1]} in {other[0]}. {advice}"
            )


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Apply `body` to the loop variables for as long as `cond` holds, and return them.

    In a trace each variable keeps its dtype, and its shape unless `shape_invariants` gives a
    looser one. Iterations run one at a time, which any `parallel_iterations` allows, and
    `swap_memory` is a hint for GPUs.
    """
    if not callable(cond) or not callable(body):
        raise TypeError("fg.while_loop needs two functions, cond and body.")
    if not isinstance(loop_vars, list | tuple) or not loop_vars:
        raise TypeError(f"loop_vars must be a list or tuple that is not empty, not {loop_vars!r}.")
    if executing_eagerly():
        state, count = loop_vars, 0
        while (maximum_iterations is None or count < maximum_iterations) and cond(*state):
            state, count = _next_state(loop_vars, body(*state)), count + 1
        final = as_results(state, "body")
    else:
        cond, body = converted(cond), converted(body)
        final = _trace_loop(cond, body, loop_vars, shape_invariants, maximum_iterations, name)
    return (
        final if back_prop else with_tensors(final, list(map(emit.StopGradient, tensors_in(final))))
    )


def _next_state(before: Any, returned: Any) -> Any:
    is_bare = not isinstance(returned, list | tuple) or (len(before) == 1 != len(returned))
    after = [returned] if is_bare else list(returned)
    try:
        nest.assert_same_structure(list(before), after, check_types=False)
    except ValueError as error:
        raise ValueError(
            f"The loop's body must return what it takes. {error}\n  at {user_location()}"
        ) from None
    return nest.fill(before, iter(nest.flatten(after, expand=False)), expand=False)


def _trace_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any,
    maximum_iterations: Any,
    name: str | None,
) -> Any:
    start = as_results(loop_vars, "loop_vars")
    paths = [path for path, leaf in nest.leaves_with_paths(start) if leaf is not None]
    initial = tensors_in(start)
    shells, shapes = _invariants(start, shape_invariants)
    types = [
        TensorType(x.dtype, shape, content=x.type.content)
        for x, shape in zip(initial, shapes, strict=True)
    ]
    count = len(initial)

    def variables(state: Flat) -> Any:
        return with_tensors(nest.fill(start, iter(shells), expand=False), state[:count])

    def checked(values: Sequence[Any]) -> list[Tensor]:
        return list(map(_as_loop_variable, values, types[:count], paths))

    def step(state: Flat) -> Flat:
        after = _next_state(start, body(*variables(state)))
        for index, leaf in enumerate(nest.flatten(after, expand=False)):
            shells[index] = common_shell([shells[index], leaf], ())
        pairs = zip(nest.flatten(start), nest.flatten(after), strict=True)
        kept = [new for old, new in pairs if old is not None or new is not None]
        if len(kept) != count:
            raise ValueError(
                f"A loop variable that starts as None must stay so.\n  at {user_location()}"
            )
        return [*checked(kept), *(left - 1 for left in state[count:])]

    def condition(state: Flat) -> Tensor:
        with effects.read_only(state[len(types) :]):
            go = as_condition(cond(*variables(state)))
        return go if maximum_iterations is None else go & (state[count] > 0)

    initial = checked(initial)
    if maximum_iterations is not None:
        initial.append(convert_to_tensor(maximum_iterations))
        types.append(TensorType(initial[-1].dtype, initial[-1].shape.with_rank(0)))
    with Flow() as flow:
        effects, depth, is_settled = LoopState(flow, ()), flow.depth, False
        while not is_settled:
            results: Flat = effects.begin(types)
            before = list(shells)
            try:
                results = step(results)
            except BaseException as error:
                if not flow.absorb(error, depth):
                    raise
            is_settled = effects.end(is_stale=not all(map(operator.is_, before, shells)))
    results, initial = [*results, *effects.results()], [*initial, *effects.initial()]
    effects.prepare_for_no_iteration(lambda: condition(initial))
    every_type = [*types, *effects.types]
    final = subgraphs.finish_loop(
        condition, effects.body, lambda: results, initial, every_type, name
    )
    effects.assign_final(final[len(types) :])
    return variables(final)


def _invariants(start: Any, shape_invariants: Any) -> tuple[list[Any], list[Shape]]:
    """What to build each loop variable like, and the shape that each of their tensors keeps."""
    leaves = nest.flatten(start, expand=False)
    stated = [None] * len(leaves)
    if shape_invariants is not None:
        stated = nest.flatten_up_to(list(start), list(shape_invariants), "shape_invariants", False)
    shells, shapes = [], []
    for leaf, invariant in zip(leaves, stated, strict=True):
        if nest.is_composite(leaf):
            leaf = invariant_shell(leaf, invariant)
            shapes += component_shapes(leaf)
        elif leaf is not None:
            shapes.append(leaf.shape if invariant is None else invariant_shape(invariant))
        shells.append(leaf)
    return shells, shapes


def _as_loop_variable(value: Any, type_: TensorType, path: nest.Path) -> Tensor:
    tensor = (
        value.as_tensor() if isinstance(value, Operand) else convert_to_tensor(value, type_.dtype)
    )
    if tensor.dtype is type_.dtype and tensor.shape.is_subtype_of(type_.shape):
        return tensor
    change = f"loop_vars{nest.path_text(path)} must stay {type_}, but is {tensor.type}."
    if tensor.dtype is not type_.dtype:
        raise TypeError(f"{change} Convert it with fg.cast.\n  at {user_location()}")
    raise ValueError(
        f"{change} Allow that with shape_invariants, or state its shape with fg.ensure_shape."
        f"\n  at {user_location()}"
    )
