// The first view: what scan finds and the list of traces, or a welcome while there are none.

import { address } from "../address.js";
import { get, latest } from "../api.js";
import { changes } from "../changes/suspects.js";
import { Timeline } from "../changes/timeline.js";
import { button, icon, problem, waiting } from "../controls.js";
import { fill, h } from "../dom.js";
import { counted, hasClock, period } from "../format.js";
import { importDemo, pickFiles } from "../importing.js";
import { stepThrough } from "../keys.js";
import { findings } from "./findings.js";
import { traceList } from "./list.js";

const WATCH_MILLISECONDS = 15_000;

export function homeView(initial, chat) {
  const element = h(".view.scrolls");
  const news = h("span.pushed");
  const analysis = h(".analysis");
  const getAnalysis = latest();
  let totals, list, timeline, range, left;
  let watched = Date.now();

  async function load() {
    try {
      totals = await get("totals");
    } catch (error) {
      return fill(element, problem(error));
    }
    [list, timeline, range] = totals.spans ? [traceList(), new Timeline()] : [];
    const parts = list && [heading(totals, fill(news)), timeline.element, analysis, list.element];
    fill(element, parts || welcome());
    if (element.isConnected) update(address());
  }

  /** The first spans to arrive show at once. Later ones wait, so that nothing moves under the eye. */
  async function watch() {
    if (list && Date.now() - watched < WATCH_MILLISECONDS) return;
    watched = Date.now();
    const { spans } = await get("totals");
    if (spans === totals?.spans) return;
    if (list) fill(news, button(".small", load, `Refresh: ${counted(spans, "span")} now`));
    else await load();
  }

  /** The analysis is asked for last, since on a large store it would hold up the rest. */
  async function update(parts) {
    document.title = "Midfold";
    if (!list) return;
    const { since, until } = parts;
    const wanted = `${since} ${until}`;
    const isNewRange = wanted !== range;
    range = wanted;
    const doing = since
      ? "Comparing with the time before"
      : "Looking for errors, slowness and waste";
    if (isNewRange) fill(analysis, waiting(doing));
    await Promise.all([list.filter(parts), timeline.update(parts)]);
    if (!isNewRange || wanted !== range) return;
    try {
      fill(analysis, await (since ? compare({ since, until }) : scan()));
    } catch (error) {
      fill(analysis, problem(error));
    }
  }

  const compare = async (chosen) => changes(await getAnalysis("changes", chosen), chosen, chat);

  async function scan() {
    const found = await getAnalysis("findings");
    const { onset: since, recovery: until } = found.changes;
    timeline.moments = [since, until].filter(Boolean);
    return [changes(found.changes, { since, until }, chat), findings(found, chat)];
  }

  function leave() {
    left = { top: element.scrollTop, focused: document.activeElement };
  }

  function resume() {
    document.title = "Midfold";
    if (range === undefined) update(address());
    element.scrollTop = left.top;
    if (element.contains(left.focused)) left.focused.focus({ preventScroll: true });
  }

  load();
  return { element, update, watch, leave, resume, keys: stepThrough(element, "a.row") };
}

function heading({ traces, spans, errors, first_ns, last_ns }, news) {
  return h(
    ".heading",
    h("h1", counted(traces, "trace")),
    h(
      ".facts",
      h("span", counted(spans, "span")),
      errors > 0 && h("span.bad", counted(errors, "error")),
      hasClock(first_ns) && h("span", period(first_ns / 1e6, last_ns / 1e6)),
    ),
    news,
  );
}

function welcome() {
  const way = (title, text, action) => h("li", h("div", h("h2", title), h("p", text)), action);
  const receiver = new URL("v1/traces", location).href;
  return h(
    ".welcome",
    h("h1", "No traces yet"),
    h(
      "p.lead",
      "Bring some in. Midfold finds what is wrong with them, and answers your questions.",
    ),
    h(
      "ul.card.rows",
      way(
        "Try the demo",
        "Generated traces of a shop's support assistant, with faults to find.",
        button(".primary", importDemo, "Load the demo traces"),
      ),
      way(
        "Drop a file on this page",
        "OTLP, Jaeger, Zipkin, Langfuse, LangSmith, a coding agent's log, and more.",
        button("", pickFiles, icon("upload"), "Choose files"),
      ),
      way("Send OTLP over HTTP", "Spans show here as they arrive.", h("code.whole", receiver)),
    ),
  );
}
