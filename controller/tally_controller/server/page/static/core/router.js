// The address is the state of the page: views read it, and links change it.

import { redraw } from "./frame.js";

let current = new URL(location.href);
let pending = 0;

export const path = () => current.pathname;
export const query = () => Object.fromEntries(current.searchParams);

/** A path from segments, with those parameters that have a value. */
export function address(segments, parameters = {}) {
  return withQuery(`/${segments.map(encodeURIComponent).join("/")}`, parameters);
}

/** This address, with some parameters changed. */
export const amended = (changes) => withQuery(path(), { ...query(), ...changes });

export function go(href) {
  settle();
  current = new URL(href, location.origin);
  history.pushState(null, "", current);
  redraw();
}

/** Leaves no entry in the history. Browsers ration these, so the address bar follows after a pause. */
export function amend(changes) {
  current = new URL(amended(changes), location.origin);
  clearTimeout(pending);
  pending = setTimeout(settle, 150);
  redraw();
}

export function dropFragment() {
  current.hash = "";
  settle();
}

function settle() {
  clearTimeout(pending);
  history.replaceState(null, "", current);
}

function withQuery(pathname, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value || value === 0);
  return given.length ? `${pathname}?${new URLSearchParams(given)}` : pathname;
}

addEventListener("popstate", () => {
  clearTimeout(pending);
  current = new URL(location.href);
  redraw();
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([target])");
  if (!link || event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
