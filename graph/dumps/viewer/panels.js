// The text around the canvas: the breadcrumb, the legend, the passes and the matches.

function showBreadcrumb(viewer) {
  const crumbs = viewer.chain.map((shown, depth) => {
    const step = viewer.path[depth - 1];
    const crumb = button("", () => viewer.leave(depth), step ? `${step.node} · ${step.role}` : shown.name);
    crumb.title = shown.name;
    return [step && make("span.faint", "›"), crumb];
  });
  refill(byId("breadcrumb"), crumbs, make("span.faint", count(viewer.shown.opCount, "node")));
}

function showColouring(viewer, legend) {
  refill(byId("colour-by"), segments(Object.keys(COLOURINGS), viewer.colouring, (name) => viewer.colourBy(name)));
  const marks = Object.keys(MARKS).filter((how) => viewer.changes?.names[how].length);
  fill(byId("legend"),
    legend.map(([label, colour]) => make("span", swatch(colour), label)),
    marks.map((how) => make("span", make(`span.mark.${how}`, MARKS[how].sign), how)));
  byId("legend").hidden = !legend.length;
}

function showPasses(viewer) {
  byId("passes").hidden = data.stages.length === 1;
  refill(byId("stages"), data.stages.map(({ name }, stage) => {
    const changes = changesAt(stage, viewer.path);
    const tally = Object.entries(changes?.names ?? {}).map(([how, names]) => (
      names.length > 0 && flagged(make(`span.${how}`, MARKS[how].sign + names.length), "title", `${names.length} ${how}`)
    ));
    const element = row(() => viewer.goToStage(stage), { text: name, aside: tally });
    element.classList.toggle("idle", stage > 0 && stage !== viewer.stage && !changes?.marks.size);
    return flagged(element, "aria-current", stage === viewer.stage);
  }));
  const { offsetLeft, offsetWidth } = byId("stages").children[viewer.stage];
  byId("stages").scrollLeft = offsetLeft + (offsetWidth - byId("stages").clientWidth) / 2;
  const sides = viewer.changes?.marks.size ? ["Before", "After"] : [];
  refill(byId("sides"), segments(sides, viewer.isBefore ? "Before" : "After", (side) => viewer.showSide(side === "Before")));
}

/** It is the same list on both sides of a pass, so it keeps its length and its place. */
function showChanges(viewer) {
  const { changes } = viewer;
  if (!changes?.marks.size) return refill(byId("changes"), changes && make("p.faint", "No changes in this function."));
  refill(byId("changes"), Object.entries(changes.names).map(([how, names]) => section(how, names, (name) => (
    row(() => viewer.showChange(name), { label: make(`span.${how}`, MARKS[how].sign), text: name })
  ))));
}

function showMatches(viewer, { matches, isPartial }, current) {
  const describe = ({ card, owner }, index) => {
    const aside = [kindText(card), owner !== viewer.shown && ` in ${owner.name}`];
    return flagged(row(() => viewer.showMatch(index), { text: card.name, aside }), "aria-current", index === current);
  };
  const heading = count(matches.length, "match", "matches") + (isPartial ? " for some of the words" : "");
  fill(byId("matches"), make("p.faint", heading), list(matches, describe, current));
  byId("matches").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

function kindText(card) {
  if (card.inside) return count(leavesOf(card).length, "node");
  return card.kind === "input" ? "Parameter" : card.op ?? "Result";
}
