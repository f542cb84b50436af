// Builds elements. A string is always a text node, so nothing from a span or a model is markup.

/** h("a.link.quiet", {href, onclick}, "text", child). Empty properties and children are skipped. */
export const h = (selector, ...children) =>
  build((tag) => document.createElement(tag || "div"), selector, children);

/** The same, for SVG. */
export const svg = (selector, ...children) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, children);

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (isPresent(child)) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** A <details> whose body is built when it is first opened. */
export function disclosure(selector, summary, body) {
  const element = h(`details${selector}`, h("summary", summary));
  element.addEventListener("toggle", () => element.append(body()), { once: true });
  return element;
}

export function debounced(action, milliseconds) {
  let timer;
  return (...values) => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds, ...values);
  };
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function textNodes(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes;
}

export const percent = (part, whole) => `${(100 * part) / (whole || 1)}%`;

const isPresent = (value) => value !== null && value !== undefined && value !== false;
