"""The cards of a picture, and what is written on them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from .. import dtypes
from ..ir import Graph, Node, Value
from ..op import Effect, Role
from ..regions import is_constant
from .escaping import clipped
from .layout import Box, Link
from .text import attr_text

KIND_COLOURS = {
    "input": "#12a594",
    "product": "#6e56cf",
    "math": "#0d9be0",
    "shape": "#8b93a7",
    "constant": "#ad9468",
    "state": "#f07f1a",
    "function": "#69a422",
    "result": "#e0479e",
}
# For devices and regions, in order of appearance.
SERIES_COLOURS = ["#3e63dd", "#12a594", "#9a5cd0", "#0d9be0", "#7ca82b", "#ad9468"]

# All text on a card is monospaced, so that its size is known without a font at hand.
TITLE_SIZE, LINE_SIZE, LINE_HEIGHT, TITLE_BASELINE, PADDING = 13, 11, 15, 19, 12
_CHARACTER_WIDTH = 0.61
_LONGEST_LINE = 34
_MOST_NOTES = 4

_PRODUCTS = re.compile(r"MatMul|Conv\d|Einsum|LSTM|GRU|FFT")
_SHAPES = re.compile("^(BroadcastGradientArgs|BroadcastTo|Fill)$")
# A group takes the first of these kinds that it holds.
_TELLING_KINDS = ("function", "product", "math", "state", "shape", "constant", "input")


@dataclass(slots=True, eq=False, kw_only=True)
class Card(Box):
    """A node, one of the function's results, or a group of other cards."""

    name: str
    kind: str
    node: Node | None = None
    # Each input, with the name that the op gives it.
    operands: Sequence[tuple[str, Value]] = ()
    # Constants and variables are written on the cards that use them, and take no room.
    is_folded: bool = False
    title: str = ""
    lines: list[str] = field(default_factory=list)
    # What a group unfolds into.
    inside: Drawing | None = None

    @property
    def control_inputs(self) -> Sequence[Node]:
        return self.node.control_inputs if self.node else ()

    @property
    def leaves(self) -> list[Card]:
        """The cards of nodes that it stands for."""
        return [x for card in self.inside.cards for x in card.leaves] if self.inside else [self]


@dataclass
class Drawing:
    """Cards and the links between them. Their places are relative to its top left corner."""

    cards: list[Card]
    links: list[Link] = field(default_factory=list)
    bounds: Box = field(default_factory=Box)


def cards_of(graph: Graph) -> list[Card]:
    """Blank cards for the parameters, nodes and results, in that order."""
    cards = [Card(name=v.name, kind="input", node=v.node) for v in graph.parameters]
    cards += [Card(name=n.name, kind=_kind(n), node=n, operands=_operands(n)) for n in graph.nodes]
    # No node has a space in its name.
    cards += [
        Card(name=f"result {index}", kind="result", operands=[("value", value)])
        for index, value in enumerate(graph.outputs)
    ]
    return cards


def group_of(name: str, title: str, members: list[Card]) -> Card:
    kinds = {member.kind for member in members}
    kind = next(filter(kinds.__contains__, _TELLING_KINDS))
    return Card(name=name, kind=kind, title=title, inside=Drawing(members))


def functions_of(node: Node) -> list[tuple[str, Graph]]:
    """The functions that a node runs, each with its role, such as `body` or `branches[1]`."""
    found = []
    for key, value in node.op.attrs.items() if node.op.functions else ():
        if isinstance(value, Graph):
            found.append((key, value))
        elif isinstance(value, tuple):
            found += [(f"{key}[{i}]", f) for i, f in enumerate(value) if isinstance(f, Graph)]
    return found


def inscribe_node(
    card: Card,
    unlinked: Collection[Node],
    far_users: Sequence[Card],
    scope: str,
    names: Mapping[Graph, str],
) -> None:
    """Write on it what the links leave unsaid. It is drawn within a frame that names `scope`."""
    name = card.name.removeprefix(scope)
    title = _tail(name, _LONGEST_LINE)
    lines = [*_type_lines(card), *_notes(card, unlinked, names), *_mention("→", far_users)]
    if card.node is not None and card.kind != "input":
        op_name, last_part = card.node.op.name, name.rpartition("/")[2]
        is_named_after_op = _stem(last_part) == _stem(op_name)
        # In a model, the scope of a product is the name of its layer.
        if not is_named_after_op or (card.kind == "product" and last_part != name):
            lines.append(f"“{_tail(name)}”")
        title = last_part if is_named_after_op else op_name
    _write(card, title, lines)


def inscribe_group(card: Card, result: Value | None) -> None:
    size = len(card.leaves)
    types = [] if result is None else [str(result.type)]
    _write(card, _tail(card.title, _LONGEST_LINE), [*types, f"⊞ {size:,} node{'s' * (size > 1)}"])


def _kind(node: Node) -> str:
    op = node.op
    if is_constant(node):
        return "constant"
    if op.functions:
        return "function"
    if op.effect is not Effect.PURE or op.handle_positions:
        return "state"
    if op.moves_data or op.ir_role is Role.MEASURE or _SHAPES.search(op.name):
        return "shape"
    return "product" if _PRODUCTS.search(op.name) else "math"


def _operands(node: Node) -> list[tuple[str, Value]]:
    labels = [
        f"{arg.name}[{index}]" if arg.is_list else arg.name
        for arg in node.op.schema.inputs
        for index in range(len(arg.dtypes(node.op.attrs)))
    ]
    return list(zip(labels, node.inputs, strict=True))


def _type_lines(card: Card) -> list[str]:
    values = card.node.outputs if card.node else [card.operands[0][1]]
    types = [str(value.type) for value in values]
    if len(types) > 1 and len(set(types)) == 1:
        return [f"{len(types)} of {types[0]}"]
    return types if len(types) <= 2 else [f"{len(types)} outputs"]


def _notes(card: Card, unlinked: Collection[Node], names: Mapping[Graph, str]) -> list[str]:
    """Functions, values, and inputs that are folded or far away."""
    node, notes = card.node, []
    if node is not None:
        notes += [f"{role} ▸ {names[function]}" for role, function in functions_of(node)]
        notes += [_value_text(node)] if is_constant(node) else []
    for label, value in card.operands:
        if value.node in unlinked and is_constant(value.node):
            notes.append(f"{label} = {_value_text(value.node)}")
        elif value.node in unlinked:
            is_variable = value.type.dtype is dtypes.resource
            notes.append(
                f"◆ {_tail(value.name)}" if is_variable else f"{label} ← {_tail(value.name)}"
            )
    notes += _mention("after", [earlier for earlier in card.control_inputs if earlier in unlinked])
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES - 1 :] = [f"and {len(notes) - _MOST_NOTES + 1} more"]
    return notes


def _mention(word: str, others: Sequence[Card | Node]) -> list[str]:
    if len(others) == 1:
        return [f"{word} {_tail(others[0].name)}"]
    return [f"{word} {len(others)} nodes"] if others else []


def _value_text(constant: Node) -> str:
    text = attr_text(constant.op.attrs["value"], {})
    return str(constant.outputs[0].type) if text.startswith("<") else text


def _tail(name: str, length: int = 24) -> str:
    """The end of a long name, which is what tells it from its neighbours in a scope."""
    return name if len(name) <= length else f"…{name[1 - length :]}"


def _stem(name: str) -> str:
    """What `concat_2` and `ConcatV2` have in common."""
    return re.sub(r"V\d|[\d_]", "", name).lower()


def _write(card: Card, title: str, lines: Sequence[str]) -> None:
    card.title = clipped(title, _LONGEST_LINE)
    card.lines = [clipped(line, _LONGEST_LINE) for line in lines]
    longest = max([len(card.title) * TITLE_SIZE, *(len(line) * LINE_SIZE for line in card.lines)])
    card.width = 2 * (round(longest * _CHARACTER_WIDTH / 2) + PADDING)
    card.height = TITLE_BASELINE + LINE_HEIGHT * len(card.lines) + 10
