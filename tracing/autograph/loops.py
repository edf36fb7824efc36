"""Python's `for` and `while`, on Python values or on tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph.errors import OperatorNotAllowedInGraphError
from ...graph.locations import user_location
from ..core import subgraphs
from ..core.context import TracingContext
from ..guards.recorder import current
from ..hooks.containers import iterate
from ..rewriting.jumps import ANY_EXIT, Exit
from . import branches, expressions
from .frames import Flow
from .iterables import has_if, stream_of
from .loop_state import LoopState
from .state_slots import State, States

MAX_CONDITIONAL_ITERATIONS = 2000


@dataclass
class LoopOptions:
    parallel_iterations: int | None = None
    swap_memory: bool | None = None
    maximum_iterations: Any = None
    shape_invariants: Any = ()


def set_loop_options(
    parallel_iterations: int | None = None,
    swap_memory: bool | None = None,
    maximum_iterations: Any = None,
    shape_invariants: Any = (),
) -> None:
    """As the first statement of a `for` or `while` on a tensor, give `fg.while_loop`'s options.

    Args:
        shape_invariants: pairs of a loop variable and a partial shape or spec that it keeps.
    """


def refuse_late_options() -> None:
    raise ValueError(
        f"set_loop_options must be the first statement of its loop.\n  at {user_location()}"
    )


class Loop:
    """One run of a loop statement. Its generators yield whenever the body is to be run."""

    def __init__(self, flow: Flow, states: States, options: Callable[[], LoopOptions]) -> None:
        self._flow = flow
        self._states = states
        self._options = options
        self._depth = flow.depth
        self._ended_without_jump: Any = True
        # Whether the test was Python's True when it was last run, as in `while True`.
        self._is_endless = True

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, at: object) -> bool:
        return error is not None and self._flow.absorb(error, self._depth)

    def breaks(self) -> bool:
        return self._flow.jumps(Exit.BREAK, self._depth)

    def continues(self) -> bool:
        return self._flow.jumps(Exit.CONTINUE, self._depth)

    def otherwise(self, states: States) -> branches.BranchStatement:
        """The branch for the loop's `else` clause."""
        return branches.branch(self._flow, self._ended_without_jump, states, (Exit.NEXT, ANY_EXIT))

    def over(self, iterable: Any) -> Iterator[Any]:
        stream = stream_of(iterable)
        if stream is None:
            return self._over_python(iter(iterate(iterable)))
        index = State("index", 0)

        def advance() -> Any:
            row = stream.at(index.read())
            index.write(index.read() + 1)
            return row

        def goes_on(has_trips: Any) -> Any:
            may_go = _both(self._flow.is_heading_for(Exit.NEXT), has_trips)
            return has_if(may_go, stream, index.read())

        begins = functools.partial(has_if, stream=stream, index=0)
        return self._traced(begins, goes_on, advance, index, *stream.states)

    def _over_python(self, items: Iterator[Any]) -> Iterator[Any]:
        flow = self._flow
        for item in items:
            yield item
            flow.land(Exit.CONTINUE)
            if flow.possible != Exit.NEXT:
                yield from self._over_the_rest(items)
                break
        self._end()

    def _over_the_rest(self, items: Iterator[Any]) -> Iterator[Any]:
        """A tensor may have ended the loop, so each further iteration is a branch."""
        flow = self._flow
        for count, item in enumerate(_ahead(items) if Exit.NEXT in flow.possible else ()):
            if count == MAX_CONDITIONAL_ITERATIONS:
                raise OperatorNotAllowedInGraphError(
                    f"A tensor decides when this loop ends, so {count} iterations over Python "
                    "values have each become a branch of the graph. Loop over fg.range(n), or use "
                    f"`while`.\n  at {user_location()}"
                )
            branch = branches.unless_jumped(flow, self._states)
            branch.first()
            yield item
            flow.land(Exit.CONTINUE)
            branch.second()
            branch.merge()
            if Exit.NEXT not in flow.possible:
                break

    def as_long_as(self, test: Callable[[], Any]) -> Iterator[None]:
        flow = self._flow
        while (go := self._goes_on(test)) is True and flow.possible == Exit.NEXT:
            yield None
            flow.land(Exit.CONTINUE)
        if go is False:
            self._end()
        else:
            yield from self._traced(
                lambda has_trips: _both(go, has_trips),
                lambda has_trips: _both(self._goes_on(test), has_trips),
                lambda: None,
                is_endless=self._is_endless,
            )

    def admits(self, go: Any) -> bool:
        """`as_long_as`, for a test that assigns a variable, and so cannot be made a function."""
        self._flow.land(Exit.CONTINUE)
        if Exit.NEXT not in self._flow.possible:
            self._end()
            return False
        if isinstance(go, Tensor) or self._flow.possible != Exit.NEXT:
            raise OperatorNotAllowedInGraphError(
                "A `while` that depends on a tensor cannot have `:=` in its test. Assign the "
                f"variable before the loop and at the end of its body.\n  at {user_location()}"
            )
        return bool(go)

    def _goes_on(self, test: Callable[[], Any]) -> Any:
        """Whether there is another iteration. As in Python, a jump skips the test."""

        def noted() -> Any:
            go = test()
            self._is_endless = go is True
            return go

        self._is_endless = True
        return expressions.both(self._flow.is_heading_for(Exit.NEXT), noted)

    def _traced(
        self,
        begins: Callable[[Any], Any],
        goes_on: Callable[[Any], Any],
        advance: Callable[[], Any],
        *own: State,
        is_endless: bool = False,
    ) -> Iterator[Any]:
        """Record a While. The test runs at the end of the body, and its result is carried.

        `begins` and `goes_on` run the test, given whether `maximum_iterations` allows another.
        """
        flow, options = self._flow, self._options()
        entered = flow.possible
        trips = State("trips", None)
        if options.maximum_iterations is not None:
            trips.write(convert_to_tensor(options.maximum_iterations))
        will_go = State("go", begins(trips.read() is None or trips.read() > 0))
        invariants = list(options.shape_invariants or ())
        state = LoopState(flow, (will_go, trips, *own, *flow.states, *self._states()), invariants)
        is_settled = False
        while not is_settled:
            state.begin()
            flow.narrow(Exit.NEXT)
            yield advance()
            flow.land(Exit.CONTINUE)
            if trips.read() is not None:
                trips.write(trips.read() - 1)
            will_go.write(goes_on(trips.read() is None or trips.read() > 0))
            is_settled = state.end()
        results, initial = state.results(), state.initial()
        state.prepare_for_no_iteration(lambda: initial[0])
        final = subgraphs.finish_loop(
            lambda x: x[0], state.body, lambda: results, initial, state.types
        )
        state.assign_final(final)
        exits = entered | flow.possible
        only_jumps_end_it = is_endless and self._is_endless and trips.read() is None
        flow.narrow(exits & ~Exit.NEXT or exits if only_jumps_end_it else exits)
        self._end()

    def _end(self) -> None:
        self._ended_without_jump = self._flow.is_heading_for(Exit.NEXT)
        self._flow.land(Exit.BREAK)


def _both(first: Any, second: Any) -> Any:
    return first if second is True else emit.LogicalAnd(first, second)


def _ahead(items: Iterator[Any]) -> Iterator[Any]:
    """The items that Python would take only if a tensor has not ended the loop."""
    context, recorder = thread.context, current.recorder
    assert isinstance(context, TracingContext)
    assert recorder is not None
    while True:
        effects, writes = context.count_effects(), len(recorder.logs[-1].writes)
        item = next(items, items)
        if (context.count_effects(), len(recorder.logs[-1].writes)) != (effects, writes):
            recorder.refuse(
                "A tensor decides when this loop ends, and taking its next item has effects. "
                "Move them into the loop's body."
            )
        if item is items:
            break
        yield item
    where = f"The loop at {user_location()}"
    reason = f"{where} may end early, so a tensor decides how far its iterator has got."
    recorder.lose(items, OperatorNotAllowedInGraphError(reason))
