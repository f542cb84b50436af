// The filterable list of traces.

import { address, change, placeLink } from "../address.js";
import { get, latest } from "../api.js";
import { button, offer, problem, searchBox, segments, select } from "../controls.js";
import { fill, h, percent } from "../dom.js";
import { compact, dollars, duration, hasClock, moment, number } from "../format.js";

const ORDERS = [
  ["", "Newest first"],
  ["earliest", "Oldest first"],
  ["slowest", "Slowest first"],
  ["most_tokens", "Most tokens"],
];
const SLOWER = [
  ["", "Any duration"],
  ...[100, 1000, 10_000, 60_000].map((ms) => [String(ms), `Over ${duration(ms * 1e6)}`]),
];
const STATUSES = [
  ["", "All"],
  ["1", "Errors"],
];
const RECENT = [
  ["", "Any time"],
  ["15", "Last 15 minutes"],
  ["60", "Last hour"],
  ["1440", "Last 24 hours"],
  ["10080", "Last 7 days"],
];
const COLUMNS = ["Trace", "Service", "Started", "Duration", "Spans", "Errors", "Tokens", "Cost"];

/** The address of the list as it was last seen, to which the way back from a trace leads. */
export let filters = {};

export function traceList() {
  const getPage = latest();
  const rows = h(".traces");
  const count = h("span.faint");
  const footer = h(".more-rows");
  const names = COLUMNS.map((name) => h(`span.${name.toLowerCase()}`, name));
  const table = h(".card", h(".columns", names), rows);
  const controls = toolbar();
  let traces, query;

  /** `after` is the last trace on show, or nothing to start afresh. */
  async function load(after) {
    try {
      const page = await getPage("traces", { ...query, after });
      const known = new Set(after ? traces.map((trace) => trace.trace_id) : []);
      traces = [...(after ? traces : []), ...page.traces.filter((it) => !known.has(it.trace_id))];
      const longest = traces.reduce((most, trace) => Math.max(most, trace.duration_ns), 0);
      fill(
        rows,
        traces.map((trace) => traceRow(trace, longest, query.q)),
      );
      table.classList.toggle("no-usage", !traces.some((trace) => trace.tokens || trace.cost));
      table.classList.toggle("no-times", traces.length > 0 && !traces.some(isTimed));
      if (!after) fill(count, page.matches !== null && `${number(page.matches)} found`);
      const more = button("", () => load(page.traces.at(-1).trace_id), "Show more");
      fill(footer, page.has_more && more, !traces.length && h("p.empty", "No trace matches."));
    } catch (error) {
      fill(footer, problem(error));
    }
  }

  async function filter({ chat: _, ...parts }) {
    const { q, service, errors, slower, order, since, until } = (filters = parts);
    const wanted = { q, service, errors, slower, order, since, until };
    controls.show(parts);
    if (JSON.stringify(wanted) === JSON.stringify(query)) return;
    query = wanted;
    await load();
  }

  const heading = h(".subheading", h("h2", "Traces"), count, h(".pushed", controls.order));
  const element = h(
    "section",
    { "aria-label": "Traces" },
    heading,
    controls.element,
    table,
    footer,
  );
  return { element, filter };
}

/** The timeline and the service map set filters too, which `show` then reflects. */
function toolbar() {
  const { q, errors = "", slower = "", order = "" } = address();
  const set = (parts) => change(parts, { replace: true });
  const filter = (key) => (value) => set({ [key]: value });
  const recent = (last) => set({ last, since: last && Date.now() - last * 60e3, until: null });
  const services = select("Service", [], "", filter("service"));
  const times = select("Time", [], "", recent);
  let known = [];

  function show({ service = "", since, last }) {
    const names = [...new Set(["", ...known, service])];
    offer(
      services,
      names.map((name) => [name, name || "All services"]),
      service,
    );
    if (since && !last) offer(times, [...RECENT, ["range", "The chosen range"]], "range");
    else offer(times, RECENT, last ?? "");
  }
  get("services").then((names) => {
    known = names;
    show(filters);
  }, console.warn);
  const element = h(
    ".toolbar",
    searchBox("Search text or an id", q, filter("q")),
    segments("Status", STATUSES, errors, filter("errors")),
    services,
    times,
    select("Duration", SLOWER, slower, filter("slower")),
  );
  return { element, show, order: select("Order", ORDERS, order, filter("order")) };
}

const isTimed = (trace) => trace.duration_ns > 0 || hasClock(trace.start_ns);

/** The text that was searched for goes along, so that the trace opens on the span that holds it. */
function traceRow(trace, longest, sought = "") {
  const { trace_id: id, start_ns, duration_ns, errors, tokens, cost } = trace;
  const meter = h("span.meter", h("i", { style: { width: percent(duration_ns, longest) } }));
  const find = id.toLowerCase().startsWith(sought.toLowerCase()) ? null : sought;
  return placeLink(
    errors ? ".row.failed" : ".row",
    { trace: id, find },
    h("span", h("i.dot"), h("strong", trace.name), h("span.mono.faint", id.slice(0, 8))),
    h("span.service", trace.service),
    h("span.started", hasClock(start_ns) && moment(start_ns / 1e6, { seconds: true })),
    h("span.duration", isTimed(trace) && [meter, duration(duration_ns)]),
    h("span.spans", number(trace.spans)),
    h("span.errors.bad", errors > 0 && number(errors)),
    h("span.tokens", tokens > 0 && compact(tokens)),
    h("span.cost", cost !== null && dollars(cost)),
  );
}
