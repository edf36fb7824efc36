// The ways to colour nodes. Each gives a node a label, and each label has a colour.

const [NEUTRAL, PALE] = [data.kindColours.shape, "#c3c8d4"];
const HOST_COLOURS = ["#f07f1a", "#e5484d", "#d4a012"];
const [UNPLACED, REMOVED, UNKNOWN, NO_OP] = ["anywhere", "removed by a pass", "not known", "input or result"];
/** Labels that name no place. */
const OTHER_COLOURS = new Map([[UNPLACED, NEUTRAL], [REMOVED, "#636b7e"], [UNKNOWN, PALE], [NO_OP, PALE]]);

/** The node itself if it has what `read` looks for, or else its nearest caller that has. */
function placedLike(node, callers, read) {
  return read(node) || !isOp(node) ? node : callers.findLast(read) ?? node;
}

function deviceOf(node, callers) {
  const read = ({ device, asks }) => device ?? asks;
  return read(placedLike(node, callers, read));
}

/** {region, reason} */
function regionOf(node, callers) {
  return placedLike(node, callers, ({ region }) => region);
}

/** Colours for the values of some fields, the same in every stage and function. */
function seriesFor(...fields) {
  const labels = new Set();
  for (const { cards } of data.functions) {
    for (const card of cards) for (const field of fields) if (card[field]) labels.add(card[field]);
  }
  labels.delete(REMOVED);
  const sorted = [...labels].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const isHost = (label) => label.startsWith("host");
  const paint = (some, palette) => some.map((label, index) => [label, palette[index % palette.length]]);
  return new Map([
    ...paint(sorted.filter((label) => !isHost(label)), data.seriesColours),
    ...paint(sorted.filter(isHost), HOST_COLOURS),
  ]);
}

const COLOURINGS = {
  Op: { colours: new Map(Object.entries(data.kindColours)), label: (node) => node.kind },
  Device: { colours: seriesFor("device", "asks"), label: (node, callers) => deviceOf(node, callers) ?? UNPLACED },
  Region: {
    colours: seriesFor("region"),
    label: (node, callers) => regionOf(node, callers).region ?? (isOp(node) ? UNKNOWN : NO_OP),
  },
};

/** Set each card's colours: a group has those of all its places. Returns a list of [label, colour]. */
function colourCards(shown, callers, colouring) {
  const { colours, label } = COLOURINGS[colouring];
  const palette = new Map([...colours, ...OTHER_COLOURS]);
  const labelsOf = (card) => {
    const held = new Set(card.inside?.members.flatMap(labelsOf) ?? [label(card, callers)]);
    const own = colouring === "Op" ? [card.kind] : [...held].filter((name) => held.size === 1 || name !== REMOVED);
    card.colours = own.map((name) => palette.get(name));
    return [...held];
  };
  const used = new Set(shown.drawing.members.flatMap(labelsOf));
  return [...palette].filter(([name]) => used.has(name));
}
