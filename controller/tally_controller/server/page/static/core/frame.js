// The drawing loop, and the state that lives for as long as a view keeps asking for it.

import { patch } from "./dom.js";

const kept = new Map();
let asked = new Set();
let draw = null;
let scheduled = false;

/** Draws after input, and each second. A hidden tab gets no frames, and so makes no requests. */
export function start(root, view) {
  draw = () => {
    scheduled = false;
    asked = new Set();
    for (const callback of patch(root, view())) callback();
    for (const [key, { lifetime }] of kept) {
      if (asked.has(key)) continue;
      kept.delete(key);
      lifetime.abort();
    }
  };
  for (const type of ["click", "input", "submit"]) root.addEventListener(type, redraw);
  addEventListener("resize", redraw);
  setInterval(redraw, 1000);
  redraw();
}

export function redraw() {
  if (!scheduled) requestAnimationFrame(draw);
  scheduled = true;
}

/** The value that `create(signal)` gave for this key. The signal aborts after a frame that does not ask. */
export function held(key, create) {
  if (!kept.has(key)) {
    const lifetime = new AbortController();
    kept.set(key, { lifetime, value: create(lifetime.signal) });
  }
  asked.add(key);
  return kept.get(key).value;
}

/** Computes again only when one of the inputs has changed. */
export function memo(key, inputs, compute) {
  const last = held(key, () => ({}));
  if (!last.inputs || inputs.some((input, place) => input !== last.inputs[place])) {
    Object.assign(last, { inputs, value: compute() });
  }
  return last.value;
}
