// A trace's spans as a tree, and which of them are on show. It knows nothing of the screen.

const COLOURS = 6;

export class Outline {
  #collapsed = new Set();
  #matching = null;

  /** `spans` come depth first. */
  constructor(spans) {
    const lineage = [];
    const services = new Map();
    spans.forEach((span, index) => {
      if (!services.has(span.service)) services.set(span.service, services.size % COLOURS);
      span.colour = services.get(span.service);
      span.parent = lineage[span.depth - 1];
      span.hasChildren = spans[index + 1]?.depth > span.depth;
      lineage[span.depth] = span;
    });
    this.spans = this.rows = spans;
    this.services = services.size;
  }

  isCollapsed(span) {
    return this.#collapsed.has(span);
  }

  /** Whether it is shown only because a span under it matches. */
  isContext(span) {
    return this.#matching?.get(span) === false;
  }

  toggle(span) {
    if (!this.#collapsed.delete(span)) this.#collapsed.add(span);
    this.#arrange();
  }

  /** Shows the spans that pass the test, with those above them. Null shows all. */
  filter(test) {
    this.#matching = test && new Map();
    for (const span of test ? this.spans.filter(test) : []) this.#include(span);
    this.#collapsed.clear();
    this.#arrange();
  }

  reveal(span) {
    if (this.rows.includes(span)) return;
    if (this.#matching) this.#include(span);
    for (let above = span.parent; above; above = above.parent) this.#collapsed.delete(above);
    this.#arrange();
  }

  #include(span) {
    this.#matching.set(span, true);
    for (let above = span.parent; above && !this.#matching.has(above); above = above.parent) {
      this.#matching.set(above, false);
    }
  }

  #arrange() {
    let hiddenBelow = Infinity;
    this.rows = this.spans.filter((span) => {
      if (span.depth > hiddenBelow) return false;
      hiddenBelow = this.#collapsed.has(span) ? span.depth : Infinity;
      return !this.#matching || this.#matching.has(span);
    });
  }
}
