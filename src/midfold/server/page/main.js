// Lays out the page: a bar, the view that the address names, and the chat beside it.

import { address, change, onAddress, place, placeLink } from "./address.js";
import { latest } from "./api.js";
import { Chat } from "./chat/panel.js";
import { button, icon, iconButton } from "./controls.js";
import { complain, notices } from "./dialogs.js";
import { fill, h, pause } from "./dom.js";
import { acceptDrops, pickFiles } from "./importing.js";
import { listenForKeys, showShortcuts } from "./keys.js";
import { memoryView } from "./memory.js";
import { splitter } from "./splitter.js";
import { homeView } from "./traces/home.js";
import { traceView } from "./traces/trace.js";

const WATCH_MILLISECONDS = 2000;
const SELECTION = ["span", "record"];

const main = h("main");
const chat = new Chat();
const tabs = [placeLink("", {}, "Traces"), placeLink("", { view: "memory" }, "Memory")];
const resolve = latest();
let shown = {};
let home = null; // as it was left, so that the way back leads to the same place

/** A view stays while its own controls change the address, or while only the span changes. */
function show({ chat: _, ...parts }, isJump) {
  if (parts.span && !parts.trace) return locate("span", parts.span, () => findSpan(parts));
  if (parts.session) return locate("session", parts.session, () => findSession(parts));
  const isMemory = parts.view === "memory";
  const create = isMemory ? memoryView : parts.trace ? traceView : homeView;
  const changed = differences(parts, shown.parts);
  const isElsewhere = isJump && changed.some((key) => !SELECTION.includes(key));
  if (create !== shown.create || changed.includes("trace") || isElsewhere) open(create, parts);
  else if (changed.length) shown.view.update(parts);
  shown.parts = parts;
  tabs.forEach((tab, index) => (tab.ariaCurrent = index === Number(isMemory) ? "page" : null));
}

const differences = (parts, others) =>
  Object.keys({ ...parts, ...others }).filter((key) => parts[key] !== others?.[key]);

function open(create, parts) {
  if (shown.create === homeView) (home = shown).view.leave();
  const isReturn = create === homeView && home && !differences(parts, home.parts).length;
  shown = isReturn ? home : { create, view: create(parts, chat) };
  fill(main, shown.view.element);
  if (isReturn) shown.view.resume();
  else shown.view.update(parts);
}

/** Puts a place in the address for an id that does not say which trace it is in. */
async function locate(key, id, find) {
  let parts = shown.parts ?? {};
  try {
    parts = await find();
  } catch (error) {
    complain(error);
  }
  if (address()[key] !== id) return;
  change(place(parts), { replace: true });
  shown.view.reveal?.();
}

async function findSpan({ span: id, about }) {
  const { trace } = shown.parts ?? {};
  const found = await resolve("resolve", { id, about, near: trace ?? chat.traces?.[0] });
  return { ...(found.trace === trace && shown.parts), ...found };
}

async function findSession({ session: id }) {
  return { trace: (await resolve("run", { id })).traces[0] };
}

/** Each view follows the store for as long as it is on show. */
async function watch() {
  for (;;) {
    await pause(WATCH_MILLISECONDS);
    if (!document.hidden) await shown.view?.watch().catch(console.warn);
  }
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem("theme", root.dataset.theme);
}

const importButton = button(".quiet.pushed", pickFiles, icon("upload"), h("span.roomy", "Import"));
importButton.ariaLabel = "Import";
const bar = h(
  "header.bar",
  placeLink(".brand", {}, h("img", { src: "page/icon.svg", alt: "" }), h("span.roomy", "Midfold")),
  h("nav", tabs),
  importButton,
  iconButton("keys", "Keyboard shortcuts", showShortcuts),
  iconButton("theme", "Switch between light and dark", switchTheme),
  iconButton("chat", "Show or hide the chat", () => chat.toggle()),
);
const panes = h(".panes", main, splitter("chat", chat.element, "width"), chat.element);
fill(document.body, bar, panes, notices);

onAddress(show);
onAddress((parts) => chat.update(parts));
addEventListener("imported", ({ detail: parts }) => {
  [shown, home] = [{}, null];
  change(place(parts));
  show(address());
});
acceptDrops();
watch();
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
