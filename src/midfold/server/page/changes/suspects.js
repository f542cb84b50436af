// What changed against the time before: the suspects, and the service map.

import { change, spanLink } from "../address.js";
import { button, icon } from "../controls.js";
import { h } from "../dom.js";
import { capitalised, counted, moment } from "../format.js";
import { showLogs } from "../logs.js";
import { serviceMap } from "./service-map.js";

/** `range` is the time that was compared with another: `since`, `until` or both. */
export function changes({ summary, suspects, edges, has_logs, onset, recovery }, range, chat) {
  const rows = suspects.map((each, rank) => suspectRow(each, rank, range, has_logs, chat));
  const at = (verb, time) => time && `${verb} at ${moment(time, { seconds: true })}`;
  const moments = [at("changed", onset), at("recovered", recovery)].filter(Boolean).join(" and ");
  const when = moments && `Behaviour ${moments}: `;
  return [
    summary && h(".subheading", h("h2", "What changed"), h("span.faint", when, summary)),
    h("ol.card.rows", { "aria-label": "Suspects" }, rows),
    edges.length > 0 &&
      h(
        "details.map",
        { open: suspects.length > 0 },
        h(
          "summary.subheading",
          h("h2", "Service map"),
          h(
            "span.faint",
            counted(new Set(edges.flatMap((e) => [e.caller, e.callee])).size, "service"),
          ),
        ),
        serviceMap(
          edges,
          suspects.map((each) => each.service),
          filterBy,
        ),
      ),
  ];
}

function filterBy(service) {
  change({ service }, { replace: true });
  document.querySelector("section[aria-label=Traces]").scrollIntoView();
}

function suspectRow({ service, changes: evidence }, rank, range, hasLogs, chat) {
  const when = Object.entries(range)
    .filter(([, time]) => time)
    .map(([bound, time]) => `${bound} ${new Date(Number(time)).toISOString()}`);
  const ask = () => chat.suggest(`What changed in ${service} ${when.join(" ")}, and why?`);
  const logs = (query, style, label) =>
    button(style, () => showLogs({ ...range, ...query }), label);
  const line = ({ text, span, service: owner, pattern }) =>
    h(
      "li",
      `${capitalised(text)}. `,
      span && spanLink("", span, owner, "Open a span"),
      pattern && [" · ", logs({ service: owner, pattern }, ".link", "Read these lines")],
    );
  return h(
    "li.suspect",
    h(
      ".about",
      h(`span.tag.${rank ? "warning" : "bad"}`, rank ? "Less likely" : "Likeliest"),
      h("strong.clipped", service || "(no service name)"),
      h(
        "span.pushed.actions",
        service && button(".quiet.small", () => filterBy(service), "Traces"),
        service && hasLogs && logs({ service }, ".quiet.small", "Logs"),
        service && button(".quiet.small", ask, icon("chat"), "Ask"),
      ),
    ),
    h("ul", evidence.map(line)),
  );
}
