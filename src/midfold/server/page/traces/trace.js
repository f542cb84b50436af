// One trace: its waterfall, under it the selected span, and beside it an agent's transcript.

import { address, change } from "../address.js";
import { get } from "../api.js";
import { problem, waiting } from "../controls.js";
import { complain } from "../dialogs.js";
import { debounced, fill, h } from "../dom.js";
import { STEPS } from "../keys.js";
import { RunPane } from "../runs/run.js";
import { splitter } from "../splitter.js";
import { SpanDetail } from "./detail.js";
import { traceHeader } from "./header.js";
import { Outline, keyOf } from "./outline.js";
import { Waterfall } from "./waterfall.js";

// A held key selects faster than browsers let an address change.
const SETTLE_MILLISECONDS = 80;
const TESTS = { errors: (span) => span.isError, critical: (span) => span.isCritical };

export function traceView({ trace: id }, chat) {
  const element = h(".view.trace", waiting("Reading the trace"));
  let loaded, seen;

  async function load() {
    const trace = await get("trace", { id });
    if (!element.isConnected) return;
    document.title = `${trace.name} · Midfold`;
    if (!loaded) fill(element, (loaded = new LoadedTrace(id, chat)).parts);
    await loaded.show(trace);
  }

  /** Spans arrive as they end, so a trace's root comes last. */
  async function watch() {
    const totals = await get("totals", { trace: id });
    const now = JSON.stringify(totals);
    const isNew = seen ? now !== seen : totals.spans !== loaded?.outline.spans.length;
    await first;
    if (isNew && totals.spans) await load();
    seen = now;
  }

  const first = load().catch((error) => fill(element, problem(error)));
  return {
    element,
    watch,
    update: (parts) => loaded?.update(parts),
    reveal: () => loaded?.reveal(),
    get keys() {
      return loaded?.keys();
    },
  };
}

class LoadedTrace {
  outline = new Outline();
  #choice = null; // the filters and the order, as last applied
  #isOpening = true;
  #publish = debounced(() => {
    const { element, selected } = this.waterfall;
    if (!element.isConnected) return;
    this.#showSelected();
    change({ span: selected?.id, record: selected?.record }, { replace: true });
  }, SETTLE_MILLISECONDS);

  constructor(id, chat) {
    this.id = id;
    this.ask = (span) => {
      const which = span.record && span.service ? `${span.id} in ${span.service}` : span.id;
      const question = span.isError
        ? `Why did span ${which} fail?`
        : `What happened in span ${which}?`;
      chat.suggest(question, { trace: id, span: span.id });
    };
    const onSelect = (span) => this.select(span);
    this.header = traceHeader(id);
    this.run = new RunPane(id, () => this.reveal());
    this.waterfall = new Waterfall(this.outline, { onSelect, onAsk: this.ask });
    this.detail = new SpanDetail(id, this.outline, {
      onSelect,
      onAsk: this.ask,
      onZoom: (span) => this.waterfall.zoom(span),
      onClose: () => this.select(null),
    });
    const spans = h(
      ".span-pane",
      this.waterfall.element,
      splitter("span detail", this.detail.element, "height"),
      this.detail.element,
    );
    const divider = splitter("transcript", this.run.element, "width", { isBefore: true });
    this.parts = [this.header.element, h(".sides", this.run.element, divider, spans)];
  }

  /** Again, when more of it has arrived. What is selected, collapsed and in sight stays so. */
  async show(trace) {
    const { selected } = this.waterfall;
    this.isRun = trace.is_run;
    this.outline.load(trace.spans);
    this.header.show(trace);
    this.waterfall.length = trace.duration;
    this.waterfall.selected = selected && this.outline.find(selected.id, selected.record);
    this.run.expire();
    await this.update(address(), !this.#isOpening);
  }

  async update({ span: id, record, find = "", only = "", rank = "", hide }, isReload = false) {
    const { outline, waterfall } = this;
    this.run.isShown = this.isRun && !hide;
    const choice = JSON.stringify([find, only, rank]);
    const isNewChoice = choice !== this.#choice;
    if (isNewChoice || isReload) {
      this.#choice = choice;
      const holders = find ? await this.#holders(find) : null;
      if (choice !== this.#choice) return;
      outline.choose(testFor(find, holders, only), rank);
      waterfall.measure = rank || "duration";
      this.detail.sought = find;
      waterfall.draw();
      if (isNewChoice) waterfall.scroller.scrollTop = 0;
    }
    const isOpening = this.#isOpening;
    this.#isOpening = false;
    if (isOpening && find && !id && outline.rows.length) return this.select(outline.rows[0]);
    const span = isReload ? waterfall.selected : id && outline.find(id, record);
    if (id && !span && !isReload) complain(new Error(`This trace has no span ${id}.`));
    const isMoved = (span || null) !== (waterfall.selected || null);
    waterfall.selected = span || null;
    this.#showSelected();
    if (isMoved || (isNewChoice && outline.isTree)) waterfall.select(waterfall.selected);
  }

  /** The keys of the spans that hold the text anywhere in what they recorded. */
  async #holders(q) {
    const found = await get("matches", { trace: this.id, q }).catch((error) => {
      complain(error);
      return [];
    });
    return new Set(found.flatMap(([id, record]) => [id, keyOf({ id, record })]));
  }

  #showSelected() {
    this.detail.show(this.waterfall.selected);
    this.run.mark(this.waterfall.selected);
  }

  /** Brings the selected span back into sight. */
  reveal() {
    this.waterfall.select(this.waterfall.selected);
    this.run.reveal();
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
    const isOpen = (span) => outline.canCollapse(span) && !outline.isCollapsed(span);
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

function testFor(find, holders, only) {
  if (!find && !only) return null;
  const text = find.toLowerCase();
  const isId = (id) =>
    id.toLowerCase() === text || (text.length > 5 && id.toLowerCase().startsWith(text));
  const mentions = (span) =>
    `${span.name} ${span.service ?? ""} ${span.kind}`.toLowerCase().includes(text) ||
    isId(span.id) ||
    holders.has(keyOf(span));
  return (span) => mentions(span) && (TESTS[only]?.(span) ?? true);
}
