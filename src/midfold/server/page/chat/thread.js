// One conversation on screen. The server does the answering: this only reads and follows it.

import { get, lines } from "../api.js";
import { h } from "../dom.js";
import { TurnView } from "./turn.js";

const RETRY_MILLISECONDS = 1500;

export class Thread {
  element = h(".turns");
  saved = null; // the conversation, as it was last read
  isRunning = false;
  #turns = [];
  #live = null;
  #leaving = new AbortController();

  /** `name` is undefined until the first question. */
  constructor(name, onChange) {
    Object.assign(this, { name, onChange });
  }

  leave() {
    this.onChange = () => {};
    this.#leaving.abort();
  }

  /** Shows what is saved, and follows an answer that is under way. */
  async open() {
    await this.#read();
    if (this.saved.is_running) this.#follow(this.#stream("follow", { name: this.name }));
  }

  /** Throws if the server does not take the question. */
  async ask(question, trace) {
    const body = JSON.stringify({ question, trace, conversation: this.name });
    const stream = this.#stream("ask", {}, { method: "POST", body });
    this.#setRunning(true);
    try {
      this.#show((await stream.next()).value);
    } catch (error) {
      this.#setRunning(false);
      throw error;
    }
    this.#follow(stream);
  }

  #stream(path, query, options) {
    return lines(path, query, { ...options, signal: this.#leaving.signal });
  }

  async #read() {
    this.saved = await get("conversation", { name: this.name }, this.#leaving.signal);
    this.saved.turns.forEach((turn, number) => {
      if (this.#turns[number]?.isFinal) return;
      const view = new TurnView(turn.question, this.name);
      for (const event of turn.events) view.show(event);
      const isLive = this.saved.is_running && number === this.saved.turns.length - 1;
      if (!isLive || turn.status !== "unfinished") view.end(turn);
      this.#place(number, view);
    });
    this.#setRunning(this.saved.is_running);
  }

  /** However the stream ends, what is saved has the last word. */
  async #follow(stream) {
    let isWhole = true;
    try {
      for await (const line of stream) this.#show(line);
    } catch {
      isWhole = false;
    }
    while (!this.#leaving.signal.aborted) {
      if (!isWhole) await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
      try {
        return await this.open();
      } catch (error) {
        if (this.#live?.isFinal === false)
          this.#live.end({ status: "unfinished", error: error.message });
        this.#setRunning(false);
        if (error.isRefusal) return;
        isWhole = false;
      }
    }
  }

  #show(line) {
    if (line.type === "Started") {
      this.name = line.conversation;
      this.#live = new TurnView(line.question, this.name);
      this.#place(line.number, this.#live);
      this.onChange();
    } else if (line.type === "Ended") {
      this.#turns[line.number]?.end(line.turn ?? { status: "unfinished" });
    } else {
      this.#live.show(line);
    }
  }

  /** Only the newest turn's context stays open. */
  #place(number, view) {
    const old = this.#turns[number];
    const next = this.#turns.slice(number + 1).find(Boolean);
    if (old) old.element.replaceWith(view.element);
    else this.element.insertBefore(view.element, next?.element ?? null);
    this.#turns[number] = view;
    const earlier = next ? view : this.#turns[number - 1];
    if (earlier && !old) earlier.context.open = false;
  }

  #setRunning(isRunning) {
    this.isRunning = isRunning;
    this.onChange();
  }
}
