// One stack, kept up to date by following its events.

import { PAUSE, Refused, get, sleep } from "./api.js";
import { describe } from "./details.js";
import { byId } from "./dom.js";
import { Graph } from "./graph.js";
import { summarise } from "./heading.js";
import { History } from "./history.js";
import { Search } from "./search.js";
import { withStates } from "./states.js";
import { Timeline } from "./timeline.js";

/**
 * @import { Report, Summary } from "./api.js"
 * @import { Sidebar } from "./sidebar.js"
 * @import { Shown } from "./states.js"
 */

const MOST_RESOURCES = 100000;
const EVENTS_AT_ONCE = 20000;

/**
 * Shows the stack until `signal` is aborted, or the token is refused.
 * @param {string} name
 * @param {Sidebar} sidebar
 * @param {AbortSignal} signal
 */
export async function follow(name, sidebar, signal) {
  for (;;) {
    const attempt = new AbortController();
    try {
      await new View(name, sidebar, AbortSignal.any([signal, attempt.signal])).keepUp();
    } catch (error) {
      if (!(error instanceof Refused) || error.status === 401) throw error;
      sidebar.pin(null);
      byId("stack").hidden = true;
      byId("notice").textContent = error.message;
    } finally {
      attempt.abort();
    }
    await sleep(2 * PAUSE, signal);
  }
}

class View {
  #name;
  #path;
  #sidebar;
  #signal;
  #graph;
  #timeline;
  #search;
  #history;
  /** @type {Map<string, Shown>} */
  #resources = new Map();
  /** @type {Report | null} */
  #report = null;
  #chosen = "";
  /** @type {string | null} After the last event that was read. */
  #cursor = null;

  /**
   * @param {string} name
   * @param {Sidebar} sidebar
   * @param {AbortSignal} signal
   */
  constructor(name, sidebar, signal) {
    this.#name = name;
    this.#path = `stacks/${encodeURIComponent(name)}`;
    this.#sidebar = sidebar;
    this.#signal = signal;
    /** @param {string} resource */
    const choose = (resource) => this.#choose(resource);
    this.#graph = new Graph(choose, signal);
    this.#timeline = new Timeline(choose, signal);
    this.#search = new Search(choose, (matches) => this.#graph.dimAllBut(matches), signal);
    this.#history = new History(name, signal);
  }

  async keepUp() {
    for (let drawn = ""; ; ) {
      const began = performance.now();
      const summary = await this.#summary();
      await this.#readEvents(Number(summary.traversal));
      const picture = JSON.stringify([summary, this.#cursor]);
      if (picture !== drawn) await this.#draw(summary);
      drawn = picture;
      // A large stack is drawn less often, so that neither the page nor the server is kept busy.
      await sleep(Math.max(PAUSE, Math.min(3 * (performance.now() - began), 6000)), this.#signal);
    }
  }

  /** @param {string} rest */
  #get(rest) {
    return get(`${this.#path}${rest}`, this.#signal);
  }

  /** @returns {Promise<Summary>} */
  async #summary() {
    for (;;) {
      const { stacks } = await get(`stacks?${new URLSearchParams({ prefix: this.#name, limit: "1" })}`, this.#signal);
      if (stacks[0]?.stack === this.#name) return stacks[0];
      // The refusal says why it is not listed.
      await this.#get("");
      await sleep(PAUSE, this.#signal);
    }
  }

  /** @param {number} latest the stack's latest traversal */
  async #readEvents(latest) {
    for (;;) {
      const from = this.#cursor === null ? `traversal=${await this.#working(latest)}` : `after=${this.#cursor}`;
      try {
        const { events, cursor, next } = await this.#get(`/events?${from}&limit=${EVENTS_AT_ONCE}`);
        this.#timeline.add(events);
        this.#cursor = cursor;
        if (next === null) return;
      } catch (error) {
        if (!(error instanceof Refused) || error.status !== 410) throw error;
        this.#timeline.forget();
        this.#cursor = null;
      }
    }
  }

  /**
   * The traversal whose operations are shown. A cancel has none of its own, and ends those of the one before.
   * @param {number} latest
   */
  async #working(latest) {
    const [first] = (await this.#get(`/events?traversal=${latest}&limit=1`)).events;
    return first?.resource === null && first.operation === "cancel" ? latest - 1 : latest;
  }

  /** @param {Summary} listed */
  async #draw(listed) {
    const { resources, next } = await this.#get(`/resources?limit=${MOST_RESOURCES}`);
    /** @type {Report} */
    const report = (this.#report = await this.#get(""));
    const { kind, traversal } = this.#timeline.request;
    const progress = kind && traversal !== report.traversal ? await this.#get(`/traversals/${traversal}`) : report;
    const shown = withStates(resources, kind, progress);
    const count = next === null ? shown.length : Math.max(listed.resources, shown.length + 1);
    const summary = { ...listed, traversal: report.traversal, outcome: report.outcome, resources: count };

    byId("notice").textContent = "";
    byId("stack").hidden = false;
    this.#resources = new Map(shown.map((resource) => [resource.name, resource]));
    this.#sidebar.pin(summary);
    summarise(summary, report, shown);
    this.#graph.show(shown);
    this.#search.among([...this.#resources.keys()]);
    this.#timeline.draw();
    describe(this.#name, this.#resources.get(this.#chosen), report);
    await this.#history.refresh(report);
  }

  /** @param {string} resource */
  #choose(resource) {
    this.#chosen = resource;
    this.#graph.choose(resource);
    if (this.#report) describe(this.#name, this.#resources.get(resource), this.#report);
  }
}
