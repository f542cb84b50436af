// The Markdown that models write, as DOM nodes. HTML stays text, and no image is ever loaded.

import { h } from "../dom.js";

const DEEPEST = 8;
const FENCE = /^\s*(`{3,}|~{3,})[^`]*$/;
const HEADING = /^#{1,6}\s+(.*)/;
const RULE = /^\s*([-*_])(\s*\1){2,}\s*$/;
const QUOTE = /^\s*> ?/;
const ITEM = /^(\s*)(?:[-*+]|(\d{1,9})[.)])\s+/;
const TABLE_RULE = /^[\s|:]*-[\s|:-]*$/;
const INLINE = new RegExp(
  [
    /\\(?<escaped>[\\`*_[\]|#<>])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,2000}?)\k<ticks>/,
    /(?<image>!?)\[(?<label>[^[\]\n]{0,500})\]\((?<url>https?:\/\/[^\s)]{1,2000})[^)\n]{0,200}\)/,
    /\*\*(?<strong>\S.{0,2000}?)\*\*(?!\*)/,
    /(?<![\w*])(?<star>[*_])(?<emphasis>[^\s*_](?:.{0,500}?[^\s*_])??)\k<star>(?![\w*])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

export function markdown(text) {
  return new Reader(text.split(/\r?\n/), 0).blocks();
}

class Reader {
  at = 0;

  constructor(lines, depth) {
    Object.assign(this, { lines, depth });
  }

  blocks() {
    const blocks = [];
    while (this.at < this.lines.length) {
      if (this.line.trim()) blocks.push(this.opener()?.call(this) ?? this.paragraph());
      else this.at++;
    }
    return blocks;
  }

  get line() {
    return this.lines[this.at];
  }

  /** How to read the block that this line opens, if it opens one. */
  opener() {
    const next = this.lines[this.at + 1] ?? "";
    if (FENCE.test(this.line)) return this.code;
    if (HEADING.test(this.line)) return this.heading;
    if (RULE.test(this.line)) return this.rule;
    if (this.line.includes("|") && next.includes("|") && TABLE_RULE.test(next)) return this.table;
    if (this.depth >= DEEPEST) return null;
    return QUOTE.test(this.line) ? this.quote : ITEM.test(this.line) ? this.list : null;
  }

  take() {
    return this.lines[this.at++];
  }

  takeWhile(test) {
    const taken = [];
    while (this.at < this.lines.length && test(this.line)) taken.push(this.take());
    return taken;
  }

  nested(lines) {
    return new Reader(lines, this.depth + 1).blocks();
  }

  paragraph() {
    const lines = [this.take(), ...this.takeWhile((line) => line.trim() && !this.opener())];
    return h("p", this.inline(lines.join("\n")));
  }

  code() {
    const [, fence] = this.take().match(FENCE);
    const lines = this.takeWhile((line) => !line.trim().startsWith(fence));
    this.at++;
    return h("pre", lines.join("\n"));
  }

  heading() {
    return h("h3", this.inline(this.take().match(HEADING)[1]));
  }

  rule() {
    this.at++;
    return h("hr");
  }

  quote() {
    const lines = this.takeWhile((line) => QUOTE.test(line));
    return h("blockquote", this.nested(lines.map((line) => line.replace(QUOTE, ""))));
  }

  list() {
    const [, indent, start] = this.line.match(ITEM);
    const isInside = (line) => !line.trim() || line.search(/\S/) > indent.length;
    const isSibling = (found) => found && !found[2] === !start;
    const items = [];
    while (isSibling(this.line?.match(ITEM))) {
      const margin = new RegExp(`^\\s{0,${this.line.match(ITEM)[0].length}}`);
      const first = this.take().replace(ITEM, "");
      const rest = this.takeWhile(isInside).map((line) => line.replace(margin, ""));
      items.push(h("li", this.nested([first, ...rest])));
    }
    return h(start ? "ol" : "ul", { start }, items);
  }

  table() {
    const [head, , ...body] = this.takeWhile((line) => line.includes("|"));
    const cells = (line) =>
      line
        .trim()
        .replace(/^\||\|$/g, "")
        .split(/(?<!\\)\|/);
    const row = (tag, line) =>
      h(
        "tr",
        cells(line).map((cell) => h(tag, this.inline(cell.trim()))),
      );
    return h(
      ".table",
      h(
        "table",
        row("th", head),
        body.map((line) => row("td", line)),
      ),
    );
  }

  inline(text, depth = 0) {
    const nodes = [];
    let end = 0;
    for (const found of depth < DEEPEST ? text.matchAll(INLINE) : []) {
      nodes.push(text.slice(end, found.index), this.span(found.groups, depth + 1));
      end = found.index + found[0].length;
    }
    return [...nodes, text.slice(end)];
  }

  span({ escaped, code, image, label, url, strong, emphasis }, depth) {
    if (code) return h("code", code);
    if (strong) return h("strong", this.inline(strong, depth));
    if (emphasis) return h("em", this.inline(emphasis, depth));
    if (image) return h("span.faint", `[image not shown: ${label || url}]`);
    return escaped ?? outsideLink(label, url);
  }
}

/** A span's text can make a model write any link, so each shows where it leads. */
function outsideLink(label, url) {
  if (!URL.canParse(url)) return label;
  const link = h("a", { href: url, title: url, target: "_blank", rel: "noreferrer" }, label || url);
  return [link, h("span.faint", ` (${new URL(url).host})`)];
}
