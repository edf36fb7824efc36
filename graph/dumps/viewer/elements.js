// The parts that panels are made of. Whatever comes from a graph enters the page as a text node.

const FIRST_ROWS = 100;

const byId = (id) => document.getElementById(id);

/** An element such as "span.faint", holding strings, elements, or lists of them. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

/** As `fill`, for a part of the page that may hold the focus, which stays at the same button. */
function refill(element, ...children) {
  const buttons = () => [...element.querySelectorAll("button")];
  const index = buttons().indexOf(document.activeElement);
  fill(element, children);
  if (index >= 0) (buttons()[index] ?? buttons().at(-1) ?? byId("graph")).focus({ preventScroll: true });
}

function button(selector, onClick, ...children) {
  const element = make(`button${selector}`, children);
  element.addEventListener("click", onClick);
  return element;
}

function flagged(element, attribute, value) {
  element.setAttribute(attribute, value);
  return element;
}

function row(onClick, { label, text, aside }) {
  const element = button(".row", onClick, label && make("span.label", label), make("span.name", make("bdi", text)),
    aside && make("span.aside", aside));
  element.title = text;
  return element;
}

function segments(names, current, onChoose) {
  return names.map((name) => flagged(button("", () => onChoose(name), name), "aria-pressed", name === current));
}

function swatch(colour) {
  const element = make("span.swatch");
  element.style.background = colour;
  return element;
}

/** Rows for the first items, at least up to the index `needed`, and a button that doubles them. */
function list(items, describe, needed = 0) {
  const rowsFrom = (start, wanted) => {
    const end = Math.min(wanted, items.length);
    const rest = items.length - end;
    const step = Math.min(rest, end);
    const label = `Show ${step.toLocaleString("en")} more${step < rest ? ` of ${rest.toLocaleString("en")}` : ""}`;
    const more = button(".more", () => {
      const [hadFocus, added] = [more === document.activeElement, rowsFrom(end, end + step)];
      for (const element of added) more.before(element);
      if (hadFocus) added[0].focus();
      more.remove();
    }, label);
    return items.slice(start, end).map((item, index) => describe(item, start + index)).concat(rest ? more : []);
  };
  return rowsFrom(0, FIRST_ROWS * (1 + Math.floor(needed / FIRST_ROWS)));
}

function section(heading, items, describe) {
  return items.length > 0 && [make("h2", heading), list(items, describe)];
}

function table(heading, pairs) {
  const rows = pairs.filter(([, value]) => value).map(([key, value]) => [make("dt", key), make("dd", value)]);
  return rows.length > 0 && [make("h2", heading), make("dl", rows)];
}

function count(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}
