// The keys and buttons, and the start.

const ZOOM_STEP = 1.4;
const DOUBLE_TAP_MILLISECONDS = 350;
const DOUBLE_CLICK_PIXELS = 24;

function actionsOf(viewer) {
  const { camera } = viewer;
  const colourings = Object.keys(COLOURINGS);
  return {
    "/": () => byId("search").focus(),
    "?": () => byId("keys").showModal(),
    "+": () => camera.zoomBy(ZOOM_STEP),
    "=": () => camera.zoomBy(ZOOM_STEP),
    "-": () => camera.zoomBy(1 / ZOOM_STEP),
    "[": () => viewer.goToStage(viewer.stage - 1),
    "]": () => viewer.goToStage(viewer.stage + 1),
    b: () => viewer.showSide(!viewer.isBefore),
    c: () => viewer.colourBy(colourings[(colourings.indexOf(viewer.colouring) + 1) % colourings.length]),
    f: () => camera.fit({ glide: true }),
    t: () => viewer.setTheme(viewer.isDark ? "light" : "dark"),
    arrowup: () => viewer.move(0, -1),
    arrowdown: () => viewer.move(0, 1),
    arrowleft: () => viewer.move(-1, 0),
    arrowright: () => viewer.move(1, 0),
    backspace: () => viewer.goUp(),
    escape: () => { viewer.select(null); viewer.endSearch(); },
    enter: () => {
      if (viewer.selected) viewer.open(viewer.selected);
      else if (viewer.picture.cards.length) viewer.reveal(nearest(viewer.picture.cards, camera));
    },
  };
}

function listenToKeys(viewer, actions) {
  const whileSearching = {
    arrowup: () => viewer.stepMatch(-1),
    arrowdown: () => viewer.stepMatch(1),
    enter: () => viewer.showMatch(),
    escape: () => viewer.endSearch(),
  };
  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    // Some keyboards type brackets with AltGr, which arrives as Ctrl and Alt together.
    const isShortcut = event.metaKey || event.ctrlKey !== event.altKey;
    const pressesButton = key === "enter" && event.target instanceof HTMLButtonElement;
    const action = (event.target === byId("search") ? whileSearching : actions)[key];
    if (!action || isShortcut || pressesButton || byId("keys").open) return;
    event.preventDefault();
    action();
  });
}

function listenToPointers(viewer, actions) {
  const buttons = { "zoom-in": "+", "zoom-out": "-", fit: "f", theme: "t", help: "?" };
  for (const [id, key] of Object.entries(buttons)) byId(id).addEventListener("click", actions[key]);
  byId("graph").addEventListener("pointerleave", () => viewer.hover(null));
  byId("keys").addEventListener("click", () => byId("keys").close());
  byId("search").addEventListener("input", () => viewer.find());
  // The list closes when the box loses the focus, so a press on it must not take that.
  byId("matches").addEventListener("mousedown", (event) => event.preventDefault());
}

/** A click selects a card. A second one opens it, even if the panel or the camera has come between. */
function listenToCanvas(viewer) {
  let first = null;
  viewer.camera.listen({
    onHover: (point) => viewer.hover(viewer.picture.cardAt(point)),
    onClick: (point, event) => {
      const card = viewer.picture.cardAt(point);
      first = card && { card, event };
      viewer.select(card);
      if (card) viewer.camera.uncover(point, card);
    },
  });
  const isSecond = (event) => apart(event, first.event) < DOUBLE_CLICK_PIXELS
    && (event.detail === 2 || event.timeStamp - first.event.timeStamp < DOUBLE_TAP_MILLISECONDS);
  addEventListener("click", (event) => {
    const card = first && isSecond(event) ? first.card : null;
    first = null;
    if (!card) return;
    event.stopPropagation();
    getSelection().removeAllRanges();
    byId("graph").focus();
    if (card.inside) viewer.select(null);
    viewer.open(card);
  }, { capture: true });
}

function start() {
  const viewer = new Viewer();
  const actions = actionsOf(viewer);
  goToFragment(viewer, location.hash);
  // In a notebook the page has no address, and the history is the notebook's.
  if (location.protocol !== "about:") keepAddress(viewer);
  listenToKeys(viewer, actions);
  listenToPointers(viewer, actions);
  listenToCanvas(viewer);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => viewer.setTheme());
  new ResizeObserver(() => {
    if (viewer.camera.isFitted) viewer.camera.fit();
    viewer.paint();
  }).observe(byId("graph"));
  return viewer;
}

// For tests and the browser's console.
globalThis.viewer = start();
