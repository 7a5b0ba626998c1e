// The log itself, a page at a time.

import { h } from "../core/dom.js";
import { clock, moment } from "../core/format.js";
import { ask } from "../core/resource.js";
import { amended, query } from "../core/router.js";
import { empty, loaded } from "../parts/states.js";
import { table } from "../parts/tables.js";

const PAGE = 200;
const MACHINES = ["controller", "kubernetes"];

export function events({ run, seq, route, replaying }) {
  const { after, of: node } = query();
  const page = ask(route("events", { after, node, limit: PAGE }), { slot: "events", version: run.seq });
  const jump = (to, props) =>
    h("a", { href: amended({ seq: to }), title: "Show the run as of this event", ...props }, to);
  const columns = [
    ["Event", (event) => jump(event.seq, { "data-row": true }), "number"],
    ["Cause", (event) => event.cause && jump(event.cause), "number quiet"],
    ["Time", (event) => h("time", { title: moment(event.at) }, clock(event.at, { precise: true })), "quiet"],
    ["Type", (event) => h("code", event.type)],
    [
      "Node",
      (event) => event.node_id && h("a", { href: amended({ node: event.node_id }) }, event.node_name),
      "short",
    ],
    [
      "What happened",
      (event) => [event.text, !MACHINES.includes(event.actor) && h("span.tag", event.actor)],
      "prose",
    ],
  ];
  const rowProps = (event) => ({
    key: event.seq,
    class: replaying && (event.seq === seq ? "chosen" : event.seq > seq && "later"),
  });
  return h(
    ".scroll",
    node &&
      h(
        "p.notice",
        "The events of one node. ",
        h("a", { href: amended({ of: null, after: null }) }, "Show all"),
      ),
    loaded(page, ({ items, next }) => [
      items.length ? table(columns, items, rowProps) : empty("No events here"),
      h(
        "nav.pages",
        after && h("a.button", { href: amended({ after: null }) }, "First"),
        next && h("a.button", { href: amended({ after: next }) }, "Later"),
        next && !node && h("a.button", { href: amended({ after: run.seq - PAGE }) }, "Last"),
      ),
    ]),
  );
}
