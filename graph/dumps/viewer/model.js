// The functions that html.py wrote. A card is a node, or a group of cards that share a name scope.

const data = await unpack(document.getElementById("data").textContent);
const loadedFunctions = new Map();

async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/** The function with this index, its cards linked to each other. */
function functionAt(index) {
  if (!loadedFunctions.has(index)) loadedFunctions.set(index, load(index));
  return loadedFunctions.get(index);
}

function load(index) {
  const stored = data.functions[index];
  const cards = stored.cards.map(cardFrom);
  const drawingFrom = ({ width, height, members, links }) => ({
    width,
    height,
    members: members.map((at) => cards[at]),
    links: links.map(([from, to, output, ...points]) => (
      { from: cards[from], to: cards[to], isControl: output < 0, points }
    )),
  });
  for (const card of cards) {
    card.inputs = card.inputs.map(([label, at, output]) => ({ label, from: cards[at], output }));
    card.after = card.after.map((at) => cards[at]);
    for (const earlier of card.inside ? [] : sourcesOf(card)) earlier.users.push(card);
    card.inside &&= drawingFrom(card.inside);
    for (const member of card.inside?.members ?? []) member.group = card;
  }
  const nodes = cards.filter((card) => !card.inside);
  return {
    name: stored.name, index, cards, nodes,
    drawing: drawingFrom(stored.drawing),
    byName: new Map(cards.map((card) => [card.name, card])),
    opCount: nodes.filter(isOp).length,
  };
}

/** A record leaves out the fields that are empty. The last row is set when the card is shown. */
function cardFrom({
  name, title = name, kind, op, box, column = 0, inside, asks, device, region, reason, source,
  lines = [], types = [], attrs = [], calls = [], inputs = [], after = [],
}) {
  return {
    name, title, kind, op, box, column, inside, asks, device, region, reason, source: data.sources[source],
    lines, types, attrs, calls, inputs, after, users: [], group: null,
    x: 0, y: 0, width: 0, height: 0, isUnfolded: false, colours: [],
  };
}

function isOp(node) {
  return node.kind !== "input" && node.kind !== "result";
}

function valueName(node, output) {
  return output ? `${node.name}:${output}` : node.name;
}

function leavesOf(card) {
  return card.inside ? card.inside.members.flatMap(leavesOf) : [card];
}

/** The groups that hold a card, the outermost first. */
function groupsAround(card) {
  return card.group ? [...groupsAround(card.group), card.group] : [];
}

/** What `neighbours` gives for a card's nodes, apart from those nodes themselves. */
function beyond(card, neighbours) {
  const leaves = new Set(leavesOf(card));
  return [...new Set([...leaves].flatMap(neighbours))].filter((other) => !leaves.has(other));
}

function sourcesOf(card) {
  const producers = (node) => node.inputs.map((input) => input.from);
  return card.inside ? beyond(card, producers) : [...new Set([...producers(card), ...card.after])];
}

function usersOf(card) {
  const consumers = (node) => node.users.filter((user) => user.inputs.some((input) => input.from === node));
  return card.inside ? beyond(card, consumers) : card.users;
}

/** A constant or variable has no box of its own, and is written on those of its users. */
function boxedFor(card) {
  return card.box ? [card] : card.users;
}

/**
 * The functions along a path in one stage, as far as the path exists there.
 * A path is a list of {node, role}: the name of a calling node, and which of its functions.
 */
function follow(stage, path) {
  const chain = [functionAt(data.stages[stage].root)];
  for (const step of path) {
    const callee = calleeOf(chain.at(-1).byName.get(step.node), step.role);
    if (!callee) break;
    chain.push(callee);
  }
  return chain;
}

function calleeOf(node, role) {
  const call = node?.calls.find(([name]) => name === role);
  return call && functionAt(call[1]);
}

/** Every function of a stage, with a shortest path to it. */
function reachable(stage) {
  const paths = new Map([[functionAt(data.stages[stage].root), []]]);
  for (const [caller, path] of paths) {
    for (const node of caller.nodes) {
      for (const [role, index] of node.calls) {
        if (!paths.has(functionAt(index))) paths.set(functionAt(index), [...path, { node: node.name, role }]);
      }
    }
  }
  return paths;
}
