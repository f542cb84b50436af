// Shortcuts, and the sheet that lists them.

import { sheet } from "./dialogs.js";
import { h } from "./dom.js";

const SHORTCUTS = {
  Anywhere: [
    ["/", "Search this view"],
    ["c", "Write to the analyst"],
    ["n", "New conversation"],
    ["t", "Traces"],
    ["m", "Memory"],
    ["i", "Import files"],
    ["Esc", "Leave a field, or close the span"],
    ["?", "These shortcuts"],
  ],
  "Lists and the waterfall": [
    ["↓ ↑ j k", "Next and previous"],
    ["← →", "Collapse and expand"],
    ["Home End", "First and last span"],
    ["e", "Next error"],
    ["z", "Zoom to the span, and out again"],
    ["a", "Ask about the span"],
  ],
};

const SCROLLS = /^(Arrow|Page|Home|End)/; // Text that has the focus keeps these for itself.

export const STEPS = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 };

/** `actions` gives the functions by key, as they are when one is pressed. */
export function listenForKeys(actions) {
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (document.querySelector("dialog[open]")) return;
    if (target.matches("input:not([type=checkbox]), textarea, select")) {
      if (key === "Escape") target.blur();
    } else if (actions()[key] && !(SCROLLS.test(key) && target.closest(".reading"))) {
      event.preventDefault();
      actions()[key]();
    }
  });
}

/** Keys that move the focus through what matches `selector`. */
export function stepThrough(container, selector) {
  function move(step) {
    const items = [...container.querySelectorAll(selector)];
    items[Math.max(0, items.indexOf(document.activeElement) + step)]?.focus();
  }
  return Object.fromEntries(Object.entries(STEPS).map(([key, step]) => [key, () => move(step)]));
}

export function showShortcuts() {
  const row = ([keys, effect]) => [
    h(
      "dt",
      keys.split(" ").map((key) => h("kbd", key)),
    ),
    h("dd", effect),
  ];
  const group = ([title, rows]) => [h("h3", title), h("dl.shortcuts", rows.map(row))];
  sheet("", "Keyboard", Object.entries(SHORTCUTS).map(group));
}
