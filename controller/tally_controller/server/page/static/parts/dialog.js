// Forms that change something. The address says which is open, and only its button acts.

import { h } from "../core/dom.js";
import { held, redraw } from "../core/frame.js";
import { amend } from "../core/router.js";
import { iconButton } from "./icons.js";
import { problem } from "./states.js";

export const closeDialog = () => amend({ do: null, from: null, template: null });

/** Runs one request at a time, and keeps its failure for the form to show. */
export function attempt(slot) {
  const state = held(`attempt ${slot}`, () => ({ busy: false, error: null }));
  const run = async (work) => {
    if (state.busy) return;
    Object.assign(state, { busy: true, error: null });
    try {
      await work();
    } catch (error) {
      state.error = error;
    }
    state.busy = false;
    redraw();
  };
  return { ...state, run };
}

/** `act` gets the form's fields. Without it the dialog only informs. */
export function dialog({ title, verb, act, danger = false, ready = true }, ...body) {
  const { busy, error, run } = attempt(title);
  const onsubmit = (event) => {
    event.preventDefault();
    run(() => act(new FormData(event.target)).then(closeDialog));
  };
  const dismiss = { type: "button", onclick: (event) => event.target.closest("dialog").close() };
  return h(
    "dialog",
    { key: title, "aria-label": title, mounted: (element) => element.showModal(), onclose: closeDialog },
    h(
      "form",
      { onsubmit },
      h("header", h("h2", title), iconButton("close", "Close", dismiss)),
      h(".body", body, problem(error)),
      act &&
        h(
          "footer",
          h("button.button", dismiss, "Cancel"),
          h("button.button", { class: danger ? "danger" : "primary", disabled: busy || !ready }, verb),
        ),
    ),
  );
}

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));

export const tick = (label, props) => h("label.tick", h("input", { type: "checkbox", ...props }), label);

/** For a parameter as a manifest declares it: a choice if it has an `enum`. */
export function parameterField({ name, value, enum: choices, description }) {
  const props = { name: `parameter:${name}`, required: value == null };
  const text = String(value ?? "");
  const control = choices?.length
    ? h(
        "select",
        props,
        choices.map(String).map((each) => h("option", { selected: each === text }, each)),
      )
    : h("textarea", { ...props, rows: 1, spellcheck: "false" }, text);
  return field(name, control, description);
}

/** Pairs of a name and a text, for those of the declared parameters that the user changed or had to give. */
export function changed(form, declared) {
  // A text area turns every line ending into a newline, which is not the user's doing.
  const untouched = ({ value }, text) => value != null && String(value).replace(/\r\n?/g, "\n") === text;
  const given = declared.map((each) => [each, form.get(`parameter:${each.name}`)]);
  return given
    .filter(([each, text]) => text != null && !untouched(each, text))
    .map(([{ name }, text]) => [name, text]);
}

/** As Argo's API takes them. */
export const changedParameters = (form, declared) => changed(form, declared).map((pair) => pair.join("="));
