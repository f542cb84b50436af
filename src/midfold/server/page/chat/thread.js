// One conversation on screen. The server does the answering: this only reads and follows it.

import { get, lines } from "../api.js";
import { h, pause } from "../dom.js";
import { TurnView } from "./turn.js";

const RETRY_MILLISECONDS = 1500;
const SUBAGENT_MILLISECONDS = 1000;

export class Thread {
  element = h(".turns");
  saved = null; // the conversation, as it was last read
  isRunning = false;
  #turns = [];
  #live = null;
  #began = new Map(); // of each turn under way, or when it was first seen
  #lastRead = [];
  #leaving = new AbortController();

  /** `name` is undefined until the first question. */
  constructor(name, { onChange, onRetry }) {
    Object.assign(this, { name, onChange, onRetry });
  }

  leave() {
    this.onChange = () => {};
    this.#leaving.abort();
  }

  /** Shows what is saved, and follows an answer that is under way. */
  async open() {
    await this.#read();
    const { is_running, parent } = this.saved;
    if (!is_running) return;
    // A subagent has no stream of its own, so what it has saved is read again.
    this.#follow(
      parent ? [pause(SUBAGENT_MILLISECONDS)] : this.#stream("follow", { name: this.name }),
    );
  }

  /** Throws if the server does not take the question. */
  async ask(asked) {
    const turns = this.saved?.turns.length;
    const body = JSON.stringify({ ...asked, conversation: this.name, turns });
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
      const { is_running, parent, turns } = this.saved;
      const isNewest = parent || number === turns.length - 1; // A reader's task is its first turn.
      const isLive = is_running && isNewest && turn.status === "unfinished";
      const read = isLive && parent && JSON.stringify(turn);
      if (this.#turns[number]?.isFinal || (read && read === this.#lastRead[number])) return;
      this.#lastRead[number] = read;
      const view = this.#view(turn.question, number, isLive);
      for (const event of turn.events) view.show(event);
      if (!isLive) view.end(turn);
      this.#place(number, view);
    });
    this.#setRunning(this.saved.is_running);
  }

  /** However the stream ends, what is saved has the last word. */
  async #follow(stream) {
    let isWhole = true;
    try {
      for await (const line of stream) if (line) this.#show(line);
    } catch {
      isWhole = false;
    }
    while (!this.#leaving.signal.aborted) {
      if (!isWhole) await pause(RETRY_MILLISECONDS);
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
      if (line.seconds) this.#began.set(line.number, Date.now() - line.seconds * 1000);
      this.#live = this.#view(line.question, line.number, true);
      this.#place(line.number, this.#live);
      this.onChange();
    } else if (line.type === "Ended") {
      this.#turns[line.number]?.end(line.turn ?? { status: "unfinished" });
    } else {
      this.#live.show(line);
    }
  }

  #view(question, number, isLive) {
    const view = new TurnView(question, this.name, this.saved?.parent ? null : this.onRetry);
    if (isLive && !this.#began.has(number)) this.#began.set(number, Date.now());
    if (isLive) view.time(this.#began.get(number));
    return view;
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
