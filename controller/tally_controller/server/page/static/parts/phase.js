// A phase always shows as a shape as well as a colour.

import { h } from "../core/dom.js";
import { icon } from "./icons.js";

/** What most needs attention comes first. Suspended and Unstarted are the page's own. */
export const BY_URGENCY = [
  "Error",
  "Failed",
  "Suspended",
  "Running",
  "Pending",
  "Succeeded",
  "Skipped",
  "Omitted",
  "Unstarted",
];

export const isUnsuccessful = (phase) => phase === "Failed" || phase === "Error";
export const isActive = (phase) => phase === "Running" || phase === "Pending" || phase === "Suspended";

export function mark(phase) {
  return h("span.mark", { "data-phase": phase, role: "img", "aria-label": phase, title: phase }, icon(phase));
}

export const badge = (phase, text = phase) => h("span.badge", { "data-phase": phase }, icon(phase), text);

/** `shares` are pairs of a phase and a count. */
export function meter(shares) {
  const parts = shares.filter(([, share]) => share > 0);
  return h(
    "span.meter",
    parts.map(([phase, share]) => h("span", { "data-phase": phase, vars: { share } })),
  );
}

export const standing = (run) => (run.suspended && !run.finished_at ? "Suspended" : run.phase);

/** What its phase does not say about a run. */
export function tags(run) {
  const ending = !run.finished_at && { Stop: "stopping", Terminate: "terminating" }[run.shutdown];
  const words = [
    run.run > 1 && `run ${run.run}`,
    run.queued && "queued",
    run.held && "held",
    ending,
    run.gone,
    run.imported && "imported",
  ];
  return words.filter(Boolean).map((word) => h("span.tag", word));
}
