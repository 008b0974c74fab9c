// Reads the API, and goes on trying while the server is away.

import { byId } from "./dom.js";

/**
 * @typedef {{stack: string, outcome: string | null, resources: number}} Summary
 * @typedef {{traversal: string, outcome: string | null, reason: string | null, outputs: object}} Report
 * @typedef {{name: string, type: string, life: string, status: string, operation: string | null,
 *   reason: string | null, id: string | null, dependencies: string[], properties: unknown,
 *   attributes: unknown}} Resource
 * @typedef {{time: string, traversal: string, resource: string | null, operation: string | null,
 *   status: string, message: string | null}} StackEvent
 */

export class Refused extends Error {
  /** @param {{status: number, detail: string}} problem */
  constructor({ status, detail }) {
    super(detail);
    this.status = status;
  }
}

/** @param {number} milliseconds */
export function sleep(milliseconds) {
  return new Promise((wake) => setTimeout(wake, milliseconds));
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export async function get(path, signal) {
  for (;;) {
    const headers = { authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` };
    try {
      const response = await fetch(`v1/${path}`, { headers, signal });
      if (response.status < 500 && response.status !== 429) {
        const body = JSON.parse(await response.text(), keepDigits);
        showLink("live");
        if (response.ok) return body;
        throw new Refused(body);
      }
    } catch (error) {
      if (error instanceof Refused || signal?.aborted) throw error;
    }
    showLink("reconnecting");
    await sleep(1000);
  }
}

/**
 * The first `most` items of a list.
 * @param {string} path
 * @param {string} key
 * @param {number} most
 * @param {AbortSignal} [signal]
 */
export async function list(path, key, most, signal) {
  const page = await get(`${path}?limit=${most}`, signal);
  return { items: page[key], more: page.next !== null };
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

/** @param {"live" | "reconnecting"} state */
function showLink(state) {
  const link = byId("link");
  if (link.className !== state) link.textContent = link.className = state;
}
