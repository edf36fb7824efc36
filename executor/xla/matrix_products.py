"""Rewrites of StableHLO that give XLA its products and sums in the forms that it runs fastest.

They change nothing but the order of a sum's terms.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..stablehlo.mlir_utils import dialect, load_mlir, operations_in
from .strict_floats import TREE_WINDOW, is_float_sum

# With fewer elements than this, an operand costs too little for its form to matter.
_SMALL = 4096
# The most terms that one product with ones adds up.
_MAX_TERMS = 256
# So few are better added in the kernel that makes them.
_FEW_TERMS = 8

# Names for the axes of a product's operands and result, as in Einstein's notation.
Labels = list[int]


class _Labelled(NamedTuple):
    value: Any
    labels: Labels

    @property
    def size(self) -> int:
        return math.prod(self.value.type.shape)


def rearrange_products(module: Any) -> None:
    """Make each product one of plain matrices, with as few elements transposed as can be.

    XLA would copy every operand that has further axes, weights included, even to leave it as it is.
    """
    for operation in operations_in(module):
        if operation.name == "stablehlo.dot_general" and "algorithm" not in operation.attributes:
            values = [*operation.operands, operation.result]
            is_plain = len({x.type.element_type for x in values}) == 1
            if is_plain and max(map(_float_count, operation.operands)) >= _SMALL:
                with load_mlir().ir.InsertionPoint(operation):
                    _rearrange(operation)


def _rearrange(dot: Any) -> None:
    left, right, result = _labelled(dot)
    left, right = _before_transpose(left), _before_transpose(right)
    result = _after_transpose(result)
    pairs = (zip(x.labels, x.value.type.shape, strict=True) for x in (left, right))
    sizes = {label: size for pair in pairs for label, size in pair if size != 1}
    if 0 in sizes.values():
        return
    larger = max(left, right, key=lambda x: x.size)
    shared = [x for x in larger.labels if x in left.labels and x in right.labels]
    batch = [x for x in shared if x in result.labels]
    summed = [x for x in shared if x not in batch]

    def own(operand: _Labelled) -> Labels:
        return [x for x in operand.labels if x not in shared]

    def is_in_order(x: _Labelled, *groups: Labels) -> bool:
        wanted = [label for group in groups for label in group if label in sizes]
        return wanted == [label for label in x.labels if label in sizes]

    def transposed_elements(a: _Labelled, b: _Labelled) -> int:
        # Only the right operand can be either way round at no cost.
        is_b_ready = is_in_order(b, batch, summed, own(b)) or is_in_order(b, batch, own(b), summed)
        return (
            (0 if is_in_order(a, batch, own(a), summed) else a.size)
            + (0 if is_b_ready else b.size)
            + (0 if is_in_order(result, batch, own(a), own(b)) else result.size)
        )

    def count(group: Labels) -> int:
        return math.prod(sizes.get(label, 1) for label in group)

    stack = [count(batch)] if count(batch) > 1 else []

    def matrices(x: _Labelled, rows: Labels, columns: Labels) -> Any:
        return _arranged(x, batch + rows + columns, [*stack, count(rows), count(columns)])

    a, b = min((left, right), (right, left), key=lambda pair: transposed_elements(*pair))
    is_flipped = not is_in_order(b, batch, summed, own(b)) and is_in_order(b, batch, own(b), summed)
    second = matrices(b, own(b), summed) if is_flipped else matrices(b, summed, own(b))
    product = _product(matrices(a, own(a), summed), second, is_flipped)
    labels = batch + own(a) + own(b)
    product = _reshaped(product, [sizes.get(label, 1) for label in labels])
    replacement = _arranged(_Labelled(product, labels), result.labels, result.value.type.shape)
    result.value.replace_all_uses_with(replacement)
    if result.value != dot.result:
        result.value.owner.erase()
    dot.erase()


def _labelled(dot: Any) -> tuple[_Labelled, _Labelled, _Labelled]:
    axes = dialect("stablehlo").DotDimensionNumbers(dot.attributes["dot_dimension_numbers"])
    (a, b), batch = dot.operands, axes.lhs_batching_dimensions
    of_a = [*batch, *axes.lhs_contracting_dimensions]
    of_b = [*axes.rhs_batching_dimensions, *axes.rhs_contracting_dimensions]
    shared = dict(zip(of_b, of_a, strict=True))
    left = list(range(a.type.rank))
    right = [shared.get(axis, len(left) + axis) for axis in range(b.type.rank)]
    result = [*batch, *(label for label in left + right if label not in of_a)]
    return _Labelled(a, left), _Labelled(b, right), _Labelled(dot.result, result)


def _before_transpose(x: _Labelled) -> _Labelled:
    if getattr(x.value.owner, "name", None) != "stablehlo.transpose":
        return x
    order = x.value.owner.attributes["permutation"]
    labels = [label for _, label in sorted(zip(order, x.labels, strict=True))]
    return _before_transpose(_Labelled(x.value.owner.operands[0], labels))


def _after_transpose(x: _Labelled) -> _Labelled:
    users = [use.owner.operation for use in x.value.uses]
    if [user.name for user in users] != ["stablehlo.transpose"]:
        return x
    order = users[0].attributes["permutation"]
    return _Labelled(users[0].result, [x.labels[axis] for axis in order])


def _arranged(x: _Labelled, labels: Labels, dims: Sequence[int]) -> Any:
    """The value with its axes in this order, and then reshaped."""
    value, order = x.value, [x.labels.index(label) for label in labels]
    moved = [axis for axis in order if value.type.shape[axis] != 1]
    if moved != sorted(moved):
        # Without the further axis XLA would fold it into the product, which then runs on one core.
        value = _reshaped(value, [1, *value.type.shape])
        value = dialect("stablehlo").transpose(value, [0, *(axis + 1 for axis in order)])
    return _reshaped(value, dims)


def sum_by_products(module: Any) -> None:
    """Begin each long sum over first or last axes with a product, by a vector of ones.

    XLA's own sums add one element at a time, and take 3 to 20 times as long.
    """
    ir = load_mlir().ir
    for operation in filter(is_float_sum, operations_in(module)):
        x, axes = operation.operands[0], sorted(operation.attributes["dimensions"])
        shape = x.type.shape
        kept = [axis for axis, size in enumerate(shape) if axis not in axes and size > 1]
        summed = [axis for axis in axes if shape[axis] > 1]
        if _float_count(x) < _SMALL or not summed:
            continue
        terms, are_last = (
            math.prod(shape[axis] for axis in summed),
            not kept or kept[-1] < summed[0],
        )
        few = TREE_WINDOW if are_last else _FEW_TERMS
        if terms <= few or not (are_last or summed[-1] < kept[0]):
            continue
        with ir.InsertionPoint(operation):
            while terms > few and (run := _longest_run(terms)):
                x, terms = _partial_sums(x, run, are_last), terms // run
            sizes = operation.result.type.shape
            operation.operands[0] = _reshaped(x, [*sizes, terms] if are_last else [terms, *sizes])
        operation.attributes["dimensions"] = ir.DenseI64ArrayAttr.get([len(sizes) * are_last])


def _longest_run(terms: int) -> int | None:
    return next((run for run in range(_MAX_TERMS, _FEW_TERMS, -1) if terms % run == 0), None)


def _partial_sums(x: Any, run: int, are_last: bool) -> Any:
    ir, count = load_mlir().ir, _float_count(x) // run
    type_ = _like(x, [run, 1] if are_last else [1, run])
    one = ir.FloatAttr.get(x.type.element_type, 1.0)
    ones = dialect("stablehlo").constant(ir.DenseElementsAttr.get_splat(type_, one))
    if are_last:
        return _product(_reshaped(x, [count, run]), ones)
    return _product(ones, _reshaped(x, [run, count]))


def _product(a: Any, b: Any, is_flipped: bool = False) -> Any:
    """Of matrices, or of stacks of them. The second `is_flipped` if its rows are summed along."""
    hlo, rows = dialect("stablehlo"), a.type.rank - 2
    batch = list(range(rows))
    axes = hlo.DotDimensionNumbers.get(batch, batch, [rows + 1], [rows + is_flipped])
    dims = [*a.type.shape[:-1], b.type.shape[-2 if is_flipped else -1]]
    return hlo.dot_general(_like(a, dims), a, b, axes)


def _reshaped(x: Any, dims: Sequence[int]) -> Any:
    return x if x.type.shape == list(dims) else dialect("stablehlo").reshape(_like(x, dims), x)


def _like(x: Any, dims: Sequence[int]) -> Any:
    return load_mlir().ir.RankedTensorType.get(dims, x.type.element_type)


def _float_count(x: Any) -> int:
    """How many elements it has, if they are floats of 32 or 64 bits, and otherwise 0."""
    is_float = str(x.type.element_type) in ("f32", "f64")
    return math.prod(x.type.shape) if is_float and x.type.has_static_shape else 0
