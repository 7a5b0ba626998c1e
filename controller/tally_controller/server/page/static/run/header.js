// The name and the present standing of a run, whatever event the slider shows.

import { h } from "../core/dom.js";
import { count, lasted } from "../core/format.js";
import { memo } from "../core/frame.js";
import { address } from "../core/router.js";
import { badge, standing, tags } from "../parts/phase.js";
import { when } from "../parts/tables.js";
import { actionButtons } from "./actions.js";

const WORK = ["Pod", "Suspend", "Container", "HTTP", "Plugin"];

export function header({ history, run, particulars }) {
  const steps = memo("steps", [history, history.seq], () => presentSteps(history));
  const done = steps.filter((change) => change.phase === "Succeeded").length;
  const creator = particulars.data?.creator;
  return h(
    "header.run-head",
    h(
      "div",
      h(
        "h1",
        h("a", { href: address(["workflows"], { namespace: run.namespace }) }, run.namespace),
        h("span.quiet", "/"),
        h("span", run.name),
        badge(standing(run)),
        h("span", tags(run)),
      ),
      h(
        ".about",
        h("span", "Created ", when(run.created_at), creator && ` by ${creator}`),
        run.started_at &&
          h("span", `${run.finished_at ? "Took" : "Running for"} ${lasted(run.started_at, run.finished_at)}`),
        steps.length > 0 && h("span", `${count(done)} of ${count(steps.length)} steps succeeded`),
        run.template && h("span", `Template ${run.template}`),
      ),
    ),
    actionButtons(
      run,
      steps.some((change) => change.prompting),
    ),
  );
}

function presentSteps(history) {
  const lives = [...history.lives.values()].map((each) => each.at(-1));
  return lives
    .filter(({ plan, superseded }) => superseded === Infinity && WORK.includes(plan.type))
    .map(({ plan, changes }) => {
      const { phase } = changes.at(-1);
      return { phase, prompting: plan.type === "Suspend" && phase === "Running" };
    });
}
