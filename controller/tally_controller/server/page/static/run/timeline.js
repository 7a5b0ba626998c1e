// The run against time. The critical path is the chain of nodes that decided how long it took.

import { h } from "../core/dom.js";
import { count, counted, span } from "../core/format.js";
import { held, memo } from "../core/frame.js";
import { ask } from "../core/resource.js";
import { amend, query } from "../core/router.js";
import { tick } from "../parts/dialog.js";
import { iconButton } from "../parts/icons.js";
import { mark } from "../parts/phase.js";
import { problem } from "../parts/states.js";
import { windowed } from "../parts/window.js";
import { linkTo, shortLabel, took } from "./nodes.js";
import { isFold, lineage } from "./scene.js";

const ROW = 26;
const OPEN_UP_TO = 12;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];

export function timeline({ run, scene, now, route, replaying }) {
  const path = ask(route("critical-path"), { version: run.seq });
  const only = Boolean(query().critical);
  const view = held("timeline", () => ({ toggled: new Set() }));
  const critical = memo("critical", [path.data, scene], () => {
    const steps = (path.data?.items ?? []).map((step) => scene.nodes.get(step.node_id)).filter(Boolean);
    return { steps: new Set(steps), within: new Set(steps.flatMap(lineage)) };
  });
  const rows = memo("rows", [critical, only, view.toggled], () =>
    rowsOf(scene.root, critical, only, view.toggled),
  );
  const length = Math.max(1, (run.finished_at ? scene.end : Date.now()) - scene.start);
  const share = (time) => (time - scene.start) / length;
  const toggle = (id) => () => (view.toggled = view.toggled.symmetricDifference(new Set([id])));

  const row = ({ node, depth, open }) =>
    h(
      ".lane",
      { key: node.id, vars: { depth }, class: critical.steps.has(node) && "critical" },
      open == null
        ? h("span.twist")
        : iconButton(open ? "down" : "forward", `${open ? "Fold" : "Unfold"} ${node.label}`, {
            onclick: toggle(node.id),
          }),
      h(
        "a",
        { ...linkTo(node), "data-row": true },
        h(
          "span.label",
          mark(node.phase),
          h("span.name", shortLabel(node)),
          isFold(node) && h("span.times", `×${count(node.members.length)}`),
        ),
        h("span.took", took(node, now)),
        h("span.track", node.start != null && bars(node, now, share)),
      ),
    );
  const marks = ticks(length);
  return h(
    ".timeline",
    h(
      ".tools",
      tick("Only the critical path", { checked: only, onchange: () => amend({ critical: only ? null : 1 }) }),
      path.data && h("span.key.critical", `Critical path, ${counted(path.data.items.length, "step")}`),
      h("span.key.aside", "Off the path"),
      h("span.key.waiting", "Waiting to start"),
    ),
    problem(path.error),
    h(
      ".axis",
      { "aria-hidden": true },
      marks.map((at) => h("span", { vars: { from: at / length } }, span(at))),
    ),
    h(
      ".lanes",
      { vars: { step: marks[1] / length || 1 } },
      windowed("timeline", rows, ROW, row),
      replaying && h(".cursor", h("span", { vars: { from: share(now) } })),
    ),
  );
}

/** A wide loop starts folded, and then shows only those of its items that are on the critical path. */
function rowsOf(root, critical, only, toggled) {
  const rows = [];
  const visit = (node, depth) => {
    const below = [...node.members, ...node.hooks];
    const open = (!isFold(node) || below.length <= OPEN_UP_TO) !== toggled.has(node.id);
    rows.push({ node, depth, open: below.length && !only ? open : null });
    for (const each of below) {
      if ((open && !only) || (critical.within.has(each) && (only || isFold(node)))) visit(each, depth + 1);
    }
  };
  visit(root, 0);
  return rows;
}

function bars(node, now, share) {
  const end = node.end ?? now;
  const running = node.type === "Pod" ? (node.running ?? end) : node.start;
  const bar = (kind, from, to) => h(`span.bar.${kind}`, { vars: { from: share(from), to: share(to) } });
  return [
    running > node.start && bar("waiting", node.start, running),
    (running < end || node.end != null) && bar(node.members.length ? "enclosing" : "working", running, end),
  ];
}

/** Up to eight round offsets, in milliseconds. */
function ticks(length) {
  const step =
    1000 * (STEPS.find((seconds) => seconds * 8000 >= length) ?? 86400 * Math.ceil(length / 8 / 864e5));
  return Array.from({ length: Math.ceil(length / step) }, (_, place) => place * step);
}
