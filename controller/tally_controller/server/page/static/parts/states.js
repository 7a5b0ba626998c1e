// Loading, failed and empty.

import { h } from "../core/dom.js";

const HEADINGS = { 400: "That cannot be used", 403: "You may not see this", 404: "Not found" };

export function empty(heading, ...advice) {
  return h(".state", h("strong", heading), advice.length > 0 && h("p", advice));
}

export const loading = () => h(".state.loading", { role: "status" }, "Loading…");

export const problem = (error) => error && h("p.problem", { role: "alert" }, error.message);

/** Draws a resource's data. If the server stops answering, the last data stays, under a warning. */
export function loaded({ data, error }, draw) {
  if (data !== undefined) {
    return [error && h("p.outage", { role: "status" }, `Not up to date. ${error.message}`), draw(data)];
  }
  if (!error) return loading();
  return h(
    ".state.failed",
    { role: "alert" },
    h("strong", HEADINGS[error.status] ?? "This could not be loaded"),
    h("p", error.message),
    error.passing && h("p", "Trying again every few seconds."),
  );
}
