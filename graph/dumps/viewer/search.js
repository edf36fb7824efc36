// Finds cards by anything that they or their panels show.

const searchTexts = new WeakMap();

function searchTextOf(card) {
  if (!searchTexts.has(card)) {
    const { source } = card;
    const written = card.inputs.map((input) => input.from).filter((from) => !from.box);
    const parts = [
      card.name, card.op, ASPECTS.attrs(card), ASPECTS.types(card), card.device ?? card.asks, card.region, card.reason,
      ...written.map((from) => (from.kind === "input" ? from.name : ASPECTS.attrs(from))),
      ...card.calls.map(([, index]) => data.functions[index].name),
      source?.place, source?.function, source?.excerpt.find(([number]) => number === source.line)?.[1],
    ];
    searchTexts.set(card, parts.join(" ").toLowerCase());
  }
  return searchTexts.get(card);
}

/** A number after a colon is matched whole, so `model.py:1` is not line 12. */
function patternFor(word) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(/:\d+$/.test(word) ? `${literal}(?!\\d)` : literal);
}

/** Lower is better: the name itself, then names that hold the words, then whatever else does. */
function rankOf(card, wanted, words) {
  const name = card.name.toLowerCase();
  if (name === wanted || (card.inside && card.title.toLowerCase() === wanted)) return 0;
  if (card.op?.toLowerCase() === wanted) return 1;
  if (words.every((word) => name.includes(word))) return card.inside ? 2 : 3;
  return card.box ? 4 : 5;
}

/**
 * The cards of a stage that hold every word, or failing that any word, with those of `home` first.
 * Returns {matches: [{card, owner, path}], isPartial}.
 */
function search(stage, query, home) {
  const wanted = query.trim().toLowerCase();
  const words = wanted.split(/\s+/);
  const patterns = words.map(patternFor);
  const [whole, partial] = [[], []];
  for (const [owner, path] of wanted ? reachable(stage) : []) {
    for (const card of owner.cards) {
      const held = patterns.filter((pattern) => pattern.test(searchTextOf(card))).length;
      if (!held) continue;
      const rank = 2 * rankOf(card, wanted, words) + (owner !== home);
      (held === words.length ? whole : partial).push({ card, owner, path, held, rank });
    }
  }
  const matches = (whole.length ? whole : partial).sort((a, b) => b.held - a.held || a.rank - b.rank);
  return { matches, isPartial: !whole.length && partial.length > 0 };
}
