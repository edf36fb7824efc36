// The whole function in a corner, with a frame around what is in view.

class Minimap {
  #copy = document.createElement("canvas");
  #copied = null;

  constructor(canvas, camera) {
    Object.assign(this, { canvas, camera });
    const steer = (event) => {
      if (!event.buttons) return;
      const { x, y, width } = this.view;
      const units = width / canvas.clientWidth;
      camera.jumpTo({ x: x + event.offsetX * units, y: y + event.offsetY * units });
    };
    canvas.addEventListener("pointerdown", steer);
    canvas.addEventListener("pointermove", steer);
  }

  get view() {
    const { canvas, camera: { bounds } } = this;
    const units = 1.12 * Math.max(bounds.width / canvas.clientWidth, bounds.height / canvas.clientHeight);
    const [width, height] = [canvas.clientWidth * units, canvas.clientHeight * units];
    return { x: (bounds.width - width) / 2, y: (bounds.height - height) / 2, width, height };
  }

  forget() {
    this.#copied = null;
  }

  paint(picture, theme) {
    const { canvas, camera } = this;
    canvas.hidden = camera.scale <= camera.fittingScale * 1.05;
    if (!canvas.clientWidth) return;
    const { view } = this;
    const pen = penFor(canvas, view);
    if (this.#copied === picture) pen.drawImage(this.#copy, view.x, view.y, view.width, view.height);
    else this.#paintCards(pen, picture);
    const { x, y, width, height } = camera.view;
    pen.fillStyle = pen.strokeStyle = theme.accent;
    pen.lineWidth = 1.5 * view.width / canvas.clientWidth;
    pen.strokeRect(x, y, width, height);
    pen.globalAlpha = 0.1;
    pen.fillRect(x, y, width, height);
  }

  #paintCards(pen, picture) {
    const least = this.view.width / this.canvas.clientWidth;
    for (const card of picture.cards) {
      pen.fillStyle = card.colours[0];
      pen.fillRect(card.x, card.y, Math.max(card.width, least), Math.max(card.height, least));
    }
    Object.assign(this.#copy, { width: this.canvas.width, height: this.canvas.height });
    this.#copy.getContext("2d").drawImage(this.canvas, 0, 0);
    this.#copied = picture;
  }
}
