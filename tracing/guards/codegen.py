"""Writes a trace's guards as one Python function, with no loop and next to no calls."""

from __future__ import annotations

import collections
import functools
import operator
from collections.abc import Callable, Sequence
from types import CodeType, ModuleType
from typing import Any

from ...executor.core.tensor import LocalTensor
from .aliases import origin
from .expectations import ArrayLike, Equal, Expectation, Identical
from .guard_graph import Guard, Node, Schedule, Step, WeakKey
from .slots import LEAVES
from .values import ABSENT, is_a, is_same_atom

# Names of these types are written out.
_LITERALS = (bool, type(None), str)
# With more steps than this, those whose owner and result are constants are left to loops in C.
_MANY_STEPS = 32
# For the sources that such a loop can stand for: what it calls, and whether on the owner's dict.
_Lookup = tuple[Callable[..., Any], bool]
_ATTRIBUTE: _Lookup = getattr, False
_LOOKUPS: dict[str | None, _Lookup] = {
    "{name} not in {owner}": (operator.contains, False),
    "{name} not in {vars}": (operator.contains, True),
    "{owner}[{name}]": (operator.getitem, False),
    "{vars}[{name}]": (operator.getitem, True),
}


class GuardWriter:
    """The function takes `held` and `fed`, and gives None as soon as a guard fails.

    A Keras step has thousands of guards, which run with cold caches. So the code is kept short.
    """

    def __init__(self, schedule: Schedule) -> None:
        self._variables = {node: f"v{index}" for index, node in enumerate(schedule.defined)}
        self._globals: dict[str, Any] = {
            "ABSENT": ABSENT,
            "LEAVES": LEAVES,
            "LocalTensor": LocalTensor,
            "OrderedDict": collections.OrderedDict,
            "deque": collections.deque,
            "is_": operator.is_,
            "is_same_atom": is_same_atom,
            "origin": origin,
        }
        self._constants: dict[int, str] = {}
        self._lines: list[str] = []
        # The node whose `__dict__` is in the variable `d`.
        self._opened: Node | None = None
        # The objects that are known now, since the guards keep them alive.
        self._known: dict[Node, Any] = {}
        # By the way to look a name up, and whether an equal atom will do: rows of a place, a name
        # and what must be found.
        self._batches: dict[tuple[Callable[..., Any], bool], list[tuple[Any, str, Any]]] = {}
        self._makes_batches = len(schedule.steps) > _MANY_STEPS
        for root in schedule.roots:
            self._add_root(root)
        for step in schedule.steps:
            self._add_step(step)
        for (look_up, are_atoms), rows in self._batches.items():
            places, names, expected = map(self.constant, zip(*rows, strict=True))
            # A copy touches its objects in a tight loop, in which their cache misses overlap.
            self._lines.append(f"[*{places}], [*{names}], [*{expected}]")
            found = f"map({self.constant(look_up)}, {places}, {names})"
            tests = ["is_", "is_same_atom"] if are_atoms else ["is_"]
            self.require(" or ".join(f"all(map({test}, {found}, {expected}))" for test in tests))

    def variable(self, node: Node) -> str:
        """The name that has a node's object."""
        return self._variables.get(node, "None")

    def constant(self, value: Any) -> str:
        if (name := self._constants.get(id(value))) is None:
            name = self._constants[id(value)] = f"c{len(self._constants)}"
            self._globals[name] = value
        return name

    def require(self, condition: str) -> None:
        self._lines.append(f"if not ({condition}): return None")

    def _expect(self, found: str, expected: Expectation) -> None:
        if not (expected.is_exact or found.isidentifier()):
            self._lines.append(f"x = {found}")
            found = "x"
        value = expected.constant
        constant = repr(value) if value is None or type(value) is bool else self.constant(value)
        usual = expected.shortcut.format(value=found, constant=constant)
        if expected.is_exact:
            self.require(usual)
        else:
            self.require(f"{usual} or {self.constant(expected)}.accepts({found})")

    def _add_root(self, root: Node) -> None:
        is_passed = root.argument is not None
        if root.argument is None:
            if self._name_if_held(root):
                return
            found = f"{self.constant(root.direct)}()"
        else:
            found = (
                f"origin(fed[{~root.argument}])" if root.argument < 0 else f"held[{root.argument}]"
            )
        self._lines.append(f"{self.variable(root)} = {found}")
        if root.expected is not None and (is_passed or type(root.expected) is ArrayLike):
            self._expect(self.variable(root), root.expected)

    def _name_if_held(self, node: Node) -> bool:
        """An object that its expectation keeps alive is a constant, and needs no variable."""
        if type(node.expected) is not Identical or not node.expected.is_held:
            return False
        self._know(node, node.expected.constant)
        return True

    def _know(self, node: Node, value: Any) -> None:
        self._known[node], self._variables[node] = value, self.constant(value)

    def _add_to_batch(self, owner: Any, guard: Guard) -> bool:
        if guard.source == f"{{owner}}.{guard.name}":
            look_up, in_vars = _ATTRIBUTE
        elif guard.source in _LOOKUPS and type(guard.name) is str:
            look_up, in_vars = _LOOKUPS[guard.source]
        else:
            return False
        if in_vars and not is_a(owner, (type, ModuleType)):  # Any other can be given a new dict.
            return False
        if isinstance(guard.expected, Node):
            if (expected := self._known.get(guard.expected)) is None:
                return False
        else:
            expected = False if look_up is operator.contains else guard.expected.constant
        row = vars(owner) if in_vars else owner, guard.name, expected
        self._batches.setdefault((look_up, type(guard.expected) is Equal), []).append(row)
        return True

    def _add_step(self, step: Step) -> None:
        owner, guard, node = step
        is_held = node is not None and self._name_if_held(node)
        if owner in self._known:
            if node is not None and guard.kind.is_constant:
                return self._know(node, guard.slot(self._known[owner]).get())
            if self._makes_batches and self._add_to_batch(self._known[owner], guard):
                return None
        return self._add_read(step, is_held)

    def _add_read(self, step: Step, is_held: bool) -> None:
        owner, guard, node = step
        found = self._read(owner, guard)
        if node is not None:
            if not is_held:
                self._lines.append(f"{self.variable(node)} = {found}")
                found = self.variable(node)
            may_differ = not guard.kind.is_constant or type(node.expected) is ArrayLike
            if node.expected is not None and may_differ:
                self._expect(found, node.expected)
        elif isinstance(guard.expected, Node):
            self.require(f"{found} is {self.variable(guard.expected)}")
        elif guard.source is not None and guard.expected.constant is ABSENT:
            self.require(found)
        else:
            self._expect(found, guard.expected)

    def _read(self, owner: Node, guard: Guard) -> str:
        template = guard.source or "{kind}({owner}, {name}).get()"
        if "{vars}" in template and self._opened is not owner:
            self._lines.append(f"d = {self.variable(owner)}.__dict__")
            self._opened = owner
        if type(guard.name) in _LITERALS:
            name = repr(guard.name)
        else:
            name = self.constant(guard.name) + ("()" if type(guard.name) is WeakKey else "")
        kind = self.constant(guard.kind)
        return template.format(kind=kind, owner=self.variable(owner), name=name, vars="d")

    def finish(self, wanted: Sequence[Node]) -> Callable[..., Any]:
        """If all is well it gives `held` and `fed`, and then the object of each wanted node."""
        results = ", ".join(["(held, fed)", *map(self.variable, wanted)])
        body = "\n  ".join([*self._lines, f"return ({results},)"])
        # Whatever goes wrong with a read, the trace did not meet with it.
        text = f"def hold(held, fed):\n try:\n  {body}\n except Exception:\n  return None"
        exec(_compiled(text), self._globals)
        hold = self._globals.pop("hold")
        hold.__code__ = hold.__code__.replace()  # Python adapts code to one function's globals.
        return hold  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=16)
def _compiled(text: str) -> CodeType:
    """Retraces mostly have the same guards, with other constants."""
    return compile(text, "<guards>", "exec")
