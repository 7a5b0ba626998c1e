// The addresses of runs.

import { h } from "../core/dom.js";
import { address } from "../core/router.js";

/** By UID too where it is known, since another run may have taken the name. */
export const runAddress = ({ namespace, name, uid }, parameters) =>
  address(["workflows", namespace, name], { uid, ...parameters });

export const runLink = (run, props = {}) => h("a", { href: runAddress(run), ...props }, run.name);

/** How the API is told which run is meant. */
export const reference = (run) => (run.gone ? run.uid : run.name);
