// A handle that resizes the pane after it, by dragging or with the arrow keys.

import { h } from "./dom.js";

const KEY_STEP = 32;

/** `side` is "width" or "height". The size is kept in this browser under `name`. */
export function splitter(name, pane, side) {
  const isWidth = side === "width";
  const [edge, position] = isWidth ? ["right", "clientX"] : ["bottom", "clientY"];
  const steps = isWidth ? { ArrowLeft: 1, ArrowRight: -1 } : { ArrowUp: 1, ArrowDown: -1 };
  function resize(pixels) {
    pane.style[side] = `${pixels}px`;
    localStorage.setItem(name, pane.style[side]);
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
      resize(pane.getBoundingClientRect()[edge] - event[position]);
    },
    onkeydown(event) {
      if (!steps[event.key]) return;
      event.stopPropagation();
      resize(pane.getBoundingClientRect()[side] + steps[event.key] * KEY_STEP);
    },
  });
  pane.style[side] = localStorage.getItem(name) ?? "";
  return handle;
}
