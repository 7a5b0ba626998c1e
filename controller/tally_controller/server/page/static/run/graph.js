// The run as a graph. The pane scrolls natively, so the keyboard and the trackpad work as they do elsewhere.

import { h } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { held, memo, redraw } from "../core/frame.js";
import { amended, query } from "../core/router.js";
import { iconButton } from "../parts/icons.js";
import { mark, meter } from "../parts/phase.js";
import { current, figuresOf } from "./figures.js";
import { linkTo, nodeRow, shortLabel, took } from "./nodes.js";
import { ASIDE, lineage } from "./scene.js";

const MARGIN = 48;
const SMALLEST_LEGIBLE = 0.7;
const WAITS = {
  person: "waits to be resumed",
  timer: "waits for its timer",
  lock: "waits for a lock",
  backoff: "backing off",
  scheduling: "waits for a host",
  starting: "starting",
  parallelism: "waits for its turn",
};

export function graph({ scene, now }) {
  const { root, node: selected } = query();
  const top = scene.nodes.get(root) ?? scene.root;
  const drawing = memo("figures", [top, selected], () => figuresOf(top, selected));
  const view = held(`graph ${top.id}`, () => ({ zoom: null, width: 0, height: 0 }));
  const fit = Math.min(1, (view.width - MARGIN) / drawing.width, (view.height - MARGIN) / drawing.height);
  const zoom = view.zoom ?? Math.max(SMALLEST_LEGIBLE, fit);
  const zoomTo = (wanted) => () => (view.zoom = Math.min(2, Math.max(0.1, wanted)));
  const measure = ({ offsetWidth: width, offsetHeight: height }) => {
    if (width !== view.width || height !== view.height) redraw();
    Object.assign(view, { width, height });
  };
  return h(
    ".graph",
    h(
      ".pane",
      { key: top.id, updated: measure, onpointermove: drag, role: "group", "aria-label": "Graph" },
      view.width > 0 && h(".sheet", { vars: { zoom }, mounted: centre }, layer(drawing, now)),
    ),
    top !== scene.root && h("nav.trail", { "aria-label": "Enclosing nodes" }, lineage(top).map(crumb)),
    h(
      ".zoom",
      iconButton("minus", "Zoom out", { onclick: zoomTo(zoom / 1.25), "data-key": "-" }),
      iconButton("fit", "Fit", { onclick: zoomTo(fit), "data-key": "0" }),
      iconButton("plus", "Zoom in", { onclick: zoomTo(zoom * 1.25), "data-key": "+" }),
    ),
  );
}

const crumb = (node) => h("a", { href: amended({ root: node.owner && node.id }) }, node.label);

function centre(sheet) {
  const pane = sheet.parentNode;
  pane.scrollLeft = (pane.scrollWidth - pane.clientWidth) / 2;
  sheet.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function drag(event) {
  if (event.buttons === 1 && event.pointerType === "mouse") {
    event.currentTarget.scrollBy(-event.movementX, -event.movementY);
  }
}

function layer({ figures, edges, width, height }, now) {
  const line = ({ to, path }) => h("path", { d: path, "data-phase": to.node.phase });
  return h(
    ".layer",
    { vars: { width, height } },
    h("svg.edges", { width, height, "aria-hidden": true }, edges.map(line)),
    figures.map((figure) => {
      const { kind, id, x, y, width, height, node } = figure;
      const props = { key: id, vars: { x, y, width, height }, "data-phase": node.phase };
      return h(`.figure.${kind}`, props, heading(figure, now), BODIES[kind](figure, now));
    }),
  );
}

const BODIES = {
  card: () => null,
  frame: ({ inner }, now) => layer(inner, now),
  list: ({ node, rows, total, shares }, now) => [
    meter(shares),
    rows.map((row) => nodeRow(row, now, { "data-row": true })),
    total > rows.length &&
      h("a.node-row.more", { href: amended({ node: node.id }) }, `and ${count(total - rows.length)} more`),
  ],
};

function noteOf({ wait, message, type }) {
  if (wait) return WAITS[wait] ?? `waits: ${wait}`;
  return type !== "Retry" && message; // the last attempt's says more
}

function heading({ kind, node, total }, now) {
  const attempts = node.type === "Retry" ? node.members.filter((each) => each.start != null).length : 0;
  const notes = [
    ASIDE.includes(node.role) && node.role,
    attempts > 1 && counted(attempts, "attempt"),
    noteOf(node) || noteOf(current(node)) || (node.template !== node.label && node.template),
  ];
  return h(
    "a.head",
    { ...linkTo(node), "data-row": true },
    mark(node.phase),
    h("span.name", shortLabel(node)),
    kind === "list" && h("span.times", `×${count(total)}`),
    h("span.took", took(node, now)),
    kind === "card" && h("span.note", notes.filter(Boolean).join(" · ")),
  );
}
