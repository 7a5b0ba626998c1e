// The list of runs, newest first.

import { h } from "../core/dom.js";
import { count, lasted } from "../core/format.js";
import { held, memo } from "../core/frame.js";
import { ours } from "../core/http.js";
import { ask } from "../core/resource.js";
import { address, amend, amended, query } from "../core/router.js";
import { reference, runLink } from "../parts/links.js";
import { badge, isActive, isUnsuccessful, mark, meter, standing, tags } from "../parts/phase.js";
import { namespaceField } from "../parts/shell.js";
import { empty, loaded } from "../parts/states.js";
import { table, when } from "../parts/tables.js";

const PHASES = {
  All: "",
  Running: "Running",
  Pending: "Pending",
  Failed: "Failed,Error",
  Succeeded: "Succeeded",
};
const AGES = {
  "Any time": "",
  "Last hour": "1",
  "Last day": "24",
  "Last week": "168",
  "Last 30 days": "720",
};

export function runsView(namespace = query().namespace) {
  const { name = "", labels = "", phase = "", hours = "", after } = query();
  const since = memo("since", [hours], () => hours > 0 && new Date(Date.now() - hours * 3600e3).toJSON());
  const page = ask(ours(["workflows"], { namespace, name, labels, phase, since, after }), {
    slot: "runs",
    every: 1500,
  });
  const picked = held("picked runs", () => new Set());
  const filter = (key) => (event) => amend({ [key]: event.target.value, after: null });
  const [a, b] = picked;
  const choice = ([title, value]) =>
    h(
      "a",
      { href: amended({ phase: value, after: null }), "aria-current": value === phase },
      value && h("span", { "aria-hidden": true }, mark(title)),
      title,
    );
  return [
    h(
      ".heading",
      h("h1", "Runs"),
      namespaceField(namespace),
      h("input", {
        type: "search",
        placeholder: "Name",
        "aria-label": "Name",
        value: name,
        oninput: filter("name"),
        "data-key": "/",
      }),
      h("input.long", {
        type: "search",
        placeholder: "Labels, such as team=data",
        "aria-label": "Labels",
        value: labels,
        onchange: filter("labels"),
      }),
      h(
        "select",
        { "aria-label": "Created", value: hours, onchange: filter("hours") },
        Object.entries(AGES).map(([title, value]) => h("option", { value }, title)),
      ),
      h("nav.segments", { "aria-label": "Phase" }, Object.entries(PHASES).map(choice)),
      h(
        ".actions.end",
        picked.size === 2
          ? h("a.button", { href: address(["diff"], { a, b }) }, "Compare the two")
          : picked.size > 0 && h("button.button", { disabled: true }, "Pick two to compare"),
        h("a.button.primary", { href: address(["templates"], { namespace }) }, "Submit"),
      ),
    ),
    h(
      ".scroll",
      { key: after, class: page.stale && "stale" },
      loaded(page, ({ items, next, served }) => [
        !served && h("p.outage", "No controller is running on this database, so nothing here will move."),
        items.length
          ? table(columns(namespace, picked), items, (run) => ({ key: run.uid }))
          : nothing(name || labels || phase || hours, namespace),
        h(
          "nav.pages",
          after && h("a.button", { href: amended({ after: null }) }, "Newest"),
          next && h("a.button", { href: amended({ after: next }) }, "Older"),
        ),
      ]),
    ),
  ];
}

function nothing(filtered, namespace) {
  if (filtered)
    return empty(
      "No run matches",
      h("a", { href: address(["workflows"], { namespace }) }, "Clear the filters"),
    );
  return empty(
    "No runs that you may see",
    "Submit one from a template, or with ",
    h("code", "tally submit FILE"),
    ".",
  );
}

function columns(namespace, picked) {
  const pick = (run) => {
    const id = `${run.namespace}/${reference(run)}`;
    const onchange = () => void (picked.delete(id) || picked.add(id));
    return h("input", {
      type: "checkbox",
      "aria-label": `Compare ${run.name}`,
      checked: picked.has(id),
      onchange,
    });
  };
  return [
    ["", pick],
    ["Name", (run) => [runLink(run, { "data-row": true }), tags(run)], "title"],
    ["Phase", (run) => badge(standing(run))],
    !namespace && ["Namespace", (run) => run.namespace, "quiet"],
    ["Steps", progress],
    ["Created", (run) => when(run.created_at), "quiet"],
    ["Duration", (run) => lasted(run.started_at, run.finished_at), "number"],
    ["Message", (run) => h("span", { title: run.message }, run.last_failure ?? run.message), "rest quiet"],
  ];
}

function progress({ phase, steps_done: done, steps_total: total }) {
  const shares = [
    [isActive(phase) ? "Running" : "Succeeded", done],
    [isUnsuccessful(phase) ? phase : "Unstarted", total - done],
  ];
  return total > 0 && h(".progress", meter(shares), `${count(done)}/${count(total)}`);
}
