// The chat beside the traces.

import { address, change, chatLink } from "../address.js";
import { post } from "../api.js";
import { button, icon, iconButton, problem } from "../controls.js";
import { complain } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { Composer } from "./composer.js";
import { showSaved } from "./saved.js";
import { Thread } from "./thread.js";

const NEAR_END = 60;
const NO_ROOM_BESIDE = "(width < 820px)";
const STARTERS = [
  "What failed, and why?",
  "Where does the time go?",
  "Which calls use the most tokens?",
];

export class Chat {
  #title = h("h2.clipped");
  #log = h(".log.reading", { role: "log", tabindex: 0, "aria-label": "Conversation" });
  #composer = new Composer({ onAsk: (text) => this.#ask(text), onStop: () => this.#stop() });
  #growth = new ResizeObserver(() => this.#keepEndInSight());
  #isAtEnd = true;
  #thread = null;

  constructor() {
    const header = h(
      "header",
      this.#title,
      iconButton("history", "Saved conversations", showSaved),
      iconButton("plus", "New conversation", () => this.startAfresh()),
    );
    this.element = h(
      "aside.chat",
      { "aria-label": "Chat", hidden: matchMedia(NO_ROOM_BESIDE).matches },
      header,
      this.#log,
      this.#composer.element,
    );
    this.#trackScrolling();
  }

  /** The log follows an answer until the user scrolls up, or opens something to read it. */
  #trackScrolling() {
    let before = 0;
    this.#log.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.#log;
      const isNear = scrollHeight - scrollTop - clientHeight < NEAR_END;
      this.#isAtEnd = isNear || (this.#isAtEnd && scrollTop >= before);
      before = scrollTop;
    });
    this.#log.addEventListener("click", () => (this.#isAtEnd &&= this.#thread.isRunning));
  }

  /** The traces that the conversation is about, unless it is about all. */
  get traces() {
    return this.#thread?.saved?.trace_ids;
  }

  update({ chat: name }) {
    if (!this.#thread || name !== this.#thread.name) this.#open(name);
    this.#refresh();
  }

  toggle() {
    this.element.hidden = !this.element.hidden;
  }

  focus() {
    this.element.hidden = false;
    this.#composer.focus();
  }

  startAfresh() {
    change({ chat: null });
    this.focus();
  }

  /** Writes a question for the user to send or reword. It names the span at `place`. */
  suggest(question, place) {
    const parent = this.#thread.saved?.parent;
    if (parent) change({ chat: parent });
    this.#composer.suggest(question, place);
    this.focus();
  }

  #open(name) {
    this.#thread?.leave();
    const thread = (this.#thread = new Thread(name, {
      onChange: () => this.#threadChanged(),
      onRetry: (question) => thread.isRunning || this.#ask(question),
    }));
    fill(this.#log, thread.element, !name && this.#greeting());
    this.#isAtEnd = true;
    this.#growth.disconnect();
    this.#growth.observe(thread.element);
    if (!name) return;
    this.element.hidden = false;
    thread.open().catch((error) => fill(thread.element, problem(error)));
  }

  #threadChanged() {
    change({ chat: this.#thread.name }, { replace: true });
    this.#refresh();
  }

  #refresh() {
    const { name, saved, isRunning } = this.#thread;
    const back =
      saved?.parent && chatLink("", saved.parent, icon("back"), "Back from this subagent");
    fill(this.#title, back || saved?.title || "New conversation");
    if (name) this.#log.querySelector(".greeting")?.remove();
    this.#composer.element.hidden = Boolean(back);
    this.#composer.isBusy = isRunning;
    const scope = this.traces
      ? `About ${counted(this.traces.length, "trace")}`
      : "About all traces";
    this.#composer.showScope(!saved && address().trace ? null : scope);
  }

  async #ask(question) {
    const isScoped = this.#composer.isNarrow || this.traces;
    const open_trace = address().trace;
    const trace = isScoped ? (this.#composer.traceIn(question) ?? open_trace) : null;
    const typed = this.#composer.text;
    if (typed.trim() === question) this.#composer.text = "";
    this.#isAtEnd = true;
    try {
      await this.#thread.ask({ question, trace, open_trace });
    } catch (error) {
      this.#composer.text ||= question;
      if (error.isGone) change({ chat: null }, { replace: true });
      complain(error);
    }
  }

  #stop() {
    if (this.#thread.name) post("stop", { name: this.#thread.name }).catch(complain);
    this.#composer.focus();
  }

  #keepEndInSight() {
    if (this.#isAtEnd) this.#log.scrollTop = this.#log.scrollHeight;
  }

  #greeting() {
    const starter = (text) => button("", () => this.#thread.isRunning || this.#ask(text), text);
    return h(
      ".greeting",
      h("h3", "Ask the analyst"),
      h("p", "Answers cite spans, and each id and figure is checked against your traces."),
      STARTERS.map(starter),
    );
  }
}
