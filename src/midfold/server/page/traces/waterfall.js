// Draws only the rows in sight, so that a trace of any size scrolls smoothly.

import { icon, iconButton } from "../controls.js";
import { fill, h, percent } from "../dom.js";
import { duration } from "../format.js";
import { splitter } from "../splitter.js";

const ROW_HEIGHT = 26;
const SPARE_ROWS = 6;
const INDENT = 14;
const INDENT_SHARE = 0.4; // of the names' column
const TICK_WIDTH = 50;
const [MIN_TICKS, MAX_TICKS] = [3, 6];
const TICKS_END = 0.9; // A later one would have no room for its label.

export class Waterfall {
  selected = null;
  #axis = h(".track");
  #rows = h(".span-rows");
  #drawn = new Map();
  #names = h(".label", "Span");
  #took = h(".took");
  #whole = { start: 0, duration: 0 };
  #range = this.#whole;
  #measure = "duration";
  #indentRoom = 0;

  constructor(outline, { onSelect, onAsk }) {
    Object.assign(this, { outline, onSelect, onAsk });
    this.scroller = h(
      ".span-scroller",
      { role: "tree", "aria-label": "Spans", tabindex: 0, onscroll: () => this.#drawInSight() },
      this.#rows,
    );
    const header = h(".span-row.axis", this.#names, this.#took, this.#axis);
    this.element = h(".waterfall", header, this.scroller);
    const apply = (width) => this.element.style.setProperty("--names", width);
    this.#names.append(splitter("names", this.#names, "width", { isBefore: true, apply }));
    const resizing = new ResizeObserver(() => this.#fit());
    for (const each of [this.scroller, this.#names]) resizing.observe(each);
  }

  /** A recording with no clock has no length, and no bars. */
  set length(length) {
    this.#whole.duration = length;
    this.element.classList.toggle(
      "untimed",
      this.outline.spans.every((span) => span.start === null),
    );
  }

  /** The field of a span that the middle column shows. */
  set measure(measure) {
    this.#measure = measure;
    fill(this.#took, measure === "own" ? "Self time" : "Duration");
  }

  draw() {
    this.#drawn.clear();
    const { length } = this.outline.rows;
    fill(this.#rows, !length && h("p.empty", "No span matches."));
    this.#rows.style.height = `${length * ROW_HEIGHT}px`;
    this.#fit();
  }

  #fit() {
    this.#indentRoom = this.#names.clientWidth * INDENT_SHARE;
    fill(this.#axis, this.#ticks());
    this.#drawInSight();
  }

  select(span) {
    this.selected = span;
    if (span) this.outline.reveal(span);
    this.draw();
    if (span) this.#scrollTo(span);
  }

  /** Fills the width with the span, or with the whole trace if it does so already. */
  zoom(span) {
    this.#range = span?.duration && span !== this.#range ? span : this.#whole;
    this.draw();
  }

  toggle(span) {
    this.outline.toggle(span);
    this.draw();
  }

  get pageRows() {
    return Math.floor(this.scroller.clientHeight / ROW_HEIGHT);
  }

  /** A neighbouring row slides into sight. A distant one lands in the middle. */
  #scrollTo(span) {
    const { scrollTop, clientHeight } = this.scroller;
    const top = this.outline.rows.indexOf(span) * ROW_HEIGHT;
    const nearest = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
    const isFar = Math.abs(nearest - scrollTop) > 2 * ROW_HEIGHT;
    this.scroller.scrollTop = isFar ? top - clientHeight / 2 : nearest;
    this.#drawInSight();
  }

  #drawInSight() {
    const top = Math.floor(this.scroller.scrollTop / ROW_HEIGHT);
    const first = Math.max(0, top - SPARE_ROWS);
    const end = Math.min(this.outline.rows.length, top + this.pageRows + SPARE_ROWS);
    for (const [index, row] of this.#drawn) {
      if (index >= first && index < end) continue;
      row.remove();
      this.#drawn.delete(index);
    }
    let previous = null;
    for (let index = first; index < end; index++) {
      if (!this.#drawn.has(index)) {
        this.#drawn.set(index, this.#row(index));
        if (previous) previous.after(this.#drawn.get(index));
        else this.#rows.prepend(this.#drawn.get(index));
      }
      previous = this.#drawn.get(index);
    }
    this.#indent(this.outline.rows.slice(first, end).map((span) => span.level));
  }

  /** Deep in a tree, the levels in sight share the room, so that each still stands apart. */
  #indent(levels) {
    const room = this.#indentRoom;
    const [shallowest, deepest] = [Math.min(...levels), Math.max(0, ...levels)];
    const hidden = Math.min(shallowest, Math.max(0, deepest - Math.floor(room / INDENT)));
    this.#rows.style.setProperty("--hidden-levels", hidden);
    this.#rows.style.setProperty(
      "--indent",
      `${Math.min(INDENT, room / (deepest - hidden || 1))}px`,
    );
  }

  #row(index) {
    const span = this.outline.rows[index];
    const isSelected = span === this.selected;
    const row = h(
      `.span-row.colour-${span.colour}`,
      {
        id: `row-${index}`,
        role: "treeitem",
        "aria-level": span.level + 1,
        "aria-selected": String(isSelected),
        "aria-expanded": this.outline.canCollapse(span) && String(!this.outline.isCollapsed(span)),
        style: { top: `${index * ROW_HEIGHT}px` },
        onclick: (event) => this.#clicked(span, event),
      },
      this.#label(span),
      h(".took", duration(span[this.#measure])),
      h(".track", this.#bar(span)),
    );
    row.classList.toggle("failed", span.isError);
    row.classList.toggle("critical", span.isCritical);
    row.classList.toggle("extra", this.outline.isExtra(span));
    if (isSelected) this.scroller.setAttribute("aria-activedescendant", row.id);
    return row;
  }

  #clicked(span, { target, detail: clicks }) {
    this.scroller.focus();
    if (target.closest(".twisty") && this.outline.canCollapse(span)) this.toggle(span);
    else if (target.closest("button")) this.onAsk(span);
    else if (clicks === 2) this.zoom(span);
    else this.onSelect(span);
  }

  #label(span) {
    const ask = iconButton("chat", "Ask about this span");
    ask.tabIndex = -1;
    return h(
      ".label",
      {
        style: {
          paddingLeft: `calc(8px + (${span.level} - var(--hidden-levels)) * var(--indent))`,
        },
      },
      h("span.twisty", this.outline.canCollapse(span) && icon("chevron")),
      span.isError ? h("span.mark", { "aria-label": "Failed" }, icon("error")) : h("i.dot"),
      h("span.name", { title: span.name }, span.name.trim() || "(unnamed)"),
      span.isOrigin && h("span.tag.bad", { title: "The error began here" }, "origin"),
      span.marks.map((mark) => h("span.tag.warning", mark)),
      h("span.aside", this.outline.services > 1 ? span.service : span.kind),
      ask,
    );
  }

  #bar(span) {
    const { start, duration: length } = this.#range;
    const from = Math.max(0, span.start - start);
    const to = Math.min(length, span.start + span.duration - start);
    if (to < from || span.duration === null) return null;
    return h(".span-bar", {
      style: { left: percent(from, length), width: percent(to - from, length) },
    });
  }

  /** Counted from the start of what is shown. With little room, only the two ends are marked. */
  #ticks() {
    const length = this.#range.duration;
    const most = Math.min(MAX_TICKS, Math.floor(this.#axis.clientWidth / TICK_WIDTH));
    const tick = (time) => h("span.tick", { style: { left: percent(time, length) } }, duration(time));
    const isZoomed = this.#range !== this.#whole;
    return [
      most < MIN_TICKS
        ? [tick(0), h("span.tick.end", duration(length))]
        : roundTimes(length, most).map(tick),
      isZoomed && iconButton("zoom", "Show the whole trace", () => this.zoom(null)),
    ];
  }
}

function roundTimes(length, most) {
  const unit = length > 7200e9 ? 3600e9 : length > 240e9 ? 60e9 : 1;
  const power = unit * 10 ** Math.floor(Math.log10(length / unit / most));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => length / each <= most);
  const count = Math.ceil((length * TICKS_END) / step) || 0;
  return Array.from({ length: count }, (_, index) => index * step);
}
