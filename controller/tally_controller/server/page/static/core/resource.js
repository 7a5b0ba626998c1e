// What a view reads from the server. It asks on every frame, and a request goes out when one is due.

import { held, redraw } from "./frame.js";
import { get } from "./http.js";

const AFTER_FAILURE = 3000;
/** A slow answer is asked for less often, so that an open page takes a bounded share of the server. */
const REST_PER_WAIT = 4;

class Resource {
  data = undefined;
  error = null;
  /** Whether `data` answers an earlier question than the one now asked. */
  stale = false;
  #signal;
  #busy = false;
  #last = { at: 0, rest: 0 };

  constructor(signal) {
    this.#signal = signal;
  }

  want(load, { question, version, every = Infinity }) {
    const last = this.#last;
    const waited = performance.now() - last.at;
    const outdated = version !== last.version || waited >= every || this.error?.passing;
    this.stale = question !== last.question;
    if (!this.#busy && (!last.at || this.stale || (outdated && waited >= last.rest))) {
      this.#fetch(load, question, version);
    }
    return this;
  }

  async #fetch(load, question, version) {
    const began = performance.now();
    this.#busy = true;
    try {
      this.data = await load(this.#signal, this.stale ? undefined : this.data);
      this.error = null;
    } catch (error) {
      if (this.stale || !error.passing) this.data = undefined;
      this.error = error;
    }
    const at = performance.now();
    this.#last = {
      question,
      version,
      at,
      rest: this.error?.passing ? AFTER_FAILURE : (at - began) * REST_PER_WAIT,
    };
    this.#busy = false;
    redraw();
  }
}

/**
 * Calls `load(signal, previous)` at once when `question` changes, and at leisure when `version` does or
 * `every` milliseconds have passed. The slot keeps its old data meanwhile.
 */
export const follow = (slot, load, when = {}) =>
  held(slot, (signal) => new Resource(signal)).want(load, when);

export function ask(url, { slot = url, ...when } = {}) {
  return follow(slot, (signal) => get(url, signal), { question: url, ...when });
}
