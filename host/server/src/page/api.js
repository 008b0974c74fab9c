// Reads the API, goes on trying while the server is away, and says whether it is.

import { byId } from "./dom.js";

/**
 * @typedef {{stack: string, traversal: string, outcome: string | null, life: string, suspended: boolean,
 *   resources: number, partial?: boolean, labels?: Record<string, string>, next_try?: string}} Summary
 * @typedef {{traversal: string, outcome: string | null, reason: string | null, outputs: object,
 *   output_errors?: Record<string, string>, changes: Record<string, string>,
 *   nested_changes?: Record<string, string>, details?: Record<string, string>, logs?: Record<string, string[]>}} Report
 * @typedef {{name: string, type: string, life: string, status: string, operation: string | null,
 *   reason: string | null, id: string | null, outgoing?: string[], dependencies: string[], properties: unknown,
 *   attributes: unknown}} Resource
 * @typedef {{time: string, traversal: string, resource: string | null, operation: string | null,
 *   status: string, message: string | null}} StackEvent
 */

/**
 * The pause between two looks, in milliseconds. The page asks again and again and holds no request open, since
 * a browser's tabs share six connections to one server.
 */
export const PAUSE = 700;
/** After so long with no answer to any request, the server counts as away. */
const SILENCE = 4000;
/** A connection that nothing comes from is given up after so long. */
const PATIENCE = 60000;

let live = false;
let answers = 0;
/** What the server's clock is ahead of `performance.now()`. */
let clockOffset = 0;

export class Refused extends Error {
  /** @param {{status: number, detail: string}} problem */
  constructor({ status, detail }) {
    super(detail);
    this.status = status;
  }
}

/**
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 */
export async function sleep(milliseconds, signal) {
  await new Promise((wake) => setTimeout(wake, milliseconds));
  signal.throwIfAborted();
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
export async function get(path, signal) {
  for (;;) {
    const headers = { authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` };
    const answered = answers;
    const silence = setTimeout(() => answers === answered && showLink("reconnecting"), SILENCE);
    try {
      const response = await fetch(`v1/${path}`, { headers, signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]) });
      if (response.status < 500 && response.status !== 429) {
        const body = JSON.parse(await response.text(), keepDigits);
        signal.throwIfAborted();
        hear(response);
        if (response.ok) return body;
        throw new Refused(body);
      }
    } catch (error) {
      if (error instanceof Refused || signal.aborted) throw error;
    } finally {
      clearTimeout(silence);
    }
    showLink("reconnecting");
    await sleep(1000, signal);
  }
}

/** The time by the server's clock, to a second. Null while the server is away, when nothing is known to go on. */
export function serverTime() {
  return live ? performance.now() + clockOffset : null;
}

/** @param {Response} response */
function hear(response) {
  answers += 1;
  showLink("live");
  // `Date` is cut to a second, so the greatest offset is the truest, until one of the clocks jumps.
  const offset = Date.parse(response.headers.get("date") ?? "") - performance.now();
  if (offset > clockOffset || offset < clockOffset - 2000) clockOffset = offset;
}

/** @param {"live" | "reconnecting" | ""} state */
export function showLink(state) {
  live = state === "live";
  const link = byId("link");
  if (link.className !== state) link.textContent = link.className = state;
}

/**
 * Keeps an integer that is too long for a number as it was written, where the browser can.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  const { rawJSON } = /** @type {{rawJSON?: (text: string) => unknown}} */ (JSON);
  const inexact = Number.isInteger(value) && !Number.isSafeInteger(value);
  return inexact && context?.source && rawJSON ? rawJSON(context.source) : value;
}
