// What the model saw in a turn, against its window, and what the engine left out.

import { get } from "../api.js";
import { button, icon, problem, waiting } from "../controls.js";
import { sheet } from "../dialogs.js";
import { fill, h, percent } from "../dom.js";
import { compact, counted, number } from "../format.js";
import { message } from "../messages.js";

const PARTS = {
  tools: "The tools' schemas and the instructions",
  head: "The first request, with the facts computed for it",
  notes: "Notes on what was folded",
  recalled: "Text brought back from folds and memory",
  tail: "The newest steps, and others worth keeping",
};
const ACTIONS = {
  folded:
    "The window was full, so these gave way to what was worth more. A note keeps the requests " +
    "and values likely to be needed again, and the analyst can read the rest back with recall.",
  shrunk:
    "The model saw a shorter form that keeps the structure, and can read the whole with recall.",
};

export function contextBar({ tokens, budget, history_tokens, parts, folds }, conversation) {
  const share = (name) =>
    h(`i.part-${name}`, {
      title: `${PARTS[name]}: ${number(parts[name])} tokens`,
      style: { width: percent(parts[name], budget) },
    });
  const key = (name) =>
    h(
      "span",
      { title: PARTS[name] },
      h(`i.dot.part-${name}`),
      `${name} `,
      h("b", compact(parts[name])),
    );
  const used = Object.keys(PARTS).filter((name) => parts[name]);
  const history = `The whole history would have taken ${number(history_tokens)} tokens`;
  return [
    h(
      "summary",
      { "aria-label": `Context: ${number(tokens)} of ${number(budget)} tokens. ${history}` },
      icon("chevron"),
      h("span.gauge", used.map(share)),
      h("span", h("b", compact(tokens)), ` of ${compact(budget)}`),
      h(
        "span",
        { title: history },
        "history ",
        h(history_tokens > budget ? "b.over" : "b", compact(history_tokens)),
      ),
    ),
    h(".legend", Object.keys(PARTS).map(key)),
    h(
      ".folds",
      folds.map((fold) => foldButton(fold, conversation)),
    ),
  ];
}

const refs = ({ first, last }) => (first === last ? first : `${first}–${last}`);

function foldButton(fold, conversation) {
  const size = h("span.faint", compact(fold.full_tokens));
  const open = () => showFold(fold, conversation);
  return button(".small", open, icon("fold"), `${refs(fold)} ${fold.action}`, size);
}

function showFold(fold, name) {
  const messages = h("div");
  const footer = h("div");
  const last = Number(fold.last.slice(1));

  async function load(first) {
    fill(footer, waiting("Reading the messages"));
    try {
      const page = await get("fold", { name, first, last });
      messages.append(...page.map((each, index) => message(each, `m${first + index}`)));
      const next = first + page.length;
      fill(footer, page.length > 0 && next <= last && button("", () => load(next), "Show more"));
    } catch (error) {
      fill(footer, problem(error));
    }
  }

  const size = `${counted(fold.messages, "message")}, ${counted(fold.full_tokens, "token")}`;
  const reason = h("p.faint", `In the engine's words: ${fold.reason}.`);
  const why = h(".why", h("h3", "Why"), h("p", ACTIONS[fold.action]), reason);
  sheet(".wide", `${refs(fold)} ${fold.action}: ${size}`, why, messages, footer);
  load(Number(fold.first.slice(1)));
}
