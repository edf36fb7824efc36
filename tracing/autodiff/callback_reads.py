"""Refuses a gradient that would have to reach something a py_function read unannounced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...executor.core.tensor import EagerTensor
from ...executor.core.thread_state import thread
from ...executor.eager.variable import variable_of
from ...graph.errors import UnimplementedError
from ...ops.control.callbacks import Callback, differentiable_callbacks
from ..core.context import executing_eagerly
from ..core.subgraphs import Flat
from .backprop import Tape


def check_undeclared_reads(tape: Tape, targets: Flat, sources: Flat) -> None:
    """What a callback reads is known only once it has run, so in a trace the check is an op."""
    records = [x for x in tape.leading_to(targets) if x.op and x.op.needs_client]
    callbacks = [found for x in records if x.op for found in differentiable_callbacks(x.op)]
    refuse_reads(callbacks, tape.reached_from(sources), [x.outputs[0] for x in records])


def refuse_reads(callbacks: Sequence[Callback], tensors: Flat, results: Flat) -> None:
    """Fail if the callbacks, which give these results, read one of the tensors undeclared."""
    suspects = [x for x in tensors if isinstance(x, EagerTensor)]
    if not callbacks or not suspects:
        return

    def check(arrays: Sequence[Any]) -> list[Any]:
        for callback in callbacks:
            for tensor in suspects:
                if id(tensor) in callback.undeclared:
                    variable = variable_of(tensor)
                    what = "a tensor" if variable is None else f"the variable {variable.name!r}"
                    raise UnimplementedError(
                        f"The py_function at {callback.location} reads {what}, which could not be "
                        "found from the function when it was traced. So no gradient can reach it. "
                        "Pass it in `inp`."
                    )
        return []

    if executing_eagerly():
        for result in results:
            result.as_eager().settled()
        check(())
    else:
        thread.context.apply(Callback(check).as_op("PyFunc", [], []), [])
