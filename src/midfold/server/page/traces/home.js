// The first view: what scan finds and the list of traces, or a welcome while there are none.

import { address } from "../address.js";
import { get } from "../api.js";
import { button, icon, problem } from "../controls.js";
import { fill, h } from "../dom.js";
import { counted, moment } from "../format.js";
import { importDemo, pickFiles } from "../importing.js";
import { stepThrough } from "../keys.js";
import { findings } from "./findings.js";
import { traceList } from "./list.js";

const FIRST_SPANS_MILLISECONDS = 1500;
const WATCH_MILLISECONDS = 15_000;

export function homeView(initial, chat) {
  const element = h(".view.scrolls");
  const news = h("span.pushed");
  let totals, list;

  async function load() {
    try {
      totals = await get("totals");
      list = totals.spans ? traceList(address()) : null;
      fill(news);
      fill(element, list ? [heading(totals, news), findings(chat), list.element] : welcome());
    } catch (error) {
      fill(element, problem(error));
    }
  }

  /** The first spans to arrive show at once. Later ones wait, so that nothing moves under the eye. */
  async function watch() {
    if (!element.isConnected) return;
    const now = document.hidden ? null : await get("totals").catch(() => null);
    if (now && now.spans !== totals?.spans) {
      if (list) fill(news, button(".small", load, `Refresh: ${counted(now.spans, "span")} now`));
      else load();
    }
    watchLater();
  }

  function watchLater() {
    setTimeout(watch, list ? WATCH_MILLISECONDS : FIRST_SPANS_MILLISECONDS);
  }

  function update(parts) {
    document.title = "Midfold";
    list?.filter(parts);
  }

  load().then(watchLater);
  return { element, update, keys: stepThrough(element, "a.row") };
}

function heading({ traces, spans, errors, first_ns, last_ns }, news) {
  return h(
    ".heading",
    h("h1", counted(traces, "trace")),
    h(
      ".facts",
      h("span", counted(spans, "span")),
      errors > 0 && h("span.bad", counted(errors, "error")),
      h("span", `${moment(first_ns / 1e6)} to ${moment(last_ns / 1e6)}`),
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
        "OTLP, Jaeger, Zipkin, Tempo, Phoenix, Langfuse, LangSmith or MLflow.",
        button("", pickFiles, icon("upload"), "Choose files"),
      ),
      way("Send OTLP over HTTP", "Spans show here as they arrive.", h("code.whole", receiver)),
    ),
  );
}
