// Draws only the rows in sight, so that a trace of any size scrolls smoothly.

import { icon, iconButton } from "../controls.js";
import { fill, h, percent } from "../dom.js";
import { duration } from "../format.js";

const ROW_HEIGHT = 26;
const SPARE_ROWS = 6;
const INDENT = 14;
const DEEPEST_INDENT = 12;
const MOST_TICKS = 6;
const TICKS_END = 0.9; // A later one would have no room for its label.

export class Waterfall {
  selected = null;
  #axis = h(".track");
  #rows = h(".span-rows");
  #drawn = new Map();
  #whole;
  #range;

  constructor(outline, length, { onSelect, onAsk }) {
    Object.assign(this, { outline, onSelect, onAsk });
    this.#whole = this.#range = { start: 0, duration: length };
    this.scroller = h(
      ".span-scroller",
      { role: "tree", "aria-label": "Spans", tabindex: 0, onscroll: () => this.#drawInSight() },
      this.#rows,
    );
    const header = h(".span-row.axis", h(".label", "Span"), h(".took", "Duration"), this.#axis);
    this.element = h(".waterfall", header, this.scroller);
    new ResizeObserver(() => this.#drawInSight()).observe(this.scroller);
  }

  draw() {
    this.#drawn.clear();
    fill(this.#rows).style.height = `${this.outline.rows.length * ROW_HEIGHT}px`;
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
  }

  #row(index) {
    const span = this.outline.rows[index];
    const isSelected = span === this.selected;
    const row = h(
      `.span-row.colour-${span.colour}`,
      {
        id: `row-${index}`,
        role: "treeitem",
        "aria-level": span.depth + 1,
        "aria-selected": String(isSelected),
        "aria-expanded": span.hasChildren && String(!this.outline.isCollapsed(span)),
        style: { top: `${index * ROW_HEIGHT}px` },
        onclick: (event) => this.#clicked(span, event),
      },
      this.#label(span),
      h(".took", duration(span.duration)),
      h(".track", this.#bar(span)),
    );
    row.classList.toggle("failed", span.isError);
    row.classList.toggle("critical", span.isCritical);
    row.classList.toggle("context", this.outline.isContext(span));
    if (isSelected) this.scroller.setAttribute("aria-activedescendant", row.id);
    return row;
  }

  #clicked(span, { target, detail: clicks }) {
    this.scroller.focus();
    if (target.closest(".twisty") && span.hasChildren) this.toggle(span);
    else if (target.closest("button")) this.onAsk(span);
    else if (clicks === 2) this.zoom(span);
    else this.onSelect(span);
  }

  #label(span) {
    const ask = iconButton("chat", "Ask about this span");
    ask.tabIndex = -1;
    return h(
      ".label",
      { style: { paddingLeft: `${8 + Math.min(span.depth, DEEPEST_INDENT) * INDENT}px` } },
      h("span.twisty", span.hasChildren && icon("chevron")),
      span.isError ? h("span.mark", { "aria-label": "Failed" }, icon("error")) : h("i.dot"),
      h("span.name", { title: span.name }, span.name || "(unnamed)"),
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
    if (to < from) return null;
    return h(".span-bar", {
      style: { left: percent(from, length), width: percent(to - from, length) },
    });
  }

  /** At round times, counted from the start of what is shown. */
  #ticks() {
    const length = this.#range.duration;
    const unit = length > 7200e9 ? 3600e9 : length > 240e9 ? 60e9 : 1;
    const power = unit * 10 ** Math.floor(Math.log10(length / unit / MOST_TICKS));
    const step = [1, 2, 5, 10]
      .map((each) => each * power)
      .find((each) => length / each <= MOST_TICKS);
    const count = Math.ceil((length * TICKS_END) / step) || 0;
    const times = Array.from({ length: count }, (_, index) => index * step);
    const isZoomed = this.#range !== this.#whole;
    return [
      times.map((time) =>
        h("span.tick", { style: { left: percent(time, length) } }, duration(time)),
      ),
      isZoomed && iconButton("zoom", "Show the whole trace", () => this.zoom(null)),
    ];
  }
}
