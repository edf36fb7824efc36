// Which part of the graph is on the screen, and the gestures that change that.

const FIT_MARGIN = 24;
// The legend and the buttons stand over the bottom of the canvas.
const BOTTOM_MARGIN = 40;
const LARGEST_SCALE = 3;
const READABLE_SCALE = 0.8;
const LEGIBLE_SCALE = 0.4;
const GLIDE_MILLISECONDS = 220;
const CLICK_PIXELS = 4;

class Camera {
  /** The point of the graph in the middle of the canvas, and the pixels for each unit. */
  x = 0;
  y = 0;
  scale = 1;
  /** Whether it shows the whole graph, and should go on doing so as things change size. */
  isFitted = true;
  bounds = { width: 0, height: 0 };
  #glide = 0;

  constructor(canvas, onMove) {
    this.canvas = canvas;
    this.onMove = onMove;
  }

  get view() {
    const [width, height] = [this.canvas.clientWidth / this.scale, this.canvas.clientHeight / this.scale];
    return { x: this.x - width / 2, y: this.y - height / 2, width, height };
  }

  get fittingScale() {
    return this.#scaleToFit(this.bounds);
  }

  #scaleToFit({ width, height }) {
    const room = (pixels, units) => Math.max(pixels - 2 * FIT_MARGIN, 1) / Math.max(units, 1);
    return Math.min(room(this.canvas.clientWidth, width), room(this.canvas.clientHeight - BOTTOM_MARGIN, height), 1.15);
  }

  allowed(scale) {
    return Math.min(Math.max(scale, this.fittingScale / 2), LARGEST_SCALE);
  }

  pointAt({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return { x: this.view.x + (clientX - left) / this.scale, y: this.view.y + (clientY - top) / this.scale };
  }

  jumpTo(place, isFitted = false) {
    cancelAnimationFrame(this.#glide);
    Object.assign(this, place, { isFitted });
    this.onMove();
  }

  glideTo({ x, y, scale }, isFitted = false) {
    if (matchMedia("(prefers-reduced-motion)").matches) return this.jumpTo({ x, y, scale }, isFitted);
    const [from, start] = [{ x: this.x, y: this.y, span: 1 / this.scale }, performance.now()];
    const step = () => {
      const done = 1 - (1 - Math.min((performance.now() - start) / GLIDE_MILLISECONDS, 1)) ** 3;
      const mix = (a, b) => a + (b - a) * done;
      this.jumpTo({ x: mix(from.x, x), y: mix(from.y, y), scale: 1 / mix(from.span, 1 / scale) }, isFitted);
      if (done < 1) this.#glide = requestAnimationFrame(step);
    };
    step();
  }

  fit({ glide = false } = {}) {
    const scale = this.fittingScale;
    const place = { x: this.bounds.width / 2, y: this.bounds.height / 2 + BOTTOM_MARGIN / 2 / scale, scale };
    glide ? this.glideTo(place, true) : this.jumpTo(place, true);
  }

  /** Bring a card into view at a size that can be read, unless it is already. */
  reveal(card) {
    if (encloses(this.view, card) && this.scale >= READABLE_SCALE) return;
    this.glideTo({ ...centreOf(card), scale: this.scale >= READABLE_SCALE ? this.scale : 1 });
  }

  /** Show all of a frame if its titles could then be read, and otherwise start at its first card. */
  revealFrame(frame, first) {
    const fitting = this.#scaleToFit(frame);
    if (fitting >= LEGIBLE_SCALE) {
      const scale = Math.min(fitting, Math.max(this.scale, READABLE_SCALE));
      if (encloses(this.view, frame) && this.scale >= scale) return;
      return this.glideTo({ x: centreOf(frame).x, y: centreOf(frame).y + BOTTOM_MARGIN / 2 / scale, scale });
    }
    const scale = Math.max(Math.min(this.scale, READABLE_SCALE), LEGIBLE_SCALE);
    const [width, height] = [this.canvas.clientWidth / scale, this.canvas.clientHeight / scale];
    this.glideTo({ x: centreOf(frame.width < width ? frame : first).x, y: first.y + 0.35 * height, scale });
  }

  /** Bring back a card if the point at which it was clicked is no longer in view. */
  uncover(point, card) {
    if (encloses(this.view, { ...point, width: 0, height: 0 })) return;
    this.glideTo({ ...(card.isUnfolded ? point : centreOf(card)), scale: this.scale });
  }

  /** Move with something that has gone from one place in the graph to another. */
  follow(from, to) {
    this.jumpTo({ x: this.x + to.x - from.x, y: this.y + to.y - from.y });
  }

  /** Keep the top left corner where it is, if `change` resizes the canvas. */
  whileResizing(change) {
    const before = this.view;
    change();
    if (this.view.x !== before.x || this.view.y !== before.y) this.follow(this.view, before);
  }

  panBy(pixelsRight, pixelsDown) {
    this.jumpTo({ x: this.x + pixelsRight / this.scale, y: this.y + pixelsDown / this.scale });
  }

  /** Zoom, keeping one point of the graph where it is on the screen. */
  zoomBy(factor, fixed = this) {
    const scale = this.allowed(this.scale * factor);
    const towards = (own, still) => still + (own - still) * this.scale / scale;
    this.jumpTo({ x: towards(this.x, fixed.x), y: towards(this.y, fixed.y), scale });
  }

  /** Drag pans; the wheel or a pinch zooms. A press that goes nowhere is a click. */
  listen({ onClick, onHover }) {
    const { canvas } = this;
    const pointers = new Map();
    let press = null;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
      press = pointers.size === 1 ? event : null;
    });
    canvas.addEventListener("pointermove", (event) => {
      const last = pointers.get(event.pointerId);
      if (!last) return onHover(this.pointAt(event));
      if (press && apart(press, event) < CLICK_PIXELS) return;
      press = null;
      pointers.set(event.pointerId, event);
      const other = [...pointers.values()].find((pointer) => pointer !== event);
      if (other) this.zoomBy(apart(event, other) / (apart(last, other) || 1), this.pointAt(other));
      else this.panBy(last.clientX - event.clientX, last.clientY - event.clientY);
    });
    for (const type of ["pointerup", "pointercancel"]) {
      canvas.addEventListener(type, (event) => pointers.delete(event.pointerId));
    }
    canvas.addEventListener("click", (event) => press && onClick(this.pointAt(event), event));
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      // A trackpad's pinch comes as small steps with Ctrl held.
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1);
      this.zoomBy(2 ** (-Math.max(-200, Math.min(pixels, 200)) / 300), this.pointAt(event));
    }, { passive: false });
  }
}

function apart(a, b) {
  return Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
}

function overlap(a, b) {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

function encloses(outer, inner) {
  return outer.x <= inner.x && inner.x + inner.width <= outer.x + outer.width
    && outer.y <= inner.y && inner.y + inner.height <= outer.y + outer.height;
}

/** The middle of a box's top edge, as a box. */
function topOf(box) {
  return { x: centreOf(box).x, y: box.y, width: 0, height: 0 };
}

function centreOf(box) {
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

function nearest(cards, point) {
  const distance = (card) => Math.hypot(centreOf(card).x - point.x, centreOf(card).y - point.y);
  return cards.reduce((best, card) => (distance(card) < distance(best) ? card : best), cards[0]);
}
