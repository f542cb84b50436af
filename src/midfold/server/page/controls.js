// The small controls that every view uses.

import { debounced, fill, h, svg } from "./dom.js";

const TYPING_PAUSE = 200;
const ICONS = {
  back: "M10 3 5 8l5 5",
  chat: "M2.5 3h11v8h-6l-3 2.5V11h-2z",
  check: "m3.5 8.5 3 3 6-7",
  chevron: "m6 4 4 4-4 4",
  close: "m4 4 8 8M12 4l-8 8",
  error: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3.5M8 11v.01",
  fold: "M3 3h10M3 13h10M3 8l1.7-1.3L8 9.3l3.3-2.6L13 8",
  history: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3.2l2 1.3",
  keys: "M1.5 4h13v8h-13zM4.5 6.8h.01M8 6.8h.01M11.5 6.8h.01M5.5 9.5h5",
  plus: "M8 3v10M3 8h10",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3",
  send: "M8 13V3M3.5 7.5 8 3l4.5 4.5",
  stop: "M4.5 4.5h7v7h-7z",
  theme: "M13.5 9.5a5.8 5.8 0 0 1-7-7 5.8 5.8 0 1 0 7 7z",
  trash: "M3 4.5h10M6.5 2.5h3M4.5 4.5l.5 9h6l.5-9",
  upload: "M8 10V2.5M5 5.5l3-3 3 3M2.5 10.5v3h11v-3",
  zoom: "M2 4v8M14 4v8M4.5 8h7M6 6 4 8l2 2M10 6l2 2-2 2",
};

export const icon = (name) =>
  svg(
    `svg.icon.icon-${name}`,
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: ICONS[name] }),
  );

export const button = (selector, onclick, ...label) =>
  h(`button${selector}`, { type: "button", onclick }, label);

export const iconButton = (name, label, onclick) =>
  h(
    "button.quiet.square",
    { type: "button", title: label, "aria-label": label, onclick },
    icon(name),
  );

export function searchBox(label, value, onSearch) {
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, value });
  const search = () => input.isConnected && onSearch(input.value.trim());
  input.addEventListener("input", debounced(search, TYPING_PAUSE));
  return h("label.search", icon("search"), input, h("kbd", "/"));
}

/** `options` are pairs of a value and its label. */
export function select(label, options, chosen, onChoose) {
  const onchange = (event) => onChoose(event.target.value);
  return offer(h("select", { "aria-label": label, onchange }), options, chosen);
}

export const offer = (element, options, chosen) =>
  fill(
    element,
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

/** Buttons of which one is pressed. */
export function segments(label, options, chosen, onChoose) {
  const buttons = options.map(([value, text]) => button("", () => choose(value), text));
  const mark = (value) =>
    buttons.forEach((each, index) => (each.ariaPressed = options[index][0] === value));
  function choose(value) {
    mark(value);
    onChoose(value);
  }
  mark(chosen);
  return h(".segments", { role: "group", "aria-label": label }, buttons);
}

export const spinner = () => h("span.spinner", { "aria-hidden": "true" });

export const waiting = (text) => h("p.waiting", spinner(), text);

export const problem = (error) => h("p.problem", { role: "alert" }, icon("error"), error.message);
