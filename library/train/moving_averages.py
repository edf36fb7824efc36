"""ExponentialMovingAverage."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...executor.core import thread_state
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.eager.variable import Variable
from ...graph import dtypes
from ...tracing.guards.recorder import current
from ...tracing.guards.slots import Attribute, Item
from ..core.casts import cast


class ExponentialMovingAverage:
    """Keeps, for some variables, averages that each `apply` moves by `1 - decay` towards them.

    Args:
        num_updates: a count of steps, which caps the decay at `(1 + n) / (10 + n)`.
        zero_debias: changes nothing, since an average starts from its variable's value.
    """

    def __init__(
        self,
        decay: Any,
        num_updates: Any = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay = decay
        self._num_updates = num_updates
        self._name = name
        self._averages: dict[Any, Variable] = {}

    @property
    def name(self) -> str:
        """What the averages' names end in."""
        return self._name

    def apply(self, var_list: Iterable[Variable] | None = None) -> None:
        """Update the averages of these variables. One that has none yet gets a copy of itself.

        To use it under a tensor condition, call it once before, so that the averages exist.
        """
        if var_list is None:
            raise ValueError("apply needs var_list, such as a model's trainable_variables.")
        variables = list(var_list)
        for variable in variables:
            if not isinstance(variable, Variable) or not variable.dtype.is_floating:
                raise TypeError(f"Only float variables can be averaged, not {variable!r:.80}.")
        decay = convert_to_tensor(self._decay, dtypes.float32)
        if self._num_updates is not None:
            count = cast(self._num_updates, dtypes.float32)
            decay = emit.Minimum(decay, (1.0 + count) / (10.0 + count))
        for variable in variables:
            if (average := self.average(variable)) is None:
                average = self._start(variable)
            average.assign_sub((average - variable) * cast(1.0 - decay, variable.dtype))

    def average(self, var: Variable) -> Variable | None:
        """The variable that holds this one's average, or None before it has been applied."""
        slot, recorder = self._slot(var), current.recorder
        found = slot.get() if recorder is None else recorder.read(slot)
        return found if isinstance(found, Variable) else None

    def average_name(self, var: Variable) -> str:
        """The name of that variable."""
        return f"{var.name.removesuffix(':0')}/{self._name}"

    def _start(self, variable: Variable) -> Variable:
        slot, recorder = self._slot(variable), current.recorder
        if recorder is not None and len(recorder.logs) > 1:
            recorder.refuse(
                f"The average of {variable.name!r} would start under a tensor condition, from a "
                "value that is not known yet. Call apply() once before the branch or loop."
            )
        with thread_state.name_scope(""), thread_state.device(variable.device):
            average = Variable(variable, trainable=False, name=self.average_name(variable))
        if recorder is None:
            slot.set(average)
        else:
            recorder.write(slot, average)
        return average

    def _slot(self, variable: Variable) -> Item:
        """Where the average is kept. A trace depends on which variable it was passed."""
        if current.recorder is not None:
            current.recorder.pin(variable)
            current.recorder.read(Attribute(self, "_averages"))
        return Item(self._averages, variable.ref())
