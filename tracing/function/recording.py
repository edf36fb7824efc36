"""Runs a Python function on symbolic tensors, and makes a Trace of all that it did."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...executor.core.tensor import Tensor
from ...executor.eager.variable import variable_of
from ...executor.runtime.events import Traced
from ...graph import observers
from ...graph.calls import call_op
from ...graph.ir import Graph
from ...ops.control.control_flow import While
from ..autograph.frames import raised
from ..autograph.runtime import converted
from ..core.call_cache import FlatFunction
from ..core.concrete import ConcreteFunction, as_results, tensors_in, unflattener, with_tensors
from ..core.context import TracingContext
from ..core.deferred_errors import Unreachable
from ..core.symbolic import SymbolicTensor
from ..core.traced_list import list_of_rows
from ..guards.checks import Guards, Live
from ..guards.recorder import Recorder, Restart, current
from ..guards.values import Rest, is_a, rest_of
from ..signature import nest
from .effects import Effects, undo_unfinished
from .given_arguments import GivenArguments, Request
from .trace import Feed, Trace

Unflatten = Callable[[Iterator[Any]], Any]


class Recording:
    """Afterwards, older objects are as the function left them, but for values with its tensors."""

    trace: Trace
    # What the trace's guards would find, were the call that caused it made again.
    live: Live
    # What the user's code has raised, after effects that a call must have all the same.
    error: Exception | None = None

    def __init__(self, request: Request, context: TracingContext, recorder: Recorder) -> None:
        self.recorder = recorder
        self.effects = Effects(recorder)
        self._request = request
        self._context = context
        context.is_function, current.recorder = True, recorder
        try:
            self._record()
        except BaseException as error:
            if recorder.is_speculative or isinstance(error, Restart):
                recorder.logs[0].undo()
            else:
                undo_unfinished(recorder)
            if recorder.parent is not None and isinstance(error, Exception):
                # The caller may catch it, and has no guards on what led to it.
                recorder.parent.make_volatile(f"{context.name}() could not be traced")
            raise
        finally:
            current.recorder = recorder.parent
            context.abandon()

    def _record(self) -> None:
        request, context, effects = self._request, self._context, self.effects
        given = GivenArguments(request, context, self.recorder)
        with observers.span("trace", context.name), context:
            results, unflatten, returned = self._results(self._run(given))
            effects.add_attributes(returned)
            effects.add_writes()
            given.write_back(effects)
        own, recipes = tensors_in(results), effects.recipes
        whole = context.finish(
            [*own, *recipes.outputs], jit_compile=request.jit_compile, lineage=request.lineage
        )
        body = whole.replace(outputs=whole.outputs[: len(own)]) if recipes.outputs else whole
        context.random_ops.keep()
        observers.report(Traced(body))

        captures, (feeds, unguarded) = context.captures, self._feeds()
        plain = FlatFunction(body.derived(call_op), captures, unflatten, self.recorder.deferred)
        check = given.variable_check()
        function = ConcreteFunction(
            body, captures, request.parameters, given.described, results, plain, check
        )
        flat = plain._replace(op=self._as_run(whole).derived(call_op), unguarded=unguarded)
        wanted = list(recipes.wanted)
        unaliased = given.unaliased(effects.owners)
        guards = Guards(self.recorder, captures, wanted, request.held, request.fed, unaliased)
        carried = effects.carried(body, captures)
        self.trace = Trace(function, flat, guards, feeds, effects.found, carried)
        self.live = ((request.held, request.fed), *(source.value for source in wanted))

    def _run(self, given: GivenArguments) -> Any:
        recorder, function = self.recorder, self._request.function
        if type(function) is types.MethodType:
            recorder.add_source(function.__self__, "self", is_root=True)
            recorder.add_source(function.__func__, self._context.name, is_root=True)
        else:
            recorder.add_source(function, self._context.name, is_root=True)
        returned = None
        try:
            returned = converted(function)(*given.args, **given.kwargs)
        except Unreachable:
            pass
        except Exception as error:
            is_observable = recorder.parent is not None or self._context.count_effects()
            if id(error) in recorder.raised and is_observable:
                self.error = error
            elif recorder.refusal in (None, error):
                raise
        if recorder.refusal is not None:
            raise recorder.refusal
        recorder.settle_uuids()
        return returned

    def _results(self, returned: Any) -> tuple[Any, Unflatten, Sequence[Tensor]]:
        """The results as tensors of this graph, what rebuilds them, and the tensors as returned.

        A list whose length varies leaves the graph as the stack of its items.
        """
        context, stacks = self._context, set()

        def stacked(value: Any) -> Any:
            if (rest := rest_of(value)) is not None:
                stacks.add(id(tensor := rest.as_tensor()))
                return tensor
            if not nest.is_nested(value) or not any(is_a(x, Rest) for x in nest.flatten(value)):
                return value
            return nest.rebuild(value, {key: stacked(x) for key, x in nest.items(value)})

        results = as_results(stacked(returned), context.name)
        tensors = tensors_in(results)
        lists = frozenset(i for i, tensor in enumerate(tensors) if id(tensor) in stacks)
        own = with_tensors(results, [SymbolicTensor(context, context.value_of(x)) for x in tensors])
        unflatten = unflattener(own)
        if lists:
            unflatten = functools.partial(_with_lists, unflatten, lists)
        return own, unflatten, tensors

    def _feeds(self) -> tuple[list[Feed], list[Tensor]]:
        """The captures that guards find anew for each call, and the others."""
        recorder, recipes = self.recorder, self.effects.recipes
        arrays = {id(tensor): (x, dtype) for x, dtype, tensor in recorder.fed_arrays.values()}
        feeds, unguarded = [], []
        for position, tensor in enumerate(self._context.captures):
            if id(tensor) in arrays:
                source, dtype = arrays[id(tensor)]
                feeds.append(Feed(position, recipes.position(source), True, dtype))
            elif id(tensor) in recorder.sources and id(tensor) not in recorder.pinned:
                feeds.append(Feed(position, recipes.position(recorder.sources[id(tensor)])))
            elif id(variable_of(tensor)) not in recorder.sources:
                unguarded.append(tensor)
        return feeds, unguarded

    def _as_run(self, graph: Graph) -> Graph:
        """Compiling cannot pay for a graph that runs once, unless it has a loop or a new model."""
        runs_once = (self.recorder.volatility or self.error) and not self.recorder.variables_created
        if not runs_once or graph.jit_compile is not None:
            return graph
        has_loop = any(isinstance(node.op, While) for node in graph.all_nodes())
        return graph if has_loop else graph.replace(jit_compile=False)

    def first_call(self, flat: FlatFunction | None = None) -> FlatFunction:
        """The function for the call that caused the trace."""
        shells = self.effects.recipes.shells
        flat = self.trace.with_effects(flat or self.trace.flat, self.live, shells)
        if self.error is None:
            return flat
        return flat._replace(unflatten=functools.partial(_then_raise, flat.unflatten, self.error))

    def pass_on(self, outer: Recorder) -> None:
        """Tell the trace that is calling this one of all that has been read and written."""
        recorder = self.recorder
        for value, _ in recorder.births.values():
            outer.made(value)
        self.effects.undo()
        once = [x for x in recorder.logs[0].writes.values() if x.is_tally or x.is_final]
        self.trace.guards.pass_on(outer, self.live[0], once)
        for write, value in self.effects.made:
            outer.write(write.slot, value, write.location)
        for value, what in recorder.advanced:
            outer.advance(value, what)
        if recorder.volatility is not None and not recorder.advanced:
            outer.make_volatile(recorder.volatility)


def _with_lists(unflatten: Unflatten, lists: frozenset[int], outputs: Iterator[Tensor]) -> Any:
    return unflatten(list_of_rows(x) if i in lists else x for i, x in enumerate(outputs))


def _then_raise(unflatten: Unflatten, error: Exception, outputs: Iterator[Tensor]) -> None:
    unflatten(outputs)
    raise raised(error)
