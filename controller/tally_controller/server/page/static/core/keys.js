// A key presses the control that names it in `data-key`. J and K walk the links marked `data-row`.

export const SHORTCUTS = [
  ["/", "Filter the list"],
  ["j k", "Next and previous row or node"],
  ["1 2 3 4", "Graph, timeline, events, manifest"],
  ["[ ]", "One event back or forward"],
  ["p", "Play or pause the replay"],
  ["l", "Leave the replay"],
  ["+ - 0", "Zoom the graph in, out, or to fit"],
  ["Esc", "Close the dialog or the node"],
  ["t", "Light or dark"],
  ["?", "This list"],
];

const TYPING = "input:not([type=range], [type=checkbox]), textarea, select";

export function onKey(event) {
  if (event.metaKey || event.ctrlKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches(TYPING)) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "j" || event.key === "k") return walk(event.key === "j" ? 1 : -1);
  const control = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  if (!control) return;
  event.preventDefault();
  if (control.matches(TYPING)) control.focus();
  else control.click();
}

function walk(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const focused = rows.indexOf(document.activeElement);
  const from = focused >= 0 ? focused : rows.findIndex((row) => row.hasAttribute("aria-current"));
  rows[Math.max(0, from + step)]?.focus();
}
