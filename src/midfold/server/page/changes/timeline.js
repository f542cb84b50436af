// Traffic, errors and latency over time. Dragging over it chooses a range.

import { change } from "../address.js";
import { latest } from "../api.js";
import { bars, plot, slotAt } from "../charts.js";
import { button, icon, problem } from "../controls.js";
import { fill, h, percent, svg } from "../dom.js";
import { counted, duration, moment, number, period } from "../format.js";

const TICKS = [0, 1 / 3, 2 / 3, 1];
const [MINUTE, DAY] = [60e3, 86_400e3];
const HINT = "Drag to compare a range with the time before.";

export class Timeline {
  element = h("section.timeline.card", { "aria-label": "Over time" });
  #get = latest();
  #readout = h("span.faint.clipped");
  #actions = h("span.pushed.actions");
  #band = h("i.band");
  #marks = [0, 1].map(() => h("i.onset", { title: "Behaviour changed here", hidden: true }));
  #extent = null;
  #data = null;
  #parts = {};
  #moments = []; // an onset, a recovery, or both
  #anchor = null; // the slot at which a drag began
  #head = 0; // the slot under the pointer, or the keyboard's

  async update(parts) {
    const { from, to } = (this.#parts = parts);
    if (`${from} ${to}` !== this.#extent) {
      this.#extent = `${from} ${to}`;
      try {
        this.#data = await this.#get("timeline", { from, to });
      } catch (error) {
        return fill(this.element, problem(error));
      }
      this.element.hidden = !this.#data;
      if (this.#data) this.#draw();
    }
    if (this.#data) this.#showRange();
  }

  set moments(times) {
    this.#moments = times;
    if (this.#data) this.#showRange();
  }

  #draw() {
    const { start, step, steps, intervals } = this.#data;
    const lanes = [
      lane("Traces", intervals, steps, number, ["traces"]),
      lane("With errors", intervals, steps, number, ["failed"]),
      lane("Median, p95", intervals, steps, (ns) => duration(ns, 2), ["p95_ns", "median_ns"]),
    ];
    const chart = h(
      ".chart",
      {
        tabindex: 0,
        role: "group",
        "aria-label": "Timeline. Arrows move, Shift and arrows extend, Enter chooses the range.",
        onpointerdown: (event) => {
          chart.setPointerCapture(event.pointerId);
          this.#moveTo((this.#anchor = slotAt(event, chart, steps)));
        },
        onpointermove: (event) => this.#moveTo(slotAt(event, chart, steps)),
        onpointerup: () => this.#anchor !== null && this.#choose(),
        onpointercancel: () => this.#showRange(),
        onpointerleave: () => this.#showRange(),
        onkeydown: (event) => this.#pressed(event),
      },
      lanes.map((each) => each.plot),
      this.#band,
      this.#marks,
    );
    const isOneDay = new Date(start).toDateString() === new Date(start + steps * step).toDateString();
    const detail = { day: !isOneDay, time: step < DAY, seconds: step < MINUTE };
    const ticks = TICKS.map((share) => h("span", moment(start + share * steps * step, detail)));
    fill(
      this.element,
      h("header", this.#readout, this.#actions),
      h(
        ".lanes",
        lanes.map((each) => each.label),
      ),
      chart,
      h(".ticks", ticks),
    );
  }

  #pressed(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key === "Enter") this.#choose();
    if (!move) return;
    this.#anchor = event.shiftKey ? (this.#anchor ?? this.#head) : null;
    this.#moveTo(Math.max(0, Math.min(this.#data.steps - 1, this.#head + move)));
  }

  #moveTo(slot) {
    this.#head = slot;
    const [since, until] = this.#dragged;
    if (this.#anchor !== null || !this.#parts.since) this.#cover(since, until);
    const here = this.#anchor === null && this.#data.intervals.find((it) => it.number === slot);
    const figures = here && [
      `${counted(here.traces, "trace")}, ${number(here.failed)} with errors`,
      `median ${duration(here.median_ns)}, 95% within ${duration(here.p95_ns)}`,
    ];
    fill(this.#readout, [period(since, until), ...(figures || [])].join(" · "));
  }

  get #dragged() {
    const { start, step } = this.#data;
    const ends = [this.#anchor ?? this.#head, this.#head];
    return [start + Math.min(...ends) * step, start + (Math.max(...ends) + 1) * step];
  }

  #choose() {
    const [since, until] = this.#dragged;
    this.#anchor = null;
    change({ since, until, last: null }, { replace: true });
  }

  #showRange() {
    const { start, step, steps } = this.#data;
    const { since, until = start + steps * step, from } = this.#parts;
    const set = (parts) => () => change(parts, { replace: true });
    const end = Math.max(since, until);
    this.#anchor = null;
    this.#band.hidden = true;
    if (since) this.#cover(Number(since), end);
    this.#marks.forEach((mark, at) => {
      mark.hidden = !this.#moments[at] || Boolean(since);
      mark.style.left = percent(this.#moments[at] - start, steps * step);
    });
    fill(this.#readout, since ? period(Number(since), end) : HINT);
    fill(
      this.#actions,
      since &&
        since !== from &&
        button(".small", set({ from: since, to: end }), icon("zoom"), "Zoom in"),
      from && button(".small", set({ from: null, to: null }), "Zoom out"),
      since && button(".small", set({ since: null, until: null, last: null }), "Clear the range"),
    );
  }

  #cover(since, until) {
    const { start, step, steps } = this.#data;
    const [left, width] = [since - start, until - since].map((ms) => percent(ms, steps * step));
    Object.assign(this.#band.style, { left, width });
    this.#band.hidden = false;
  }
}

/** The first field is the largest, and is drawn behind the others. */
function lane(name, intervals, steps, format, fields) {
  const most = Math.max(0, ...intervals.map((each) => each[fields[0]]));
  const shape = (field) =>
    svg(`path.area.of-${field}`, {
      d: bars(
        intervals.map((it) => [it.number, it[field]]),
        most,
      ),
    });
  const scale = most ? `up to ${format(most)}` : "none";
  return {
    label: h("div", h("strong", name), h("span", scale)),
    plot: plot(`${name} over time: ${scale}`, steps, fields.map(shape)),
  };
}
