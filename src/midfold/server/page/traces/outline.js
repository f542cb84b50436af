// A trace's spans as a tree, and which of them are on show. It knows nothing of the screen.

const COLOURS = 6;

export const keyOf = ({ id, record }) => (record ? `${id} ${record}` : id);

export class Outline {
  #collapsed = new Set(); // by key, which outlasts a reload
  #test = null;
  #measure = null;
  #extra = null; // the key of a span that is shown though it fails the test

  /** `spans` come depth first. */
  load(spans) {
    const lineage = [];
    const services = new Map();
    spans.forEach((span, index) => {
      if (!services.has(span.service)) services.set(span.service, services.size % COLOURS);
      span.colour = services.get(span.service);
      span.parent = lineage[span.depth - 1];
      span.hasChildren = spans[index + 1]?.depth > span.depth;
      lineage[span.depth] = span;
    });
    this.spans = spans;
    this.services = services.size;
    this.#arrange();
  }

  /** Spans may share an id. With no record named, the one that went wrong or took longest is meant. */
  find(id, record) {
    const records = this.spans.filter((span) => span.id === id);
    const byInterest = (a, b) =>
      b.isOrigin - a.isOrigin || b.isError - a.isError || b.duration - a.duration;
    return records.find((span) => span.record === record) ?? records.sort(byInterest)[0];
  }

  get isTree() {
    return !this.#test && !this.#measure;
  }

  canCollapse(span) {
    return this.isTree && span.hasChildren;
  }

  isCollapsed(span) {
    return this.isTree && this.#collapsed.has(keyOf(span));
  }

  /** Whether it is shown only because a link led to it. */
  isExtra(span) {
    return Boolean(this.#test) && !this.#test(span);
  }

  toggle(span) {
    if (!this.#collapsed.delete(keyOf(span))) this.#collapsed.add(keyOf(span));
    this.#arrange();
  }

  /** Shows only the spans that pass `test`, and ranks them by the field `measure`. Both may be null. */
  choose(test, measure) {
    [this.#test, this.#measure, this.#extra] = [test, measure, null];
    this.#arrange();
  }

  reveal(span) {
    if (this.rows.includes(span)) return;
    this.#extra = keyOf(span);
    for (let above = span.parent; above; above = above.parent) this.#collapsed.delete(keyOf(above));
    this.#arrange();
  }

  /** A span's `level` counts those above it that are on show. */
  #arrange() {
    let hiddenBelow = Infinity;
    const measure = this.#measure;
    this.rows = this.spans.filter((span) => {
      if (span.depth > hiddenBelow) return false;
      hiddenBelow = this.isCollapsed(span) ? span.depth : Infinity;
      span.isShown = !this.isExtra(span) || keyOf(span) === this.#extra;
      span.level = span.parent && !measure ? span.parent.level + span.parent.isShown : 0;
      return span.isShown;
    });
    if (measure) this.rows.sort((a, b) => b[measure] - a[measure]);
  }
}
