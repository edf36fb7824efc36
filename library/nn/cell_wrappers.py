"""Recurrent cells that wrap another. A cell maps `(inputs, state)` to `(outputs, state)`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...executor.core import thread_state
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...graph.shapes import Shape
from ...tracing.autograph.runtime import converted
from ...tracing.core.tensor_array import TensorArray
from ...tracing.function.module import Module
from ...tracing.signature import nest
from ..core.casts import cast
from ..core.tensors import is_tensor
from ..random.basic import uniform


class _Wrapper(Module):
    def __init__(self, cell: Any, name: str | None = None) -> None:
        if not callable(cell):
            raise TypeError(f"A cell must be callable with inputs and a state, unlike {cell!r}.")
        super().__init__(name)
        self.cell = cell

    @property
    def state_size(self) -> Any:
        return self.cell.state_size

    @property
    def output_size(self) -> Any:
        return self.cell.output_size

    def build(self, inputs_shape: Any) -> None:
        """Have the cell make its variables."""
        converted(self.cell.build)(inputs_shape)

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        """The cell's own `zero_state`."""
        return converted(self.cell.zero_state)(batch_size, dtype)

    def get_initial_state(
        self, inputs: Any = None, batch_size: Any = None, dtype: Any = None
    ) -> Any:
        """Zeros of the cell's `state_size`, for as many rows as the inputs have or as are given."""
        if inputs is not None:
            batch_size, dtype = emit.Shape(inputs)[0], convert_to_tensor(inputs).dtype
        if batch_size is None or dtype is None:
            raise ValueError("An initial state needs either inputs, or a batch_size and a dtype.")
        return nest.map_structure(
            lambda size: emit.Fill([batch_size, *Shape(size).sizes()], cast(0, dtype)),
            self.state_size,
        )

    def call(self, inputs: Any, state: Any, **kwargs: Any) -> Any:
        """One step: the outputs and the next state."""
        return converted(self.cell)(inputs, state, **kwargs)

    def __call__(self, inputs: Any, state: Any, **kwargs: Any) -> Any:
        return converted(self.call)(inputs, state, **kwargs)


class RNNCellDeviceWrapper(_Wrapper):
    """Runs a cell on a device."""

    def __init__(self, cell: Any, device: Any, name: str | None = None) -> None:
        super().__init__(cell, name)
        self._device = device

    def call(self, inputs: Any, state: Any, **kwargs: Any) -> Any:
        """One step, on the device."""
        with thread_state.device(self._device):
            return super().call(inputs, state, **kwargs)


def _added(x: Any, y: Any) -> Any:
    x.shape.assert_is_compatible_with(y.shape)
    return x + y


class RNNCellResidualWrapper(_Wrapper):
    """Adds a cell's inputs to its outputs, or joins them by `residual_fn(inputs, outputs)`."""

    def __init__(
        self, cell: Any, residual_fn: Callable[..., Any] | None = None, name: str | None = None
    ) -> None:
        super().__init__(cell, name)
        self._residual_fn = residual_fn

    def call(self, inputs: Any, state: Any, **kwargs: Any) -> Any:
        """One step, with the inputs in its outputs."""
        outputs, state = super().call(inputs, state, **kwargs)
        if self._residual_fn is None:
            return nest.map_structure(_added, inputs, outputs), state
        return converted(self._residual_fn)(inputs, outputs), state


class RNNCellDropoutWrapper(_Wrapper):
    """Applies dropout to a cell's inputs, outputs and state, in training or not.

    With `variational_recurrent`, one mask serves every row and step. The visitor is given each part
    of the state, and says with True or False, or a structure of those, what may be dropped.
    """

    def __init__(
        self,
        cell: Any,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        state_keep_prob: Any = 1.0,
        variational_recurrent: bool = False,
        input_size: Any = None,
        dtype: Any = None,
        seed: int | None = None,
        dropout_state_filter_visitor: Callable[[Any], Any] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(cell, name)
        given = {"input": input_keep_prob, "output": output_keep_prob, "state": state_keep_prob}
        for part, share in given.items():
            if not is_tensor(share) and not 0 <= share <= 1:
                raise ValueError(f"{part}_keep_prob must be between 0 and 1, not {share}.")
        self._keep = {part: x for part, x in given.items() if is_tensor(x) or x < 1}
        self._seed, self._visitor = seed, dropout_state_filter_visitor
        self._noise: dict[str, list[Any]] = {}
        for part in self._keep if variational_recurrent else ():
            sizes = input_size if part == "input" else getattr(cell, f"{part}_size")
            if dtype is None or sizes is None:
                raise ValueError(f"Variational dropout needs a dtype and the {part}_size.")
            self._noise[part] = [
                self._draw(part, index, [1, *Shape(size).sizes()], dtype)
                for index, size in enumerate(nest.flatten(sizes))
            ]

    @property
    def wrapped_cell(self) -> Any:
        return self.cell

    def _draw(self, part: str, index: int, shape: Any, dtype: Any) -> Any:
        place = 3 * index + list(self._keep).index(part)
        return uniform(shape, dtype=dtype, seed=None if self._seed is None else self._seed + place)

    def _droppable(self, state: Any, verdict: Any = None) -> list[bool]:
        """For each leaf of the state, whether the visitor lets it be dropped."""
        if verdict is None:
            verdict = converted(self._visitor)(state) if self._visitor else True
        if verdict is False or not nest.is_nested(state, expand=False):
            return [verdict and not isinstance(x, TensorArray) for x in nest.flatten(state, False)]
        parts = [part for _, part in nest.items(state)]
        verdicts = [True] * len(parts) if verdict is True else nest.flatten(verdict)
        pairs = zip(parts, verdicts, strict=True)
        return [x for part, enter in pairs for x in self._droppable(part, None if enter else False)]

    def _dropped(self, part: str, values: Any) -> Any:
        if part not in self._keep:
            return values
        leaves = nest.flatten(values, expand=False)
        chosen = self._droppable(values) if part == "state" else [True] * len(leaves)
        for index in (index for index, is_chosen in enumerate(chosen) if is_chosen):
            x = convert_to_tensor(leaves[index])
            keep = cast(self._keep[part], x.dtype)
            if self._noise:
                noise = self._noise[part][index]
            else:
                noise = self._draw(part, index, emit.Shape(x), x.dtype)
            leaves[index] = emit.DivNoNan(x * cast(noise < keep, x.dtype), keep)
        return nest.fill(values, iter(leaves), expand=False)

    def call(self, inputs: Any, state: Any, **kwargs: Any) -> Any:
        """One step, with dropout."""
        outputs, state = super().call(self._dropped("input", inputs), state, **kwargs)
        return self._dropped("output", outputs), self._dropped("state", state)
