// Tables, lists of facts, and the cells that recur in them.

import { h } from "../core/dom.js";
import { count, moment, relative } from "../core/format.js";
import { held } from "../core/frame.js";

const LONGEST_TEXT = 2000;

/** Each column is `[heading, cell(row), classes]`. */
export function table(columns, rows, rowProps = () => ({})) {
  const shown = columns.filter(Boolean);
  const cells = (row) => shown.map(([, cell, classes]) => h("td", { class: classes }, [cell(row)]));
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        shown.map(([heading, , classes]) => h("th", { scope: "col", class: classes }, heading)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) => h("tr", rowProps(row), cells(row))),
    ),
  );
}

/** Pairs of a name and what to show. Those with nothing to show are left out. */
export function facts(pairs) {
  const shown = pairs.filter(([, value]) => value || value === 0);
  return (
    shown.length > 0 &&
    h(
      "dl.facts",
      shown.map(([name, value]) => [h("dt", name), h("dd", [value])]),
    )
  );
}

/** Users' names and values. */
export function values(slot, mapping) {
  return facts(Object.entries(mapping ?? {}).map(([name, text]) => [name, value(`${slot} ${name}`, text)]));
}

export function value(slot, text) {
  if (text === "") return h("span.quiet", "empty");
  if (text.length <= LONGEST_TEXT) return h("code.value", text);
  const view = held(`value ${slot}`, () => ({ whole: false }));
  const showAll = h(
    "button.link",
    { onclick: () => (view.whole = true) },
    `Show all ${count(text.length)} characters`,
  );
  return [h("code.value", view.whole ? text : `${text.slice(0, LONGEST_TEXT)}…`), !view.whole && showAll];
}

export const when = (time) => time && h("time", { datetime: time, title: moment(time) }, relative(time));

export const section = (heading, body, ...tools) =>
  body && h("section", { key: heading }, h("header", h("h3", heading), tools), body);
