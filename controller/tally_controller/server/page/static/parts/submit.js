// Starts a run from a template or a CronWorkflow.

import { h } from "../core/dom.js";
import { argo, send } from "../core/http.js";
import { go, query } from "../core/router.js";
import { changedParameters, dialog, field, parameterField } from "./dialog.js";
import { runAddress } from "./links.js";

export function submitDialog(kind, { name, namespace }, spec) {
  const declared = (spec.arguments?.parameters ?? []).map((each) => ({
    ...each,
    value: each.value ?? each.default ?? (each.valueFrom ? "" : null),
  }));
  const entrypoints = (spec.templates ?? []).map((each) => each.name);
  const act = async (form) => {
    const entrypoint = form.get("entrypoint");
    const { metadata } = await send(
      "POST",
      argo(["workflows", namespace ?? form.get("namespace"), "submit"]),
      {
        resourceKind: kind,
        resourceName: name,
        submitOptions: {
          entryPoint: entrypoint && entrypoint !== spec.entrypoint ? entrypoint : "",
          parameters: changedParameters(form, declared),
          labels: form.get("labels"),
        },
      },
    );
    go(runAddress(metadata, { submitted: 1 }));
  };
  return dialog(
    { title: `Submit ${name}`, verb: "Submit", act },
    !namespace &&
      field("Namespace", h("input", { name: "namespace", required: true, value: query().namespace ?? "" })),
    declared.map(parameterField),
    entrypoints.length > 1 &&
      field(
        "Entrypoint",
        h(
          "select",
          { name: "entrypoint" },
          entrypoints.map((each) => h("option", { selected: each === spec.entrypoint }, each)),
        ),
      ),
    field("Labels", h("input", { name: "labels", placeholder: "team=data,ticket=1234" })),
  );
}
