"""RegisterGradient and no_gradient: rules in TensorFlow's form, for ops that have none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...executor.composite.indexed_slices import IndexedSlices
from ...executor.core.context import convert_to_tensor
from ...graph.op import Op
from ...graph.registry import op_types
from ...ops.core.base import Applied, NoGradient
from ...tracing.autodiff.cotangents import Gradient, is_differentiable, or_zeros

Rule = Callable[..., Any]

_registered: set[str] = set()


class _Operation:
    """One use of an op, as a registered rule is given it."""

    def __init__(self, op: Op, node: Applied) -> None:
        self.type = self.name = op.name
        self.inputs, self.outputs = node.inputs, node.outputs
        self._attrs = op.attrs

    def get_attr(self, name: str) -> Any:
        if name not in self._attrs:
            raise ValueError(f"{self.type} has no attr {name!r}. It has {list(self._attrs)}.")
        value = self._attrs[name]
        return value.encode() if isinstance(value, str) else value


class RegisterGradient:
    """Decorates `rule(op, *upstream)`, to be the gradient of an op type that has none.

    A name that is no op's has no effect, since graphs have no `gradient_override_map`.
    """

    def __init__(self, op_type: str) -> None:
        self._op_type = _checked(op_type)

    def __call__(self, f: Rule) -> Rule:
        def gradient(op: Op, emit: Any, node: Any, *upstream: Gradient) -> list[Any]:
            pairs = zip(upstream, node.outputs, strict=True)
            seeds = [or_zeros(seed, x) if is_differentiable(x.type) else None for seed, x in pairs]
            found = f(_Operation(op, node), *seeds)
            return _for_inputs(op, found, node.inputs)

        _install(self._op_type, gradient)
        return f


def no_gradient(op_type: str) -> None:
    """Let no gradient flow through an op type that has no rule, where asking would raise."""
    _install(_checked(op_type), NoGradient.gradient)


def _checked(op_type: Any) -> str:
    if not isinstance(op_type, str):
        raise TypeError(f"op_type must be a string, not {op_type!r}.")
    return op_type


def _install(name: str, gradient: Rule) -> None:
    op_type: Any = op_types().get(name)
    if name in _registered or (op_type is not None and op_type.gradient is not Op.gradient):
        raise KeyError(f"{name} has a gradient already. Use fg.custom_gradient to change it.")
    _registered.add(name)
    if op_type is not None:
        op_type.gradient = gradient


def _for_inputs(op: Op, found: Any, inputs: Sequence[Any]) -> list[Any]:
    found = found if isinstance(found, list | tuple) else [found]
    if len(found) != len(inputs):
        raise ValueError(
            f"The gradient of {op.name} must have one value for each of its {len(inputs)} inputs, "
            f"but has {len(found)}."
        )
    return [
        given if isinstance(given, IndexedSlices | None) else convert_to_tensor(given, x.dtype)
        for given, x in zip(found, inputs, strict=True)
    ]
