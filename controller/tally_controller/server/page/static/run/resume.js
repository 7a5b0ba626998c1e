// Ends one suspend step, with the outputs that it asks for, or lifts a suspension of the whole run.

import { h } from "../core/dom.js";
import { ask } from "../core/resource.js";
import { amend, query } from "../core/router.js";
import { changed, dialog, field, parameterField } from "../parts/dialog.js";
import { loaded } from "../parts/states.js";

export function resumeDialog({ run, route }, perform) {
  const title = `Resume ${run.name}`;
  const prompts = ask(route("prompts", { node: query().node }), { slot: "prompts" });
  const waiting = prompts.data?.items ?? [];
  const step = waiting.find(({ id }) => id === query().node) ?? waiting[0];
  if (!step) {
    const ready = Boolean(prompts.data) && run.suspended;
    const text = run.suspended ? "Its steps may start again." : "Nothing in it is suspended.";
    return dialog(
      { title, verb: "Resume", ready, act: () => perform("resume") },
      loaded(prompts, () => h("p", text)),
    );
  }
  const act = (form) =>
    perform("set", {
      nodeFieldSelector: `id=${step.id}`,
      phase: "Succeeded",
      outputParameters: JSON.stringify(Object.fromEntries(changed(form, step.outputs))),
    });
  const option = ({ id, name }) => h("option", { key: id, value: id }, name);
  return dialog(
    { title, verb: "Resume", act },
    waiting.length > 1
      ? field(
          "Step",
          h(
            "select",
            { value: step.id, onchange: (event) => amend({ node: event.target.value }) },
            waiting.map(option),
          ),
        )
      : h("p", "The step ", h("strong", step.name), " ends as Succeeded."),
    h(".fields", { key: step.id }, step.outputs.map(parameterField)),
    run.suspended && h("p.quiet", "The run as a whole is suspended too. Resume again to lift that."),
  );
}
