// CronWorkflows, and for one of them what came of each tick.

import { h } from "../core/dom.js";
import { count, moment } from "../core/format.js";
import { argo, ours, send } from "../core/http.js";
import { ask } from "../core/resource.js";
import { address, amended, query } from "../core/router.js";
import { dialog } from "../parts/dialog.js";
import { runAddress, runLink } from "../parts/links.js";
import { badge } from "../parts/phase.js";
import { namespaceField } from "../parts/shell.js";
import { empty, loaded, problem } from "../parts/states.js";
import { submitDialog } from "../parts/submit.js";
import { table, when } from "../parts/tables.js";

const PAGE = 100;
const LOOKS = {
  Active: "Succeeded",
  Suspended: "Suspended",
  Stopped: "Omitted",
  Invalid: "Error",
  ran: "Pending",
  queued: "Pending",
  starting: "Pending",
  skipped: "Skipped",
  missed: "Error",
  failed: "Error",
};

const stateOf = (cron) => badge(LOOKS[cron.state], cron.state);
const scheduleOf = (cron) => [
  h("code", cron.schedules?.join("; ")),
  cron.timezone && h("span.tag", cron.timezone),
];
const lookOf = (tick) => tick.phase ?? LOOKS[tick.outcome];

export function cronView() {
  const { namespace } = query();
  const columns = [
    [
      "Name",
      (cron) => h("a", { href: address(["cron", cron.namespace, cron.name]), "data-row": true }, cron.name),
      "title",
    ],
    ["State", stateOf],
    !namespace && ["Namespace", (cron) => cron.namespace, "quiet"],
    ["Schedule", scheduleOf, "short"],
    ["Last run", (cron) => when(cron.last_run), "quiet"],
    ["Next run", (cron) => when(cron.next_run)],
    ["Active", (cron) => count(cron.active), "number"],
    ["Succeeded", (cron) => count(cron.succeeded), "number"],
    ["Failed", (cron) => count(cron.failed), "number"],
    ["Problem", (cron) => h("span.bad", { title: cron.problem }, cron.problem), "rest"],
  ];
  return [
    h(".heading", h("h1", "Cron"), namespaceField(namespace)),
    h(
      ".scroll",
      loaded(ask(ours(["cron"], { namespace }), { slot: "crons", every: 5000 }), ({ items }) =>
        items.length
          ? table(columns, items)
          : empty(
              "No CronWorkflows here",
              "Choose a namespace, or add one with ",
              h("code", "kubectl apply"),
              ".",
            ),
      ),
    ),
  ];
}

export function ticksView(namespace, name) {
  const { limit = PAGE, do: action } = query();
  const crons = ask(ours(["cron"], { namespace }), { every: 5000, version: action });
  const cron = crons.data?.items.find((each) => each.name === name);
  const ticks = ask(ours(["cron", namespace, name, "ticks"], { limit }), { slot: "ticks", every: 3000 });
  const toggle = cron?.state === "Suspended" ? "Resume" : "Suspend";
  return [
    h(
      ".heading",
      h(
        "h1",
        h("a.quiet", { href: address(["cron"], { namespace }) }, namespace),
        h("span.quiet", " / "),
        name,
      ),
      cron && stateOf(cron),
      cron &&
        h(
          ".actions.end",
          h("a.button", { href: amended({ do: toggle.toLowerCase() }) }, toggle),
          h("a.button.primary", { href: amended({ do: "submit" }) }, "Run now"),
        ),
    ),
    h(
      ".summary",
      cron && [
        h("span", scheduleOf(cron)),
        cron.next_run && h("span", "Next run ", when(cron.next_run)),
        cron.problem && h("span.bad", cron.problem),
      ],
      crons.data && !cron && "There is no such CronWorkflow now.",
    ),
    h(
      ".scroll",
      loaded(ticks, ({ items }) =>
        items.length ? history(namespace, items, limit) : empty("No tick is on record"),
      ),
    ),
    action === "submit" && runNow(namespace, name),
    (action === "suspend" || action === "resume") && switchDialog(namespace, name, action),
  ];
}

function history(namespace, ticks, limit) {
  const runOf = (tick) =>
    tick.workflow_name && { namespace, name: tick.workflow_name, uid: tick.workflow_uid };
  const word = (tick) => tick.phase ?? tick.outcome[0].toUpperCase() + tick.outcome.slice(1);
  const block = (tick) =>
    h("a", {
      href: runOf(tick) && runAddress(runOf(tick)),
      tabindex: -1,
      "data-phase": lookOf(tick),
      title: `${moment(tick.scheduled_at)}: ${word(tick)}`,
    });
  const columns = [
    ["Scheduled", (tick) => h("time", moment(tick.scheduled_at))],
    ["Outcome", (tick) => badge(lookOf(tick), word(tick))],
    ["Run", (tick) => runOf(tick) && runLink(runOf(tick), { "data-row": true }), "title"],
    ["Source", (tick) => [tick.source, tick.actor && h("span.tag", tick.actor)], "quiet"],
    ["Reason", (tick) => tick.reason, "prose quiet"],
  ];
  return [
    h(".ticks", { "aria-hidden": true }, ticks.slice(0, PAGE).reverse().map(block)),
    table(columns, ticks, (tick) => ({ key: tick.scheduled_at })),
    ticks.length >= limit &&
      limit < 1000 &&
      h("nav.pages", h("a.button", { href: amended({ limit: 1000 }) }, "Show more")),
  ];
}

function runNow(namespace, name) {
  const { data, error } = ask(argo(["cron-workflows", namespace, name]));
  return data ? submitDialog("CronWorkflow", data.metadata, data.spec.workflowSpec ?? {}) : problem(error);
}

function switchDialog(namespace, name, action) {
  const [verb, consequence] =
    action === "suspend"
      ? ["Suspend", "Its ticks are skipped until it is resumed. Running workflows go on."]
      : ["Resume", "Its next tick runs."];
  const act = () => send("PUT", argo(["cron-workflows", namespace, name, action]));
  return dialog({ title: `${verb} ${name}`, verb, act }, h("p", consequence));
}
