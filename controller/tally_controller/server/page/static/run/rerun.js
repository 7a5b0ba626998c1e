// Retry, which shows first what would run again, and resubmit.

import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { held } from "../core/frame.js";
import { ask } from "../core/resource.js";
import { go, query } from "../core/router.js";
import { changedParameters, dialog, field, parameterField, tick } from "../parts/dialog.js";
import { runAddress } from "../parts/links.js";
import { isUnsuccessful, mark } from "../parts/phase.js";
import { loading, problem } from "../parts/states.js";
import { windowed } from "../parts/window.js";

export function retryDialog({ run, route, particulars }, perform) {
  const choice = held("retry", () => ({ selector: query().from ? `id=${query().from}` : "" }));
  const { selector } = choice;
  const restartSuccessful = selector !== "";
  const preview = ask(route("retry-preview", { selector, restartSuccessful }), {
    slot: "preview",
    version: run.seq,
  });
  const declared = parametersOf(particulars);
  const act = (form) =>
    perform("retry", {
      nodeFieldSelector: selector,
      restartSuccessful,
      parameters: changedParameters(form, declared),
    });
  const step = ({ id, name, phase }) => h(".node-row", { key: id }, mark(phase), h("span.name", name));
  const steps = ({ items }) => [
    h(
      "p",
      `${counted(items.length, "step")} will run again, and then whatever has not run yet. The others keep their results.`,
    ),
    items.length > 0 && h(".preview", windowed("preview", items, 24, step)),
  ];
  return dialog(
    { title: `Retry ${run.name}`, verb: "Retry", act, ready: preview.data && !preview.stale },
    preview.data ? steps(preview.data) : (problem(preview.error) ?? loading()),
    field(
      "Also run again",
      h("input", {
        placeholder: "displayName=build",
        value: selector,
        onchange: (event) => (choice.selector = event.target.value.trim()),
      }),
      "A node field selector. Steps that match run again even if they succeeded.",
    ),
    parameterFields(declared),
  );
}

export function resubmitDialog({ run, particulars }, perform) {
  const declared = parametersOf(particulars);
  const act = async (form) => {
    const { metadata } = await perform("resubmit", {
      memoized: form.has("memoized"),
      parameters: changedParameters(form, declared),
    });
    go(runAddress(metadata, { submitted: 1 }));
  };
  return dialog(
    { title: `Resubmit ${run.name}`, verb: "Resubmit", act },
    h("p", "A new run starts from the same spec."),
    isUnsuccessful(run.phase) && tick("Skip the steps that succeeded", { name: "memoized" }),
    parameterFields(declared),
  );
}

const parametersOf = ({ data }) =>
  Object.entries(data?.parameters ?? {}).map(([name, value]) => ({ name, value }));

const parameterFields = (declared) =>
  declared.length > 0 && [h("h3", "Parameters"), declared.map(parameterField)];
