// One step of a run: who spoke or which tool ran, what came of it, and whether it went wrong.

import { button } from "../controls.js";
import { h } from "../dom.js";
import { glimpse, longText } from "../messages.js";

const MAX_INDENT = 4;
const SPEAKERS = {
  system: "System prompt",
  user: "User",
  program: "Program",
  reply: "Agent",
  error: "Error",
  pause: "Paused for a person",
  compaction: "The history was replaced by a summary",
};
const SUBAGENT_SPEAKERS = { user: "Task for a subagent", reply: "Subagent" };
const LINES = { user: 8, reply: 8 };
const FEW_LINES = 2;

export const wentWrong = (step) => step.failure !== null || step.is_cut_off;

export function stepRow(step, onSelect) {
  const { kind, depth, text, failure } = step;
  const speaker = (depth && SUBAGENT_SPEAKERS[kind]) || SPEAKERS[kind] || step.tool || "Tool";
  const isUnknown = text === null && failure === null && kind !== "compaction";
  const isRepeated = Boolean(failure && text) && opening(text) === opening(failure);
  function onclick({ target }) {
    if (!target.closest(".more") && getSelection().isCollapsed) onSelect();
  }
  return h(
    `li.run-step.of-${kind}${wentWrong(step) ? ".wrong" : ""}`,
    { onclick, style: { marginLeft: `${Math.min(depth, MAX_INDENT) * 14}px` } },
    h(
      ".who",
      button(".link.number", () => {}, String(step.number)), // for the keyboard; the row acts
      h("strong.clipped", speaker),
      failure !== null && h("span.tag.bad", "failed"),
      step.recovered_at && h("span.tag", `recovered at ${step.recovered_at}`),
      step.is_cut_off && h("span.tag.warning", "cut off by its limit of tokens"),
    ),
    step.arguments && longText(".mono.given", step.arguments, FEW_LINES),
    failure && !isRepeated && glimpse(".mono.bad", failure),
    text && said(step, isRepeated),
    isUnknown && h("span.faint", "(not recorded)"),
  );
}

const opening = (text) => text.replace(/\s+/g, "").slice(0, 40);

function said({ kind, text, is_whole }, isFailure) {
  const whole = is_whole ? text : `${text}\n… Select this step for the rest.`;
  if (isFailure) return glimpse(".mono.bad", whole);
  if (kind === "tool") return glimpse(".mono.result", whole);
  return longText("", whole, LINES[kind] ?? FEW_LINES);
}
