// Draws the part of a function that is in view, with less detail from further away.

const SMALLEST_TITLE_SCALE = 0.2;
const SMALLEST_LINE_SCALE = 0.62;
const LARGEST_TITLE_SIZE = 26;
const SHORTEST_LINK_PIXELS = 2;
const GRID_STEP = 24;
const MOST_SIGNS = 400;
const MOST_FAR_LINKS = 40;

/** The style sheet's colours and font, which a canvas cannot refer to. */
function readTheme() {
  const style = getComputedStyle(document.documentElement);
  const names = ["panel", "ink", "faint", "wire", "grid", "accent", "mono", "sans", "tint", ...Object.keys(MARKS)];
  return Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
}

/** A cleared context whose units are those of the graph. */
function penFor(canvas, view) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(canvas.width / view.width, canvas.width / view.width);
  pen.translate(-view.x, -view.y);
  return pen;
}

function boundsOf({ points }) {
  const xs = points.filter((_, index) => index % 2 === 0);
  const x = Math.min(...xs) - 4;
  return { x, y: points[1], width: Math.max(...xs) + 4 - x, height: points.at(-1) - points[1] };
}

class Painter {
  /** `scene` has the picture, and what to stress in it: selected, hovered, found and marks. */
  constructor(camera, theme, scene) {
    Object.assign(this, scene, { theme, view: camera.view, scale: camera.scale });
    this.pen = penFor(camera.canvas, this.view);
    this.isDetailed = this.scale >= SMALLEST_TITLE_SCALE;
  }

  paint() {
    const { picture, view, theme } = this;
    const inView = (boxes) => boxes.filter((box) => overlap(box, view));
    if (this.scale >= SMALLEST_LINE_SCALE) this.grid();
    const [frames, cards] = [inView(picture.frames), inView(picture.cards)];
    for (const frame of frames) this.frame(frame);
    const isVisible = (box) => overlap(box, view) && (box.width + box.height) * this.scale > SHORTEST_LINK_PIXELS;
    const links = picture.links.filter((link) => isVisible(link.bounds ??= boundsOf(link)));
    this.links(links, this.found ? theme.grid : theme.wire, 1.25);
    const focus = [...new Set([this.selected, this.hovered])].filter(Boolean);
    for (const card of focus) if (card.box) this.linksOf(shownFor(card)[0]);
    for (const card of cards) this.isDetailed ? this.card(card) : this.block(card);
    const marked = cards.filter((card) => this.marks?.has(card.name));
    for (const card of marked) this.mark(card, this.marks.get(card.name), marked.length <= MOST_SIGNS);
    for (const card of inView([...new Set(focus.flatMap(shownFor))])) this.ring(card, theme.accent);
  }

  grid() {
    const { pen, view } = this;
    pen.fillStyle = this.theme.grid;
    const first = (edge) => Math.floor(edge / GRID_STEP) * GRID_STEP;
    for (let x = first(view.x); x < view.x + view.width; x += GRID_STEP) {
      for (let y = first(view.y); y < view.y + view.height; y += GRID_STEP) pen.fillRect(x, y, 1.5, 1.5);
    }
  }

  links(links, colour, width) {
    const { pen } = this;
    pen.strokeStyle = pen.fillStyle = colour;
    pen.lineWidth = Math.max(width, (this.isDetailed ? 0.75 : 0.4) * width / this.scale);
    for (const { points, isControl } of links) {
      pen.setLineDash(isControl && this.isDetailed ? [3, 4] : []);
      pen.beginPath();
      pen.moveTo(points[0], points[1]);
      for (let index = 2; index < points.length; index += 2) {
        const [x0, y0, x1, y1] = points.slice(index - 2, index + 2);
        const bend = y1 > y0 ? (y1 - y0) / 2 : 160;
        pen.bezierCurveTo(x0, y0 + bend, x1, y1 - bend, x1, y1);
      }
      pen.stroke();
      if (this.isDetailed) pen.fill(new Path2D(`M${points.at(-2)} ${points.at(-1)}l-3.5-6.5h7z`));
    }
    pen.setLineDash([]);
  }

  /** A card's own links, with those that are otherwise only noted on it. */
  linksOf(card) {
    const routed = this.picture.links.filter((link) => link.from === card || link.to === card);
    const reached = new Set(routed.flatMap((link) => [link.from, link.to]));
    const { sources, users } = this.picture.neighboursOf(card);
    const far = (others) => others.filter((other) => !reached.has(other)).slice(0, MOST_FAR_LINKS);
    const direct = (from, to) => ({
      isControl: !from.inside && !to.inside && !to.inputs.some((input) => input.from === from),
      points: [centreOf(from).x, from.y + from.height, to.x + 14, to.y],
    });
    this.pen.globalAlpha = 0.55;
    this.links(far(sources).map((from) => direct(from, card)), this.theme.accent, 1.25);
    this.links(far(users).map((to) => direct(card, to)), this.theme.accent, 1.25);
    this.pen.globalAlpha = 1;
    this.links(routed, this.theme.accent, 2);
  }

  /** A group that is in several places has a stripe for each. */
  paintOf({ colours, x, width }) {
    if (colours.length === 1) return colours[0];
    const stripes = this.pen.createLinearGradient(x, 0, x + width, 0);
    colours.forEach((colour, index) => {
      for (const edge of [index, index + 1]) stripes.addColorStop(edge / colours.length, colour);
    });
    return stripes;
  }

  frame(frame) {
    const { pen, theme } = this;
    pen.beginPath();
    pen.roundRect(frame.x, frame.y, frame.width, frame.height, 12);
    pen.fillStyle = pen.strokeStyle = theme.wire;
    pen.globalAlpha = 0.09;
    pen.fill();
    pen.globalAlpha = 1;
    pen.lineWidth = Math.max(1, 0.8 / this.scale);
    pen.stroke();
    if (!this.isDetailed) return;
    const { padding, titleSize } = data.metrics;
    const size = Math.min(Math.max(titleSize, 11 / this.scale), LARGEST_TITLE_SIZE);
    // The title of a wide frame stays in view.
    const left = Math.max(frame.x, Math.min(this.view.x, frame.x + frame.width - frame.box[2])) + padding;
    pen.font = `600 ${size}px ${theme.mono}`;
    pen.fillStyle = theme.ink;
    pen.fillText(`⊟ ${frame.title}`, left, frame.y + FRAME_HEADER / 2 + 0.35 * size, frame.width - 2 * padding);
  }

  opacityOf(card) {
    return this.found && !this.found.has(card) ? 0.22 : 1;
  }

  block(card) {
    const { pen } = this;
    const least = (this.found?.has(card) ? 5 : 1) / this.scale;
    pen.globalAlpha = 0.8 * this.opacityOf(card);
    pen.fillStyle = this.paintOf(card);
    pen.fillRect(card.x, card.y, Math.max(card.width, least), Math.max(card.height, least));
    pen.globalAlpha = 1;
  }

  card(card) {
    const { pen } = this;
    const opacity = this.opacityOf(card);
    // A card that holds functions or other cards looks like a pile.
    for (const offset of card.calls.length || card.inside ? [4, 0] : [0]) this.plate(card, offset, opacity);
    pen.globalAlpha = opacity;
    pen.fillStyle = this.theme.ink;
    this.scale >= SMALLEST_LINE_SCALE ? this.text(card) : this.titleAlone(card);
    pen.globalAlpha = 1;
  }

  text(card) {
    const { pen, theme } = this;
    const { titleSize, lineSize, lineHeight, titleBaseline, padding } = data.metrics;
    const write = (text, line) => (
      pen.fillText(text, card.x + padding, card.y + titleBaseline + line * lineHeight, card.width - 2 * padding)
    );
    pen.font = `600 ${titleSize}px ${theme.mono}`;
    write(card.title, 0);
    pen.fillStyle = theme.faint;
    pen.font = `${lineSize}px ${theme.mono}`;
    card.lines.forEach((text, index) => write(text, index + 1));
  }

  /** From afar, the title takes the whole card, and ReadVariableOp_3 becomes "Read w". */
  titleAlone(card) {
    const { pen } = this;
    const room = card.width - 12;
    const title = card.title.replace(/VariableOp.*/, () => ` ${card.inputs[0]?.from.name ?? ""}`);
    const size = Math.floor(Math.min(LARGEST_TITLE_SIZE, 11 / this.scale, 2 * room / title.length));
    const { x, y } = centreOf(card);
    pen.font = `500 ${size}px ${this.theme.sans}`;
    pen.textAlign = "center";
    pen.fillText(title, x, y + 0.35 * size, room);
    pen.textAlign = "left";
  }

  plate(card, offset, opacity) {
    const { pen } = this;
    pen.beginPath();
    pen.roundRect(card.x + offset, card.y + offset, card.width, card.height, 8);
    pen.globalAlpha = 1;
    pen.fillStyle = this.theme.panel;
    pen.fill();
    pen.fillStyle = pen.strokeStyle = this.paintOf(card);
    pen.globalAlpha = this.theme.tint * opacity;
    pen.fill();
    pen.globalAlpha = 0.8 * opacity;
    pen.lineWidth = Math.max(1, 0.8 / this.scale);
    pen.stroke();
  }

  ring(card, colour, dashes = []) {
    const { pen } = this;
    const width = Math.max(2, 1.5 / this.scale);
    pen.beginPath();
    pen.roundRect(card.x - 3, card.y - 3, card.width + 6, card.height + 6, 11);
    pen.strokeStyle = colour;
    pen.lineWidth = width;
    pen.setLineDash(dashes.map((length) => length * width));
    pen.stroke();
    pen.setLineDash([]);
  }

  /** A kind of line and a sign as well as a colour, for readers who cannot tell the colours apart. */
  mark(card, how, hasSign) {
    const { pen, theme } = this;
    this.ring(card, theme[how], MARKS[how].dashes);
    if (!hasSign) return;
    const radius = Math.max(9, 6 / this.scale);
    pen.beginPath();
    pen.arc(card.x + card.width, card.y, radius, 0, 2 * Math.PI);
    pen.fillStyle = theme[how];
    pen.fill();
    pen.fillStyle = theme.panel;
    pen.font = `700 ${1.6 * radius}px ${theme.mono}`;
    pen.textAlign = "center";
    pen.fillText(MARKS[how].sign, card.x + card.width, card.y + 0.52 * radius);
    pen.textAlign = "left";
  }
}
