"""All that rewritten code calls, and the way into such code."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..guards.recorder import current
from ..hooks import attributes, calls, container_methods, containers, operators, statements, targets
from ..hooks import builtins as models
from ..hooks import hidden_state as hidden_state
from ..hooks import trees as trees
from ..rewriting.conversion import Runtime
from . import branches, builtins, expressions, frames, iterables, loops, state_slots  # noqa: F401
from .attempts import Attempt
from .mode import converting


class Frame(frames.Flow):
    branch = branches.branch
    unless_jumped = branches.unless_jumped

    def loop(self, *description: Any) -> loops.Loop:
        return loops.Loop(self, *description)

    def attempt(self, *description: Any) -> Attempt:
        return Attempt(self, *description)


_CALLED: list[Any] = [
    *(Frame, state_slots.Name, frames.raised, frames.yielded, iterables.over_rows),
    *(loops.LoopOptions, loops.refuse_late_options),
    *(expressions.truth, expressions.negation, expressions.choice, expressions.both),
    *(expressions.either, expressions.chain, expressions.asserted),
    *(calls.callee, attributes.load, operators.identical, models.formatted, models.only_reports),
    *(containers.load_item, containers.iterate, containers.unpack, containers.unpack_each),
    *(containers.entries_of, containers.is_true, containers.tested, containers.contains),
    *(containers.hashed, targets.load_variable, targets.will_bind, container_methods.append_length),
    *(targets.Attributes, targets.Items, targets.Variable),
    *(statements.made, statements.made_cells, statements.made_class, statements.unseen),
    *(statements.manager, statements.imported, statements.matched),
]
_OPERATORS = {f"op_{name}": x for name, x in (operators.BINARY | operators.UNARY).items()}
for _name, _value in {**{x.__name__: x for x in _CALLED}, **_OPERATORS, "KEY": targets.KEY}.items():
    setattr(Runtime, _name, _value)


def converted(function: Callable[..., Any]) -> Any:
    """What funcgraph's own code calls in place of a function that the user gave it."""
    return function if current.recorder is None else calls.callee(function)


def do_not_convert(func: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Decorate a function so that its control flow, and that of all it calls, stays Python's."""
    if func is None:
        return do_not_convert

    @functools.wraps(func)
    def unconverted(*args: Any, **kwargs: Any) -> Any:
        with converting(control_flow=False):
            return converted(func)(*args, **kwargs)

    return calls.passing_through(unconverted)
