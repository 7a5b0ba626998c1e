// One run. Its parts share a `context`: the run, the event shown, and the scene as of that event.

import { h } from "../core/dom.js";
import { memo } from "../core/frame.js";
import { ours } from "../core/http.js";
import { ask } from "../core/resource.js";
import { amended, query } from "../core/router.js";
import { empty, loaded } from "../parts/states.js";
import { actionDialog } from "./actions.js";
import { events } from "./events.js";
import { graph } from "./graph.js";
import { header } from "./header.js";
import { followHistory } from "./history.js";
import { panel } from "./panel.js";
import { placeIn, replay } from "./replay.js";
import { sceneAt } from "./scene.js";
import { timeline } from "./timeline.js";

const withNodes = (draw) => (context) => (context.scene.root ? draw(context) : empty("No node has started"));

const TABS = new Map([
  ["graph", ["Graph", withNodes(graph)]],
  ["timeline", ["Timeline", withNodes(timeline)]],
  ["events", ["Events", events]],
  ["manifest", ["Manifest", manifest]],
]);

export function runView(namespace, name) {
  const { uid, submitted } = query();
  const followed = followHistory(namespace, uid ?? name);
  if (submitted && followed.error?.status === 404) {
    return empty(`${name} has been submitted`, "It shows here as soon as a controller takes it up.");
  }
  return loaded(followed, (history) => {
    const context = contextOf(history);
    const tab = TABS.has(query().view) ? query().view : "graph";
    const link = ([key, [title]], place) =>
      h(
        "a",
        { href: amended({ view: key }), "aria-current": key === tab && "page", "data-key": place + 1 },
        title,
      );
    return [
      header(context),
      h("nav.tabs", { "aria-label": "Views of the run" }, [...TABS].map(link)),
      h(
        ".split",
        h(".stage", h(".tab", { key: tab }, TABS.get(tab)[1](context)), replay(context)),
        panel(context),
      ),
      actionDialog(context),
    ];
  });
}

function contextOf(history) {
  const { run } = history;
  const seq = placeIn(history);
  const replaying = seq < history.seq;
  const scene = memo("scene", [history, history.seq, seq], () => sceneAt(history, seq));
  const route = (part, parameters) => ours(["workflows", run.namespace, run.uid].concat(part), parameters);
  const particulars = ask(route([]), { version: `${run.run} ${run.phase}` });
  return {
    history,
    run,
    seq,
    replaying,
    scene,
    route,
    particulars,
    now: replaying ? scene.time : Date.now(),
  };
}

function manifest({ run, route }) {
  const spec = ask(route("spec"), { version: `${run.run} ${run.started_at}` });
  return h(
    ".scroll",
    { tabindex: 0 },
    loaded(spec, ({ yaml }) => h("pre.manifest", yaml)),
  );
}
