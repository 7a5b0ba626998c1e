// A list of any length that draws only the rows in sight.

import { h } from "../core/dom.js";
import { held, redraw } from "../core/frame.js";

const SPARE = 12;

/** `draw(item)` must give an element `height` pixels tall. */
export function windowed(slot, items, height, draw) {
  const view = held(`window ${slot}`, () => ({ top: 0 }));
  const onscroll = (event) => {
    view.top = event.target.scrollTop;
    redraw();
  };
  const first = Math.max(0, Math.min(Math.floor(view.top / height), items.length) - SPARE);
  const shown = items.slice(first, first + Math.ceil(innerHeight / height) + 2 * SPARE);
  const vars = { above: first * height, total: items.length * height };
  return h(".window", { key: slot, onscroll }, h(".rows", { vars }, shown.map(draw)));
}
