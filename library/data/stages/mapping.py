"""Stages that apply a function to each element, and the rule that moves maps past other stages."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

from .base import Element, OneForOne, Stage, Transform
from .functions import Function


@dataclass(eq=False, repr=False)
class Map(OneForOne):
    function: Function

    def next(self) -> Element | None:
        element = self.source.next()
        return None if element is None else self.function(element)


def before_maps(add: Callable[[Stage], Stage], stage: Stage) -> Stage:
    """Add a stage that picks and orders elements without looking at them.

    It goes ahead of the maps whose calls nobody can observe, and so handles indices, not rows.
    """
    if isinstance(stage, Map) and stage.function.is_total:
        return dataclasses.replace(stage, input=before_maps(add, stage.input))
    return add(stage)


def batched_before_maps(add: Callable[[Stage], Stage], stage: Stage) -> Stage:
    """Add a stage that stacks elements, ahead of the maps that can work on stacks."""
    if isinstance(stage, Map) and (function := stage.function.batched):
        inner = batched_before_maps(add, stage.input)
        return dataclasses.replace(stage, input=inner, function=function)
    return add(stage)


@dataclass(eq=False, repr=False)
class Filter(Transform):
    predicate: Function

    def next(self) -> Element | None:
        while (element := self.source.next()) is not None and not self.predicate(element)[0]:
            pass
        return element


@dataclass(eq=False, repr=False)
class TakeWhile(Transform):
    predicate: Function

    def start(self) -> None:
        super().start()
        self.has_ended = False

    def next(self) -> Element | None:
        element = None if self.has_ended else self.source.next()
        self.has_ended = element is None or not self.predicate(element)[0]
        return None if self.has_ended else element


@dataclass(eq=False, repr=False)
class Scan(OneForOne):
    """Its function takes the state and an element, and gives the next state and a result."""

    initial: Element
    function: Function

    def start(self) -> None:
        super().start()
        self.carried = self.initial

    def next(self) -> Element | None:
        if (element := self.source.next()) is None:
            return None
        results = self.function([*self.carried, *element])
        self.carried = results[: len(self.initial)]
        return results[len(self.initial) :]


@dataclass(eq=False, repr=False)
class Reduce(Transform):
    """One element: the state after the function has been given every element of the input."""

    initial: Element
    function: Function

    def start(self) -> None:
        self.is_done = False

    def next(self) -> Element | None:
        if self.is_done:
            return None
        self.is_done, state = True, self.initial
        for element in self.input:
            state = self.function([*state, *element])
        return state
