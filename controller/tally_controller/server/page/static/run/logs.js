// A pod's log as it is written. The server falls back to the archived copy.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { held, redraw } from "../core/frame.js";
import { argo, lines } from "../core/http.js";
import { amend, amended, query } from "../core/router.js";
import { reference } from "../parts/links.js";
import { problem } from "../parts/states.js";

const KEPT = 5000;
const LONGEST_LINE = 10_000;
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f]/g;

export function logs(run, node) {
  const { container = "main", grep = "", wide } = query();
  const url = argo(["workflows", run.namespace, reference(run), "log"], {
    podName: node.pod.name,
    "logOptions.container": container,
    "logOptions.follow": "true",
    "logOptions.tailLines": KEPT,
  });
  const log = held(`log ${url} ${node.pod.uid} ${node.pod.start?.at}`, (signal) => new Log(url, signal));
  const shown = grep
    ? log.lines.filter((line) => line.toLowerCase().includes(grep.toLowerCase()))
    : log.lines;
  const onscroll = ({ target }) =>
    (log.pinned = target.scrollHeight - target.scrollTop - target.clientHeight < 8);
  const updated = (element) => log.pinned && (element.scrollTop = element.scrollHeight);
  const silence = log.lines.length
    ? "No line matches."
    : log.open
      ? "Waiting for output…"
      : "Nothing was logged, or the pod is gone and its log was not archived.";
  return [
    h(
      ".log-tools",
      h("input", {
        type: "search",
        placeholder: "Filter lines",
        "aria-label": "Filter lines",
        value: grep,
        oninput: (event) => amend({ grep: event.target.value }),
      }),
      h("input.container", {
        "aria-label": "Container",
        title: "Container",
        value: container,
        onchange: (event) => amend({ container: event.target.value }),
      }),
      !log.open && !node.finished_at && h("button.button", { onclick: () => log.read() }, "Reconnect"),
      h("a.button", { href: amended({ wide: wide ? null : 1 }) }, wide ? "Narrow" : "Widen"),
    ),
    problem(log.error),
    shown.length > 0
      ? h("pre.log", { tabindex: 0, "aria-label": "Log", onscroll, updated }, shown.join("\n"))
      : !log.error && h("p.quiet", silence),
    log.lines.length >= KEPT && h("p.quiet", `These are the last ${count(KEPT)} lines.`),
  ];
}

class Log {
  pinned = true;

  constructor(url, signal) {
    Object.assign(this, { url, signal });
    this.read();
  }

  async read() {
    Object.assign(this, { lines: [], open: true, error: null });
    try {
      for await (const batch of lines(this.url, this.signal)) {
        const texts = batch.map(({ content = "" }) =>
          content.slice(0, LONGEST_LINE).replace(TERMINAL_CODES, ""),
        );
        this.lines = this.lines.concat(texts).slice(-KEPT);
        redraw();
      }
    } catch (error) {
      this.error = error;
    }
    this.open = false;
    redraw();
  }
}
