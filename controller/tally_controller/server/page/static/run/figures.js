// Chooses how each node is drawn, within a budget of boxes that does not grow with the run.

import { arrange } from "./layout.js";
import { byUrgency, isFold, tally } from "./scene.js";

const BUDGET = 300;
const DEEPEST = 4;
const LISTED = 6;
// These agree with graph.css.
const CARD = { width: 196, height: 44 };
const LIST = { width: 248, head: 48, row: 22, foot: 6 };
const FRAME = { head: 36, padding: 14 };

/** The inside of `top`, and below it its hooks. */
export function figuresOf(top, selected) {
  const drawing = { room: BUDGET, selected };
  const members = inside(top);
  if (isFold(top) || members.length === 0 || members.length > BUDGET) return group(drawing, [top], 0);
  const followed = new Set(members.flatMap((node) => node.after));
  const last = members.map((node) => node.id).filter((id) => !followed.has(id));
  return group(
    drawing,
    members,
    0,
    top.hooks.map((hook) => [hook, hook.role === "hook" ? [] : last]),
  );
}

/** The attempt that stands for a node with retries, or else the node itself. */
export function current(node) {
  if (node.type !== "Retry") return node;
  return node.members.findLast((attempt) => attempt.phase !== "Unstarted") ?? node.members[0] ?? node;
}

const inside = (node) => current(node).members;

function group(drawing, nodes, depth, closing = []) {
  const placed = nodes.flatMap((node) => [
    [node, node.after],
    ...node.hooks.map((hook) => [hook, [node.id]]),
  ]);
  drawing.room -= placed.length;
  const figures = [...placed, ...closing].map(([node, after]) => ({
    id: node.id,
    node,
    after,
    ...shape(drawing, node, depth),
  }));
  return { figures, ...arrange(figures) };
}

function shape(drawing, node, depth) {
  const members = inside(node);
  if (members.length === 0) return { kind: "card", ...CARD };
  if (isFold(node) || depth >= DEEPEST || members.length > drawing.room)
    return list(members, drawing.selected);
  const inner = group(drawing, members, depth + 1);
  const width = inner.width + 2 * FRAME.padding;
  return { kind: "frame", inner, width, height: FRAME.head + inner.height + FRAME.padding };
}

function list(members, selected) {
  const rows = members.length <= LISTED ? members : byUrgency(members).slice(0, LISTED - 1);
  const chosen = members.find((node) => node.id === selected);
  if (chosen && !rows.includes(chosen)) rows[rows.length - 1] = chosen;
  const height = LIST.head + Math.min(members.length, LISTED) * LIST.row + LIST.foot;
  return { kind: "list", rows, total: members.length, shares: tally(members), width: LIST.width, height };
}
