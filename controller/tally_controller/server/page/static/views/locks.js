// Who holds and who awaits each lock, and which runs wait to be admitted: now, or at a past moment.

import { h } from "../core/dom.js";
import { count, lasted } from "../core/format.js";
import { ours } from "../core/http.js";
import { ask } from "../core/resource.js";
import { amend, amended, query } from "../core/router.js";
import { runAddress } from "../parts/links.js";
import { badge } from "../parts/phase.js";
import { namespaceField } from "../parts/shell.js";
import { empty, loaded } from "../parts/states.js";
import { table } from "../parts/tables.js";

const KINDS = {
  Mutex: "mutex",
  DatabaseMutex: "mutex",
  ConfigMap: "semaphore",
  Database: "semaphore",
  Admission: "queue",
};

export function locksView() {
  const { namespace, at, limit } = query();
  const locks = ask(ours(["locks"], { namespace, at, limit }), {
    slot: "locks",
    every: at ? Infinity : 2000,
  });
  const local = at && new Date(new Date(at) - new Date(at).getTimezoneOffset() * 60e3).toJSON()?.slice(0, 19);
  const onchange = ({ target }) => amend({ at: new Date(target.value).toJSON() });
  return [
    h(
      ".heading",
      h("h1", "Locks and queues"),
      namespaceField(namespace),
      h(
        "label.tick.quiet.end",
        "As of",
        h("input.long", { type: "datetime-local", step: 1, value: local ?? "", onchange }),
      ),
      at && h("a.button", { href: amended({ at: null }) }, "Now"),
    ),
    h(
      ".scroll.locks",
      loaded(locks, ({ items }) =>
        items.length
          ? items.map((lock) => queue(lock, at))
          : empty(
              at ? "No lock was held or awaited then" : "No lock is held or awaited",
              "Mutexes, semaphores and the queue for admission show here while they are in use.",
            ),
      ),
    ),
  ];
}

function queue({ lock, namespace, kind, name, size, held, waiting, claims }, at) {
  const columns = [
    ["Run", (claim) => claimLink(claim, namespace), "title"],
    ["Step", (claim) => claim.display_name ?? h("span.quiet", "the whole run"), "short"],
    [
      "State",
      (claim) =>
        claim.state === "held"
          ? badge("Running", "Holds it")
          : badge("Pending", `Waits, place ${count(claim.place)}`),
    ],
    ["For", (claim) => lasted(claim.acquired_at ?? claim.requested_at, at), "number"],
    ["Priority", (claim) => claim.priority, "number quiet"],
  ];
  const hidden = held + waiting - claims.length;
  return h(
    "section",
    { key: lock },
    h(
      "header",
      h("h2", name || kind),
      h("span.tag", `${KINDS[kind] ?? kind} in ${namespace}`),
      h(
        "span.quiet.end",
        `${count(held)}${size == null ? "" : ` of ${count(size)}`} held, ${count(waiting)} waiting`,
      ),
    ),
    claims.length > 0 && table(columns, claims),
    hidden > 0 &&
      h(
        "p.pages.quiet",
        `and ${count(hidden)} more`,
        !query().limit && h("a", { href: amended({ limit: 1000 }) }, "Show more"),
      ),
  );
}

function claimLink({ namespace, workflow_name: name, workflow_uid: uid, node_id: node }, home) {
  return h(
    "a",
    { href: runAddress({ namespace, name, uid }, { node }), "data-row": true },
    namespace === home ? name : `${namespace}/${name}`,
  );
}
