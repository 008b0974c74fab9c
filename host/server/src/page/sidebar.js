// The list of stacks.

import { linkTo } from "./address.js";
import { arrange, byId, fill, html } from "./dom.js";
import { standing } from "./states.js";
import { digits, plural } from "./words.js";

/** @import { Summary } from "./api.js" */

export class Sidebar {
  /** @type {Summary[]} */
  #stacks = [];
  #more = false;
  #chosen = "";
  /** @type {Summary | null} The chosen stack as its own view has it, so that the two never disagree. */
  #pinned = null;
  /** @type {Map<string, HTMLElement>} */
  #links = new Map();

  /** @param {AbortSignal} signal */
  constructor(signal) {
    byId("find-stack").addEventListener("input", () => this.#draw(), { signal });
    signal.addEventListener("abort", () => this.show([], false));
  }

  /**
   * @param {Summary[]} stacks
   * @param {boolean} more
   */
  show(stacks, more) {
    [this.#stacks, this.#more] = [stacks, more];
    this.#draw();
  }

  /** @param {string} name */
  choose(name) {
    this.#chosen = name;
    this.pin(null);
  }

  /** @param {Summary | null} summary */
  pin(summary) {
    this.#pinned = summary;
    this.#draw();
  }

  #draw() {
    const wanted = byId("find-stack").value.trim().toLowerCase();
    const found = this.#stacks.filter(({ stack }) => stack.toLowerCase().includes(wanted));
    this.#links = new Map(found.map((it) => [it.stack, this.#link(it.stack === this.#pinned?.stack ? this.#pinned : it)]));
    arrange(byId("stacks"), [...this.#links.values()]);
    const none = found.length === 0 && this.#stacks.length > 0 ? "No match. " : "";
    fill(byId("stacks-note"), none + (this.#more ? `Only the first ${digits(this.#stacks.length)} stacks are listed.` : ""));
  }

  /** @param {Summary} summary */
  #link(summary) {
    const { stack, resources } = summary;
    const { state, words } = standing(summary);
    const link = this.#links.get(stack) ?? html("a", "");
    link.className = state;
    link.title = stack;
    link.setAttribute("href", linkTo({ stack }));
    link.ariaCurrent = stack === this.#chosen ? "page" : null;
    fill(link, html("span", "dot"), html("b", "", stack), html("small", "", `${words} · ${plural(resources, "resource")}`));
    return link;
  }
}
