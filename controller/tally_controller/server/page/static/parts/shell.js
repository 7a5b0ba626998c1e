// What surrounds every view.

import { h } from "../core/dom.js";
import { ours, send } from "../core/http.js";
import { SHORTCUTS } from "../core/keys.js";
import { ask } from "../core/resource.js";
import { address, amended, go, path, query } from "../core/router.js";
import { toggleTheme } from "../core/theme.js";
import { attempt, dialog } from "./dialog.js";
import { iconButton } from "./icons.js";
import { problem } from "./states.js";
import { facts } from "./tables.js";

const SECTIONS = { workflows: "Runs", templates: "Templates", cron: "Cron", locks: "Locks", diff: "Compare" };

export const brand = () => [h("img", { src: "/static/icon.svg", alt: "" }), "Tallyflow"];

export function shell(section, namespace, user, content) {
  const scope = { namespace: namespace ?? query().namespace };
  const leaving = attempt("sign out");
  const signOut = () =>
    leaving.run(() => send("POST", "/auth/sign-out").then(() => location.assign("/sign-in")));
  const link = ([name, title]) =>
    h("a", { href: address([name], scope), "aria-current": name === section && "page" }, title);
  return [
    h(
      "header.top",
      h("a.brand", { href: "/workflows" }, brand()),
      h("nav", { "aria-label": "Sections" }, Object.entries(SECTIONS).map(link)),
      iconButton("keys", "Keyboard shortcuts", { href: amended({ do: "keys" }), "data-key": "?" }),
      iconButton("theme", "Light or dark", { onclick: toggleTheme, "data-key": "t" }),
      h("span.who.name", { title: user.name }, user.serviceAccountName ?? user.name),
      h("button.button", { onclick: signOut }, "Sign out"),
    ),
    problem(leaving.error),
    content,
    query().do === "keys" &&
      dialog(
        { title: "Keyboard shortcuts" },
        facts(SHORTCUTS.map(([keys, what]) => [keys.split(" ").map((key) => h("kbd", key)), what])),
      ),
  ];
}

/** It suggests the namespaces that have runs, and takes any other. */
export function namespaceField(namespace = "") {
  const known = ask(ours(["namespaces"])).data?.items ?? [];
  const onchange = ({ target }) => {
    const section = path().split("/")[1] || "workflows";
    go(address([section], { ...query(), namespace: target.value.trim(), after: null }));
  };
  return [
    h("input", {
      type: "search",
      list: "namespaces",
      placeholder: "All namespaces",
      "aria-label": "Namespace",
      value: namespace,
      onchange,
    }),
    h(
      "datalist",
      { id: "namespaces" },
      known.map((name) => h("option", name)),
    ),
  ];
}
