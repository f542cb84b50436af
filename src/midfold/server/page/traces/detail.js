// All that one span recorded. A model call reads as a conversation.

import { latest } from "../api.js";
import { button, icon, iconButton, problem, segments } from "../controls.js";
import { fill, h } from "../dom.js";
import { duration, number } from "../format.js";
import { longText, message } from "../messages.js";

const TABS = [
  ["Conversation", (record) => record.sent.length + record.received.length, conversation],
  ["Input and output", (record) => record.input || record.output, inputAndOutput],
  ["Attributes", () => true, attributes],
  ["Events", (record) => record.events.length, events],
];

export class SpanDetail {
  element = h("section.span-detail", { "aria-label": "Span detail", hidden: true });
  #get = latest();
  #span = null;
  #tab = null; // the one last chosen, which stays from span to span

  constructor(trace, actions) {
    Object.assign(this, { trace, actions });
  }

  async show(span) {
    const isNew = span !== this.#span;
    this.#span = span;
    this.element.hidden = !span;
    if (!span || !isNew) return;
    try {
      const records = await this.#get("span", { trace: this.trace, id: span.id });
      fill(this.element, this.#header(span), this.#body(span, recordOf(span, records)));
    } catch (error) {
      fill(this.element, this.#header(span), problem(error));
    }
  }

  #header(span) {
    const { onAsk, onZoom, onClose } = this.actions;
    return h(
      "header",
      h("h2.clipped", span.name),
      h("span.tag", span.kind),
      h("span.mono.faint.whole.clipped", { title: "Span id" }, span.id),
      button(".small.pushed", () => onAsk(span), icon("chat"), "Ask about this span"),
      iconButton("zoom", "Zoom to this span", () => onZoom(span)),
      iconButton("close", "Close the span", onClose),
    );
  }

  #body(span, record) {
    const tabs = TABS.filter(([, applies]) => applies(record));
    const content = h(".content");
    const open = (name) => fill(content, tabs.find(([each]) => each === name)[2](record));
    const [first] = tabs.find(([name]) => name === this.#tab) ?? tabs[0];
    open(first);
    const choices = tabs.map(([name]) => [name, name]);
    return h(
      ".body.reading",
      { tabindex: 0 },
      facts(span, record),
      h(
        ".tabbed",
        status(record),
        segments("Part", choices, first, (name) => open((this.#tab = name))),
        content,
      ),
    );
  }
}

/** Zipkin gives several records one id. */
function recordOf(span, records) {
  const alike = records.filter((each) =>
    ["name", "service", "kind"].every((key) => each[key] === span[key]),
  );
  return alike.find((each) => each.duration_ns === span.duration) ?? alike[0] ?? records[0];
}

function facts(span, { model, input_tokens, output_tokens }) {
  const rows = [
    ["Service", span.service],
    ["Starts at", duration(span.start)],
    ["Duration", duration(span.duration)],
    ["Self time", duration(span.own)],
    ["Critical path", span.isCritical ? "Yes" : "No"],
    ["Model", model],
    ["Tokens in", input_tokens !== null && number(input_tokens)],
    ["Tokens out", output_tokens !== null && number(output_tokens)],
    ["Record", span.marks.join(", ")],
  ];
  return h(
    "dl.span-facts",
    rows.map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );
}

function status({ is_error, status_message }) {
  if (!is_error) return status_message && longText(".faint", status_message);
  return h(".problem", icon("error"), longText("", status_message || "Failed, with no message."));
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
