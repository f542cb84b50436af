// One trace: its waterfall, and under it the selected span.

import { address, change, placeLink } from "../address.js";
import { get } from "../api.js";
import { icon, problem, searchBox, segments, waiting } from "../controls.js";
import { complain } from "../dialogs.js";
import { debounced, fill, h } from "../dom.js";
import { counted, duration, moment, number } from "../format.js";
import { STEPS } from "../keys.js";
import { splitter } from "../splitter.js";
import { SpanDetail } from "./detail.js";
import { filters as listFilters } from "./list.js";
import { Outline } from "./outline.js";
import { Waterfall } from "./waterfall.js";

// A held key selects faster than browsers let an address change.
const SETTLE_MILLISECONDS = 80;
const TESTS = { errors: (span) => span.isError, critical: (span) => span.isCritical };

export function traceView({ trace: id }, chat) {
  const view = { element: h(".view.trace", waiting("Reading the trace")), update() {}, keys: {} };
  get("trace", { id }).then(
    (trace) => {
      if (!view.element.isConnected) return;
      const loaded = new LoadedTrace(id, trace, chat);
      document.title = `${trace.name} · Midfold`;
      fill(view.element, loaded.parts);
      view.keys = loaded.keys();
      view.update = (parts) => loaded.update(parts);
      view.update(address());
    },
    (error) => fill(view.element, problem(error)),
  );
  return view;
}

class LoadedTrace {
  #filters = null;
  #publish = debounced(() => {
    const { element, selected } = this.waterfall;
    if (!element.isConnected) return;
    this.detail.show(selected);
    change({ span: selected?.id }, { replace: true });
  }, SETTLE_MILLISECONDS);

  constructor(id, trace, chat) {
    this.ask = (span) => {
      const question = span.isError
        ? `Why did span ${span.id} fail?`
        : `What happened in span ${span.id}?`;
      chat.suggest(question, id);
    };
    const onSelect = (span) => this.select(span);
    this.outline = new Outline(trace.spans);
    this.waterfall = new Waterfall(this.outline, trace.duration, { onSelect, onAsk: this.ask });
    this.detail = new SpanDetail(id, {
      onAsk: this.ask,
      onZoom: (span) => this.waterfall.zoom(span),
      onClose: () => this.select(null),
    });
    this.parts = [
      header(id, trace),
      this.waterfall.element,
      splitter("span detail", this.detail.element, "height"),
      this.detail.element,
    ];
  }

  update({ span: id, find = "", only = "" }) {
    const filters = `${only}:${find}`;
    if (filters !== this.#filters) {
      this.#filters = filters;
      this.outline.filter(testFor(find, only));
      this.waterfall.draw();
    }
    const { selected } = this.waterfall;
    const span = selected?.id === id ? selected : this.outline.spans.find((each) => each.id === id);
    if (id && !span) complain(new Error(`This trace has no span ${id}.`));
    this.detail.show(span);
    if (span !== selected) this.waterfall.select(span);
  }

  select(span) {
    this.detail.element.hidden = !span; // First, since it takes room from the waterfall.
    this.waterfall.select(span);
    this.#publish();
  }

  keys() {
    const { waterfall, outline } = this;
    const move = (step) => {
      const index = outline.rows.indexOf(waterfall.selected) + step;
      this.select(outline.rows[Math.max(0, Math.min(outline.rows.length - 1, index))]);
    };
    const withSpan = (action) => () => waterfall.selected && action(waterfall.selected);
    const isOpen = (span) => span.hasChildren && !outline.isCollapsed(span);
    return {
      ...Object.fromEntries(Object.entries(STEPS).map(([key, step]) => [key, () => move(step)])),
      PageDown: () => move(waterfall.pageRows),
      PageUp: () => move(-waterfall.pageRows),
      Home: () => move(-Infinity),
      End: () => move(Infinity),
      ArrowLeft: withSpan((span) =>
        isOpen(span) ? waterfall.toggle(span) : this.select(span.parent ?? span),
      ),
      ArrowRight: withSpan((span) => outline.isCollapsed(span) && waterfall.toggle(span)),
      Escape: () => this.select(null),
      a: withSpan(this.ask),
      e: () => this.#nextError(),
      z: () => waterfall.zoom(waterfall.selected),
    };
  }

  #nextError() {
    const { spans } = this.outline;
    const after = spans.indexOf(this.waterfall.selected);
    const next =
      spans.find((span, index) => span.isError && index > after) ?? spans.find(TESTS.errors);
    if (next) this.select(next);
  }
}

function testFor(find, only) {
  if (!find && !only) return null;
  const text = find.toLowerCase();
  const mentions = (span) =>
    `${span.name} ${span.service ?? ""} ${span.kind} ${span.id}`.toLowerCase().includes(text);
  return (span) => mentions(span) && (TESTS[only]?.(span) ?? true);
}

function header(id, { name, spans, start_ns, duration: length }) {
  const { find, only = "" } = address();
  const filter = (key) => (value) => change({ [key]: value }, { replace: true });
  const errors = spans.filter(TESTS.errors).length;
  const choices = [
    ["", "All spans"],
    ...(errors ? [["errors", `Errors · ${number(errors)}`]] : []),
    ["critical", "Critical path"],
  ];
  const back = placeLink(".button.quiet.square", listFilters, icon("back"));
  back.ariaLabel = back.title = "All traces";
  return h(
    "header",
    h(
      ".heading",
      back,
      h("h1.clipped", name),
      h(
        ".facts",
        h("span", duration(length)),
        h("span", counted(spans.length, "span")),
        h("span", moment(start_ns / 1e6, { seconds: true })),
      ),
      h("span.mono.faint.whole.clipped.pushed", { title: "Trace id" }, id),
    ),
    h(
      ".toolbar",
      searchBox("Find spans", find, filter("find")),
      segments("Show", choices, only, filter("only")),
      h(
        ".legend.pushed",
        h("span.critical", h("i.span-bar"), "Critical path"),
        h("span", h("i.span-bar"), "Off the path"),
        h("span.failed.critical", h("i.span-bar"), "Error"),
      ),
    ),
  );
}
