// An agent's run or session, beside the waterfall: what filled its prompts, and its transcript.

import { change } from "../address.js";
import { latest } from "../api.js";
import { button, icon, problem, waiting } from "../controls.js";
import { fill, h } from "../dom.js";
import { compact, counted, dollars } from "../format.js";
import { stepRow, wentWrong } from "./transcript.js";
import { windowChart } from "./window.js";

const PAGE_STEPS = 40; // The browser lays out only the pages in sight.
const MIN_IN_SIGHT = 40; // pixels of a step

export class RunPane {
  element = h(
    "section.run",
    { "aria-label": "Transcript", hidden: true },
    waiting("Reading the run"),
  );
  #get = latest();
  #list = h(".transcript.reading", { tabindex: 0 });
  #steps = [];
  #calls = [];
  #rows = [];
  #chart = null;
  #span = null;
  #current = -1; // the step last gone to
  #isStale = true;

  /** `onAgain` hears of a click on what is selected already. */
  constructor(trace, onAgain) {
    Object.assign(this, { trace, onAgain });
  }

  expire() {
    this.#isStale = true;
  }

  /** The run is read only once it is on show. */
  set isShown(isShown) {
    this.element.hidden = !isShown;
    if (!isShown || !this.#isStale) return;
    this.#isStale = false;
    this.#get("run", { id: this.trace }).then(
      (run) => this.#show(run),
      (error) => fill(this.element, problem(error)),
    );
  }

  mark(span) {
    const isNew = span?.id !== this.#span?.id;
    this.#span = span;
    this.#steps.forEach((step, at) => (this.#rows[at].ariaCurrent = this.#isHere(step) || null));
    this.#chart?.mark((place) => this.#isHere({ place }));
    if (isNew) this.reveal();
  }

  reveal() {
    const isStill = this.#steps[this.#current] && this.#isHere(this.#steps[this.#current]);
    const at = isStill ? this.#current : this.#stepOfSpan();
    if (at < 0) return;
    const row = this.#rows[(this.#current = at)];
    const [{ top, bottom }, box] = [row, this.#list].map((each) => each.getBoundingClientRect());
    if (bottom < box.top + MIN_IN_SIGHT || top > box.bottom - MIN_IN_SIGHT) row.scrollIntoView();
  }

  /** A model call's reply is the last of its steps. If it only asked for tools, they stand for it. */
  #stepOfSpan() {
    const own = this.#steps.findLastIndex((step) => this.#isHere(step));
    const call = this.#calls.find((each) => this.#isHere(each));
    return call && call.step <= this.#steps.length ? Math.max(own, call.step - 1) : own;
  }

  #isHere({ place }) {
    return place.trace === this.trace && place.span === this.#span?.id;
  }

  #go(place, at = -1) {
    this.#current = at;
    const filters = place.trace === this.trace ? {} : { find: null, only: null };
    change({ ...place, ...filters }, { replace: place.trace === this.trace });
    this.onAgain();
  }

  #show(run) {
    const [{ scrollTop }, isFirst] = [this.#list, !this.#steps.length];
    const heights = [...this.#list.children].map((page) => `auto ${page.offsetHeight}px`);
    const isSame = (step, at) => JSON.stringify(step) === JSON.stringify(this.#steps[at]);
    this.#rows = run.steps.map((step, at) =>
      isSame(step, at) ? this.#rows[at] : stepRow(step, () => this.#go(step.place, at)),
    );
    this.#steps = run.steps;
    this.#calls = run.window?.prompts ?? [];
    this.#chart = run.window && windowChart(run.window, (place) => this.#go(place));
    const items = this.#rows.map((row, at) => [this.#divider(run, at), row]);
    const pages = Array.from({ length: Math.ceil(items.length / PAGE_STEPS) }, (_, page) =>
      h("ol", items.slice(page * PAGE_STEPS, (page + 1) * PAGE_STEPS)),
    );
    // The first layout must be true, or the old scroll position would land on other steps.
    pages.forEach((page, at) => (page.style.containIntrinsicHeight = heights[at] ?? ""));
    fill(this.#list, pages);
    fill(this.element, this.#header(run), this.#chart?.element, this.#list);
    this.#list.scrollTop = scrollTop;
    this.mark(this.#span);
    if (!isFirst) return;
    this.#list.querySelector(".divider.open")?.scrollIntoView({ block: "start" });
    this.reveal();
  }

  /** Where a session goes on in another trace. */
  #divider({ traces, steps }, at) {
    const { trace } = steps[at].place;
    if (traces.length < 2 || trace === steps[at - 1]?.place.trace) return null;
    const label = `Trace ${traces.indexOf(trace) + 1} of ${traces.length}`;
    return trace === this.trace ? h("li.divider.open", `${label}, open`) : h("li.divider", label);
  }

  #header({ id, traces, steps, usage, outcome }) {
    const failed = steps.filter(wentWrong).length;
    const tokens = usage.input_tokens + usage.output_tokens;
    return h(
      "header",
      h("h2", { title: id }, traces.length > 1 ? "Session" : "Run"),
      h(
        ".facts",
        h("span", counted(steps.length, "step")),
        tokens > 0 && h("span", `${compact(tokens)} tokens`),
        usage.cost !== null && h("span", dollars(usage.cost)),
        outcome !== null && h("span", `outcome ${outcome}`),
      ),
      failed > 0 && this.#failuresButton(failed),
    );
  }

  #failuresButton(failed) {
    const next = () => {
      const later = this.#steps.findIndex((step, at) => at > this.#current && wentWrong(step));
      const at = later < 0 ? this.#steps.findIndex(wentWrong) : later;
      this.#go(this.#steps[at].place, at);
    };
    const element = button(".small.pushed", next, icon("error"), `${failed} failed`);
    element.title = "Go to the next step that went wrong";
    return element;
  }
}
