// What the charts share. Each has equal slots from left to right, and stretches to fit its box.

import { svg } from "./dom.js";

const HEIGHT = 100;

export const plot = (label, slots, ...shapes) =>
  svg(
    "svg.plot",
    {
      viewBox: `0 0 ${slots} ${HEIGHT}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": label,
    },
    shapes,
  );

const y = (value, most) => (HEIGHT * (1 - value / (most || 1))).toFixed(2);

/** A path along the top of each slot's value. */
export function steps(values, most, { isArea = true } = {}) {
  const top = values.map((value, at) => `V${y(value, most)}H${at + 1}`).join("");
  return isArea ? `M0 ${HEIGHT}${top}V${HEIGHT}z` : `M0 ${y(values[0], most)}${top}`;
}

/** A path of bars, from pairs of a slot and its value. No value above 0 is too small to see. */
export const bars = (pairs, most) =>
  pairs
    .filter(([, value]) => value > 0)
    .map(
      ([at, value]) =>
        `M${at + 0.1} ${HEIGHT}V${y(Math.max(value, most / 25), most)}h.8V${HEIGHT}z`,
    )
    .join("");

export function slotAt({ clientX }, element, slots) {
  const { left, width } = element.getBoundingClientRect();
  return Math.max(0, Math.min(slots - 1, Math.floor(((clientX - left) / width) * slots)));
}
