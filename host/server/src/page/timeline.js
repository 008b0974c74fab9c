// The operations of the latest traversal, as bars. Only the rows in view are drawn.

import { serverTime } from "./api.js";
import { arrange, byId, fill, html, navigate } from "./dom.js";
import { duration, plural, shorten } from "./words.js";

/**
 * @import { StackEvent } from "./api.js"
 * @typedef {{resource: string, verb: string, state: string, start: number | null, end: number | null,
 *   message: string}} Operation `start` is null if the server no longer has that event.
 */

const ENDINGS = ["complete", "failed", "undecided", "abandoned", "needs-replacement"];
const OUTCOMES = ["complete", "failed", "rolled-back", "cancelled"];
/** The width of a letter of a row's name, in pixels. */
const LETTER = 7.3;

export class Timeline {
  /** What was asked of the stack, if the server still has that event, and its traversal. */
  request = { kind: "", traversal: "" };
  /** @type {Operation[]} */
  #operations = [];
  /** @type {Map<string, Operation>} */
  #open = new Map();
  #running = false;
  #start = 0;
  #now = 0;
  /** Where the keyboard is. */
  #cursor = -1;
  #frame = byId("timeline");
  #list = html("div", "");
  /** @type {Map<Operation, HTMLElement>} */
  #rows = new Map();

  /**
   * @param {(resource: string) => void} onChoose
   * @param {AbortSignal} signal
   */
  constructor(onChoose, signal) {
    this.#frame.replaceChildren(this.#list);
    const choose = () => onChoose(this.#operations[this.#cursor]?.resource ?? "");
    /** @param {Event} event */
    const click = ({ target }) => {
      this.#cursor = Number(/** @type {HTMLElement} */ (target).dataset.index ?? -1);
      this.draw();
      choose();
    };
    this.#frame.addEventListener("click", click, { signal });
    this.#frame.addEventListener("scroll", () => this.draw(), { signal });
    addEventListener("resize", () => this.draw(), { signal });
    navigate(this.#frame, { move: (_, down) => this.#move(down), choose, clear: () => onChoose("") }, signal);
    const ticking = setInterval(() => this.#running && this.draw(), 250);
    signal.addEventListener("abort", () => clearInterval(ticking));
  }

  /** Events were missed, so what is known of operations may no longer be true. */
  forget() {
    this.request = { kind: "", traversal: "" };
    this.#operations = [];
    this.#open.clear();
  }

  /** @param {StackEvent[]} events */
  add(events) {
    for (const event of events) {
      // A note may follow the outcome.
      if (event.status === "noted") continue;
      this.#now = Date.parse(event.time);
      const begins = event.resource === null && event.status === "started";
      if (event.traversal !== this.request.traversal && (begins ? event.operation !== "cancel" : !this.request.traversal)) {
        this.request = { kind: begins ? (event.operation ?? "") : "", traversal: event.traversal };
        this.#start = this.#now;
        this.#operations = [...this.#open.values()];
        this.#cursor = -1;
      }
      this.#running = event.resource !== null || !OUTCOMES.includes(event.status);
      if (event.resource !== null) this.#note(event.resource, event);
    }
    // A request has its outcome only when no operation is left. One that had done nothing goes with no event.
    if (!this.#running) for (const operation of this.#open.values()) this.#end(operation, "dropped");
  }

  /**
   * @param {string} resource
   * @param {StackEvent} event
   */
  #note(resource, { operation, status, message }) {
    let open = this.#open.get(resource);
    if (!open && (status === "started" || ENDINGS.includes(status))) {
      const start = status === "started" || !operation ? this.#now : null;
      open = { resource, verb: operation ?? "", state: "running", start, end: null, message: "" };
      this.#open.set(resource, open);
      this.#operations.push(open);
    }
    if (!open) return;
    open.message = message ?? "";
    if (ENDINGS.includes(status)) this.#end(open, status);
  }

  /**
   * @param {Operation} operation
   * @param {string} state
   */
  #end(operation, state) {
    Object.assign(operation, { state, end: this.#now });
    this.#open.delete(operation.resource);
  }

  /** @param {number} down */
  #move(down) {
    const [frame, height] = [this.#frame, this.#rowHeight];
    this.#cursor = Math.min(Math.max(this.#cursor + down, 0), this.#operations.length - 1);
    frame.scrollTop = Math.min(Math.max(frame.scrollTop, (this.#cursor + 1) * height - frame.clientHeight), this.#cursor * height);
    this.draw();
  }

  get #rowHeight() {
    return parseFloat(getComputedStyle(this.#frame).getPropertyValue("--row"));
  }

  draw() {
    if (this.#running) this.#now = Math.max(this.#now, serverTime() ?? 0);
    const [frame, height, count] = [this.#frame, this.#rowHeight, this.#operations.length];
    const whole = this.request.kind ? "" : "; earlier events are no longer kept";
    fill(byId("span"), `${plural(count, "operation")} in ${duration(this.#now - this.#start)}${whole}`);
    const first = Math.min(Math.floor(frame.scrollTop / height), count);
    const visible = this.#operations.slice(first, first + Math.ceil(frame.clientHeight / height) + 2);
    this.#list.style.height = `${count * height}px`;
    this.#list.style.paddingTop = `${first * height}px`;
    // A row stays the same element, or a click that spans a redraw would be lost.
    this.#rows = new Map(visible.map((operation) => [operation, this.#rows.get(operation) ?? html("div", "row", html("b", ""))]));
    arrange(this.#list, [...this.#rows.values()]);
    const letters = Math.floor((this.#list.querySelector("b")?.clientWidth ?? 0) / LETTER);
    [...this.#rows].forEach(([operation, row], offset) => this.#fillRow(row, operation, first + offset, Math.max(letters, 8)));
    frame.setAttribute("aria-activedescendant", `operation-${this.#cursor}`);
  }

  /**
   * @param {HTMLElement} row
   * @param {Operation} operation
   * @param {number} index
   * @param {number} letters
   */
  #fillRow(row, { resource, verb, state, start, end, message }, index, letters) {
    const [span, from, to] = [Math.max(this.#now - this.#start, 1), Math.max(start ?? 0, this.#start), end ?? this.#now];
    const bar = html("i", "");
    bar.style.marginLeft = `${(99.5 * (from - this.#start)) / span}%`;
    bar.style.width = `${(99.5 * (to - from)) / span}%`;
    row.className = `row ${state}${index === this.#cursor ? " cursor" : ""}`;
    Object.assign(row, { id: `operation-${index}`, role: "option", title: `${resource}\n${message}`.trim() });
    row.dataset.index = String(index);
    fill(
      row,
      html("b", "", shorten(resource, letters)),
      html("span", "quiet", verb),
      html("span", "track", bar),
      html("span", "length", start === null ? "" : duration(to - start)),
      html("span", "note", message || state),
    );
  }
}
