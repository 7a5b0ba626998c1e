// Every change of every node of one run, kept in the browser so that the slider needs no request.

import { get, ours } from "../core/http.js";
import { follow } from "../core/resource.js";
import { isUnsuccessful } from "../parts/phase.js";

class History {
  run = null;
  /** The last event taken in. */
  seq = 0;
  /** By id, in order of first appearance. A retry ends a node's life, and may begin another under its id. */
  lives = new Map();
  /** The events at which a pod failed. */
  failures = [];

  absorb({ workflow, seq, nodes, changes }) {
    const starting = new Map(nodes.map((plan) => [plan.seq, plan]));
    for (const change of changes) {
      if (!this.lives.has(change.id)) this.lives.set(change.id, []);
      const lives = this.lives.get(change.id);
      if (starting.has(change.seq))
        lives.push({ plan: starting.get(change.seq), changes: [], superseded: Infinity });
      this.#note(lives.at(-1), change);
    }
    Object.assign(this, { run: workflow, seq });
  }

  #note(life, change) {
    if (change.superseded) {
      life.superseded = Math.min(life.superseded, change.seq);
      return;
    }
    const newlyFailed = isUnsuccessful(change.phase) && life.changes.at(-1)?.phase !== change.phase;
    if (newlyFailed && life.plan.type === "Pod") this.failures.push(change.seq);
    life.changes.push({ ...change, at: Date.parse(change.at) });
  }
}

/** `name` may be a UID. Once a run has been found we stay with it, even if another takes its name. */
export function followHistory(namespace, name) {
  const load = async (signal, history = new History()) => {
    do {
      const route = ["workflows", namespace, history.run?.uid ?? name, "timeline"];
      history.absorb(await get(ours(route, { after: history.seq }), signal));
    } while (history.seq < history.run.seq);
    return history;
  };
  return follow(`history ${namespace} ${name}`, load, { every: 500 });
}
