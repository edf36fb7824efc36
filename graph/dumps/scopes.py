"""Gathers the cards of a large function into nested groups, by the scopes in their names."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Callable, Mapping, Sequence

from ..ir import Node
from .cards import Card, group_of

# A function with no more cards than this is clearer as it is.
_MOST_UNGROUPED = 60
# With more groups than this side by side, those whose names start alike are grouped in turn.
_MOST_SIBLINGS = 16
_FEWEST_UNUSED = 8
# With more nodes than this side by side, those that update one variable are grouped.
_MOST_LOOSE = 200
# A node with more users than this belongs to no one update.
_MOST_OWN_USERS = 8
_DEEPEST = 32
_FIRST_WORD = re.compile(r"[^_/]+_")

Users = Mapping[Node, Sequence[Card]]


def grouped(cards: Sequence[Card], users: Users) -> list[Card]:
    """The outermost cards. A group's name ends in `/` or `*`, which tells it from a node's."""
    return _members("", cards, users) if len(cards) > _MOST_UNGROUPED else list(cards)


def _members(scope: str, cards: Sequence[Card], users: Users) -> list[Card]:
    def next_scope(card: Card) -> str | None:
        head, slash, _ = card.name[len(scope) :].partition("/")
        return head if slash and card.kind != "input" else None

    if scope.count("/") >= _DEEPEST:
        return list(cards)
    members = []
    for part, held in _gathered(cards, next_scope).items():
        if isinstance(part, Card):
            members.append(part)
            continue
        name = f"{scope}{part}/"
        match _members(name, held, users):
            case [only] if only.inside:
                only.title = f"{part}/{only.title}"
                members.append(only)
            case inner:
                members.append(group_of(name, part, inner))
    members = _in_series(scope, "", _by_variable(scope, members, users))
    return _with_unused_apart(scope, members, users)


def _by_variable(scope: str, members: list[Card], users: Users) -> list[Card]:
    """An optimizer updates every variable in one scope. Each update is a connected component."""
    loose = {card.node: card for card in members if card.node and card.kind != "input"}
    if len(loose) <= _MOST_LOOSE:
        return members
    # An update reads its momentum back, so variables connect its parts too.
    handles = [node.inputs[index].node for node in loose for index in node.op.handle_positions]
    own = {node for node in [*loose, *handles] if len(users.get(node, ())) <= _MOST_OWN_USERS}
    variable_of: dict[Node | None, str] = {}
    for write in reversed(loose):
        if write.has_effects and write.op.handle_positions and write not in variable_of:
            variable, pending = write.inputs[write.op.handle_positions[0]].name, [write]
            while pending:
                if (node := pending.pop()) in own and node not in variable_of:
                    variable_of[node] = variable
                    pending += [value.node for value in node.inputs]
                    pending += [user.node for user in users.get(node, ()) if user.node]
    if len(set(variable_of.values())) <= _MOST_SIBLINGS:
        return members
    updates = _gathered(
        members, lambda card: variable_of.get(card.node) if card.node in loose else None
    )
    return [
        group_of(f"{scope}({key})*", key, held) if isinstance(key, str) else key
        for key, held in updates.items()
    ]


def _in_series(scope: str, stem: str, members: list[Card]) -> list[Card]:
    """Keras puts all layers in one scope, but `conv2_block1_1_bn` tells where each belongs."""
    if sum(bool(member.inside) for member in members) <= _MOST_SIBLINGS:
        return members

    def first_word(member: Card) -> str:
        found = member.inside and _FIRST_WORD.match(member.title, len(stem))
        return found[0] if found else ""

    # Scopes that take turns, as `dense_1` and `dropout_1` do, would make a cycle if grouped.
    groups = [member for member in members if member.inside]
    runs = collections.Counter(word for word, _ in itertools.groupby(groups, first_word))
    series = _gathered(members, lambda x: word if runs[word := first_word(x)] == 1 else None)
    found = []
    for key, run in series.items():
        if isinstance(key, Card) or len(run) == 1:
            found += run
        elif len(run) == len(groups):
            found += _in_series(scope, stem + key, run)
        else:
            title = f"{stem}{key}*"
            found.append(group_of(scope + title, title, _in_series(scope, stem + key, run)))
    return found


def _with_unused_apart(scope: str, members: list[Card], users: Users) -> list[Card]:
    """Loose nodes that lead nowhere would all stand in one row."""
    unused = [x for x in members if x.node and x.node not in users and not x.node.has_effects]
    if len(unused) < _FEWEST_UNUSED:
        return members
    apart = set(unused)
    rest = [member for member in members if member not in apart]
    return [*rest, group_of(f"{scope}(unused)*", "(unused)", unused)]


def _gathered(
    cards: Sequence[Card], key: Callable[[Card], str | None]
) -> dict[str | Card, list[Card]]:
    """The cards with each key, in order. One that has none is its own key."""
    found: dict[str | Card, list[Card]] = collections.defaultdict(list)
    for card in cards:
        found[key(card) or card].append(card)
    return found
