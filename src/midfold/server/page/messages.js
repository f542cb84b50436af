// Recorded text and messages, shown as they were written. What is long opens on request.

import { button } from "./controls.js";
import { fill, h } from "./dom.js";
import { number } from "./format.js";

const LINE_CHARACTERS = 70;
const LONGEST_WORD = 40; // An id that was cut in two would link to nothing.
const FIRST_LINES = 12;
const SYSTEM_LINES = 3; // A system prompt is the same in every call, and hides what differs.
const [GLIMPSE_CHARACTERS, GLIMPSE_LINES] = [160, 3];
const MORE_CHARACTERS = 100_000;
const KNOWN_ROLES = ["user", "assistant", "system", "tool"];

/** `render` turns the part on show into nodes. */
export function longText(selector, text, lines = FIRST_LINES, render = (plain) => plain) {
  const element = h(`${selector}.recorded`);
  function show(length) {
    const rest = text.length - length;
    const more = () => show(length + MORE_CHARACTERS);
    const label = `Show more (${number(rest)} characters)`;
    const shown = render(text.slice(0, length));
    return fill(element, shown, rest > 0 && button(".link.more", more, label));
  }
  const opening = text
    .slice(0, lines * LINE_CHARACTERS)
    .split("\n", lines)
    .join("\n");
  const wordEnd =
    opening.length +
    Math.max(0, text.slice(opening.length, opening.length + LONGEST_WORD).search(/\s/));
  return show(text.length - wordEnd < 2 * LINE_CHARACTERS ? text.length : wordEnd);
}

/** A glimpse, in which indentation and blank lines take no room. It opens on the text as it was. */
export function glimpse(selector, text) {
  const flat = text.replace(/\s+/g, " ").trim();
  if (flat.length <= GLIMPSE_CHARACTERS && text.split("\n").length <= GLIMPSE_LINES) {
    return longText(selector, text);
  }
  const open = () => element.replaceWith(longText(selector, text, text.length));
  const shown = flat.length > GLIMPSE_CHARACTERS ? `${flat.slice(0, GLIMPSE_CHARACTERS)}…` : flat;
  const element = h(`${selector}.recorded`, shown, button(".link.more", open, "Show all"));
  return element;
}

/** `label` goes under the role. */
export function message({ role, parts }, label) {
  const style = KNOWN_ROLES.includes(role) ? role : "system";
  const lines = role === "system" ? SYSTEM_LINES : FIRST_LINES;
  return h(
    `.message.from-${style}`,
    h(".role", role, label && h("span.mono", label)),
    h(".said", parts.length ? parts.map((each) => part(each, lines)) : h("span.faint", "(no text)")),
  );
}

function part({ kind, text, name }, lines) {
  if (kind === "call") return h(".call", h("strong.mono", `→ ${name}`), longText(".mono", text));
  return longText({ text: "", thinking: ".thinking" }[kind] ?? ".mono", text, lines);
}
