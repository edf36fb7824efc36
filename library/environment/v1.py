"""The functions of TensorFlow 1 that have a meaning without its graph mode."""

from __future__ import annotations

from typing import Any

from ...executor.core import thread_state
from ...executor.core.op_functions import emit
from ...graph.errors import UnimplementedError
from ..array import indexing


def enable_v2_behavior() -> None:
    """TensorFlow 2's behaviour is the only one, so this changes nothing."""


def enable_eager_execution(
    config: None = None, device_policy: None = None, execution_mode: None = None
) -> None:
    """Eager execution is always on."""
    if any(option is not None for option in (config, device_policy, execution_mode)):
        raise UnimplementedError("enable_eager_execution takes no options here; use fg.config.")


def executing_eagerly_outside_functions() -> bool:
    """True, even while a function is being traced."""
    return True


def control_flow_v2_enabled() -> bool:
    """True: branches and loops are ops that hold functions."""
    return True


def resource_variables_enabled() -> bool:
    """True: every variable has a handle."""
    return True


class name_scope(thread_state.name_scope):
    """`fg.name_scope` of `name`, or else of `default_name`. With neither, it clears the prefix."""

    def __init__(
        self, name: str | None, default_name: str | None = None, values: Any = None
    ) -> None:
        if not isinstance(default_name, str | None):
            raise TypeError(f"default_name must be a string, not {default_name!r}.")
        super().__init__((default_name if name is None else name) or "")


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Any:
    """`fg.where` with no broadcasting, but that a vector of conditions chooses among rows."""
    if x is None or y is None:
        return indexing.where(condition, x, y, name)
    return emit.Select(condition, x, y, name=name)


def assign(
    ref: Any,
    value: Any,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Any:
    """`ref.assign(value)`. The variable itself decides which shapes it takes."""
    return ref.assign(value, name=name)


def assign_add(
    ref: Any, value: Any, use_locking: bool | None = None, name: str | None = None
) -> Any:
    """`ref.assign_add(value)`."""
    return ref.assign_add(value, name=name)


def assign_sub(
    ref: Any, value: Any, use_locking: bool | None = None, name: str | None = None
) -> Any:
    """`ref.assign_sub(value)`."""
    return ref.assign_sub(value, name=name)
