// A chart of what filled the prompt at each model call, and where the cache broke.

import { plot, slotAt, steps } from "../charts.js";
import { button } from "../controls.js";
import { fill, h, percent, svg } from "../dom.js";
import { compact, dollars, number } from "../format.js";

/** `onGo` takes the place of a call's span. */
export function windowChart({ labels, prompts, breaks, is_counted }, onGo) {
  const sizes = prompts.map((prompt) => prompt.tokens);
  const peak = sizes.reduce((most, size) => Math.max(most, size), 0);
  const used = labels.filter((label) => prompts.some((prompt) => prompt.parts[label]));
  const colour = (label) => `.fill-${labels.indexOf(label)}`;
  const isCached = prompts.some((prompt) => prompt.cached);
  const [title, legend, cursor] = [h("span.faint.clipped"), h(".legend"), h("i.cursor")];
  let chosen = sizes.lastIndexOf(peak);

  function read(at) {
    const { call, tokens, cached, parts } = prompts[at];
    const size = `${is_counted ? "" : "about "}${number(tokens)} tokens`;
    fill(title, `call ${call}${tokens === peak ? ", the largest" : ""}: ${size}`);
    const key = (label) =>
      h("span", h(`i.dot${colour(label)}`), `${label} `, h("b", compact(parts[label] ?? 0)));
    const cache = isCached && h("span", h("i.dash"), "from the cache ", h("b", compact(cached)));
    fill(legend, used.map(key), cache);
    const { length } = prompts;
    Object.assign(cursor.style, { left: percent(at, length), width: percent(1, length) });
  }

  let below = sizes.map(() => 0);
  const layers = used.map((label) => {
    below = below.map((tokens, at) => tokens + (prompts[at].parts[label] ?? 0));
    return svg(`path.area${colour(label)}`, { d: steps(below, peak) });
  });
  const cached = prompts.map((prompt) => prompt.cached);
  const line = isCached && svg("path.line.cached", { d: steps(cached, peak, { isArea: false }) });
  const flag = (found) => {
    const at = prompts.findIndex((prompt) => prompt.call === found.call);
    const left = percent(at + 0.5, prompts.length);
    return h(`i.flag${found.is_compaction ? "" : ".bad"}`, { style: { left } });
  };
  const chart = h(
    ".chart",
    {
      onpointermove: (event) => read(slotAt(event, chart, prompts.length)),
      onpointerleave: () => read(chosen),
      onclick: (event) => onGo(prompts[slotAt(event, chart, prompts.length)].place),
    },
    plot(
      "The size of the prompt at each call, by its parts",
      prompts.length,
      layers.reverse(),
      line,
    ),
    cursor,
    breaks.map(flag),
  );
  read(chosen);
  return {
    element: h(
      "details.window",
      { open: prompts.length > 1 },
      h("summary", h("strong", "Prompt"), title),
      chart,
      legend,
      h(
        "ul.breaks",
        breaks.map((found) => h("li", breakButton(found, onGo))),
      ),
    ),
    mark(isSelected) {
      const at = prompts.findIndex((prompt) => isSelected(prompt.place));
      if (at >= 0) read((chosen = at));
    },
  };
}

function breakButton({ call, place, is_compaction, cause, lost_tokens, extra_cost }, onGo) {
  const cost = extra_cost ? ` (+${dollars(extra_cost)})` : "";
  const text = `Call ${call}, ${is_compaction ? "history shrank" : "cache broke"}${cost}: ${cause}`;
  const title = lost_tokens ? `${text}. ${number(lost_tokens)} tokens were paid for again.` : text;
  const mark = h(`i.flag${is_compaction ? "" : ".bad"}`);
  return button(".link", () => onGo(place), mark, h("span.clipped", { title }, text));
}
