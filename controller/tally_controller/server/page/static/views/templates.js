// The templates that can be submitted.

import { h } from "../core/dom.js";
import { argo } from "../core/http.js";
import { ask } from "../core/resource.js";
import { address, amend, amended, query } from "../core/router.js";
import { namespaceField } from "../parts/shell.js";
import { empty, loaded } from "../parts/states.js";
import { submitDialog } from "../parts/submit.js";
import { table, when } from "../parts/tables.js";

export function templatesView() {
  const { namespace = "", name = "", template } = query();
  const own = ask(argo(["workflow-templates", namespace]));
  const shared = ask(argo(["cluster-workflow-templates"]));
  const everything = [...(own.data?.items ?? []), ...(shared.data?.items ?? [])];
  const shown = everything.filter(({ metadata }) => metadata.name.includes(name));
  const chosen = query().do === "submit" && everything.find((each) => identity(each) === template);
  // Few may list cluster templates, and the others need not hear of them.
  const failure = shared.error?.status !== 403 && shared.error;
  return [
    h(
      ".heading",
      h("h1", "Templates"),
      namespaceField(namespace),
      h("input", {
        type: "search",
        placeholder: "Name",
        "aria-label": "Name",
        value: name,
        oninput: (event) => amend({ name: event.target.value }),
        "data-key": "/",
      }),
    ),
    h(
      ".scroll",
      failure && h("p.outage", `Cluster templates are missing. ${failure.message}`),
      loaded(own, () =>
        shown.length
          ? table(COLUMNS, shown, (each) => ({ key: identity(each) }))
          : empty(
              "No templates here",
              "Choose a namespace, or add one with ",
              h("code", "kubectl apply"),
              ".",
            ),
      ),
    ),
    chosen &&
      submitDialog(
        chosen.metadata.namespace ? "WorkflowTemplate" : "ClusterWorkflowTemplate",
        chosen.metadata,
        chosen.spec,
      ),
  ];
}

const identity = ({ metadata }) => `${metadata.namespace ?? ""}/${metadata.name}`;

const COLUMNS = [
  ["Name", ({ metadata }) => metadata.name, "title"],
  ["Namespace", ({ metadata }) => metadata.namespace ?? "(cluster)", "quiet"],
  ["Entrypoint", ({ spec }) => spec.entrypoint, "short"],
  [
    "Parameters",
    ({ spec }) => spec.arguments?.parameters?.map((each) => each.name).join(", "),
    "short quiet",
  ],
  [
    "Description",
    ({ metadata }) => metadata.annotations?.["workflows.argoproj.io/description"],
    "rest quiet",
  ],
  ["Created", ({ metadata }) => when(metadata.creationTimestamp), "quiet"],
  [
    "",
    (each) => [
      h(
        "a.button",
        { href: address(["workflows"], { namespace: each.metadata.namespace, name: each.metadata.name }) },
        "Runs",
      ),
      h(
        "a.button",
        {
          href: amended({ do: "submit", template: identity(each) }),
          "aria-label": `Submit ${each.metadata.name}`,
          "data-row": true,
        },
        "Submit",
      ),
    ],
  ],
];
