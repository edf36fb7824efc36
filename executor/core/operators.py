"""Python's operators, for tensors and variables."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.shapes import Shape
from .composite import Composite
from .dispatch import BINARY
from .indexing import subscript
from .op_functions import emit
from .thread_state import thread

if TYPE_CHECKING:
    from .tensor import Tensor

Operator = Callable[[Any, Any], "Tensor"]

_LOGICAL = {f"bitwise_{name}": f"logical_{name}" for name in ("and", "or", "xor")}


def _for_composite(function_name: str, x: Any, y: Any) -> Tensor:
    """An operator with a composite on its right is the public function, which that overrides."""
    name = _LOGICAL.get(function_name, function_name) if x.dtype.is_bool else function_name
    return BINARY[name](x, y)  # type: ignore[no-any-return]


def _operator(op_name: str, function_name: str, **for_dtype: str) -> Operator:
    """An operator that is one op. Keywords name other ops to use for some dtypes."""
    others = {dtypes.as_dtype(name): other for name, other in for_dtype.items()}

    def apply(x: Any, y: Any) -> Tensor:
        if isinstance(y, Composite) and not isinstance(y, Operand):
            return _for_composite(function_name, x, y)
        name = others.get(_dtype_of(x, y), op_name) if others else op_name
        return thread.context.execute(name, (x, y))[0]

    return apply


def _reflected(operator: Operator) -> Operator:
    return lambda y, x: operator(x, y)


def _dtype_of(x: Any, y: Any) -> DType:
    return x.dtype if isinstance(x, Operand) else y.dtype


def true_divide(x: Any, y: Any) -> Tensor:
    """x / y, where at least one is a tensor. Integers become floats wide enough to hold them."""
    if isinstance(y, Composite) and not isinstance(y, Operand):
        return _for_composite("truediv", x, y)
    dtype = _dtype_of(x, y)
    if isinstance(y, Operand) and y.dtype is not dtype:
        raise TypeError(f"Cannot divide {dtype.name} by {y.dtype.name}; use fg.cast first.")
    if dtype.is_integer:
        x, y = thread.context.convert(x, dtype), thread.context.convert(y, dtype)
        wide = dtypes.float32 if dtype.size <= 2 else dtypes.float64
        x, y = emit.Cast(x, DstT=wide), emit.Cast(y, DstT=wide)
    return thread.context.execute("RealDiv", (x, y))[0]


def _matmul(a: Any, b: Any) -> Tensor:
    if isinstance(b, Composite) and not isinstance(b, Operand):
        return NotImplemented  # type: ignore[no-any-return]
    a = a if isinstance(a, Operand) else thread.context.convert(a, b.dtype)
    b = b if isinstance(b, Operand) else thread.context.convert(b, a.dtype)
    is_batched = a.ndim is None or b.ndim is None or a.ndim > 2 or b.ndim > 2
    return thread.context.execute("BatchMatMulV2" if is_batched else "MatMul", (a, b))[0]


def _comparison(op_name: str, against_none: bool) -> Callable[[Any, Any], Any]:
    def compare(x: Any, y: Any) -> Any:
        if y is None:
            return against_none
        if isinstance(y, Composite) and not isinstance(y, Operand):
            return NotImplemented
        return thread.context.execute(op_name, (x, y), {"incompatible_shape_error": False})[0]

    return compare


class Reference:
    """Stands for a tensor or variable in sets and as a dict key, by identity."""

    __slots__ = ("_target",)

    def __init__(self, target: Any) -> None:
        self._target = target

    def deref(self) -> Any:
        return self._target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other._target is self._target

    def __hash__(self) -> int:
        return id(self._target)

    def __lt__(self, other: Reference) -> bool:
        """Some order, so that the keys of a dict can be sorted."""
        if not isinstance(other, Reference):
            return NotImplemented
        return id(self._target) < id(other._target)

    def __repr__(self) -> str:
        return f"<Reference wrapping {self._target!r}>"


class TensorLike:
    """A base for a class with `__tf_tensor__`, a dtype and a shape. `is_tensor` says so of it."""

    __slots__ = ()


class Operand:
    """Whatever can stand where a tensor is expected, and take part in arithmetic."""

    __slots__ = ()
    dtype: DType

    # Makes `array * tensor` come to us instead of becoming a NumPy array.
    __array_priority__ = 100

    @property
    def shape(self) -> Shape:
        raise NotImplementedError

    def as_tensor(self) -> Tensor:
        raise NotImplementedError

    def get_shape(self) -> Shape:
        """The same as `shape`."""
        return self.shape

    @property
    def ndim(self) -> int | None:
        return self.shape.rank

    def ref(self) -> Reference:
        """A hashable stand-in, since `==` compares elements."""
        return Reference(self)

    def __hash__(self) -> int:
        raise TypeError(f"A {type(self).__name__} is unhashable. Use its ref() as the key.")

    def __getitem__(self, key: Any) -> Tensor:
        return subscript(self.as_tensor(), key)  # type: ignore[no-any-return]

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError(
            "Tensors do not support item assignment. Use `variable[index].assign(value)` on a "
            "Variable, or build a new tensor with fg.tensor_scatter_nd_update."
        )

    def __iter__(self) -> Iterator[Tensor]:
        tensor = self.as_tensor()
        return (tensor[index] for index in range(len(tensor)))

    def __neg__(self) -> Tensor:
        return thread.context.execute("Neg", (self,))[0]

    def __pos__(self) -> Tensor:
        return self.as_tensor()

    def __abs__(self) -> Tensor:
        if self.dtype.is_complex:
            return thread.context.execute("ComplexAbs", (self,), {"Tout": self.dtype.real_dtype})[0]
        return thread.context.execute("Abs", (self,))[0]

    def __invert__(self) -> Tensor:
        return thread.context.execute("LogicalNot" if self.dtype.is_bool else "Invert", (self,))[0]

    def __add__(self, other: Any) -> Tensor:
        if isinstance(other, Composite) and not isinstance(other, Operand):
            return _for_composite("add", self, other)
        op_name = "Add" if self.dtype is dtypes.string else "AddV2"
        return thread.context.execute(op_name, (self, other))[0]

    __radd__ = _reflected(_operator("AddV2", "add", string="Add"))
    __sub__ = _operator("Sub", "subtract")
    __rsub__ = _reflected(__sub__)
    __mul__ = _operator("Mul", "multiply")
    __rmul__ = _reflected(__mul__)
    __truediv__ = true_divide
    __rtruediv__ = _reflected(true_divide)
    __floordiv__ = _operator("FloorDiv", "floordiv")
    __rfloordiv__ = _reflected(__floordiv__)
    __mod__ = _operator("FloorMod", "floormod")
    __rmod__ = _reflected(__mod__)
    __pow__ = _operator("Pow", "pow")
    __rpow__ = _reflected(__pow__)
    __matmul__ = _matmul
    __rmatmul__ = _reflected(_matmul)
    __and__ = _operator("BitwiseAnd", "bitwise_and", bool="LogicalAnd")
    __rand__ = _reflected(__and__)
    __or__ = _operator("BitwiseOr", "bitwise_or", bool="LogicalOr")
    __ror__ = _reflected(__or__)
    __xor__ = _operator("BitwiseXor", "bitwise_xor", bool="NotEqual")
    __rxor__ = _reflected(__xor__)
    __lt__ = _operator("Less", "less")
    __le__ = _operator("LessEqual", "less_equal")
    __gt__ = _operator("Greater", "greater")
    __ge__ = _operator("GreaterEqual", "greater_equal")
    __eq__ = _comparison("Equal", against_none=False)
    __ne__ = _comparison("NotEqual", against_none=True)
