// A run as of one event, as a tree that is fit to draw: step groups become edges, and loops become folds.

import { BY_URGENCY, isActive, isUnsuccessful } from "../parts/phase.js";

/** More tasks than this side by side are folded like a loop. */
const WIDEST = 10;
const FEW = 3;
/** The roles of the nodes that hang beside their parent, rather than within it. */
export const ASIDE = ["hook", "exit", "cleanup"];

/**
 * Nodes that start later are there too, as Unstarted, so that nothing moves during a replay. Each has
 * `members`, `hooks`, its `owner`, and in `after` the ids of the siblings that it follows.
 */
export function sceneAt(history, seq) {
  const lives = [...history.lives.values()]
    .map((each) => each.find((life) => life.superseded > seq))
    .filter(Boolean);
  const nextRetry = lives.reduce((first, life) => Math.min(first, life.superseded), Infinity);
  const scene = { nodes: new Map(), root: null, time: 0, start: Infinity, end: 0 };
  for (const life of lives) {
    if (history.lives.get(life.plan.id)[0].plan.seq > nextRetry) continue;
    const node = nodeAt(life, seq);
    const parent = scene.nodes.get(node.parent) ?? (node.role === "cleanup" ? scene.root : null);
    scene.nodes.set(node.id, node);
    if (parent) adopt(parent, ASIDE.includes(node.role) ? parent.hooks : parent.members, node);
    else if (!node.parent) scene.root ??= node;
    scene.time = Math.max(scene.time, node.changed);
    scene.start = Math.min(scene.start, life.changes[0].at);
    scene.end = Math.max(scene.end, life.changes.findLast((change) => change.seq < nextRetry)?.at ?? 0);
  }
  for (const node of [...scene.nodes.values()]) {
    if (node.type === "Steps") node.members = stepsOf(scene, node);
    if (node.type === "Steps" || node.type === "DAG") node.members = narrowed(scene, node);
  }
  return scene;
}

export const isFold = (node) => node.type === "TaskGroup" || node.type === "Fold";

/** Pairs of a phase and how many of the nodes have it, the most urgent first. */
export function tally(nodes) {
  const counts = new Map(BY_URGENCY.map((phase) => [phase, 0]));
  for (const node of nodes) counts.set(node.phase, counts.get(node.phase) + 1);
  return [...counts].filter(([, count]) => count > 0);
}

/** Among those that succeeded, the slowest come first. */
export function byUrgency(nodes) {
  const groups = Map.groupBy(nodes, (node) => node.phase);
  groups.get("Succeeded")?.sort((a, b) => b.end - b.start - (a.end - a.start));
  return BY_URGENCY.flatMap((phase) => groups.get(phase) ?? []);
}

/** From the root down to this node. */
export const lineage = (node) => (node ? [...lineage(node.owner), node] : []);

/** How far down each node is, by id. A node starts after those that it follows, so one pass is enough. */
export function ranks(nodes) {
  const rank = new Map();
  for (const { id, after } of nodes) {
    rank.set(
      id,
      after.reduce((least, earlier) => Math.max(least, (rank.get(earlier) ?? -1) + 1), 0),
    );
  }
  return rank;
}

function nodeAt({ plan, changes }, seq) {
  const node = {
    id: plan.id,
    seq: plan.seq,
    type: plan.type,
    label: plan.display_name,
    parent: plan.parent,
    role: plan.role,
    call: plan.call,
    index: plan.index,
    template: plan.template,
    after: plan.after ?? [],
    owner: null,
    members: [],
    hooks: [],
    phase: "Unstarted",
    wait: "",
    message: "",
    changed: 0,
    start: null,
    running: null,
    end: null,
  };
  for (const { seq: place, at, phase, wait = "", message = "" } of changes) {
    if (place > seq) break;
    node.phase = wait === "person" ? "Suspended" : phase;
    node.wait = wait;
    node.message = message;
    node.changed = at;
    node.start ??= at;
    if (phase === "Running") node.running ??= at;
    node.end = isActive(phase) ? null : (node.end ?? at);
  }
  return node;
}

function adopt(owner, list, node) {
  node.owner = owner;
  list.push(node);
}

function stepsOf(scene, owner) {
  const steps = [];
  let previous = [];
  for (const group of owner.members) {
    const calls = Map.groupBy(group.members, (step) => (step.index == null ? step.id : step.call));
    const parallel = [...calls].map(([call, items]) =>
      items[0].index == null ? items[0] : fold(scene, `${group.id}/${call}`, call, items),
    );
    for (const step of parallel) {
      step.after = previous;
      adopt(owner, steps, step);
    }
    if (parallel.length) previous = parallel.map((step) => step.id);
  }
  return steps;
}

function narrowed(scene, owner) {
  const rank = ranks(owner.members);
  const standIn = new Map();
  const layers = [...Map.groupBy(owner.members, (node) => rank.get(node.id))].sort(([a], [b]) => a - b);
  const members = layers.flatMap(([, layer]) => {
    if (layer.length <= WIDEST) return layer;
    // Those that follow the same tasks belong together. If that is not enough, the whole layer is one fold.
    const alike = [...Map.groupBy(layer, (node) => node.after.toSorted().join()).values()];
    const groups = alike.flatMap((group) => (group.length > FEW ? [group] : group.map((node) => [node])));
    return (groups.length <= WIDEST ? groups : [layer]).map((group) => {
      if (group.length === 1) return group[0];
      const folded = fold(scene, `${group[0].id}/and-others`, "parallel tasks", group);
      for (const node of group) standIn.set(node.id, folded.id);
      return Object.assign(folded, { owner, after: group.flatMap((node) => node.after) });
    });
  });
  for (const node of members) node.after = [...new Set(node.after.map((id) => standIn.get(id) ?? id))];
  return members;
}

/** A node of the page's own making, which stands for its members. */
function fold(scene, id, label, members) {
  const phases = tally(members).map(([phase]) => phase);
  const started = members.filter((node) => node.start != null);
  const open = phases.some(isActive) || (started.length > 0 && started.length < members.length);
  const start = started[0]?.start ?? null;
  const node = {
    id,
    label,
    members,
    start,
    type: "Fold",
    hooks: [],
    after: [],
    running: start,
    wait: "",
    message: "",
    phase: open ? "Running" : (phases.find(isUnsuccessful) ?? phases[0]),
    end: open || start == null ? null : started.reduce((last, each) => Math.max(last, each.end), 0),
  };
  for (const member of members) member.owner = node;
  scene.nodes.set(id, node);
  return node;
}
