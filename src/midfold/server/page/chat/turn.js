// One question and its answer, live or saved.

import { problem, waiting } from "../controls.js";
import { fill, h } from "../dom.js";
import { longText } from "../messages.js";
import { checkedAnswer } from "./citations.js";
import { contextBar } from "./context.js";
import { markdown } from "./markdown.js";
import { Steps } from "./steps.js";

const LOADING =
  "Loading the model. A local one is downloaded on first use: see the server's terminal.";
const ENDINGS = {
  stopped: "Stopped.",
  unfinished: "Not finished. If it failed, the server's log says why.",
};

export class TurnView {
  #steps = new Steps();
  #answer = h(".answer.prose");
  #state = h(".state", waiting("Working"));
  #draft = "";
  #frame = 0;
  isFinal = false;
  context = h("details.context", { hidden: true, open: true });

  constructor(question, conversation) {
    this.conversation = conversation;
    const parts = [this.#steps.element, this.#answer, this.#state, this.context];
    this.element = h(
      "article.turn",
      { "aria-busy": "true" },
      longText(".question", question),
      parts,
    );
  }

  show(event) {
    if (event.type === "Fitted") {
      fill(this.context, contextBar(event, this.conversation)).hidden = false;
    }
    this.#steps.show(event);
    this.#setDraft(event.type === "Text" ? this.#draft + event.text : "");
    const state = event.type === "Loading" ? LOADING : "Working";
    if (this.#state.textContent !== state) fill(this.#state, waiting(state));
  }

  end({ status, answer, error }) {
    cancelAnimationFrame(this.#frame);
    this.#steps.end();
    this.#answer.classList.remove("draft");
    fill(this.#answer, answer && checkedAnswer(answer));
    fill(
      this.#state,
      error ? problem({ message: error }) : !answer && h("p.faint", ENDINGS[status]),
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
