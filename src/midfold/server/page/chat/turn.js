// One question and its answer, live or saved.

import { button, problem, waiting } from "../controls.js";
import { fill, h } from "../dom.js";
import { longText } from "../messages.js";
import { checkedAnswer } from "./citations.js";
import { contextBar } from "./context.js";
import { markdown } from "./markdown.js";
import { Steps } from "./steps.js";

const WAITS = {
  Loading: () =>
    "Loading the model. A local one is downloaded on first use: see the server's terminal.",
  Reading: ({ model, read, tokens }) => `${model} has read ${read} of ${tokens} tokens`,
  Waiting: ({ model, seconds, limit }) =>
    `${model} has sent nothing for ${seconds} s. Giving up at ${limit} s.`,
};
const ENDINGS = {
  stopped: "Stopped.",
  unfinished: "Not finished. If it failed, the server's log says why.",
};

export class TurnView {
  #steps = new Steps();
  #answer = h(".answer.prose");
  #doing = h("span", "Working");
  #elapsed = h("span.elapsed");
  #state = h(".state", waiting([this.#doing, this.#elapsed]));
  #timer = 0;
  #draft = "";
  #frame = 0;
  isFinal = false;
  context = h("details.context", { hidden: true, open: true });

  /** With `onRetry`, a turn that ends with no answer offers to ask again. */
  constructor(question, conversation, onRetry) {
    Object.assign(this, { question, conversation, onRetry });
    const parts = [this.#steps.element, this.#answer, this.#state, this.context];
    this.element = h(
      "article.turn",
      { "aria-busy": "true" },
      longText(".question", question),
      parts,
    );
  }

  /** Counts the seconds from `since`, which is a time of this browser's. */
  time(since) {
    this.#timer = setInterval(() => {
      if (!this.element.isConnected) clearInterval(this.#timer);
      fill(this.#elapsed, `${Math.floor((Date.now() - since) / 1000)} s`);
    }, 1000);
  }

  show(event) {
    if (event.type === "Fitted") {
      fill(this.context, contextBar(event, this.conversation)).hidden = false;
    }
    this.#steps.show(event);
    const waitingFor = WAITS[(event.event ?? event).type]?.(event.event ?? event);
    if (!waitingFor) this.#setDraft(event.type === "Text" ? this.#draft + event.text : "");
    const state = waitingFor ?? "Working";
    if (this.#doing.textContent !== state) fill(this.#doing, state);
    this.#state.classList.toggle("stalled", Boolean(waitingFor));
  }

  end({ status, answer, error }) {
    cancelAnimationFrame(this.#frame);
    this.#steps.end();
    clearInterval(this.#timer);
    this.#answer.classList.remove("draft");
    fill(this.#answer, answer ? checkedAnswer(answer) : markdown(this.#draft));
    const retry = () => this.onRetry(this.question);
    fill(
      this.#state,
      !answer && [
        error ? problem({ message: error }) : h("p.faint", ENDINGS[status]),
        this.#draft && h("p.faint", "The text above is incomplete, and was not checked."),
        this.onRetry && button(".small.retry", retry, "Retry"),
      ],
    );
    this.element.ariaBusy = false;
    this.isFinal = status !== "unfinished";
  }

  /** A draft is not checked yet, so it has no links. It is drawn once a frame at most. */
  #setDraft(text) {
    this.#draft = text;
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() =>
      fill(this.#answer, markdown(text)).classList.add("draft"),
    );
  }
}
