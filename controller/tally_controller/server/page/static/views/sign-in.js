// A Kubernetes token is the only credential. A link may carry it after `#token=`, which no server or proxy sees.

import { h } from "../core/dom.js";
import { send, session } from "../core/http.js";
import { dropFragment, go, path } from "../core/router.js";
import { attempt, field } from "../parts/dialog.js";
import { brand } from "../parts/shell.js";
import { problem } from "../parts/states.js";

export function signInView() {
  const { busy, error, run } = attempt("sign in");
  const signIn = (token) =>
    run(async () => {
      await send("POST", "/auth/sign-in", { token });
      session.refused = false;
      if (path() === "/sign-in") go("/workflows");
    });
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) {
    dropFragment();
    signIn(linked);
  }
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(event.target.token.value);
  };
  return h(
    "form.sign-in",
    { onsubmit },
    h("h1.brand", brand()),
    field(
      "Kubernetes token",
      h("input", {
        name: "token",
        type: "password",
        required: true,
        autocomplete: "off",
        mounted: (input) => input.focus(),
      }),
      ["You can see and do what its account may. ", h("code", "kubectl create token ACCOUNT"), " makes one."],
    ),
    problem(error),
    h("button.button.primary", { disabled: busy }, "Sign in"),
  );
}
