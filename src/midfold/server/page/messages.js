// Recorded text and messages, shown as they were written. What is long opens on request.

import { button } from "./controls.js";
import { fill, h } from "./dom.js";
import { number } from "./format.js";

const FIRST_CHARACTERS = 900;
const FIRST_LINES = 14;
const MORE_CHARACTERS = 100_000;
const KNOWN_ROLES = ["user", "assistant", "system", "tool"];

export function longText(selector, text) {
  const element = h(`${selector}.recorded`);
  function show(length) {
    const rest = text.length - length;
    const more = () => show(length + MORE_CHARACTERS);
    const label = `Show more (${number(rest)} characters)`;
    return fill(element, text.slice(0, length), rest > 0 && button(".link.more", more, label));
  }
  const opening = text.slice(0, FIRST_CHARACTERS).split("\n", FIRST_LINES).join("\n").length;
  return show(text.length - opening < FIRST_CHARACTERS / 4 ? text.length : opening);
}

/** `label` goes under the role. */
export function message({ role, parts }, label) {
  const style = KNOWN_ROLES.includes(role) ? role : "system";
  return h(
    `.message.from-${style}`,
    h(".role", role, label && h("span.mono", label)),
    h(".said", parts.length ? parts.map(part) : h("span.faint", "(empty)")),
  );
}

function part({ kind, text, name }) {
  if (kind === "call") return h(".call", h("strong.mono", `→ ${name}`), longText(".mono", text));
  return longText({ text: "", thinking: ".thinking" }[kind] ?? ".mono", text);
}
