// What can be done to a run. Each opens a dialog that says what will happen.

import { h } from "../core/dom.js";
import { argo, send } from "../core/http.js";
import { address, amend, amended, query } from "../core/router.js";
import { dialog } from "../parts/dialog.js";
import { reference } from "../parts/links.js";
import { isUnsuccessful } from "../parts/phase.js";
import { resubmitDialog, retryDialog } from "./rerun.js";
import { resumeDialog } from "./resume.js";

const CONFIRMATIONS = new Map([
  ["suspend", ["Suspend", "No new step starts until it is resumed. The running ones go on."]],
  ["stop", ["Stop", "Running steps are stopped and the run fails. Exit handlers still run."]],
  ["terminate", ["Terminate", "Running steps are stopped and the run fails. No exit handler runs."]],
]);
const DIALOGS = new Map([
  ["retry", retryDialog],
  ["resubmit", resubmitDialog],
  ["resume", resumeDialog],
]);

export function actionButtons(run, prompting) {
  const steerable = !run.finished_at && !run.gone;
  const button = (title, primary) =>
    h(
      "a.button",
      { key: title, href: amended({ do: title.toLowerCase() }), class: primary && "primary" },
      title,
    );
  return h(
    ".actions",
    h("a.button", { href: address(["diff"], { a: `${run.namespace}/${reference(run)}` }) }, "Compare"),
    steerable && [
      !run.suspended && button("Suspend"),
      !run.shutdown && button("Stop"),
      run.shutdown !== "Terminate" && button("Terminate"),
      (run.suspended || prompting) && button("Resume", true),
    ],
    run.finished_at && [button("Resubmit"), !run.imported && button("Retry", isUnsuccessful(run.phase))],
  );
}

export function actionDialog(context) {
  const { run } = context;
  const wanted = query().do;
  // A deleted run's name may be another's by now, so it is reached by its UID alone.
  const target = run.gone ? ["archived-workflows", run.uid] : ["workflows", run.namespace, run.name];
  const perform = async (verb, body) => {
    const answer = await send("PUT", argo([...target, verb]), { namespace: run.namespace, ...body });
    amend({ seq: null });
    return answer;
  };
  if (DIALOGS.has(wanted)) return DIALOGS.get(wanted)(context, perform);
  if (!CONFIRMATIONS.has(wanted)) return null;
  const [verb, consequence] = CONFIRMATIONS.get(wanted);
  return dialog(
    { title: `${verb} ${run.name}`, verb, danger: wanted !== "suspend", act: () => perform(wanted) },
    h("p", consequence),
  );
}
