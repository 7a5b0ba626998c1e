// What the ledger holds of one node: attempts, log, inputs, outputs, artifacts and pod.

import { h } from "../core/dom.js";
import { bytes, lasted, moment } from "../core/format.js";
import { ask } from "../core/resource.js";
import { address, amended } from "../core/router.js";
import { mark } from "../parts/phase.js";
import { loaded } from "../parts/states.js";
import { facts, section, values } from "../parts/tables.js";
import { logs } from "./logs.js";

export function details(context, { id, changed }) {
  const { run, seq, route, replaying, now } = context;
  const answer = ask(route(["nodes", id], { seq: replaying && seq }), {
    slot: `node ${id}`,
    version: replaying ? changed : seq,
  });
  return loaded(answer, ({ node, attempts }) => {
    // A step with retries shows its latest attempt, which is what one has come to see.
    const shown = node.plan.type === "Retry" ? (attempts.findLast((each) => !each.superseded) ?? node) : node;
    const { plan, outputs = {}, pod } = shown;
    return [
      section(
        "Attempts",
        attempts.length > 1 &&
          h(
            "div",
            attempts.map((each) => attemptRow(each, shown, attempts, now)),
          ),
      ),
      section(
        "Log",
        pod?.uid &&
          (replacedPod(context, shown) ? h("p.quiet", "A retry has replaced this pod.") : logs(run, shown)),
      ),
      plan.type === "Container" &&
        section(
          "Log",
          h("a.link", { href: amended({ node: plan.parent, container: plan.display_name }) }, "In its pod"),
        ),
      section("Inputs", values(`input ${id}`, plan.inputs)),
      section(
        "Outputs",
        values(`output ${id}`, {
          ...outputs.parameters,
          ...(outputs.result != null && { result: outputs.result }),
        }),
      ),
      section(
        "Input artifacts",
        artifacts(["input-artifacts-by-uid", run.uid, plan.id], { ...plan.artifacts, ...outputs.loaded }),
      ),
      section("Output artifacts", artifacts(["artifacts-by-uid", run.uid, plan.id], outputs.artifacts)),
      section(
        "Details",
        particulars(shown),
        h("a.link", { href: amended({ view: "events", of: plan.id, after: null }) }, "Its events"),
      ),
      run.finished_at &&
        !run.imported &&
        !replaying &&
        plan.parent &&
        h("section", h("p", h("a.button", { href: amended({ do: "retry", from: id }) }, "Retry from here"))),
    ];
  });
}

/** A retry uses a pod's name again, so the log under that name is no longer this node's. */
const replacedPod = ({ history }, node) => history.lives.get(node.plan.id)?.at(-1).plan.seq > node.seq;

function attemptRow(attempt, shown, attempts, now) {
  const { plan, run = 1, superseded } = attempt;
  const names = [
    attempts.some((each) => each.superseded) && `run ${run}`,
    plan.role === "attempt" && `attempt ${plan.index + 1}`,
  ];
  const href = superseded
    ? amended({ view: "events", of: plan.id, after: null })
    : amended({ node: plan.id });
  return h(
    "a.node-row",
    { key: attempt.seq, href, "aria-current": attempt.seq === shown.seq, title: attempt.message },
    mark(attempt.phase),
    h("span.name", names.filter(Boolean).join(", ")),
    h("span.note", attempt.message),
    h("span.took", lasted(attempt.started_at, attempt.finished_at ?? now)),
  );
}

/** The server sends a file as a download, and a refusal then shows in a tab of its own. */
function artifacts(route, named = {}) {
  const row = ([name, { size, deleted, location }]) => [
    deleted ? name : h("a.link", { href: address([...route, name]), target: "_blank" }, name),
    h(
      "span.quiet",
      [
        deleted && "deleted",
        size != null && bytes(size),
        Object.values(location).find((each) => each?.key)?.key,
      ]
        .filter(Boolean)
        .join(" · "),
    ),
  ];
  return facts(Object.entries(named).map(row));
}

function particulars({
  plan,
  pod,
  outputs,
  memo,
  message,
  progress,
  started_at: started,
  finished_at: finished,
}) {
  const code = (text) => text && h("code", text);
  const reason = pod?.end?.reason !== "Completed" && pod?.end?.reason !== "Error" && pod?.end?.reason;
  return facts([
    ["Message", message],
    ["Type", plan.type],
    ["Template", plan.template && [plan.template.source, plan.template.name].filter(Boolean).join(" · ")],
    ["Started", moment(started)],
    ["Finished", finished && `${moment(finished)}, after ${lasted(started, finished)}`],
    ["Progress", progress?.join("/")],
    ["Cache", memo && `${memo.hit ? "hit" : "miss"} for ${memo.key} in ${memo.cache}`],
    ["Exit code", outputs?.exit_code ?? pod?.end?.exit_code],
    ["Reason", [reason, pod?.end?.disruption].filter(Boolean).join(", ")],
    ["Pod", code(pod?.name)],
    ["Host", code(pod?.host)],
    ["Image", code(pod?.image)],
    [
      "Requests",
      Object.entries(pod?.requests ?? {})
        .map((pair) => pair.join(" "))
        .join(", "),
    ],
    ["Id", code(plan.id)],
  ]);
}
