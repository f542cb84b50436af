// In a checked answer, a cited id becomes a link and whatever failed its check is marked.

import { spanLink } from "../address.js";
import { h, textNodes } from "../dom.js";
import { markdown } from "./markdown.js";

// Two noncharacters carry each mark through Markdown.
const [OPEN, CLOSE] = ["\ufdd0", "\ufdd1"];
const MARKED = new RegExp(`${OPEN}([^${CLOSE}]*)${CLOSE}`);
const SHORTEST_PREFIX = 6;
const NEARBY_CHARACTERS = 120;
const TRACE_ID = /^[0-9a-f]{32}$/;
const WORD = /([A-Za-z0-9](?:[\w-]*[A-Za-z0-9])?)/;
const CALLED_ID = /\b(?:span|trace|id|span_id)s?[ :=#]*$/i;
const KEY = /\b(?:span|trace)_id=$/; // as tools and reports write an id

export function checkedAnswer({ text, citations, marks }) {
  const holder = h("div", markdown(withMarks(text, marks)));
  let before = "";
  for (const node of textNodes(holder)) {
    const isLink = node.parentElement.closest("a");
    const pieces = node.data.split(MARKED).map((piece, index) => {
      if (index % 2) return unverified(piece);
      return isLink ? piece : linkedIds(piece, citations, before);
    });
    before = (before + node.data).slice(-NEARBY_CHARACTERS);
    node.replaceWith(...pieces.flat());
  }
  return [...holder.childNodes];
}

/** `before` is the text that leads up to this. */
export function linkedIds(text, citations = [], before = "") {
  const whole = before + text;
  let at = before.length;
  return text.split(WORD).map((word, index) => {
    const lead = whole.slice(Math.max(0, at - NEARBY_CHARACTERS), at);
    at += word.length;
    const span = index % 2 && idOf(word, lead, citations);
    const about = lead + whole.slice(at, at + NEARBY_CHARACTERS);
    return span ? spanLink(".id", span, about, word) : word;
  });
}

/** An id that could be a word or a count is one only where it is called so. */
function idOf(word, lead, citations) {
  if (KEY.test(lead) || TRACE_ID.test(word)) return word;
  const hex = word.toLowerCase().replace(/^0x/, "");
  const isDistinct = hex.length >= SHORTEST_PREFIX && /\d|^[a-f]{8,}$/.test(hex);
  if (citations.includes(word)) return (isDistinct || CALLED_ID.test(lead)) && word;
  return isDistinct && citations.find((id) => id.startsWith(hex));
}

/** A mark counts code points, and covers a claim with the bracket that follows it. */
function withMarks(text, marks) {
  const points = Array.from(text, (each) => (each === OPEN || each === CLOSE ? "\ufffd" : each));
  for (const [start, end] of marks.toReversed()) {
    const claim = points.slice(start, points.lastIndexOf("[", end - 1) - 1).join("");
    if (points[end - 1] === "]") points.splice(start, end - start, OPEN + claim + CLOSE);
  }
  return points.join("");
}

function unverified(claim) {
  const title = "This is not in the traces or in any tool's result.";
  return h("mark.unverified", { title }, claim, h("small", " unverified"));
}
