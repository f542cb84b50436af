// All that is on show is in the address, so that it can be shared and survives a reload.

import { queryString } from "./api.js";
import { h } from "./dom.js";

const listeners = [];

export const address = () => Object.fromEntries(new URLSearchParams(location.search));

/** The listener also learns whether the user jumped there, by a link or with Back. */
export function onAddress(listener) {
  listeners.push(listener);
  listener(address());
}

/** Changes some parts of the address. With `replace`, Back does not return to the old one. */
export function change(parts, { replace = false } = {}) {
  const href = hrefOf({ ...address(), ...parts });
  if (href === hrefOf(address())) return;
  history[replace ? "replaceState" : "pushState"](null, "", href);
  announce(!replace);
}

/** The changes that lead to another view, with the same conversation beside it. */
export function place(parts) {
  const cleared = Object.keys(address()).filter((key) => key !== "chat");
  return { ...Object.fromEntries(cleared.map((key) => [key, null])), ...parts };
}

export const placeLink = (selector, parts, ...label) => link(selector, () => place(parts), label);

/** To a span whose trace is not known. The words `about` it help to tell which is meant. */
export const spanLink = (selector, span, about, ...label) =>
  link(selector, (isFollowed) => place({ span, about: isFollowed && about }), label);

export const chatLink = (selector, chat, ...label) => link(selector, () => ({ chat }), label);

function link(selector, changes, label) {
  function onclick(event) {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    change(changes(true));
  }
  return h(`a${selector}`, { href: hrefOf({ ...address(), ...changes() }), onclick }, label);
}

function hrefOf(parts) {
  const query = queryString(parts);
  return query ? `?${query}` : "./";
}

function announce(isJump) {
  for (const listener of listeners) listener(address(), isJump);
}

addEventListener("popstate", () => announce(true));
