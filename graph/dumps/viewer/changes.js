// How one stage differs from the one before it.

/** Each kind of change has a sign and a kind of line as well as a colour. */
const MARKS = {
  added: { sign: "+", dashes: [] },
  removed: { sign: "−", dashes: [3, 2] },
  changed: { sign: "~", dashes: [1, 1.2] },
};

const ASPECTS = {
  op: (node) => node.op,
  inputs: (node) => node.inputs.map((input) => valueName(input.from, input.output)).join(", "),
  after: (node) => node.after.map((earlier) => earlier.name).join(", "),
  attrs: (node) => node.attrs.map((attr) => attr.join("=")).join(", "),
  types: (node) => node.types.join(", "),
  device: (node) => node.asks,
};

const comparisons = new Map();

/** What a pass did to the function at a path, or null if it is not there on both sides. */
function changesAt(stage, path) {
  if (stage === 0) return null;
  const [before, after] = [stage - 1, stage].map((side) => follow(side, path)[path.length]);
  return before && after ? compare(before, after) : null;
}

/** Passes keep the names of the nodes that survive, so nodes are matched by name. */
function compare(before, after) {
  const key = `${before.index} ${after.index}`;
  if (!comparisons.has(key)) {
    const marks = new Map();
    const names = { added: [], removed: [], changed: [] };
    const mark = (node, how) => { marks.set(node.name, how); names[how].push(node.name); };
    for (const node of before === after ? [] : after.nodes) {
      const old = before.byName.get(node.name);
      if (!old) mark(node, "added");
      else if (differences(old, node).length) mark(node, "changed");
    }
    for (const node of before.nodes) if (!after.byName.has(node.name)) mark(node, "removed");
    for (const side of marks.size ? [before, after] : []) markGroups(side, marks, { before, after });
    comparisons.set(key, { before, after, marks, names });
  }
  return comparisons.get(key);
}

function markGroups(side, marks, { before, after }) {
  const marked = side.nodes.filter((node) => marks.has(node.name));
  for (const { name } of new Set(marked.flatMap(groupsAround))) {
    marks.set(name, !before.byName.has(name) ? "added" : !after.byName.has(name) ? "removed" : "changed");
  }
}

/** A list of [aspect, as it was, as it is]. */
function differences(old, node) {
  const found = [];
  for (const aspect in ASPECTS) {
    const [was, is] = [ASPECTS[aspect](old), ASPECTS[aspect](node)];
    if (was !== is) found.push([aspect, was, is]);
  }
  for (const [role, index] of node.calls) {
    const [was, is] = [calleeOf(old, role), functionAt(index)];
    if (was && compare(was, is).marks.size) found.push([role, count(was.opCount, "node"), count(is.opCount, "node")]);
  }
  return found;
}
