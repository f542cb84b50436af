// Lays out the page: a bar, the view that the address names, and the chat beside it.

import { address, change, onAddress, place, placeLink } from "./address.js";
import { latest } from "./api.js";
import { Chat } from "./chat/panel.js";
import { button, icon, iconButton } from "./controls.js";
import { complain, notices } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { acceptDrops, pickFiles } from "./importing.js";
import { listenForKeys, showShortcuts } from "./keys.js";
import { memoryView } from "./memory.js";
import { splitter } from "./splitter.js";
import { homeView } from "./traces/home.js";
import { traceView } from "./traces/trace.js";

const main = h("main");
const chat = new Chat();
const tabs = [placeLink("", {}, "Traces"), placeLink("", { view: "memory" }, "Memory")];
const resolve = latest();
let shown = {};

/** A view stays while its own controls change the address, or while only the span changes. */
function show({ chat: _, ...parts }, isJump) {
  if (parts.span && !parts.trace) return findSpan(parts.span);
  const isMemory = parts.view === "memory";
  const create = isMemory ? memoryView : parts.trace ? traceView : homeView;
  const differs = (key) => parts[key] !== shown.parts?.[key];
  const changed = Object.keys({ ...parts, ...shown.parts }).filter(differs);
  if (
    create !== shown.create ||
    differs("trace") ||
    (isJump && changed.some((key) => key !== "span"))
  ) {
    shown = { create, view: create(parts, chat) };
    fill(main, shown.view.element);
  }
  if (!shown.parts || changed.length) shown.view.update(parts);
  shown.parts = parts;
  tabs.forEach((tab, index) => (tab.ariaCurrent = index === Number(isMemory) ? "page" : null));
}

/** A cited id does not say which trace it is in. */
async function findSpan(id) {
  let parts = shown.parts ?? {};
  try {
    const found = await resolve("resolve", { id, near: parts.trace ?? chat.traces?.[0] });
    const filters = found.trace_id === parts.trace ? parts : {};
    parts = { ...filters, trace: found.trace_id, span: found.span_id };
  } catch (error) {
    complain(error);
  }
  if (address().span === id) change(place(parts), { replace: true });
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem("theme", root.dataset.theme);
}

const bar = h(
  "header.bar",
  placeLink(".brand", {}, h("img", { src: "page/icon.svg", alt: "" }), "Midfold"),
  h("nav", tabs),
  button(".quiet.pushed", pickFiles, icon("upload"), "Import"),
  iconButton("keys", "Keyboard shortcuts", showShortcuts),
  iconButton("theme", "Switch between light and dark", switchTheme),
  iconButton("chat", "Show or hide the chat", () => chat.toggle()),
);
const panes = h(".panes", main, splitter("chat", chat.element, "width"), chat.element);
fill(document.body, bar, panes, notices);

onAddress(show);
onAddress((parts) => chat.update(parts));
addEventListener("imported", ({ detail: parts }) => {
  shown = {};
  change(place(parts));
  show(address());
});
acceptDrops();
listenForKeys(() => ({
  "/": () => main.querySelector("input[type=search]")?.focus(),
  "?": showShortcuts,
  c: () => chat.focus(),
  n: () => chat.startAfresh(),
  t: () => change(place({})),
  m: () => change(place({ view: "memory" })),
  i: pickFiles,
  ...shown.view?.keys,
}));
