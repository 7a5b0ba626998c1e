// What differed between two runs.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { ours } from "../core/http.js";
import { ask } from "../core/resource.js";
import { amend, amended, query } from "../core/router.js";
import { runLink } from "../parts/links.js";
import { mark, standing } from "../parts/phase.js";
import { empty, loaded } from "../parts/states.js";
import { table } from "../parts/tables.js";

const MOST_IN_A_SECTION = 50;

export function diffView() {
  const { a = "", b = "", namespace: scope = "default" } = query();
  const side = (key, label, value) =>
    h("input.long", {
      placeholder: "namespace/name",
      "aria-label": label,
      value,
      onchange: (event) => amend({ [key]: event.target.value.trim() }),
    });
  const [name, namespace = scope] = a.split("/").reverse();
  return [
    h(
      ".heading",
      h("h1", "Compare"),
      side("a", "First run", a),
      h("span.quiet", "with"),
      side("b", "Second run", b),
      a && b && h("a.button", { href: amended({ a: b, b: a }) }, "Swap"),
    ),
    h(
      ".scroll.diff",
      a && b
        ? loaded(ask(ours(["workflows", namespace, name, "diff"], { with: b })), sections)
        : empty("Name two runs", "Or tick two in the ", h("a", { href: "/workflows" }, "list of runs"), "."),
    ),
  ];
}

function sections({ a, b, items }) {
  if (items.length === 0)
    return empty("No difference", "They differ in nothing but small changes of duration.");
  const heading = (run) => [mark(standing(run)), " ", runLink(run)];
  return [...Map.groupBy(items, (each) => each.section)].map(([section, rows]) => {
    const shown = query().all === section ? rows : rows.slice(0, MOST_IN_A_SECTION);
    const whole = section === "outcomes" || section === "durations";
    const columns = [
      [h("h2", section[0].toUpperCase() + section.slice(1)), (row) => row.subject],
      [heading(a), (row) => marked(row.a, whole ? "" : row.b), "a"],
      [heading(b), (row) => marked(row.b, whole ? "" : row.a), "b"],
    ];
    return h(
      "section",
      { class: whole && "plain" },
      table(columns, shown),
      shown.length < rows.length &&
        h("nav.pages", h("a.button", { href: amended({ all: section }) }, `Show all ${count(rows.length)}`)),
    );
  });
}

/** Marks the words between what the two values begin and end with alike. */
function marked(text, other) {
  if (text == null) return h("span.quiet", "none");
  const [words, others] = [text, other ?? ""].map((each) => each.split(/([\s/:=,]+)/));
  const most = Math.min(words.length, others.length);
  let [lead, tail] = [0, 0];
  while (lead < most && words[lead] === others[lead]) lead++;
  while (lead + tail < most && words.at(-1 - tail) === others.at(-1 - tail)) tail++;
  const part = (from, to) => words.slice(from, to).join("");
  return h(
    "code.value",
    part(0, lead),
    h("mark", part(lead, words.length - tail)),
    part(words.length - tail),
  );
}
