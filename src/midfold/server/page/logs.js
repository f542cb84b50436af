// Log lines: those of a span, or in a sheet those of a service.

import { placeLink } from "./address.js";
import { get } from "./api.js";
import { problem, waiting } from "./controls.js";
import { sheet } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { clock, duration, number } from "./format.js";
import { longText } from "./messages.js";

const TONES = { WARN: ".warning", ERROR: ".bad", FATAL: ".bad" };
const LINES = 4;

/** With `startNs`, each is timed from that span's start. Without, each leads to its span. */
export function logLines({ lines, has_more }, startNs) {
  function time({ time_ns, trace_id: trace, span_id: span }) {
    if (startNs !== undefined) return h("span.faint", time_ns && offset(time_ns - startNs));
    const text = time_ns ? clock(time_ns / 1e6) : "no time";
    return trace ? placeLink("", { trace, span }, text) : h("span.faint", text);
  }
  function row(line) {
    const own = line.attributes.filter(([key]) => !key.startsWith("otel.scope."));
    const text = [line.body.trimEnd(), ...own.map((pair) => pair.join("="))].join(" ");
    const severity = line.severity && h(`span.tag${TONES[line.severity] ?? ""}`, line.severity);
    return h("li", time(line), h("span", severity), longText("", text, LINES));
  }
  const more = `These are the first ${number(lines.length)}. \`midfold sql\` reads them all.`;
  return [h("ul.log-lines.mono", lines.map(row)), has_more && h("p.faint", more)];
}

/** Doubles hold a time of day to about a microsecond. */
const offset = (ns) => `${ns < 0 ? "" : "+"}${duration(Math.round(ns / 1e3) * 1e3)}`;

/** `query` is a service, a range of time and perhaps a pattern. */
export async function showLogs(query) {
  const content = h("div", waiting("Reading the logs"));
  const dialog = sheet(".wide", `Logs of ${query.service}`, content);
  content.addEventListener("click", (event) => event.target.closest("a") && dialog.close());
  try {
    const logs = await get("logs", query);
    fill(content, logs.lines.length ? logLines(logs) : h("p.empty", "It has none in this time."));
  } catch (error) {
    fill(content, problem(error));
  }
}
