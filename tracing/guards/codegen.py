"""Writes a trace's guards as one Python function, with no loop and next to no calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...executor.core.tensor import LocalTensor
from .aliases import origin
from .expectations import ArrayLike, Expectation
from .guard_graph import Node, Schedule, Step, WeakKey
from .slots import LEAVES
from .values import ABSENT


class GuardWriter:
    """The function takes `held` and `fed`, and gives None as soon as a guard fails."""

    def __init__(self, schedule: Schedule) -> None:
        self._variables = {node: f"v{index}" for index, node in enumerate(schedule.defined)}
        self._globals: dict[str, Any] = {
            "ABSENT": ABSENT,
            "LEAVES": LEAVES,
            "LocalTensor": LocalTensor,
            "origin": origin,
        }
        self._lines: list[str] = []
        for root in schedule.roots:
            self._add_root(root)
        for step in schedule.steps:
            self._add_step(step)

    def variable(self, node: Node) -> str:
        """The name that has a node's object."""
        return self._variables.get(node, "None")

    def constant(self, value: Any) -> str:
        self._globals[name := f"c{len(self._globals)}"] = value
        return name

    def require(self, condition: str) -> None:
        self._lines.append(f"if not ({condition}): return None")

    def _expect(self, name: str, expected: Expectation) -> None:
        usual = expected.shortcut.format(value=name, constant=self.constant(expected.constant))
        self.require(f"{usual} or {self.constant(expected)}.accepts({name})")

    def _add_root(self, root: Node) -> None:
        is_passed = root.argument is not None
        if root.argument is None:
            found = f"{self.constant(root.direct)}()"
        else:
            found = (
                f"origin(fed[{~root.argument}])" if root.argument < 0 else f"held[{root.argument}]"
            )
        self._lines.append(f"{self.variable(root)} = {found}")
        if root.expected is not None and (is_passed or type(root.expected) is ArrayLike):
            self._expect(self.variable(root), root.expected)

    def _add_step(self, step: Step) -> None:
        owner, guard, node = step
        name = self.constant(guard.name) + ("()" if type(guard.name) is WeakKey else "")
        template = guard.source or "{kind}({owner}, {name}).get()"
        found = template.format(
            kind=self.constant(guard.kind), owner=self.variable(owner), name=name
        )
        if node is not None:
            self._lines.append(f"{self.variable(node)} = {found}")
            if node.expected is not None and not guard.kind.is_constant:
                self._expect(self.variable(node), node.expected)
        elif isinstance(guard.expected, Node):
            self.require(f"{found} is {self.variable(guard.expected)}")
        else:
            self._lines.append(f"x = {found}")
            self._expect("x", guard.expected)

    def finish(self, wanted: Sequence[Node]) -> Callable[..., Any]:
        """If all is well it gives `held` and `fed`, and then the object of each wanted node."""
        results = ", ".join(["(held, fed)", *map(self.variable, wanted)])
        body = "\n  ".join([*self._lines, f"return ({results},)"])
        # Whatever goes wrong with a read, the trace did not meet with it.
        text = f"def hold(held, fed):\n try:\n  {body}\n except Exception:\n  return None"
        exec(compile(text, "<guards>", "exec"), self._globals)
        return self._globals.pop("hold")  # type: ignore[no-any-return]
