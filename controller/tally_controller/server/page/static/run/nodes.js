// How a node is named and linked, wherever it appears.

import { h } from "../core/dom.js";
import { span } from "../core/format.js";
import { amended, query } from "../core/router.js";
import { mark } from "../parts/phase.js";
import { ASIDE } from "./scene.js";

export const took = (node, now) =>
  node.start == null || node.type === "Skipped" ? "" : span((node.end ?? now) - node.start);

export function linkTo(node) {
  return {
    key: node.id,
    href: amended({ node: node.id }),
    title: node.message ? `${node.label}: ${node.message}` : node.label,
    "data-phase": node.phase,
    "aria-current": query().node === node.id,
  };
}

/** Leaves out what the node's place already says: under its loop, `count(3:a-b)` is just `3: a-b`. */
export function shortLabel({ label, call, index, role, owner }) {
  if (role === "attempt") return `attempt ${index + 1}`;
  if (ASIDE.includes(role) && label.startsWith(`${owner?.label}.`))
    return label.slice(owner.label.length + 1);
  const opening = `${call}(${index}:`;
  if (!label.startsWith(opening) || !label.endsWith(")")) return label;
  const item = label.slice(opening.length, -1);
  return item === String(index) ? `item ${item}` : `${index}: ${item}`;
}

export function nodeRow(node, now, props = {}) {
  return h(
    "a.node-row",
    { ...linkTo(node), ...props },
    mark(node.phase),
    h("span.name", shortLabel(node)),
    h("span.note", node.message),
    h("span.took", took(node, now)),
  );
}
