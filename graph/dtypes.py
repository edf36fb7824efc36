"""Element types."""

from __future__ import annotations

import builtins
from typing import Any

import ml_dtypes
import numpy as np


class DType:
    """The type of a tensor's elements. There is one instance of each."""

    def __init__(self, name: str, enum: int, numpy: Any, kind: str) -> None:
        self.name = name
        self.as_datatype_enum = enum
        self.numpy: np.dtype[Any] = np.dtype(numpy)
        self.is_bool = kind == "b"
        self.is_integer = kind in "iu"
        self.is_unsigned = kind == "u"
        self.is_floating = kind == "f"
        self.is_complex = kind == "c"
        self.is_numeric = kind in "iufc"
        self.is_quantized = False
        # Numbers and bools: what XLA, DLPack and a flat buffer can hold.
        self.is_plain = kind != "O"

    @property
    def as_numpy_dtype(self) -> Any:
        return self.numpy.type

    @property
    def size(self) -> int:
        """Bytes per element."""
        return self.numpy.itemsize

    @property
    def base_dtype(self) -> DType:
        return self

    @property
    def real_dtype(self) -> DType:
        return {complex64: float32, complex128: float64}.get(self, self)

    @property
    def min(self) -> Any:
        return self._limits().min

    @property
    def max(self) -> Any:
        return self._limits().max

    @property
    def limits(self) -> tuple[Any, Any]:
        """The range of an image's intensities: from 0 to 1, or to the largest integer."""
        if self.is_floating or self.is_bool or self.is_integer:
            return 0, self.max if self.is_integer else 1
        raise ValueError(f"{self.name} has no range of intensities.")

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        return self.is_plain or self is string

    def _limits(self) -> Any:
        if self.is_floating:
            return ml_dtypes.finfo(self.numpy)  # type: ignore[no-untyped-call]
        if self.is_integer:
            return np.iinfo(self.numpy)
        raise TypeError(f"{self.name} has no smallest or largest value.")

    def is_compatible_with(self, other: Any) -> builtins.bool:
        """Whether `other` names this dtype."""
        return self is as_dtype(other)

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is other or self is as_dtype(other)
        except TypeError:
            return False

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"fg.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: '{self.name}'>"


class _Quantized(DType):
    """A dtype that programs may name, as in a table of all dtypes, but that no tensor has."""

    def __init__(self, name: str, enum: int) -> None:
        super().__init__(name, enum, object, "O")
        self.is_quantized = True
        del self.numpy

    def __getattr__(self, name: str) -> Any:
        if name != "numpy":
            raise AttributeError(f"{self!r} has no attribute {name!r}.")
        raise TypeError(f"funcgraph has no tensors of the quantized dtype {self.name}.")

    def __reduce__(self) -> Any:
        return self.name


float16 = DType("float16", 19, np.float16, "f")
bfloat16 = DType("bfloat16", 14, ml_dtypes.bfloat16, "f")
float32 = DType("float32", 1, np.float32, "f")
float64 = DType("float64", 2, np.float64, "f")
int8 = DType("int8", 6, np.int8, "i")
int16 = DType("int16", 5, np.int16, "i")
int32 = DType("int32", 3, np.int32, "i")
int64 = DType("int64", 9, np.int64, "i")
uint8 = DType("uint8", 4, np.uint8, "u")
uint16 = DType("uint16", 17, np.uint16, "u")
uint32 = DType("uint32", 22, np.uint32, "u")
uint64 = DType("uint64", 23, np.uint64, "u")
complex64 = DType("complex64", 8, np.complex64, "c")
complex128 = DType("complex128", 18, np.complex128, "c")
bool = DType("bool", 10, np.bool_, "b")
string = DType("string", 7, object, "O")
resource = DType("resource", 20, object, "O")
variant = DType("variant", 21, object, "O")
qint8 = _Quantized("qint8", 11)
qint16 = _Quantized("qint16", 15)
qint32 = _Quantized("qint32", 13)
quint8 = _Quantized("quint8", 12)
quint16 = _Quantized("quint16", 16)

FLOATS = (float16, bfloat16, float32, float64)
COMPLEXES = (complex64, complex128)
SIGNED = (int8, int16, int32, int64)
UNSIGNED = (uint8, uint16, uint32, uint64)
INTEGERS = SIGNED + UNSIGNED
INDICES = (int32, int64)
REALS = FLOATS + INTEGERS
INEXACT = FLOATS + COMPLEXES
NUMERIC = REALS + COMPLEXES
PLAIN = (*NUMERIC, bool)
# The dtypes whose tensors are arrays, so that their elements can be moved about.
MOVABLE = (*PLAIN, string)
# Those that the basic ops for stacking, indexing and reshaping take.
STACKABLE = (*MOVABLE, variant)
ALL = (*MOVABLE, resource, variant)
UP_TO_FLOAT32 = (float16, bfloat16, float32)

_BY_SPELLING: dict[Any, DType] = {
    **{dtype.name: dtype for dtype in ALL},
    **{dtype.as_datatype_enum: dtype for dtype in ALL},
    "half": float16,
    "float": float32,
    "double": float64,
    float: float32,
    builtins.bool: bool,
}
_BY_NUMPY: dict[np.dtype[Any], DType] = {dtype.numpy: dtype for dtype in (*PLAIN, string)}


def as_dtype(type_value: Any) -> DType:
    """The DType for a name, a NumPy dtype or type, or a `DataType` number."""
    if isinstance(type_value, DType):
        return type_value
    if isinstance(type_value, str | int | type) and type_value in _BY_SPELLING:
        return _BY_SPELLING[type_value]
    if isinstance(type_value, np.dtype | type):
        numpy = np.dtype(type_value)
        if numpy.kind in "SUT":
            return string
        if dtype := _BY_NUMPY.get(numpy if numpy.isnative else numpy.newbyteorder()):
            return dtype
    raise TypeError(f"{type_value!r} is not a dtype that funcgraph supports.")


def mantissa_bits(floating: np.dtype[Any]) -> int:
    return int(ml_dtypes.finfo(floating).nmant)  # type: ignore[no-untyped-call]
