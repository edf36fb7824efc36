// Puts together the picture of a function, in which some groups are unfolded into frames.
//
// Each group comes laid out by itself. Around a frame, that layout is cut through and pulled apart,
// which keeps its order. So no cards come to overlap, and the reader's bearings hold.

const FRAME_HEADER = 34;
const FRAME_PADDING = 16;
// A link's last turn is no further than this above its target.
const LAST_TURN = 60;

class Picture {
  /** Nodes and folded groups. */
  cards = [];
  /** Unfolded groups, the outermost first. */
  frames = [];
  links = [];
  #stretches = new Map();
  #neighbours = new Map();

  /** Sets the place of each card that is shown. `choices` has the reader's, by the group's name. */
  constructor(shown, choices) {
    const atFirst = unfoldedAtFirst(shown);
    for (const card of shown.cards) {
      card.isUnfolded = Boolean(card.inside) && (choices.get(card.name) ?? atFirst.includes(card));
    }
    Object.assign(this, this.#measure(shown.drawing));
    this.#place(shown.drawing, 0, 0);
  }

  #measure(drawing) {
    for (const card of drawing.members) {
      [, , card.width, card.height] = card.box;
      if (!card.isUnfolded) continue;
      const inner = this.#measure(card.inside);
      card.width = Math.max(card.width, inner.width + 2 * FRAME_PADDING);
      card.height = Math.max(card.height, inner.height + FRAME_HEADER + FRAME_PADDING);
    }
    const stretch = new Stretch(drawing);
    this.#stretches.set(drawing, stretch);
    return stretch.size;
  }

  #place(drawing, left, top) {
    const stretch = this.#stretches.get(drawing);
    for (const card of drawing.members) {
      card.x = left + stretch.x(middleOf(card)) - card.width / 2;
      card.y = top + stretch.y(card.box[1], card.column);
      (card.isUnfolded ? this.frames : this.cards).push(card);
      if (!card.isUnfolded) continue;
      const { width } = this.#stretches.get(card.inside).size;
      this.#place(card.inside, card.x + (card.width - width) / 2, card.y + FRAME_HEADER);
    }
    for (const link of drawing.links) this.links.push({ ...link, points: route(link, stretch, left, top) });
  }

  /** The cards on the screen that feed a card, and those that it feeds. */
  neighboursOf(card) {
    if (!this.#neighbours.has(card)) {
      const shown = (others) => [...new Set(others.filter((other) => other.box).flatMap(shownFor))];
      this.#neighbours.set(card, { sources: shown(sourcesOf(card)), users: shown(usersOf(card)) });
    }
    return this.#neighbours.get(card);
  }

  /** The card at a point. Of a frame, only the header counts. */
  cardAt(point) {
    const holds = (box) => overlap(box, { ...point, width: 0, height: 0 });
    return this.cards.find(holds) ?? this.frames.find((frame) => holds(headerOf(frame))) ?? null;
  }
}

/** Where the coordinates of a drawing go, once its frames have their full size. */
class Stretch {
  #across = new Map();
  #down = new Map();

  constructor({ members, width }) {
    const cut = (cuts, at, room) => cuts.set(at, Math.max(cuts.get(at) ?? 0, room));
    for (const frame of members.filter((card) => card.isUnfolded)) {
      const [, top, foldedWidth, foldedHeight] = frame.box;
      if (!this.#down.has(frame.column)) this.#down.set(frame.column, new Map());
      cut(this.#across, middleOf(frame), frame.width - foldedWidth);
      cut(this.#down.get(frame.column), Math.ceil(top + foldedHeight / 2), frame.height - foldedHeight);
    }
    const lowest = (bottom, card) => Math.max(bottom, this.y(card.box[1], card.column) + card.height);
    this.size = { width: this.x(width), height: members.reduce(lowest, 0) };
  }

  x(x) {
    return Stretch.#past(this.#across, x);
  }

  y(y, column) {
    return Stretch.#past(this.#down.get(column) ?? [], y);
  }

  static #past(cuts, coordinate) {
    let shift = 0;
    for (const [at, room] of cuts) shift += room * (1 + Math.sign(coordinate - at)) / 2;
    return coordinate + shift;
  }
}

/** A link's points in the picture. Its ends keep to their cards, and the rest to the rows. */
function route({ from, to, points }, stretch, left, top) {
  const port = centreOf(to).x + points.at(-2) - middleOf(to);
  const routed = [centreOf(from).x, from.y + from.height];
  for (let index = 0; index < points.length; index += 2) {
    const [x, y] = [points[index], points[index + 1]];
    const isAtPort = index > 0 && x === points.at(-2) && to.box[1] - y < LAST_TURN;
    const lowered = top + stretch.y(y, to.column);
    if (lowered > routed.at(-1)) routed.push(isAtPort ? port : left + stretch.x(x), lowered);
  }
  return routed;
}

/** A function opens with its model unfolded into layers: the first group that holds groups. */
function unfoldedAtFirst({ drawing, cards }) {
  const holdsGroups = (card) => card.inside?.members.some((member) => member.inside);
  const size = (card) => leavesOf(card).length;
  const whole = cards.filter((card) => card.box && !card.inside).length;
  const chain = [];
  for (let group = drawing.members.find(holdsGroups); group; group = group.inside.members.find(holdsGroups)) {
    chain.push(group);
    // A scope around nearly everything is only a wrapper, such as a call that was inlined.
    if (size(group) < 0.9 * whole || group.inside.members.filter(holdsGroups).length > 3) break;
  }
  return chain;
}

/** The cards on the screen that stand for a card. */
function shownFor(card) {
  return boxedFor(card).map((boxed) => groupsAround(boxed).find((group) => !group.isUnfolded) ?? boxed);
}

function middleOf({ box: [left, , width] }) {
  return left + width / 2;
}

function headerOf({ x, y, width }) {
  return { x, y, width, height: FRAME_HEADER };
}
