// All that one span recorded. A model call reads as a conversation.

import { latest } from "../api.js";
import { button, icon, iconButton, problem, segments } from "../controls.js";
import { fill, h, textNodes } from "../dom.js";
import { dollars, duration, number } from "../format.js";
import { logLines } from "../logs.js";
import { longText, message } from "../messages.js";

// A tab's name, what it shows of a record, and how.
const TABS = [
  ["Conversation", (record) => [...record.sent, ...record.received], conversation],
  ["Input and output", (record) => [record.input, record.output].filter(Boolean), inputAndOutput],
  ["Logs", (record) => record.logs.lines, (record) => logLines(record.logs, record.start_ns)],
  ["Attributes", (record) => [record.attributes, record.resource], attributes],
  ["Events", (record) => record.events, events],
];

export class SpanDetail {
  element = h("section.span-detail", { "aria-label": "Span detail", hidden: true });
  sought = ""; // text that is marked, and whose tab opens
  #get = latest();
  #shown = null;
  #tab = null; // the one last chosen, which stays from span to span

  constructor(trace, outline, actions) {
    Object.assign(this, { trace, outline, actions });
  }

  async show(span) {
    const shown =
      span && JSON.stringify([span.id, span.record, span.duration, span.marks, this.sought]);
    const isNew = shown !== this.#shown;
    this.#shown = shown;
    this.element.hidden = !span;
    if (!span || !isNew) return;
    try {
      const query = { trace: this.trace, id: span.id, record: span.record };
      const record = await this.#get("span", query);
      fill(this.element, this.#header(span), this.#body(span, record));
      this.#markSought();
    } catch (error) {
      fill(this.element, this.#header(span), problem(error));
    }
  }

  #markSought() {
    const text = this.sought.toLowerCase();
    const ranges = textNodes(this.element).flatMap((node) => {
      const start = text ? node.data.toLowerCase().indexOf(text) : -1;
      const ends = { startOffset: start, endOffset: start + text.length };
      return start < 0
        ? []
        : new StaticRange({ startContainer: node, endContainer: node, ...ends });
    });
    if (CSS.highlights) CSS.highlights.set("sought", new Highlight(...ranges));
    ranges[0]?.startContainer.parentElement.scrollIntoView({ block: "nearest" });
  }

  #header(span) {
    const { onAsk, onZoom, onClose } = this.actions;
    return h(
      "header",
      h("h2.clipped", span.name),
      h("span.tag", span.kind),
      h("span.mono.faint.whole.clipped.roomy", { title: "Span id" }, span.id),
      button(
        ".small.pushed",
        () => onAsk(span),
        icon("chat"),
        h("span", "Ask", h("span.roomy", " about this span")),
      ),
      iconButton("zoom", "Zoom to this span", () => onZoom(span)),
      iconButton("close", "Close the span", onClose),
    );
  }

  #body(span, record) {
    const tabs = TABS.filter(([, contents]) => contents(record).length);
    const content = h(".content");
    const open = (name) => fill(content, tabs.find(([each]) => each === name)[2](record));
    const sought = JSON.stringify(this.sought.toLowerCase()).slice(1, -1);
    const holds = ([, contents]) => JSON.stringify(contents(record)).toLowerCase().includes(sought);
    const [first] =
      (sought && tabs.find(holds)) || tabs.find(([name]) => name === this.#tab) || tabs[0];
    open(first);
    const choose = (name) => {
      open((this.#tab = name));
      this.#markSought();
    };
    const choices = tabs.map(([name]) => [name, name]);
    return h(
      ".body.reading",
      { tabindex: 0 },
      facts(span, record, this.#relatives(span)),
      h(".tabbed", status(record), segments("Part", choices, first, choose), content),
    );
  }

  /** A filtered or ranked waterfall does not show where a span belongs. */
  #relatives(span) {
    const link = (other, label) => button(".link", () => this.actions.onSelect(other), label);
    const twins =
      span.record && this.outline.spans.filter((it) => it.id === span.id && it !== span);
    return [
      ["Under", !this.outline.isTree && span.parent && link(span.parent, span.parent.name)],
      ["Same id", twins && twins.map((twin) => link(twin, `${twin.service ?? ""} ${twin.kind}`))],
    ];
  }
}

function facts(span, { model, input_tokens, cached_tokens, output_tokens, cost }, relatives) {
  const names = [
    ["Service", span.service],
    ["Model", model],
  ];
  const rows = [
    ["Starts at", duration(span.start)],
    ["Duration", duration(span.duration)],
    ["Self time", duration(span.own)],
    ["Critical path", span.duration !== null && (span.isCritical ? "Yes" : "No")],
    ["Tokens in", input_tokens !== null && number(input_tokens)],
    ["From the cache", cached_tokens > 0 && number(cached_tokens)],
    ["Tokens out", output_tokens !== null && number(output_tokens)],
    ["Cost", cost !== null && dollars(cost)],
    ["Record", span.marks.join(", ")],
    ...relatives,
  ];
  const row = (style) => (pair) => pair[1] && [h(`dt${style}`, pair[0]), h(`dd${style}`, pair[1])];
  return h("dl.span-facts", names.map(row(".wide")), rows.map(row("")));
}

function status({ is_error, status_message }) {
  if (!is_error) return status_message && longText(".faint", status_message);
  const style = status_message?.includes("\n") ? ".mono" : ""; // a program's output, or a stack
  return h(".problem", icon("error"), longText(style, status_message || "Failed, with no message."));
}

/** A side that holds no messages is shown as it was recorded. */
function conversation({ sent, received, input, output }) {
  const whole = (text) => [{ kind: /^[[{]/.test(text) ? "data" : "text", text }];
  const side = (messages, role, text) =>
    messages.length || !text ? messages : [{ role, parts: whole(text) }];
  return [...side(sent, "input", input), ...side(received, "assistant", output)].map((each) =>
    message(each),
  );
}

function inputAndOutput({ input, output }) {
  const block = (title, text) => text && [h("h3", title), longText(".mono.block", text)];
  return [block("Input", input), block("Output", output)];
}

function attributes(record) {
  const own = record.attributes.length ? pairs(record.attributes) : h("p.faint", "None recorded.");
  return [own, record.resource.length > 0 && [h("h3", "Resource"), pairs(record.resource)]];
}

function events(record) {
  return record.events.map(({ name, after, attributes }) => [
    h("h3", name, after !== null && h("span.faint", ` after ${duration(after)}`)),
    pairs(attributes),
  ]);
}

function pairs(list) {
  return h(
    "dl.pairs.mono",
    list.map(([key, value]) => [h("dt", key), longText("dd", value)]),
  );
}
