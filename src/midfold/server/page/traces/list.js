// The filterable list of traces.

import { change, placeLink } from "../address.js";
import { get, latest } from "../api.js";
import { button, problem, searchBox, segments, select } from "../controls.js";
import { fill, h, percent } from "../dom.js";
import { compact, counted, duration, moment, number } from "../format.js";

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
const COLUMNS = ["Trace", "Service", "Started", "Duration", "Spans", "Errors", "Tokens"];

/** The filters last used, to which the way back from a trace leads. */
export let filters = {};

export function traceList(initial) {
  const getPage = latest();
  const rows = h(".traces");
  const count = h("span.faint");
  const footer = h(".more-rows");
  let traces;

  async function load(offset) {
    try {
      const page = await getPage("traces", { ...filters, offset });
      traces = offset ? [...traces, ...page.traces] : page.traces;
      const longest = traces.reduce((most, trace) => Math.max(most, trace.duration_ns), 0);
      fill(
        rows,
        traces.map((trace) => traceRow(trace, longest)),
      );
      fill(count, number(page.total));
      const rest = page.total - traces.length;
      const more = button(
        "",
        () => load(traces.length),
        `Show more (${counted(rest, "trace")} left)`,
      );
      fill(footer, rest > 0 && more, !page.total && h("p.empty", "No trace matches."));
    } catch (error) {
      fill(footer, problem(error));
    }
  }

  function filter({ q, service, errors, slower, order }) {
    filters = { q, service, errors, slower, order };
    load(0);
  }

  filter(initial);
  const element = h(
    "section",
    { "aria-label": "Traces" },
    h(".subheading", h("h2", "Traces"), count),
    toolbar(initial),
    h(
      ".card",
      h(
        ".columns",
        COLUMNS.map((name) => h("span", name)),
      ),
      rows,
    ),
    footer,
  );
  return { element, filter };
}

function toolbar({ q, service = "", errors = "", slower = "", order = "" }) {
  const filter = (key) => (value) => change({ [key]: value }, { replace: true });
  function serviceChoice(names) {
    const options = [...new Set(["", service, ...names])].map((name) => [
      name,
      name || "All services",
    ]);
    return select("Service", options, service, filter("service"));
  }
  const services = serviceChoice([]);
  get("services").then((names) => services.replaceWith(serviceChoice(names)), console.warn);
  return h(
    ".toolbar",
    searchBox("Search text or an id", q, filter("q")),
    segments("Status", STATUSES, errors, filter("errors")),
    services,
    select("Duration", SLOWER, slower, filter("slower")),
    select("Order", ORDERS, order, filter("order")),
  );
}

function traceRow(trace, longest) {
  const meter = h("span.meter", h("i", { style: { width: percent(trace.duration_ns, longest) } }));
  return placeLink(
    trace.errors ? ".row.failed" : ".row",
    { trace: trace.trace_id },
    h(
      "span",
      h("i.dot"),
      h("strong", trace.name),
      h("span.mono.faint", trace.trace_id.slice(0, 8)),
    ),
    h("span", trace.service),
    h("span", moment(trace.start_ns / 1e6, { seconds: true })),
    h("span.timed", meter, duration(trace.duration_ns)),
    h("span", number(trace.spans)),
    h("span.bad", trace.errors > 0 && number(trace.errors)),
    h("span", trace.tokens > 0 && compact(trace.tokens)),
  );
}
