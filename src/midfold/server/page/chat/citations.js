// In a checked answer, a cited id becomes a link and whatever failed its check is marked.

import { placeLink } from "../address.js";
import { h } from "../dom.js";
import { markdown } from "./markdown.js";

const UNVERIFIED = " [unverified]";
const SHORTEST_PREFIX = 6;
const TRACE_ID = /^[0-9a-f]{32}$/;
const WORD = /([A-Za-z0-9](?:[\w-]*[A-Za-z0-9])?)/;

export function checkedAnswer({ text, citations, unverified }) {
  function linked(plain) {
    return plain.split(WORD).map((word) => {
      const span = citations.find((id) => names(word, id)) ?? word.match(TRACE_ID)?.[0];
      return span ? placeLink(".id", { span }, word) : word;
    });
  }
  function marked(piece) {
    const claim = unverified.find((each) => piece.endsWith(each)) ?? "";
    const title = "This is not in the traces or in any tool's result.";
    const mark = h("mark.unverified", { title }, claim, h("small", " unverified"));
    return [linked(piece.slice(0, piece.length - claim.length)), mark];
  }
  return markdown(text, (plain) => {
    const pieces = plain.split(UNVERIFIED);
    const last = pieces.pop();
    return [pieces.map(marked), linked(last)];
  });
}

function names(word, id) {
  const hex = word.toLowerCase().replace(/^0x/, "");
  return word === id || (hex.length >= SHORTEST_PREFIX && /\d/.test(hex) && id.startsWith(hex));
}
