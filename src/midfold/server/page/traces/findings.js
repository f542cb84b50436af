// What scan finds, worst first.

import { placeLink } from "../address.js";
import { get } from "../api.js";
import { button, icon, problem, waiting } from "../controls.js";
import { fill, h } from "../dom.js";
import { number } from "../format.js";

const AT_FIRST = 4;
const KINDS = {
  error: "Error",
  retry_storm: "Retry storm",
  agent_loop: "Agent loop",
  context_growth: "Context growth",
  n_plus_one: "N+1",
  latency_outlier: "Slow outlier",
};

export function findings(chat) {
  const section = h("section.findings", { "aria-label": "Findings" });

  function show(scan, isWhole) {
    const shown = isWhole ? scan.findings : scan.findings.slice(0, AT_FIRST);
    const all = scan.total > scan.findings.length ? "the worst" : "all";
    const label = isWhole ? "Show fewer" : `Show ${all} ${scan.findings.length}`;
    fill(
      section,
      h(
        ".subheading",
        h("h2", "Findings"),
        h("span.faint", number(scan.total)),
        h("span.faint", scan.caveat),
        scan.total > AT_FIRST && button(".link.pushed", () => show(scan, !isWhole), label),
      ),
      h(
        "ul.card.rows",
        shown.map((finding) => findingRow(finding, chat)),
      ),
      !scan.total && h("p.card.empty", "No errors, retry storms, loops, N+1 calls or outliers."),
    );
  }

  get("findings").then(
    (scan) => show(scan, false),
    (error) => fill(section, problem(error)),
  );
  return fill(section, waiting("Looking for errors, slowness and waste"));
}

function findingRow({ kind, title, detail, trace, span, seen }, chat) {
  const ask = () => chat.suggest(`What went wrong at span ${span}, and why?`, trace);
  return h(
    "li.finding",
    placeLink(
      ".row",
      { trace, span },
      h("span", h(`span.tag.${kind === "error" ? "bad" : "warning"}`, KINDS[kind] ?? kind)),
      h("span", h("strong", title), h("span.detail", detail), seen && h("span.seen", seen)),
    ),
    button(".quiet.small", ask, icon("chat"), "Ask"),
  );
}
