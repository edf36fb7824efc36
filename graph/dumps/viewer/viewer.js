// What is being looked at, and the actions that change it.

const PAN_PIXELS = 80;

class Viewer {
  stage = data.opensAt;
  /** The calls that lead to the function that is shown. See `follow`. */
  path = [];
  /** Changes are marked only once the reader has stepped to a pass. */
  isComparing = false;
  isBefore = false;
  colouring = COLOURINGS.Device.colours.size > 1 ? "Device" : "Op";
  /** By name, whether the reader has left a group unfolded. */
  unfolded = new Map();
  /** "light" or "dark", once the reader has chosen. */
  chosenTheme = null;
  selected = null;
  hovered = null;
  /** Called when any of that, or the camera, may have changed. */
  onChange = () => {};
  #search = { matches: [] };
  #currentMatch = 0;
  #found = null;
  #frame = 0;

  constructor() {
    this.camera = new Camera(byId("graph"), () => this.repaint());
    this.minimap = new Minimap(byId("minimap"), this.camera);
  }

  get shown() {
    return this.chain.at(-1);
  }

  get callers() {
    return this.path.map((step, depth) => this.chain[depth].byName.get(step.node));
  }

  /** Bring everything into line with `stage` and `path`. The selection carries over by name. */
  refresh(selectedName = this.selected?.name) {
    const listed = this.changes;
    this.chain = follow(this.stage - this.isBefore, this.path);
    this.path = this.path.slice(0, this.chain.length - 1);
    this.changes = this.isComparing ? changesAt(this.stage, this.path) : null;
    showBreadcrumb(this);
    showPasses(this);
    if (this.changes !== listed) showChanges(this);
    this.colourBy(this.colouring);
    this.#arrange();
    this.select(this.shown.byName.get(selectedName));
  }

  #arrange() {
    this.camera.bounds = this.picture = new Picture(this.shown, this.unfolded);
    this.hovered = null;
    this.find();
  }

  repaint() {
    this.#frame ||= requestAnimationFrame(() => this.paint());
  }

  paint() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const { picture, selected, hovered, theme } = this;
    new Painter(this.camera, theme, { picture, selected, hovered, found: this.#found, marks: this.changes?.marks }).paint();
    this.minimap.paint(picture, theme);
    this.onChange();
  }

  get isDark() {
    return this.chosenTheme ? this.chosenTheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  }

  setTheme(chosenTheme = this.chosenTheme) {
    this.chosenTheme = chosenTheme;
    document.documentElement.dataset.theme = this.isDark ? "dark" : "light";
    this.theme = readTheme();
    this.repaint();
  }

  colourBy(colouring) {
    this.colouring = colouring;
    showColouring(this, colourCards(this.shown, this.callers, colouring));
    this.minimap.forget();
    this.repaint();
  }

  hover(card) {
    if (card === this.hovered) return;
    this.hovered = card;
    const reason = card && regionOf(card, this.callers).reason;
    byId("graph").style.cursor = card ? "pointer" : "";
    byId("graph").title = reason ? `${card.name} is on the host: ${reason}` : card?.name ?? "";
    this.repaint();
  }

  select(card) {
    this.selected = card ?? null;
    // The panel takes its room from the canvas, and what is under the pointer must stay there.
    this.camera.whileResizing(() => showDetails(this));
    this.repaint();
  }

  /** Select a card and bring it into view, out of any groups that hide it. */
  reveal(card) {
    const { isFitted } = this.camera;
    const boxes = boxedFor(card);
    const target = nearest(boxes.filter((box) => shownFor(box)[0] === box), this.camera) ?? boxes[0];
    const closed = groupsAround(target).filter((group) => !group.isUnfolded);
    if (closed.length) this.#setUnfolded(closed, true);
    this.select(card);
    if (isFitted) this.camera.fit();
    this.camera.reveal(target.isUnfolded ? topOf(target) : target);
  }

  toggle(group) {
    this.#setUnfolded([group], !group.isUnfolded);
    this.select(this.selected);
    if (group.isUnfolded) this.camera.revealFrame(group, group.inside.members[0]);
    else this.camera.reveal(group);
  }

  /** The first group's top stays where it is on the screen. */
  #setUnfolded(groups, isUnfolded) {
    const before = topOf(groups[0]);
    for (const { name } of groups) this.unfolded.set(name, isUnfolded);
    this.#arrange();
    this.camera.follow(before, topOf(groups[0]));
  }

  /** Select the nearest card among the selected one's inputs, its users, or those beside it. */
  move(right, down) {
    const from = this.selected;
    if (!from) return this.camera.panBy(right * PAN_PIXELS, down * PAN_PIXELS);
    if (down > 0 && from.isUnfolded) return this.reveal(from.inside.members[0]);
    const here = centreOf(shownFor(from)[0]);
    const isBeside = (card) => (centreOf(card).x - here.x) * right > Math.abs(centreOf(card).y - here.y);
    const choices = down > 0 ? usersOf(from) : down < 0 ? sourcesOf(from) : this.picture.cards.filter(isBeside);
    const next = nearest(choices.filter((card) => card.box).flatMap(shownFor), here) ?? choices[0];
    if (next) this.reveal(next);
  }

  /** Fold or unfold a group, or open a node's main function: a loop's body, not its condition. */
  open(card) {
    const roles = card.calls.map(([role]) => role);
    if (card.inside) this.toggle(card);
    else if (roles.length) this.enter(card, roles.includes("body") ? "body" : roles[0]);
  }

  /** Fold the group around the selection, or with none go back to the caller. */
  goUp() {
    const group = this.selected?.isUnfolded ? this.selected : this.selected?.group;
    if (!group) return this.leave(this.path.length - 1);
    this.select(group);
    this.toggle(group);
  }

  enter(node, role) {
    this.#goToPath([...this.path, { node: node.name, role }]);
  }

  /** Go back to the function at this depth, and to the node that was opened there. */
  leave(depth) {
    const step = this.path[depth];
    if (!step) return;
    this.#goToPath(this.path.slice(0, depth));
    this.reveal(this.shown.byName.get(step.node));
  }

  #goToPath(path) {
    this.path = path;
    this.refresh(null);
    this.camera.fit();
  }

  goToStage(stage) {
    if (stage in data.stages) this.#keepingPlace({ stage, isBefore: false, isComparing: true });
  }

  showSide(isBefore) {
    if (changesAt(this.stage, this.path)) this.#keepingPlace({ isBefore, isComparing: true });
  }

  showChange(name) {
    if (!this.shown.byName.has(name)) this.showSide(!this.isBefore);
    this.reveal(this.shown.byName.get(name));
  }

  /** Show another stage, with the selected or most central card where it was on the screen. */
  #keepingPlace(settings) {
    const { camera, selected, path } = this;
    const { isFitted } = camera;
    const old = this.picture.cards.map(({ name, x, y, width, height }) => ({ name, x, y, width, height }));
    Object.assign(this, settings).refresh();
    const twins = new Map(this.picture.cards.map((card) => [card.name, card]));
    const kept = old.filter(({ name }) => twins.has(name));
    const anchor = kept.find(({ name }) => name === selected?.name) ?? nearest(kept, camera);
    if (isFitted || !anchor || this.path.length < path.length) camera.fit();
    else camera.follow(anchor, twins.get(anchor.name));
  }

  find() {
    const query = byId("search").value;
    this.#search = search(this.stage - this.isBefore, query, this.shown);
    const here = this.#search.matches.filter(({ owner }) => owner === this.shown);
    this.#found = query.trim() ? new Set(here.flatMap(({ card }) => shownFor(card))) : null;
    this.#currentMatch = 0;
    this.stepMatch(0);
    byId("matches").hidden = !this.#found;
    this.repaint();
  }

  stepMatch(step) {
    this.#currentMatch = Math.max(0, Math.min(this.#currentMatch + step, this.#search.matches.length - 1));
    showMatches(this, this.#search, this.#currentMatch);
  }

  showMatch(index = this.#currentMatch) {
    const match = this.#search.matches[index];
    if (!match) return;
    this.endSearch();
    if (match.owner !== this.shown) this.#goToPath(match.path);
    this.reveal(match.card);
  }

  endSearch() {
    byId("search").value = "";
    byId("graph").focus();
    this.find();
  }
}
