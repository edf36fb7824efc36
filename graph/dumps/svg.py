"""A graph as a still picture."""

from __future__ import annotations

import html
import itertools
from collections.abc import Iterator, Mapping

from ..ir import Graph
from . import cards
from .cards import Card, Drawing
from .drawing import draw
from .escaping import clipped, printable
from .layout import Link
from .text import function_names, location_text

_MARGIN = 24
_HEADING = 36
_LONGEST_HEADING = 60
_FONTS = "ui-monospace, 'JetBrains Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace"
_INK, _FAINT_INK, _WIRE = "#1c2130", "#5d667c", "#98a0b3"


def as_svg(graph: Graph) -> str:
    """The graph above the functions that it calls, coloured by device if it names any.

    It has no style sheet or ids, so any number of these can stand in one page.
    """
    names = function_names(graph)
    devices = sorted(map(str, graph.requested_devices))
    colours = dict(zip(devices, itertools.cycle(cards.SERIES_COLOURS)))
    parts, width, top = [], 0, _MARGIN
    for device, colour in colours.items():
        parts.append(_text(_MARGIN, top + 8, f"■ {device}", f'fill="{colour}"'))
        width, top = max(width, 7 * (len(device) + 2)), top + 20
    for function, name in names.items():
        picture, heading = draw(function, names), clipped(name, _LONGEST_HEADING)
        parts.append(_text(_MARGIN, top + 14, heading, 'font-size="15" font-weight="700"'))
        parts.append(f'<g transform="translate({_MARGIN} {top + _HEADING})">')
        parts += [*_shapes(picture, colours), "</g>"]
        width = max(width, picture.bounds.width, 10 * len(heading))
        top += _HEADING + picture.bounds.height + _MARGIN
    width += 2 * _MARGIN
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top}" '
        f'viewBox="0 0 {width} {top}" font-family="{_FONTS}" font-size="{cards.LINE_SIZE}" '
        f'fill="{_INK}">\n<rect width="{width}" height="{top}" rx="8" fill="#fff"/>'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def _shapes(picture: Drawing, device_colours: Mapping[str, str]) -> Iterator[str]:
    yield f'<g fill="none" stroke="{_WIRE}" stroke-width="1.25" stroke-linejoin="round">'
    yield from map(_arrow, picture.links)
    yield "</g>"
    for card in picture.cards:
        colour = cards.KIND_COLOURS[card.kind]
        if device_colours:
            colour = device_colours.get(str(card.node.device) if card.node else "", _WIRE)
        if not card.is_folded:
            yield "".join(_card(card, colour))


def _arrow(link: Link) -> str:
    path = "M{} {}".format(*link.points[0])
    for (x0, y0), (x1, y1) in itertools.pairwise(link.points):
        middle = (y0 + y1) // 2
        path += f"V{y1}" if x0 == x1 else f"C{x0} {middle} {x1} {middle} {x1} {y1}"
    dashes = ' stroke-dasharray="3 4"' if link.is_control else ""
    head = "M{} {}l-3-6h6z".format(*link.points[-1])
    return f'<path d="{path}"{dashes}/><path d="{head}" fill="{_WIRE}" stroke="none"/>'


def _card(card: Card, colour: str) -> Iterator[str]:
    location = card.node and card.node.location
    tooltip = f"{card.name} at {location_text(location)}" if location else card.name
    yield f'<g transform="translate({card.x} {card.y})"><title>{_escaped(tooltip)}</title>'
    yield (
        f'<rect width="{card.width}" height="{card.height}" rx="8" fill="{colour}" '
        f'fill-opacity="0.1" stroke="{colour}" stroke-opacity="0.7"/>'
    )
    bold = f'font-size="{cards.TITLE_SIZE}" font-weight="600"'
    yield _text(cards.PADDING, cards.TITLE_BASELINE, card.title, bold)
    for number, line in enumerate(card.lines, 1):
        baseline = cards.TITLE_BASELINE + number * cards.LINE_HEIGHT
        yield _text(cards.PADDING, baseline, line, f'fill="{_FAINT_INK}"')
    yield "</g>"


def _text(x: int, y: int, text: str, style: str) -> str:
    return f'<text x="{x}" y="{y}" {style}>{_escaped(text)}</text>'


def _escaped(text: str) -> str:
    return html.escape(printable(text))
