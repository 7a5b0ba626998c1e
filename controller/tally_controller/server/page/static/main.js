// Which view each address shows. The server's list of the page's paths must agree.

import { h } from "./core/dom.js";
import { start } from "./core/frame.js";
import { argo, session } from "./core/http.js";
import { onKey } from "./core/keys.js";
import { ask } from "./core/resource.js";
import { path } from "./core/router.js";
import { restoreTheme } from "./core/theme.js";
import { shell } from "./parts/shell.js";
import { empty, loaded } from "./parts/states.js";
import { runView } from "./run/view.js";
import { cronView, ticksView } from "./views/cron.js";
import { diffView } from "./views/diff.js";
import { locksView } from "./views/locks.js";
import { runsView } from "./views/runs.js";
import { signInView } from "./views/sign-in.js";
import { templatesView } from "./views/templates.js";

function view() {
  const [, section, namespace, name] = path().split("/").map(decodeURIComponent);
  if (section === "sign-in" || session.refused) {
    document.title = "Sign in · Tallyflow";
    return signInView();
  }
  return loaded(ask(argo(["userinfo"])), (user) => {
    const [title, content] = chosen(section, namespace, name);
    document.title = `${title} · Tallyflow`;
    return shell(section || "workflows", namespace, user, h("main", { key: path() }, content));
  });
}

function chosen(section, namespace, name) {
  switch (section) {
    case "templates":
      return ["Templates", templatesView()];
    case "cron":
      return name ? [name, ticksView(namespace, name)] : ["Cron", cronView()];
    case "locks":
      return ["Locks and queues", locksView()];
    case "diff":
      return ["Compare", diffView()];
    default:
      return name ? [name, runView(namespace, name)] : ["Runs", runsView(namespace)];
  }
}

restoreTheme();
addEventListener("keydown", onKey);
start(document.getElementById("app"), () => {
  try {
    return view();
  } catch (error) {
    reportError(error); // and say so, since a page that silently stood still would pass for a quiet run
    return empty(
      "This view could not be drawn",
      `${error.message}. `,
      h("a", { href: "/workflows" }, "Back to the runs"),
    );
  }
});
