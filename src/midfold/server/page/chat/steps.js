// The work behind an answer: computed facts, tool calls and subagents, each as it happens.

import { chatLink } from "../address.js";
import { icon, spinner } from "../controls.js";
import { disclosure, fill, h } from "../dom.js";
import { longText } from "../messages.js";
import { linkedIds } from "./citations.js";

const GIST_CHARACTERS = 200;

export class Steps {
  element = h(".steps");
  #calls = new Map();
  #subagents = new Map();

  show(event) {
    this[`show${event.type}`]?.(event);
  }

  /** What was still running when the turn ended will never report. */
  end() {
    for (const each of this.element.querySelectorAll(".spinner")) each.replaceWith(icon("stop"));
  }

  showBriefed({ subject, text }) {
    this.#add(icon("check"), "computed", `facts about ${subject}`, () => report(text));
  }

  showToolCalled({ id, name, arguments: given }) {
    const call = { state: spinner(), result: h("div") };
    const pairs = Object.entries(given).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
    const body = () =>
      h("div", pairs.length > 0 && longText(".mono.block", pairs.join("\n")), call.result);
    this.#calls.set(id, call);
    this.#add(call.state, name, pairs.join(" "), body);
  }

  /** With no call before it, it is a subagent's word on its progress. */
  showToolReturned({ id, text, is_error }) {
    const call = this.#calls.get(id);
    if (call) {
      call.state.replaceWith(icon(is_error ? "error" : "check"));
      fill(call.result, report(text));
    } else {
      this.element.querySelector(":scope > .progress")?.remove();
      this.element.append(h("p.progress", text));
    }
  }

  showRejected({ unverified }) {
    const text = `A draft went back: ${unverified.join(", ")} could not be verified.`;
    this.#add(icon("error"), "check", text, () => longText(".block", text));
  }

  showRetrying({ model, cause, attempt, attempts }) {
    const count = attempts > 1 ? ` (${attempt} of ${attempts})` : "";
    const text = `${model} ${cause}. Asking again${count}.`;
    this.#add(icon("error"), "retry", text, () => longText(".block", text));
  }

  showSubagent({ name, task, state, event }) {
    if (!this.#subagents.has(name)) {
      const subagent = { state: spinner(), steps: new Steps() };
      const transcript = chatLink(".pushed", name, "Transcript");
      const summary = h("summary", line(subagent.state, "subagent", task), transcript);
      this.element.append(
        h("details.step.subagent", { open: true }, summary, subagent.steps.element),
      );
      this.#subagents.set(name, subagent);
    }
    const subagent = this.#subagents.get(name);
    if (event) subagent.steps.show(event);
    if (state === "done" || state === "failed") {
      subagent.state.replaceWith(icon(state === "done" ? "check" : "error"));
    }
  }

  #add(state, name, gist, body) {
    this.element.append(disclosure(".step", line(state, name, gist), body));
  }
}

const report = (text) => longText(".mono.block", text, undefined, linkedIds);

function line(state, name, gist) {
  return [state, h("strong", name), h("span.clipped", gist.slice(0, GIST_CHARACTERS))];
}
