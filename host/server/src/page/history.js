// A stack's revisions, and the changes of the one that the address names.

import { chosen, linkTo } from "./address.js";
import { Refused, get } from "./api.js";
import { arrange, byId, fill, html } from "./dom.js";
import { digits, moment, plural } from "./words.js";

/**
 * @import { Report } from "./api.js"
 * @typedef {{revision: number, kind: string, time: string, actor: string | null, message: string | null,
 *   outcome: string | null, counts: Record<string, number>}} Revision
 */

const MOST_CHANGES = 1000;

export class History {
  #stack;
  #signal;
  /** @type {Revision[]} The newest first. */
  #revisions = [];
  /** @type {Map<number, HTMLElement>} */
  #links = new Map();
  /** @type {HTMLElement | null} */
  #changes = null;

  /**
   * @param {string} stack
   * @param {AbortSignal} signal
   */
  constructor(stack, signal) {
    this.#stack = stack;
    this.#signal = signal;
    const reopen = () => {
      this.#changes = null;
      this.#draw();
      // The stack's own loop meets the same trouble, and tells of it.
      this.#open().catch(() => {});
    };
    addEventListener("hashchange", reopen, { signal });
  }

  /**
   * Asks only for the revisions that are new or were still running: counting one costs as much as it is large.
   * @param {Report} latest
   */
  async refresh(latest) {
    const ended = this.#revisions.filter(({ outcome, revision }) => outcome && revision <= Number(latest.traversal));
    const missing = Number(latest.traversal) - (ended[0]?.revision ?? 0);
    if (missing === 0) return;
    /** @type {Revision[]} */
    const fresh = (await this.#get(`revisions?limit=${missing}`)).revisions.reverse();
    const oldest = fresh.at(-1)?.revision ?? Infinity;
    this.#revisions = [...fresh, ...ended.filter(({ revision }) => revision < oldest)];
    this.#draw();
    await this.#open();
  }

  /** @param {string} rest */
  #get(rest) {
    return get(`stacks/${encodeURIComponent(this.#stack)}/${rest}`, this.#signal);
  }

  async #open() {
    const revision = chosen("revision");
    if (!revision) return;
    let parts;
    try {
      parts = changes(await this.#get(`traversals/${encodeURIComponent(revision)}`));
    } catch (error) {
      if (!(error instanceof Refused) || error.status === 401) throw error;
      parts = [html("p", "quiet", error.message)];
    }
    if (revision !== chosen("revision")) return;
    fill((this.#changes ??= html("div", "changes")), ...parts);
    this.#draw();
  }

  #draw() {
    this.#links = new Map(this.#revisions.map((it) => [it.revision, this.#link(it)]));
    const parts = [...this.#links.values()];
    if (this.#changes) parts.splice(parts.findIndex((link) => link.ariaCurrent) + 1, 0, this.#changes);
    arrange(byId("history"), parts);
  }

  /** @param {Revision} revision */
  #link({ revision, kind, time, actor, message, outcome, counts }) {
    const [stack, open] = [this.#stack, String(revision) === chosen("revision")];
    const link = this.#links.get(revision) ?? html("a", "");
    link.className = outcome ?? "running";
    link.title = message ?? "";
    link.setAttribute("href", linkTo(open ? { stack } : { stack, revision: String(revision) }));
    link.ariaCurrent = open ? "true" : null;
    const counted = Object.entries(counts).flatMap(([change, count]) => (count > 0 ? [`${digits(count)} ${change}`] : []));
    fill(
      link,
      html("span", "dot"),
      html("b", "", `${revision} · ${message ?? kind}`),
      html("small", "", [outcome ?? "running", ...counted].join(", ")),
      html("small", "", [moment(time), ...(actor ? [actor] : [])].join(" · ")),
    );
    return link;
  }
}

/** @param {Report} report */
function changes({ reason, changes, nested_changes, details = {} }) {
  const changed = Object.entries({ ...changes, ...nested_changes }).filter(([, change]) => change !== "kept");
  const lines = changed.slice(0, MOST_CHANGES).map(([path, change]) => `${Object.hasOwn(details, path) ? details[path] : change} ${path}`);
  const parts = [lines.length > 0 ? html("pre", "", lines.join("\n")) : html("p", "quiet", "No resource was changed.")];
  if (changed.length > MOST_CHANGES) parts.push(html("p", "quiet", `${plural(changed.length - MOST_CHANGES, "more change")}, which the API gives.`));
  return reason ? [html("pre", "reason", reason), ...parts] : parts;
}
