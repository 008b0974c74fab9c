// The operations of the latest traversal, as bars. Only the rows in view are drawn.

import { byId, html, plural } from "./dom.js";

/**
 * @import { StackEvent } from "./api.js"
 * @typedef {{resource: string, verb: string, state: string, start: number, end: number | null,
 *   message: string}} Operation
 */

const ROW_HEIGHT = 24;
const ENDINGS = ["complete", "failed", "undecided", "abandoned", "needs-replacement"];

export class Timeline {
  /** @type {Operation[]} */
  #operations = [];
  /** @type {Map<string, Operation>} */
  #open = new Map();
  #traversal = "";
  #start = 0;
  #latest = 0;
  /** When the latest event arrived, by the browser's clock, which need not agree with the server's. */
  #heard = 0;
  #frame = byId("timeline");
  #rows = html("div", "");

  /**
   * @param {(resource: string) => void} onSelect
   * @param {AbortSignal} signal
   */
  constructor(onSelect, signal) {
    this.#frame.replaceChildren(this.#rows);
    this.#frame.addEventListener("scroll", () => this.draw(), { signal });
    /** @param {Event} event */
    const choose = ({ target }) => onSelect(/** @type {Element} */ (target).closest(".row")?.firstChild?.textContent ?? "");
    this.#frame.addEventListener("pointerdown", choose, { signal });
    const ticking = setInterval(() => this.#open.size > 0 && this.draw(), 250);
    signal.addEventListener("abort", () => clearInterval(ticking));
  }

  /** @param {StackEvent[]} events */
  add(events) {
    for (const { time, traversal, resource, operation, status, message } of events) {
      this.#latest = Date.parse(time);
      this.#heard = performance.now();
      if (traversal !== this.#traversal) {
        this.#traversal = traversal;
        this.#start = this.#latest;
        this.#operations = [...this.#open.values()];
      }
      if (resource === null) continue;
      let open = this.#open.get(resource);
      if (!open && (status === "started" || ENDINGS.includes(status))) {
        open = { resource, verb: operation ?? "", state: "running", start: this.#latest, end: null, message: "" };
        this.#open.set(resource, open);
        this.#operations.push(open);
      }
      if (!open) continue;
      open.message = message ?? "";
      if (ENDINGS.includes(status)) {
        open.state = status;
        open.end = this.#latest;
        this.#open.delete(resource);
      }
    }
  }

  draw() {
    const now = this.#latest + (this.#open.size > 0 ? performance.now() - this.#heard : 0);
    const span = Math.max(now - this.#start, 1);
    byId("span").textContent = `${plural(this.#operations.length, "operation")} in ${spoken(span)}`;
    const first = Math.floor(this.#frame.scrollTop / ROW_HEIGHT);
    const visible = this.#operations.slice(first, first + Math.ceil(this.#frame.clientHeight / ROW_HEIGHT) + 2);
    this.#rows.style.height = `${this.#operations.length * ROW_HEIGHT}px`;
    this.#rows.style.paddingTop = `${Math.min(first, this.#operations.length) * ROW_HEIGHT}px`;
    const rows = visible.map(({ resource, verb, state, start, end, message }) => {
      const [bar, from] = [html("i", ""), Math.max(start, this.#start)];
      bar.style.marginLeft = `${(99.5 * (from - this.#start)) / span}%`;
      bar.style.width = `${(99.5 * ((end ?? now) - from)) / span}%`;
      const row = html(
        "div",
        `row ${state}`,
        html("b", "", resource),
        html("span", "quiet", verb),
        html("span", "track", bar),
        html("span", "length", spoken((end ?? now) - start)),
        html("span", "note", message || state),
      );
      row.title = message;
      return row;
    });
    this.#rows.replaceChildren(...rows);
  }
}

/** @param {number} milliseconds */
function spoken(milliseconds) {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  if (milliseconds < 60000) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${Math.floor(milliseconds / 60000)} min ${Math.floor(milliseconds / 1000) % 60} s`;
}
