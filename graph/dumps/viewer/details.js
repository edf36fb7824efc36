// The panel about the selected card.

function showDetails(viewer) {
  const [panel, card] = [byId("details"), viewer.selected];
  const hadFocus = panel.contains(document.activeElement);
  panel.hidden = !card;
  if (card) {
    const cut = card.name.lastIndexOf("/", card.name.length - 2) + 1;
    const goTo = (other) => () => viewer.reveal(other);
    const rowFor = (other) => row(goTo(other), { text: other.name, aside: kindText(other) });
    fill(panel,
      flagged(button(".icon", () => viewer.select(null), "×"), "aria-label", "Close"),
      flagged(make("h1", cut && make("span.scope", card.name.slice(0, cut)), card.name.slice(cut)), "tabindex", -1),
      make("p.faint", swatch(data.kindColours[card.kind]), kindText(card)),
      changeOf(card, viewer.changes),
      card.inside ? groupDetails(viewer, card, rowFor) : nodeDetails(viewer, card, goTo, rowFor),
      section("Users", usersOf(card), rowFor),
      section("Scope", groupsAround(card), rowFor));
    panel.scrollTop = 0;
  }
  if (hadFocus) (card ? panel.querySelector("h1") : byId("graph")).focus();
}

function groupDetails(viewer, group, rowFor) {
  const sources = sourcesOf(group);
  const isVariable = (node) => node.kind === "input" && !node.box;
  const member = (card) => row(() => viewer.reveal(card), { text: card.title, aside: kindText(card) });
  return [
    button(".action", () => viewer.toggle(group), group.isUnfolded ? "Fold" : "Unfold"),
    section("Holds", group.inside.members, member),
    section("Inputs", sources.filter((node) => node.box), rowFor),
    section("Variables", sources.filter(isVariable), rowFor),
  ];
}

function nodeDetails(viewer, node, goTo, rowFor) {
  const { region, reason } = regionOf(node, viewer.callers);
  return [
    section("Functions", node.calls, ([role, index]) => row(() => viewer.enter(node, role), {
      label: role, text: functionAt(index).name, aside: `${count(functionAt(index).opCount, "node")} ›`,
    })),
    node.source && sourceOf(node.source),
    table("Runs", [["device", deviceOf(node, viewer.callers)], ["region", region], ["because", reason]]),
    table("Attrs", node.attrs),
    section("Inputs", node.inputs, ({ label, from, output }) => (
      row(goTo(from), { label, text: valueName(from, output), aside: from.types[output] })
    )),
    section("After", node.after, rowFor),
    table("Outputs", node.types.map((type, output) => [String(output), type])),
  ];
}

function changeOf(card, changes) {
  const how = changes?.marks.get(card.name);
  if (how !== "changed" || card.inside) return how && make(`p.${how}`, `${MARKS[how].sign} This pass ${how} it.`);
  const found = differences(changes.before.byName.get(card.name), changes.after.byName.get(card.name));
  return table("Changed by this pass", found.map(([aspect, was, is]) => (
    [aspect, [make("div.removed", `− ${was || "none"}`), make("div.added", `+ ${is || "none"}`)]]
  )));
}

function sourceOf({ place, function: name, line, excerpt }) {
  const indent = Math.min(...excerpt.map(([, text]) => text.search(/\S/)).filter((column) => column >= 0));
  const lines = excerpt.map(([number, text]) => (
    make(number === line ? "div.here" : "div", make("span.number", String(number)), make("span", text.slice(indent)))
  ));
  return [
    make("h2", "Source"),
    make("p", place, name && make("span.faint", ` in ${name}`)),
    lines.length > 0 && make("div.excerpt", lines),
  ];
}
