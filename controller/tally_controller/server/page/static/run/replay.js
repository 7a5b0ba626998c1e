// The slider. Its place is the `seq` of the address; with none, the page follows the run.

import { h } from "../core/dom.js";
import { clock, count } from "../core/format.js";
import { held, memo } from "../core/frame.js";
import { ask } from "../core/resource.js";
import { amend, query } from "../core/router.js";
import { iconButton } from "../parts/icons.js";

const FRAME = 100;
const MOST_FRAMES = 150;
const MARKS = 200;

export function placeIn(history) {
  const seq = Math.floor(Number(query().seq));
  return seq >= 1 && seq < history.seq ? seq : history.seq;
}

export function replay({ history, run, seq, route, replaying }) {
  const last = history.seq;
  const seek = (to) => amend({ seq: to < history.seq ? Math.max(1, to) : null });
  const player = held("player", (signal) => new Player(history, seek, signal));
  const step = (by) => () => player.stopAt(placeIn(history) + by);
  const marks = memo(
    "marks",
    [last],
    () => new Set(history.failures.map((at) => Math.round((MARKS * (at - 1)) / (last - 1)))),
  );
  const event = ask(route("events", { after: seq - 1, limit: 1 }), { slot: "caption" }).data?.items[0];
  return h(
    ".replay",
    { class: replaying && "replaying" },
    iconButton(player.playing ? "pause" : "play", player.playing ? "Pause" : "Replay", {
      onclick: () => player.toggle(),
      "data-key": "p",
    }),
    iconButton("back", "Previous event", { onclick: step(-1), disabled: seq === 1, "data-key": "[" }),
    iconButton("forward", "Next event", { onclick: step(1), disabled: !replaying, "data-key": "]" }),
    h(
      ".slider",
      [...marks].map((place) => h("span.failure", { vars: { from: place / MARKS } })),
      h("input", {
        type: "range",
        min: 1,
        max: last,
        value: seq,
        "aria-label": "Event",
        oninput: (input) => player.stopAt(input.target.valueAsNumber),
      }),
    ),
    h("span.place", `${count(seq)} of ${count(last)}`),
    h(
      "button.button",
      { onclick: step(Infinity), disabled: !replaying, "data-key": "l" },
      run.finished_at ? "End" : "Live",
    ),
    h(
      "p.caption",
      event && [
        h("time", clock(event.at, { precise: true })),
        h("code", event.type),
        event.node_name && h("strong", event.node_name),
        event.text,
      ],
    ),
  );
}

class Player {
  #timer = null;

  constructor(history, seek, signal) {
    Object.assign(this, { history, seek });
    signal.addEventListener("abort", () => this.#pause());
  }

  get playing() {
    return this.#timer != null;
  }

  toggle() {
    if (this.playing) return this.#pause();
    const { history } = this;
    if (placeIn(history) === history.seq) this.seek(1);
    this.#timer = setInterval(() => {
      const next = placeIn(history) + Math.ceil(history.seq / MOST_FRAMES);
      if (next >= history.seq) this.#pause();
      this.seek(next);
    }, FRAME);
  }

  stopAt(seq) {
    this.#pause();
    this.seek(seq);
  }

  #pause() {
    clearInterval(this.#timer);
    this.#timer = null;
  }
}
