// Beside the graph: the chosen node, or else the run as a whole.

import { h } from "../core/dom.js";
import { count, moment } from "../core/format.js";
import { held, memo } from "../core/frame.js";
import { address, amended, query } from "../core/router.js";
import { iconButton } from "../parts/icons.js";
import { badge, mark } from "../parts/phase.js";
import { empty, problem } from "../parts/states.js";
import { facts, section, values } from "../parts/tables.js";
import { windowed } from "../parts/window.js";
import { details } from "./details.js";
import { nodeRow } from "./nodes.js";
import { byUrgency, isFold, tally } from "./scene.js";
import { why } from "./why.js";

const OURS = /^workflows\.argoproj\.io\/(phase|completed|creator)|^tallyflow\.dev\/|^kubectl\./;

export function panel(context) {
  const { node: id, wide } = query();
  const props = { key: id, class: id && wide && "wide", "aria-label": id ? "Node" : "Run" };
  return h("aside.panel", props, id ? nodePanel(context, id) : runPanel(context));
}

function runPanel(context) {
  const { run, particulars } = context;
  const { parameters, outputs, annotations = {}, entrypoint } = particulars.data ?? {};
  const theirs = (marks) => Object.entries(marks).filter(([key]) => !OURS.test(key));
  const label = ([key, text]) =>
    h(
      "a.tag",
      { href: address(["workflows"], { namespace: run.namespace, labels: `${key}=${text}` }) },
      `${key}=${text}`,
    );
  return [
    section("Why", why(context)),
    problem(particulars.error),
    section("Parameters", values("parameter", parameters)),
    section("Outputs", values("output", outputs)),
    section(
      "Run",
      facts([
        ["Entrypoint", entrypoint],
        ["Started", run.started_at && moment(run.started_at)],
        ["Finished", run.finished_at && moment(run.finished_at)],
        ["UID", h("code", run.uid)],
      ]),
    ),
    section("Labels", theirs(run.labels).length > 0 && h(".labels", theirs(run.labels).map(label))),
    section("Annotations", values("annotation", Object.fromEntries(theirs(annotations)))),
  ];
}

function nodePanel(context, id) {
  const node = context.scene.nodes.get(id);
  const heading = h(
    "header",
    h("h2.name", { title: node?.label }, node?.label ?? id),
    node && badge(node.phase),
    iconButton("close", "Close", {
      href: amended({ node: null, wide: null, grep: null, container: null }),
      "data-key": "Escape",
    }),
  );
  if (!node)
    return [heading, h("section", empty("No such node", "The run does not have it as of this event."))];
  if (node.phase === "Unstarted") {
    const start = h("a", { href: amended({ seq: node.seq ?? node.members[0].seq }) }, "Go to its start");
    return [heading, h("section", empty("Not started as of this event", start))];
  }
  const real = node.type !== "Fold";
  return [
    heading,
    real && section("Why", why(context, id)),
    members(context, node),
    real && details(context, node),
  ];
}

function members({ now }, node) {
  if (node.members.length === 0 || node.type === "Retry") return null;
  const view = held(`members ${node.id}`, () => ({ phase: null, text: "" }));
  const shares = memo("shares", [node], () => tally(node.members));
  const shown = memo("members", [node, view.phase, view.text], () =>
    byUrgency(node.members).filter(
      (each) => (view.phase ?? each.phase) === each.phase && each.label.includes(view.text),
    ),
  );
  const choice = (phase, ...content) =>
    h("button", { "aria-current": view.phase === phase, onclick: () => (view.phase = phase) }, content);
  return section(
    isFold(node) ? "Items" : "Steps",
    [
      h(
        ".segments",
        choice(null, `All ${count(node.members.length)}`),
        shares.map(([phase, number]) => choice(phase, mark(phase), count(number))),
      ),
      node.members.length > 12 &&
        h("input", {
          type: "search",
          placeholder: "Find by name",
          "aria-label": "Find by name",
          "data-key": "/",
          oninput: (event) => (view.text = event.target.value),
        }),
      windowed(`members ${view.phase} ${view.text}`, shown, 24, (each) => nodeRow(each, now)),
    ],
    !isFold(node) &&
      node.owner &&
      h("a.link", { href: amended({ root: node.id, view: null }) }, "Show alone in the graph"),
  );
}
