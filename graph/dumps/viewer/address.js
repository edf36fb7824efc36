// Keeps the reader's place in the URL's fragment, so that a reload, Back and a link all lead there.

// Browsers limit how often an address may change.
const SETTLING_MILLISECONDS = 120;

function fragmentOf(viewer) {
  const { camera } = viewer;
  const groups = (state) => [...viewer.unfolded].filter(([, is]) => is === state).map(([name]) => name);
  const fields = [
    ["pass", data.stages[viewer.stage].name],
    ["side", viewer.isComparing && (viewer.isBefore ? "before" : "after")],
    ...viewer.path.map(({ node, role }) => ["in", `${node} ${role}`]),
    ...groups(true).map((name) => ["unfold", name]),
    ...groups(false).map((name) => ["fold", name]),
    ["node", viewer.selected?.name],
    ["view", !camera.isFitted && [Math.round(camera.x), Math.round(camera.y), camera.scale.toPrecision(4)].join(" ")],
    ["colour", viewer.colouring],
    ["theme", viewer.chosenTheme],
  ];
  return `#${new URLSearchParams(fields.filter(([, value]) => value))}`.replaceAll("%2F", "/");
}

/** The fragment may be from another dump, or from nowhere. What fits nothing here is ignored. */
function goToFragment(viewer, fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  const oneOf = (key, choices) => choices.find((choice) => choice === fields.get(key));
  const stage = data.stages.findIndex(({ name }) => name === fields.get("pass"));
  const side = oneOf("side", ["before", "after"]);
  viewer.stage = stage < 0 ? data.opensAt : stage;
  viewer.isComparing = Boolean(side);
  viewer.isBefore = side === "before" && viewer.stage > 0;
  viewer.path = fields.getAll("in").map((step) => step.split(" ")).map(([node, role]) => ({ node, role }));
  viewer.unfolded = new Map([
    ...fields.getAll("unfold").map((name) => [name, true]),
    ...fields.getAll("fold").map((name) => [name, false]),
  ]);
  viewer.colouring = oneOf("colour", Object.keys(COLOURINGS)) ?? viewer.colouring;
  // Going back does not undo a choice of theme.
  viewer.setTheme(viewer.chosenTheme ?? oneOf("theme", ["light", "dark"]));
  viewer.refresh(fields.get("node"));
  const [x, y, scale] = (fields.get("view") ?? "").split(" ").map(Number);
  if ([x, y, scale].every(Number.isFinite) && scale > 0) viewer.camera.jumpTo({ x, y, scale: viewer.camera.allowed(scale) });
  else viewer.camera.fit();
}

/** Opening a function, or leaving one, is a step in the history. All else amends that step. */
function keepAddress(viewer) {
  const pathOf = (fragment) => String(new URLSearchParams(fragment.slice(1)).getAll("in"));
  let latest = fragmentOf(viewer);
  let timer = 0;
  const amend = () => history.replaceState(null, "", latest);
  viewer.onChange = () => {
    const fragment = fragmentOf(viewer);
    if (fragment === latest) return;
    clearTimeout(timer);
    if (pathOf(fragment) === pathOf(latest)) {
      timer = setTimeout(amend, SETTLING_MILLISECONDS);
    } else {
      amend();
      history.pushState(null, "", fragment);
    }
    latest = fragment;
  };
  addEventListener("popstate", () => {
    clearTimeout(timer);
    goToFragment(viewer, location.hash);
    latest = fragmentOf(viewer);
    amend();
  });
}
