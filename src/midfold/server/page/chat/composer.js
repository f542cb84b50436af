// Where a question is written. What is typed survives a reload.

import { iconButton } from "../controls.js";
import { fill, h } from "../dom.js";

const DRAFT = "draft";

export class Composer {
  #input = h("textarea", {
    rows: 2,
    placeholder: "Ask about the traces",
    "aria-label": "Question",
  });
  #narrow = h("input", { type: "checkbox", checked: true });
  #scope = h("span.scope");
  #suggestion = { question: "" };

  constructor({ onAsk, onStop }) {
    const submit = () => this.send.hidden || !this.text.trim() || onAsk(this.text.trim());
    this.send = iconButton("send", "Send", submit);
    // Stop takes the place of Send between the two clicks of a double-click.
    this.stop = iconButton("stop", "Stop", (event) => event.detail > 1 || onStop());
    this.send.className = this.stop.className = "primary square";
    this.element = h(".composer", this.#input, h("footer", this.#scope, this.send, this.stop));
    this.#input.addEventListener("input", () => (this.text = this.#input.value));
    this.#input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      submit();
    });
    this.text = sessionStorage.getItem(DRAFT) ?? "";
    this.isBusy = false;
  }

  get text() {
    return this.#input.value;
  }

  set text(text) {
    if (text !== this.text) this.#input.value = text;
    sessionStorage.setItem(DRAFT, text);
  }

  set isBusy(isBusy) {
    this.send.hidden = isBusy;
    this.stop.hidden = !isBusy;
  }

  /** Whether a new conversation is to be about the open trace alone. */
  get isNarrow() {
    return this.#narrow.isConnected && this.#narrow.checked;
  }

  /** With no text, the choice is offered. */
  showScope(text) {
    fill(this.#scope, text ?? h("label", this.#narrow, "About this trace only"));
  }

  /** It replaces an earlier suggestion, and follows whatever the user has typed. */
  suggest(question, place) {
    this.text = `${this.text.replace(this.#suggestion.question, "").trim()} ${question}`.trim();
    this.#suggestion = { question, ...place };
  }

  /** The trace of the suggested span, if the question still names that span. */
  traceIn(question) {
    const { span, trace } = this.#suggestion;
    return span && question.split(/[\s,?]+|\.(?!\S)/).includes(span) ? trace : null;
  }

  focus() {
    this.#input.focus();
  }
}
