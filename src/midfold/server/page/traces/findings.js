// What scan finds, worst first.

import { placeLink } from "../address.js";
import { button, icon } from "../controls.js";
import { fill, h } from "../dom.js";
import { capitalised, number } from "../format.js";

const AT_FIRST = 4;

export function findings(scan, chat) {
  const section = h("section.findings", { "aria-label": "Findings" });

  function show(isWhole) {
    const shown = isWhole ? scan.findings : scan.findings.slice(0, AT_FIRST);
    const all = scan.total > scan.findings.length ? "the worst" : "all";
    const label = isWhole ? "Show fewer" : `Show ${all} ${scan.findings.length}`;
    return fill(
      section,
      h(
        ".subheading",
        h("h2", "Findings"),
        h("span.faint", number(scan.total)),
        h("span.faint", scan.caveat),
        scan.total > AT_FIRST && button(".link.pushed", () => show(!isWhole), label),
      ),
      h(
        "ul.card.rows",
        shown.map((finding) => findingRow(finding, chat)),
      ),
      !scan.total && h("p.card.empty", "No failed spans, retry storms, loops or outliers."),
    );
  }

  return show(false);
}

function findingRow({ kind, title, detail, place, seen }, chat) {
  const ask = () => chat.suggest(`What went wrong at span ${place.span}, and why?`, place);
  const name = kind === "n_plus_one" ? "N+1" : capitalised(kind.replaceAll("_", " "));
  return h(
    "li.finding",
    placeLink(
      ".row",
      place,
      h("span", h(`span.tag.${kind === "error" ? "bad" : "warning"}`, name)),
      h("span", h("strong", title), h("span.detail", detail), seen && h("span.seen", seen)),
    ),
    button(".quiet.small", ask, icon("chat"), "Ask"),
  );
}
