// Requests to our own server. The token travels in a cookie that no script can read.

import { redraw } from "./frame.js";
import { address } from "./router.js";

const PATIENCE = 45_000;

export const argo = (segments, parameters) => address(["api", "v1", ...segments], parameters);
export const ours = (segments, parameters) => address(["api", "tally", "v1", ...segments], parameters);

/** `refused` is set by any answer that asks for a token. */
export const session = { refused: false };

class RequestError extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
    this.passing = status === 0 || status === 429 || (status >= 500 && status !== 501);
  }
}

export async function get(url, signal) {
  return json(await request(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]) }));
}

export async function send(method, url, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return json(await request(url, { method, headers, body: JSON.stringify(body) }));
}

/** The results of one of Argo's streams, in batches as they arrive. */
export async function* lines(url, signal) {
  const reader = (await request(url, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { done, value } = await reader.read().catch(unreachable);
    if (done) return;
    const whole = (unfinished + value).split("\n");
    unfinished = whole.pop();
    const records = whole.filter((line) => line.trim()).map((line) => JSON.parse(line));
    yield records.map((record) => record.result).filter(Boolean);
    const failure = records.find((record) => record.error);
    if (failure) throw new RequestError(failure.error.message);
  }
}

async function request(url, options) {
  const response = await fetch(url, options).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401) {
    session.refused = true;
    redraw();
  }
  const { message } = await response.json().catch(() => ({}));
  throw new RequestError(message ?? `The server answered with status ${response.status}.`, response.status);
}

const json = (response) => response.json().catch(unreachable);

function unreachable() {
  throw new RequestError("The server did not answer.");
}
