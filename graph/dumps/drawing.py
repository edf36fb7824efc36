"""What a picture of one function shows: a card for each node, and the links between them."""

from __future__ import annotations

import collections
import heapq
from collections.abc import Mapping, Sequence

from .. import dtypes
from ..ir import Graph, Node, Value
from ..regions import is_constant
from .cards import Card, Drawing, cards_of, inscribe_group, inscribe_node
from .layout import CONTROL, Box, Link, assign_rows, place
from .scopes import Users, grouped

# A link that would pass more rows than this is a note on its target instead. That bounds the work
# for each link, and spares the reader a thicket.
_LONGEST_LINK, _LONGEST_LINK_IF_CROWDED, _LONGEST_CONTROL_LINK = 32, 10, 2
_CROWD = 200


def draw(graph: Graph, names: Mapping[Graph, str], *, in_groups: bool = False) -> Drawing:
    """Lay out the graph's own nodes. `names` has a name for each function that it calls.

    Folded cards come last. Each group is laid out by itself, and stands as one card in its parent.
    """
    cards, foldable = cards_of(graph), _foldable(graph)
    users: dict[Node, list[Card]] = collections.defaultdict(list)
    for card in cards:
        card.is_folded = card.node in foldable
        for source in {value.node for _, value in card.operands}:
            users[source].append(card)
    shown = [card for card in cards if not card.is_folded]
    drawing = Drawing(grouped(shown, users) if in_groups else shown)
    _arrange(drawing, "", users, names)
    drawing.cards += [card for card in cards if card.is_folded]
    return drawing


def _foldable(graph: Graph) -> set[Node]:
    used = {value for node in graph.nodes for value in node.inputs}
    handles = [value for value in graph.parameters if value.type.dtype is dtypes.resource]
    constants = [n.outputs[0] for n in graph.nodes if is_constant(n) and not n.control_inputs]
    return {value.node for value in handles + constants if value in used}


def _arrange(drawing: Drawing, scope: str, users: Users, names: Mapping[Graph, str]) -> None:
    holder = {leaf.node or leaf: card for card in drawing.cards for leaf in card.leaves}
    arriving = {card: _links_into(card, holder) for card in drawing.cards}
    if any(card.inside for card in drawing.cards):
        drawing.cards = _in_running_order(arriving)
    position: dict[Box, int] = {card: index for index, card in enumerate(drawing.cards)}
    links = [x for c in drawing.cards for x in arriving[c] if position[x.source] < position[c]]
    assign_rows(drawing.cards, links)
    longest = _LONGEST_LINK if len(drawing.cards) <= _CROWD else _LONGEST_LINK_IF_CROWDED
    drawing.links = [
        link
        for link in links
        if link.is_within(_LONGEST_CONTROL_LINK if link.is_control else longest)
    ]
    linked: set[tuple[Box | None, Box | None]] = {(x.source, x.target) for x in drawing.links}
    for card in drawing.cards:
        if card.inside:
            _arrange(card.inside, card.name if card.name.endswith("/") else scope, users, names)
            inscribe_group(card, _result_of(card, users))
            continue
        sources = [*(value.node for _, value in card.operands), *card.control_inputs]
        unlinked = {node for node in sources if (holder.get(node), card) not in linked}
        own_users = users.get(card.node, ()) if card.node else ()
        far_users = [x for x in own_users if (card, holder.get(x.node or x)) not in linked]
        inscribe_node(card, unlinked, far_users, scope, names)
    drawing.bounds = place(drawing.cards, drawing.links)


def _links_into(card: Card, holder: Mapping[Node | Card, Card]) -> list[Link]:
    """From the cards beside it. `holder` has the one that stands for each node."""
    sources: dict[tuple[Card, int], None] = {}
    leaves = card.leaves
    for value in (value for leaf in leaves for _, value in leaf.operands):
        if (source := holder.get(value.node, card)) is not card:
            sources[source, 0 if source.inside else value.index] = None
    implied = {card, *(source for source, _ in sources)}
    for node in (node for leaf in leaves for node in leaf.control_inputs):
        # Nearly every layer reads a variable, so between groups these would tell nothing.
        if (source := holder.get(node, card)) not in implied and not (source.inside or card.inside):
            sources[source, CONTROL] = None
    return [Link(source, card, output) for source, output in sources]


def _in_running_order(arriving: Mapping[Card, Sequence[Link]]) -> list[Card]:
    """Sources first. A scope that is entered twice can make a cycle, where the earliest goes."""
    cards = list(arriving)
    waiting = [len(links) for links in arriving.values()]
    targets: dict[Box, list[int]] = collections.defaultdict(list)
    for index, links in enumerate(arriving.values()):
        for link in links:
            targets[link.source].append(index)
    pending = [(count > 0, index) for index, count in enumerate(waiting)]
    heapq.heapify(pending)
    order: dict[Card, None] = {}
    while pending:
        if (card := cards[heapq.heappop(pending)[1]]) not in order:
            order[card] = None
            for index in targets[card]:
                waiting[index] -= 1
                if not waiting[index]:
                    heapq.heappush(pending, (False, index))
    return list(order)


def _result_of(group: Card, users: Users) -> Value | None:
    """The last value that leaves the group."""
    inside = dict.fromkeys(group.leaves)
    for node in (leaf.node for leaf in reversed(inside) if leaf.node):
        for user in users.get(node, ()):
            if user not in inside:
                return next(value for _, value in user.operands if value.node is node)
    return None
