// Above a trace: its name and figures, and the controls that choose its spans.

import { address, change, placeLink } from "../address.js";
import { button, icon, searchBox, segments, select } from "../controls.js";
import { fill, h } from "../dom.js";
import { counted, duration, hasClock, moment, number } from "../format.js";
import { filters as listFilters } from "./list.js";

const ORDERS = [
  ["", "As a tree"],
  ["duration", "Longest first"],
  ["own", "Most self time"],
];

const set = (key) => (value) => change({ [key]: value }, { replace: true });

/** `show` may be called again as spans arrive, and leaves alone what is being typed. */
export function traceHeader(id) {
  const back = placeLink(".button.quiet.square", listFilters, icon("back"));
  back.ariaLabel = back.title = "All traces";
  const [heading, choices] = [h(".heading"), h(".choices")];
  const search = searchBox("Find spans", address().find, set("find"));

  function show({ name, spans, start_ns, duration: length, is_run }) {
    const { only = "", rank = "" } = address();
    const isTimed = length > 0 || hasClock(start_ns);
    const errors = spans.filter((span) => span.isError).length;
    const kinds = [
      ["", "All spans"],
      errors && ["errors", `Errors · ${number(errors)}`],
      isTimed && ["critical", "Critical path"],
    ].filter(Boolean);
    fill(
      heading,
      back,
      h("h1.clipped", name),
      h(
        ".facts",
        h("span", isTimed ? duration(length) : "No times recorded"),
        h("span", counted(spans.length, "span")),
        hasClock(start_ns) && h("span", moment(start_ns / 1e6, { seconds: true })),
      ),
      h("span.mono.faint.whole.clipped.pushed.roomy", { title: "Trace id" }, id),
    );
    fill(
      choices,
      kinds.length > 1 && segments("Show", kinds, only, set("only")),
      isTimed && select("Order of spans", ORDERS, rank, set("rank")),
      is_run ? transcriptSwitch() : isTimed && legend(),
    );
  }
  return { element: h("header", heading, h(".toolbar", search, choices)), show };
}

function transcriptSwitch() {
  const element = button(".pushed", flip, icon("chat"), "Transcript");
  element.ariaPressed = !address().hide;
  function flip() {
    set("hide")(address().hide ? null : "transcript");
    element.ariaPressed = !address().hide;
  }
  return element;
}

const legend = () =>
  h(
    ".legend.pushed",
    h("span.critical", h("i.span-bar"), "Critical path"),
    h("span", h("i.span-bar"), "Off the path"),
    h("span.failed.critical", h("i.span-bar"), "Error"),
  );
