"""Switches that watch every op: for NaNs and infinities, and for where it runs."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np

from ...executor.core.device import Device
from ...executor.core.tensor import EagerTensor
from ...executor.eager.context import is_watching, set_watching
from ...executor.host import pass_manager
from ...graph.errors import InvalidArgumentError
from ...graph.ir import Graph, Node, Value
from ...graph.op import Op
from ...graph.passes.rewriter import Editor, rewrite
from ...ops.control.asserts import CheckNumerics
from .logs import get_logger
from .settings import read_setting, write_setting

_PASS = "check_numerics"


def enable_check_numerics(stack_height_limit: int = 30, path_length_limit: int = 50) -> None:
    """Make each op that computes a NaN or an infinity raise InvalidArgumentError.

    It holds for eager ops and for every function, even one that is traced already. The error names
    one line of the program and not a stack, so the two limits change nothing.
    """
    if not is_watching(_check_outputs):
        pass_manager.add_pass(_PASS, _insert_checks, before="control_edges")
        set_watching(_check_outputs, True)


def disable_check_numerics() -> None:
    """Undo `enable_check_numerics`."""
    if is_watching(_check_outputs):
        set_watching(_check_outputs, False)
        pass_manager.remove_pass(_PASS)


def _checked_outputs(op: Op) -> list[int]:
    """The floats that the op computes itself. One that only hands values on is not to blame."""
    if op.ir_role is not None or op.moves_data or op.functions or isinstance(op, CheckNumerics):
        return []
    return [index for index, dtype in enumerate(op.output_dtypes) if dtype.is_floating]


def _blame(op: Op, index: int) -> str:
    return f"Detected Infinity or NaN in output {index} of {op.name}"


def _check_outputs(op: Op, device: Device, outputs: Sequence[EagerTensor]) -> None:
    for index in _checked_outputs(op):
        if not np.isfinite(outputs[index].host_value()).all():
            raise InvalidArgumentError(f"{_blame(op, index)}, of shape {outputs[index].shape}.")


def _insert_checks(graph: Graph) -> Graph:
    def rule(editor: Editor, node: Node) -> Sequence[Value] | None:
        if not (indices := _checked_outputs(node.op)):
            return None
        outputs = editor.replace_op(node.op)
        for index in indices:
            editor.add("CheckNumerics", outputs[index], message=_blame(node.op, index))
        return outputs

    return rewrite(graph, rule)


def get_log_device_placement() -> bool:
    """Whether `set_log_device_placement` is on."""
    return is_watching(_log_placement)


def set_log_device_placement(enabled: bool) -> None:
    """Log the device of each eager op and each call of a function, whatever the logger's level."""
    get_logger().getChild("placement").setLevel(logging.INFO)
    set_watching(_log_placement, bool(enabled))


def _log_placement(op: Op, device: Device, outputs: Sequence[EagerTensor]) -> None:
    get_logger().getChild("placement").info("Executing op %s in device %s", op.name, device.name)


def enable_traceback_filtering() -> None:
    """Keep the choice. Tracebacks are always whole, and errors name the program's own line."""
    write_setting("traceback_filtering", True)


def disable_traceback_filtering() -> None:
    """Keep the choice. Tracebacks are always whole."""
    write_setting("traceback_filtering", False)


def is_traceback_filtering_enabled() -> bool:
    """What was set, or True."""
    return bool(read_setting("traceback_filtering", True))
