// A handle that resizes a pane, by dragging or with the arrow keys.

import { h } from "./dom.js";

const KEY_STEP = 32;

/**
 * `side` is "width" or "height". The size is kept in this browser under `name`. The pane comes
 * after the handle unless it `isBefore`, and takes its size through `apply` if that is given.
 */
export function splitter(name, pane, side, { isBefore = false, apply } = {}) {
  apply ??= (size) => (pane.style[side] = size);
  const isWidth = side === "width";
  const sign = isBefore ? -1 : 1;
  const edge = isWidth ? (isBefore ? "left" : "right") : isBefore ? "top" : "bottom";
  const steps = isWidth ? { ArrowLeft: 1, ArrowRight: -1 } : { ArrowUp: 1, ArrowDown: -1 };
  function resize(pixels) {
    apply(`${pixels}px`);
    localStorage.setItem(name, `${pixels}px`);
  }
  const handle = h(`.splitter.${side}`, {
    role: "separator",
    tabindex: 0,
    "aria-label": `Resize the ${name}`,
    "aria-orientation": isWidth ? "vertical" : "horizontal",
    onpointerdown(event) {
      event.preventDefault();
      handle.setPointerCapture(event.pointerId);
    },
    onpointermove(event) {
      if (!handle.hasPointerCapture(event.pointerId)) return;
      const position = isWidth ? event.clientX : event.clientY;
      resize(sign * (pane.getBoundingClientRect()[edge] - position));
    },
    onkeydown(event) {
      if (!steps[event.key]) return;
      event.stopPropagation();
      resize(pane.getBoundingClientRect()[side] + sign * steps[event.key] * KEY_STEP);
    },
  });
  apply(localStorage.getItem(name) ?? "");
  return handle;
}
