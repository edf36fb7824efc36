"""What one slot carries from each iteration of a traced loop to the next.

A While needs one type for each variable, but Python shows what a body does only by running it. So
the loop starts from a guess, and traces its body again for as long as that teaches it something.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import Any

from ...executor.core.composite import Composite
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.eager.variable import Variable
from ...graph import dtypes
from ...graph.shapes import Shape
from ...graph.types import TensorType
from ..core.context import TracingContext
from ..guards.values import ABSENT, Unbound
from ..rewriting.jumps import Exit
from ..signature import nest
from . import phi
from .chosen_variable import ChosenVariable
from .frames import Flow
from .invariants import component_shapes, invariant_shape, invariant_shell
from .phi import Choice, Form, Grown, Mismatch, Same, Structure, Varying
from .snapshots import Snapshot, snapshot
from .state_slots import State, Written

# Loop variables, each with the shape or spec that is stated for it.
Invariants = Sequence[tuple[Any, Any]]


def _is_read_once(leaf: Form, start: Snapshot) -> bool:
    return isinstance(leaf, Varying) and isinstance(start.value, Variable)


class Carried:
    """One slot's part in a loop: its value at the start, and the form in which it varies."""

    def __init__(self, state: State, start: Snapshot, invariants: Invariants, loop: str) -> None:
        self.state = state
        # Whether it has no value of its own unless the loop runs.
        self.needs_an_iteration = False
        self._invariants = invariants
        # By id, the shapes that the components of composites have by their specs.
        self._component_shapes: dict[int, Shape] = {}
        self._loop = loop
        self._is_hopeless = False
        self._within: dict[Form, Any] = {}
        self._untouched: set[Form] = set()
        self._start = start if state.needed else Snapshot(ABSENT)
        # A slot that was seen to change is carried only in so far as it did.
        self._form = Same(start.value) if isinstance(state, Written) else self._guess(self._start)

    def _guess(self, start: Snapshot) -> Form:
        """Tensors and numbers vary. A container stays the object that it is, until shown not to."""
        value = start.value
        if start.is_mutable and not isinstance(value, Composite):
            return Same(value)
        if start.children is not None:
            shell = self._shell_for(start)
            children = {key: self._guess(child) for key, child in start.children.items()}
            is_constant = all(type(child) is Same for child in children.values())
            return Same(value) if is_constant else Structure([start], children, shell)
        # A variable stays one, and can be assigned to, unless the body puts another in its place.
        is_variable = isinstance(value, Variable | ChosenVariable)
        return self._varying(value) if phi.can_be_tensor(value) and not is_variable else Same(value)

    def _shell_for(self, start: Snapshot) -> Any:
        if not isinstance(start.value, Composite):
            return start.shell
        stated = next((x for value, x in self._invariants if value is start.value), None)
        shell = invariant_shell(start.value, stated)
        for leaf, shape in zip(start.leaves(), component_shapes(shell), strict=True):
            known = self._component_shapes.get(id(leaf), shape)
            self._component_shapes[id(leaf)] = known.most_specific_compatible_shape(shape)
        return shell

    def _varying(self, value: Any) -> Varying:
        type_ = phi.type_of(value)
        stated = (invariant_shape(x) for tensor, x in self._invariants if tensor is value)
        loosest = self._component_shapes.get(id(value), type_.shape)
        shape = next(stated, loosest.most_specific_compatible_shape(type_.shape))
        if not type_.shape.is_subtype_of(shape):
            raise self._error(Mismatch("shape", value, shape))
        return Varying(TensorType(type_.dtype, shape, content=type_.content), [value])

    @property
    def types(self) -> list[TensorType]:
        return [type_ for leaf, _ in self._form.leaves(self._start) for type_ in leaf.types]

    def tensors(self, value: Snapshot | None = None) -> list[Tensor]:
        """The varying parts of the start, or of a value that has its form."""
        return [
            x for leaf, part in self._form.leaves(value or self._start) for x in leaf.pack(part)
        ]

    def value_from(self, tensors: Iterator[Tensor]) -> Any:
        """The value at the top of the body. It takes as many tensors as it needs."""
        self._within = self._unpacked(tensors)
        return self._form.build(self._within)

    def _unpacked(self, tensors: Iterator[Tensor]) -> dict[Form, Any]:
        leaves = [leaf for leaf, _ in self._form.leaves(self._start)]
        return {leaf: leaf.unpack([next(tensors) for _ in leaf.types]) for leaf in leaves}

    @property
    def starts_from_variable(self) -> bool:
        """Whether a part of it is a variable that is read once, before the loop."""
        return any(_is_read_once(*pair) for pair in self._form.leaves(self._start))

    def final_value(self, tensors: Iterator[Tensor], has_run: Tensor | None) -> Any:
        """The value after the loop. A variable that it starts from stays, unless it has run."""
        built = self._unpacked(tensors)
        for leaf, start in self._form.leaves(self._start):
            if leaf in self._untouched:
                built[leaf] = start.value
            elif has_run is not None and _is_read_once(leaf, start):
                index = emit.Cast(has_run, DstT=dtypes.int32)
                built[leaf] = ChosenVariable([start.value], index, built[leaf])
        return self._form.build(built)

    def learn(self, after: Snapshot, body: TracingContext, kept: Container[int]) -> bool:
        """Take in what the body left. Returns whether it must be traced again.

        `kept` has the ids of the variables that the body leaves in any slot.
        """
        start, value = self._start.value, after.value
        if self._is_hopeless or not self.state.needed:
            return False
        if type(start) is Unbound and (start is not ABSENT or not isinstance(self.state, Written)):
            return self._learn_first_value(after)
        if (start is None or start is ABSENT) and value is not start:
            # No tensor can stand for None, so the body must do without the first value.
            lack = "is None before" if start is None else "has no value before"
            self._restart(Unbound(self._without_value(lack)))
            return True
        if type(value) is Unbound and value is not start:
            return self._give_up(value.reason or self._without_value("is deleted in"), value.leaked)
        self._untouched, self._body, self._kept = set(), body, kept
        try:
            form = self._widened(self._form, self._start, after, ())
        except Mismatch as mismatch:
            return self._give_up(
                self._error(mismatch), value if Flow.holds_symbolic(after) else None
            )
        is_new, self._form = form is not self._form, form
        return is_new

    def _restart(self, start: Any) -> None:
        self._start, self._form = snapshot(start), Same(start)

    def _learn_first_value(self, after: Snapshot) -> bool:
        if type(after.value) is Unbound:
            reason = after.value.reason or self._start.value.reason
            self._restart(Unbound(reason, after.value.leaked) if reason else ABSENT)
            return False
        if not self.state.is_read_after_loop():
            self._restart(Unbound(self._without_value("has no value before")))
            return False
        join = phi.Join(lambda leaf: isinstance(leaf, Tensor))
        try:
            self._form = join.form([after._replace(is_older=False) if after.rest else after])
        except Mismatch as mismatch:
            return self._give_up(self._error(mismatch), None)
        leaves = [leaf for leaf, _ in self._form.leaves(after)]
        stand_ins = {leaf: leaf.unpack(list(map(phi.filler, leaf.types))) for leaf in leaves}
        self._start = snapshot(self._form.build(stand_ins))
        self.needs_an_iteration = True
        return True

    def _widened(self, form: Form, start: Snapshot, after: Snapshot, path: nest.Path) -> Form:
        """The form itself, if it also covers what the body left."""
        if isinstance(form, Same) and phi.is_same(start, after):
            return form
        if isinstance(form, Grown) or phi.have_many_lengths([start, after]):
            return self._widened_list(form, start, after, path)
        if start.children is None and after.children is None and after.rest is None:
            return self._widened_leaf(form, start.value, after.value, path)
        parts = dict(phi.parts_of([start, after], path))
        earlier = form.shell if isinstance(form, Structure) else self._shell_for(start)
        shell = phi.common_shell([earlier, after.shell], path)
        if isinstance(form, Structure):
            before = form.children
        elif isinstance(self.state, Written):
            before = {key: Same(first.value) for key, (first, _) in parts.items()}
        else:
            before = {key: self._guess(first) for key, (first, _) in parts.items()}
        children = {
            key: self._widened(before[key], a, b, (*path, key)) for key, (a, b) in parts.items()
        }
        is_covered = isinstance(form, Structure) and children == before and shell is earlier
        return form if is_covered else Structure([start], children, shell)

    def _widened_list(self, form: Form, start: Snapshot, after: Snapshot, path: nest.Path) -> Form:
        if not after.is_list:
            raise Mismatch("structure", start.value, after.value, path)
        if not isinstance(form, Grown):
            return Grown([start, after], path)
        grown = Grown([start, snapshot(self._within[form]), after], path)
        return form if grown.element.shape.dims == form.element.shape.dims else grown

    def _widened_leaf(self, form: Form, start: Any, after: Any, path: nest.Path) -> Form:
        if form in self._within and after is self._within[form]:
            self._untouched.add(form)
            return form
        found = phi.leaf_form(
            [self._within[form] if isinstance(form, Choice) else start, after], path
        )
        if isinstance(found, Choice) and self._must_stay_a_variable(form, start, after):
            sizes = [
                (len(x.variables), len(x.types)) for x in (form, found) if isinstance(x, Choice)
            ]
            return form if sizes[1:] == sizes[:1] else found
        form = form if isinstance(form, Varying) else self._varying(start)
        before, shape = form.types[0], phi.type_of(after).shape
        if (dtype := found.types[-1].dtype) is not before.dtype:
            # A Python number takes the dtype that the body gives it, but only once.
            if before.dtype is not phi.type_of(start).dtype:
                raise Mismatch("dtype", start, after, path)
            return Varying(TensorType(dtype, before.shape), [start, after])
        if not shape.is_subtype_of(before.shape):
            is_stated = any(tensor is start for tensor, _ in self._invariants)
            # A first value, or one that is returned, is not what the next iteration works on.
            is_free = self.needs_an_iteration or self.state.needed is Exit.RETURN
            if is_stated or not (is_free or shape.is_compatible_with(before.shape)):
                raise Mismatch("shape", start, after, path)
            return Varying(before.join(phi.type_of(after)), [start, after])
        wider = Varying(before, [start, after])
        return form if wider.bools <= form.bools or form.bools == {False} else wider

    def _must_stay_a_variable(self, form: Form, start: Any, after: Any) -> bool:
        """A variable that is only the first value is read once, unless it is written or kept."""
        if isinstance(form, Choice) or isinstance(after, Variable | ChosenVariable):
            return True
        if not isinstance(start, Variable):
            return True
        return id(start) in self._kept or self._body.writes_to(start.handle)

    def _give_up(self, reason: Exception | None, leaked: Any) -> bool:
        self._restart(Unbound(reason, leaked))
        self._is_hopeless, self.needs_an_iteration = True, False
        return True

    def _without_value(self, state: str) -> Exception:
        return ValueError(
            f"`{self.state.label}` {state} {self._loop}, which depends on a tensor. Give it a "
            "first value with the dtype and shape that it has within the loop."
        )

    def _error(self, mismatch: Mismatch) -> Exception:
        advice = "The loop depends on a tensor, so one graph serves for all of its iterations."
        if mismatch.aspect == "dtype":
            advice += "\nStart from the dtype that you mean, or convert with fg.cast."
        elif mismatch.aspect == "shape":
            advice += (
                "\nTo let a tensor change shape, make this the loop's first statement:\n"
                "  fg.autograph.experimental.set_loop_options(shape_invariants=[(x, [None])])"
            )
        if isinstance(self.state, Written):
            advice += f"\nIt is changed at {self.state.location}."
        where, sides = f"after one iteration of {self._loop}", ("before", "after")
        kind = ValueError if mismatch.aspect == "shape" else TypeError
        return kind(mismatch.report(self.state.label, where, sides, advice))
