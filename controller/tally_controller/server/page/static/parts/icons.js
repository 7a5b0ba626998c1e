// Line drawings on a grid of 16.

import { h } from "../core/dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const PATHS = {
  Succeeded: `${RING}M5.3 8.2l1.9 1.9l3.5-4`,
  Failed: `${RING}M5.8 5.8l4.4 4.4m0-4.4l-4.4 4.4`,
  Error: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  Running: "M8 1.75a6.25 6.25 0 1 0 6.25 6.25M8 7.2a.8 .8 0 1 0 0 1.6a.8 .8 0 1 0 0-1.6",
  Pending: `${RING}M8 4.8V8l2 1.4`,
  Suspended: `${RING}M6.5 5.8v4.4M9.5 5.8v4.4`,
  Skipped: `${RING}M3.7 12.3l8.6-8.6`,
  Omitted: `${RING}M5.5 8h5`,
  Unstarted: RING,
  close: "M4 4l8 8m0-8l-8 8",
  play: "M5 3.2v9.6L12.5 8z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  back: "M10 4L6 8l4 4",
  forward: "M6 4l4 4l-4 4",
  down: "M4 6l4 4l4-4",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  theme: `${RING}M8 1.75v12.5M8 5l4.5-1.2M8 8l6-1.6M8 11l6-1.6`,
  keys: "M1.5 4h13v8h-13zM4.5 6.7h.1M8 6.7h.1M11.5 6.7h.1M5 9.5h6",
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] ?? RING }));
}

/** A button, or with `href` a link, that shows only a drawing. */
export function iconButton(name, label, props) {
  const title = props["data-key"] ? `${label} (${props["data-key"]})` : label;
  return h(
    `${props.href ? "a" : "button"}.button.bare`,
    { "aria-label": label, title, ...props },
    icon(name),
  );
}
