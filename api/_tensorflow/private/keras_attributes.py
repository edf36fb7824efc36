"""Lets a Keras layer keep a tensor in an attribute without depending on the one before it.

Keras skips an assignment if the attribute `is` the value already. For what a trace has just
computed that is never so, but the look would be guarded, and make the old tensor state.
"""

from types import FunctionType
from typing import Any

from funcgraph.tracing.core.symbolic import SymbolicTensor
from funcgraph.tracing.guards.slots import Attribute, find
from funcgraph.tracing.guards.values import ABSENT, is_a
from funcgraph.tracing.hooks.calls import family, recording
from funcgraph.tracing.rewriting.conversion import rewritten


def prepare(kind: type) -> None:
    """This subclass of AutoTrackable has just been defined."""
    if (kind.__name__, kind.__module__.partition(".")[0]) == ("KerasAutoTrackable", "keras"):
        family(kind.__setattr__)(_assign)


def _assign(original: FunctionType, owner: Any, name: str, value: Any) -> None:
    is_old = id(owner) not in recording().births  # A constructor may ask what it has set so far.
    if is_old and _is_computed(value) and find(type(owner), name) is ABSENT:
        recording().write(Attribute(owner, name), None)  # A slot that is written needs no guard.
    (rewritten(original) or original)(owner, name, value)


def _is_computed(value: Any) -> bool:
    """Whether it is a tensor of the trace, or a new container."""
    is_container = is_a(value, (list, tuple, dict))
    return id(value) in recording().births if is_container else is_a(value, SymbolicTensor)
