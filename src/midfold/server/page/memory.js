// Long-term memory: browse, search and forget.

import { change, chatLink } from "./address.js";
import { get, latest, remove } from "./api.js";
import { checkedAnswer } from "./chat/citations.js";
import { button, icon, problem, searchBox, segments } from "./controls.js";
import { complain, confirmed, notify } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { moment } from "./format.js";
import { stepThrough } from "./keys.js";
import { longText } from "./messages.js";

const KINDS = [
  ["", "All"],
  ["note", "Notes"],
  ["finding", "Findings"],
  ["message", "Messages"],
];
const LONGEST_PROSE = 3000;

export function memoryView(initial) {
  const getLatest = latest();
  const list = h("ul.card.rows.entries", { "aria-label": "Entries" });
  const footer = h(".more-rows");
  const filter = (key) => (value) => change({ [key]: value }, { replace: true });
  let rows = new Map();
  let query, seen;

  /** An entry keeps its row, and so whatever was opened or focused in it. */
  function show({ entries, has_more }) {
    const ids = JSON.stringify([query, has_more, entries.map((e) => [e.id, e.superseded_by])]);
    if (ids === seen) return;
    seen = ids;
    const keyed = entries.map((entry) => [`${entry.id} ${entry.superseded_by}`, entry]);
    rows = new Map(keyed.map(([key, entry]) => [key, rows.get(key) ?? entryRow(entry)]));
    const focused = document.activeElement;
    fill(list, [...rows.values()]);
    focused.focus({ preventScroll: true });
    const more = button("", () => load({ ...query, more: query.more + 1 }), "Show more");
    fill(footer, has_more && more, !rows.size && nothing(query));
  }

  function load(wanted) {
    getLatest("memory", (query = wanted)).then(show, (error) => {
      seen = null;
      fill(footer, problem(error));
    });
  }

  /** The analyst, the terminal and other pages all change memory. */
  async function watch() {
    const asked = query;
    const page = await get("memory", asked);
    if (asked === query) show(page);
  }

  const element = h(
    ".view.scrolls",
    h("h1", "Memory"),
    h("p.lead", "What the analyst can find again in later conversations."),
    h(
      ".toolbar",
      searchBox("Search memory", initial.q, filter("q")),
      segments("Kind", KINDS, initial.kind ?? "", filter("kind")),
    ),
    list,
    footer,
  );
  function update({ q, kind }) {
    document.title = "Memory · Midfold";
    load({ q, kind, more: 0 });
  }
  return { element, update, watch, keys: stepThrough(list, "li") };
}

function nothing({ q, kind }) {
  const advice = "Ask a question, or tell the analyst to remember something.";
  return h("p.empty", q || kind ? "Nothing in memory matches." : `Memory is empty. ${advice}`);
}

function entryRow(entry) {
  const row = h(
    "li.entry",
    { tabindex: -1 },
    h(
      ".about",
      h(`span.tag.kind-${entry.kind}`, entry.kind),
      h("span", `From the ${entry.source}`),
      h("span", moment(entry.date)),
      entry.conversation && chatLink(".clipped", entry.conversation, entry.conversation),
      entry.superseded_by && h("span.tag", "superseded"),
      button(".quiet.small.pushed", () => forget(entry, row), icon("trash"), "Forget"),
    ),
    entry.question && h("p.asked", entry.question),
    entryText(entry),
  );
  return row;
}

function entryText({ source, text, span_ids }) {
  if (source === "user" || source === "tool" || text.length > LONGEST_PROSE) {
    return longText(source === "tool" ? ".mono" : "", text);
  }
  return h(".prose", checkedAnswer({ text, citations: span_ids, marks: [] }));
}

async function forget(entry, row) {
  const rest = entry.conversation
    ? " Its conversation keeps what was said until you delete that."
    : "";
  if (!(await confirmed(`Forget this ${entry.kind}?`, `It is erased for good.${rest}`, "Forget")))
    return;
  try {
    await remove("memory", { id: entry.id });
    row.nextElementSibling?.focus();
    row.remove();
    notify(`The ${entry.kind} is forgotten.`);
  } catch (error) {
    complain(error);
  }
}
