"""Assertions about tensors, arrays and structures of them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, cast

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.operators import Operand
from ...graph import dtypes
from ...graph.shapes import Shape
from ...tracing.core.context import executing_eagerly
from ...tracing.signature import nest
from ..control.py_function import py_function
from .python_assertions import Assertions
from .values import as_array, as_numbers, close, difference, equal

Assertion = TypeVar("Assertion", bound=Callable[..., None])


def _on_values(assertion: Assertion) -> Assertion:
    """In a traced function, make the assertion in each call, when its tensors have values."""

    @functools.wraps(assertion)
    def check(self: Any, *args: Any, **kwargs: Any) -> None:
        leaves = [] if executing_eagerly() else nest.flatten((args, kwargs))
        positions = [index for index, leaf in enumerate(leaves) if isinstance(leaf, Operand)]
        if not positions:
            return assertion(self, *args, **kwargs)
        tensors = [convert_to_tensor(leaves[index]) for index in positions]
        places = [None if isinstance(leaf, Operand) else leaf for leaf in leaves]
        skeleton = nest.disassembled((args, kwargs), iter(places))

        def when_called(*values: Any) -> None:
            given = dict(zip(positions, values, strict=True))
            filled = (given.get(index, leaf) for index, leaf in enumerate(places))
            positional, named = nest.fill(skeleton, filled)
            assertion(self, *positional, **named)

        py_function(when_called, tensors, [])
        return None

    return cast(Assertion, check)


def _bound(compare: Callable[[Any, Any], Any], words: str) -> Callable[..., None]:
    @_on_values
    def check(self: Assertions, a: Any, comparison_target: Any) -> None:
        values, target = as_numbers(a), as_numbers(comparison_target)
        if not values.size:
            raise ValueError(f"An empty array has no element to be {words} {target}.")
        self._require(compare(values, target).all(), f"Not all of {values} are {words} {target}.")

    check.__doc__ = f"Every element is {words} the target."
    return check


class ArrayAssertions(Assertions):
    """NaN agrees with NaN, and text with its bytes. Shapes must be equal, and dtypes need not."""

    def _require_none(self, found: str | None, msg: Any) -> None:
        self._require(found is None, str(found), msg)

    @_on_values
    def assertAllEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        """Equal element by element."""
        self._require_none(difference(a, b, equal), msg)

    @_on_values
    def assertNotAllEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        """`assertAllEqual` would fail."""
        self._require(difference(a, b, equal), "The two values are equal in every element.", msg)

    @_on_values
    def assertAllClose(
        self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: Any = None
    ) -> None:
        """In every element, `abs(a - b) <= atol + rtol * abs(b)`."""
        found = difference(a, b, close(rtol, atol))
        self._require_none(found and f"Not close with rtol={rtol} and atol={atol}. {found}", msg)

    @_on_values
    def assertNotAllClose(
        self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: Any = None
    ) -> None:
        """`assertAllClose` would fail."""
        found = difference(a, b, close(rtol, atol))
        self._require(found, "The two values are close in every element.", msg)

    @_on_values
    def assertAllCloseAccordingToType(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: Any = None,
    ) -> None:
        """`assertAllClose`, with the widest tolerances that either array's dtype has."""
        tolerances = {
            dtypes.float32.numpy: (float_rtol, float_atol),
            dtypes.complex64.numpy: (float_rtol, float_atol),
            dtypes.float16.numpy: (half_rtol, half_atol),
            dtypes.bfloat16.numpy: (bfloat16_rtol, bfloat16_atol),
        }
        arrays = [as_array(a), as_array(b)]
        pairs = [(rtol, atol), *(tolerances.get(x.dtype, (rtol, atol)) for x in arrays)]
        rtol, atol = map(max, *pairs)
        self.assertAllClose(arrays[0], arrays[1], rtol, atol, msg)

    @_on_values
    def assertNear(self, f1: Any, f2: Any, err: float, msg: Any = None) -> None:
        """Two numbers are equal, or at most `err` apart."""
        a, b = as_numbers(f1).item(), as_numbers(f2).item()
        self._require(a == b or abs(a - b) <= err, f"{a} and {b} are over {err} apart.", msg)

    def assertArrayNear(self, farray1: Any, farray2: Any, err: float, msg: Any = None) -> None:
        """The elements are at most `err` apart."""
        self.assertAllClose(farray1, farray2, 0, err, msg)

    @_on_values
    def assertNDArrayNear(self, ndarray1: Any, ndarray2: Any, err: float, msg: Any = None) -> None:
        """The Euclidean distance is less than `err`."""
        distance = np.linalg.norm(as_numbers(ndarray1) - as_numbers(ndarray2))
        self._require(distance < err, f"The distance {distance} is not less than {err}.", msg)

    assertAllGreater = _bound(operator.gt, "greater than")
    assertAllGreaterEqual = _bound(operator.ge, "at least")
    assertAllLess = _bound(operator.lt, "less than")
    assertAllLessEqual = _bound(operator.le, "at most")

    @_on_values
    def assertAllInRange(
        self,
        target: Any,
        lower_bound: Any,
        upper_bound: Any,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        """Every element is a real number between the bounds."""
        values, low, high = map(as_numbers, (target, lower_bound, upper_bound))
        self._require(values.dtype.kind in "iuf", f"{values!r} does not hold real numbers.")
        above = values > low if open_lower_bound else values >= low
        below = values < high if open_upper_bound else values <= high
        outside = values[~(above & below)]
        self._require(not outside.size, f"{outside} are outside the range from {low} to {high}.")

    @_on_values
    def assertAllInSet(self, target: Any, expected_set: Iterable[Any]) -> None:
        """Every element is one of these."""
        others = np.setdiff1d(as_numbers(target), as_numbers(list(expected_set)))
        self._require(not others.size, f"{others} are not in {expected_set}.")

    @_on_values
    def assertDTypeEqual(self, target: Any, expected_dtype: Any) -> None:
        """The value has this dtype of NumPy's or funcgraph's."""
        found = as_array(target).dtype
        is_ours = isinstance(expected_dtype, dtypes.DType)
        wanted = expected_dtype.numpy if is_ours else expected_dtype
        self._require(found == wanted, f"The dtype is {found}, not {expected_dtype}.")

    def assertShapeEqual(self, input_a: Any, input_b: Any, msg: Any = None) -> None:
        """Two tensors or arrays have one static shape."""
        for value in (input_a, input_b):
            if not isinstance(value, np.ndarray | np.generic | Operand):
                raise TypeError(f"assertShapeEqual takes tensors and arrays, not {value!r:.60}.")
        a, b = (Shape(value.shape).as_list() for value in (input_a, input_b))
        self._require(a == b, f"The shapes {a} and {b} differ.", msg)

    def assertDictEqual(self, a: Mapping[Any, Any], b: Mapping[Any, Any], msg: Any = None) -> None:
        """Equal keys, with values that are equal, or close if they are floats."""
        try:
            super().assertDictEqual(a, b, msg)
        except (AssertionError, TypeError, ValueError):  # Arrays have no one truth value.
            near = close(1e-6, 1e-6)

            def agree(x: Any, y: Any) -> Any:
                return near(x, y) if x.dtype.kind == "f" and y.dtype != object else equal(x, y)

            try:
                found = difference(a, b, agree)
            except ValueError as unlike:
                found = str(unlike)
            self._require_none(found, msg)
