// The chain of causes, down to the deciding fact.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { held } from "../core/frame.js";
import { ask } from "../core/resource.js";
import { amended } from "../core/router.js";
import { runAddress } from "../parts/links.js";
import { loaded } from "../parts/states.js";

/** The server replays the log for each answer. Beyond so many events, it is asked only on request. */
const CHEAP = 20_000;

export function why({ run, seq, route, replaying }, node) {
  const view = held(`asked why ${node}`, () => ({ asked: false }));
  if (seq > CHEAP && !view.asked) {
    return h(
      "p",
      h("button.button", { onclick: () => (view.asked = true) }, `Explain from ${count(seq)} events`),
    );
  }
  const url = route("why", { node, seq: replaying && seq });
  const answer = ask(url, {
    slot: `why ${node}`,
    version: seq,
    every: run.finished_at || replaying ? Infinity : 5000,
  });
  return loaded(answer, ({ cause, workflows }) => h("ul.why", branch(cause, workflows, node)));
}

/** `elsewhere` is the other run that this cause is about, once a wait for a lock has led into one. */
function branch({ text, because = [], advice, node, workflow }, workflows, selected, elsewhere) {
  if (workflows[workflow]) elsewhere = { ...workflows[workflow], uid: workflow };
  const href = elsewhere ? runAddress(elsewhere, { node }) : node && node !== selected && amended({ node });
  return h(
    "li",
    { class: because.length === 0 && "deciding" },
    href ? h("a", { href }, text) : h("span", text),
    because.length > 0 &&
      h(
        "ul",
        because.map((each) => branch(each, workflows, selected, elsewhere)),
      ),
    advice &&
      h(
        "p.advice",
        advice.split("`").map((part, place) => (place % 2 ? h("code", part) : part)),
      ),
  );
}
