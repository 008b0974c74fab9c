// Draws a stack's resources and their dependencies. Only a change of shape lays it out again.

import { byId, fill, navigate, svg } from "./dom.js";
import { NODE, layOut } from "./layout.js";
import { stateWords } from "./states.js";
import { digits, shorten } from "./words.js";

/**
 * @import { Place } from "./layout.js"
 * @import { Shown } from "./states.js"
 */

const MOST_NODES = 10000;
/** More edges than this hide each other, so then only the chosen resource's are drawn. */
const MOST_EDGES = 1500;
const LABEL_LETTERS = 20;
/** A graph of up to so many resources begins at a scale at which it can be read, even if it must then scroll. */
const MOST_READABLE = 100;
const READABLE = 0.75;

export class Graph {
  /** @type {Shown[]} */
  #resources = [];
  /** @type {Map<string, SVGElement>} */
  #nodes = new Map();
  #layout = layOut([]);
  #shape = "";
  #chosen = "";
  /** Where the keyboard is. */
  #cursor = "";
  /** @type {Set<string> | null} */
  #matches = null;
  /** @type {number | "fit" | "auto"} */
  #zoom = "auto";
  #frame = byId("graph");
  #canvas = svg("svg", { role: "presentation" });
  #chosenEdges = svg("path", { class: "edges chosen" });

  /**
   * @param {(name: string) => void} onChoose
   * @param {AbortSignal} signal
   */
  constructor(onChoose, signal) {
    this.#frame.replaceChildren(this.#canvas);
    /** @param {Event} event */
    const click = ({ target }) => onChoose(/** @type {Element} */ (target).closest("g")?.dataset.name ?? "");
    this.#frame.addEventListener("click", click, { signal });
    navigate(this.#frame, { move: this.#move.bind(this), choose: () => onChoose(this.#cursor), clear: () => onChoose("") }, signal);
    byId("zoom-in").addEventListener("click", () => this.#scale(this.#currentZoom() * 1.5), { signal });
    byId("zoom-out").addEventListener("click", () => this.#scale(this.#currentZoom() / 1.5), { signal });
    byId("zoom-fit").addEventListener("click", () => this.#scale("fit"), { signal });
    addEventListener("resize", () => this.#scale(this.#zoom), { signal });
  }

  /** @param {Shown[]} all */
  show(all) {
    const resources = (this.#resources = all.filter(({ state }, index) => index < MOST_NODES || state === "failed" || state === "undecided"));
    const shape = JSON.stringify(resources.map(({ name, type, dependencies }) => [name, type, dependencies]));
    if (shape !== this.#shape) {
      this.#shape = shape;
      this.#layout = layOut(resources);
      const places = [...this.#layout.places.values()];
      const edges = places.flatMap((to) => to.after.map((from) => curve(from, to)));
      const lines = svg("path", { class: "edges", d: edges.length > MOST_EDGES ? "" : edges.join("") });
      this.#nodes = new Map(places.map((place, index) => [place.name, node(place, resources[index].type, index)]));
      this.#canvas.replaceChildren(lines, this.#chosenEdges);
      for (const element of this.#nodes.values()) this.#canvas.append(element);
      this.#scale(this.#zoom);
    }
    fill(byId("graph-note"), resources.length < all.length ? `${digits(all.length - resources.length)} not drawn` : "");
    this.#paint();
  }

  /** @param {string} name */
  choose(name) {
    this.#chosen = name;
    this.#goTo(name);
  }

  /** @param {Set<string> | null} matches */
  dimAllBut(matches) {
    this.#matches = matches;
    this.#paint();
  }

  /**
   * Goes to the nearest resource that way.
   * @param {number} across
   * @param {number} down
   */
  #move(across, down) {
    const here = this.#layout.places.get(this.#cursor);
    let [nearest, least] = [this.#cursor, Infinity];
    for (const { name, x, y } of this.#layout.places.values()) {
      const [right, below] = [x - (here?.x ?? 0), y - (here?.y ?? 0)];
      const ahead = here ? right * across + below * down : right + below;
      const distance = ahead + (here ? 3 * Math.abs(right * down + below * across) : 0);
      if (ahead > 0 && distance < least) [nearest, least] = [name, distance];
    }
    this.#goTo(nearest);
  }

  /**
   * Scrolls the graph, and never the page.
   * @param {string} name
   */
  #goTo(name) {
    const place = this.#layout.places.get(name);
    if (place) {
      this.#cursor = name;
      if (this.#currentZoom() < 0.5) this.#scale(READABLE);
      const [frame, scale] = [this.#frame, this.#currentZoom()];
      frame.scrollTo((place.x + NODE.width / 2) * scale - frame.clientWidth / 2, (place.y + NODE.height / 2) * scale - frame.clientHeight / 2);
    }
    this.#paint();
  }

  #paint() {
    for (const { name, state } of this.#resources) {
      const marks = { chosen: name === this.#chosen, cursor: name === this.#cursor, dimmed: this.#matches?.has(name) === false };
      const classes = ["node", state, ...Object.entries(marks).flatMap(([mark, set]) => (set ? [mark] : []))].join(" ");
      const element = this.#nodes.get(name);
      if (!element || element.getAttribute("class") === classes) continue;
      element.setAttribute("class", classes);
      element.ariaLabel = `${name}, ${stateWords(state)}`;
      element.ariaSelected = String(marks.chosen);
    }
    this.#frame.setAttribute("aria-activedescendant", this.#nodes.get(this.#cursor)?.id ?? "");
    const place = this.#layout.places.get(this.#chosen);
    const edges = place && [place.after.map((from) => curve(from, place)), place.before.map((to) => curve(place, to))];
    this.#chosenEdges.setAttribute("d", edges?.flat().join("") ?? "");
  }

  #currentZoom() {
    if (typeof this.#zoom === "number") return this.#zoom;
    const { width, height } = this.#layout;
    const fit = Math.min(this.#frame.offsetWidth / width, this.#frame.offsetHeight / height, 1.1) * 0.99;
    return Math.max(fit, this.#zoom === "auto" && this.#nodes.size <= MOST_READABLE ? READABLE : 0.08);
  }

  /** @param {number | "fit" | "auto"} zoom */
  #scale(zoom) {
    const [frame, { width, height }] = [this.#frame, this.#layout];
    const middleX = (frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth;
    const middleY = (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight;
    this.#zoom = typeof zoom === "number" ? Math.min(Math.max(zoom, 0.05), 2) : zoom;
    const scale = this.#currentZoom();
    this.#canvas.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.#canvas.setAttribute("width", String(width * scale));
    this.#canvas.setAttribute("height", String(height * scale));
    this.#canvas.classList.toggle("distant", scale < 0.35);
    const left = zoom === "auto" ? frame.scrollLeft : middleX * frame.scrollWidth - frame.clientWidth / 2;
    frame.scrollTo(left, middleY * frame.scrollHeight - frame.clientHeight / 2);
  }
}

/**
 * @param {Place} place
 * @param {string} type
 * @param {number} index
 */
function node({ name, x, y }, type, index) {
  return svg(
    "g",
    { id: `node-${index}`, transform: `translate(${x} ${y})`, "data-name": name, role: "option" },
    svg("title", {}, `${name}\n${type}`),
    svg("rect", { ...NODE, rx: 7 }),
    svg("circle", { cx: 14, cy: NODE.height / 2, r: 4 }),
    svg("text", { x: 26, y: 17 }, shorten(name, LABEL_LETTERS)),
    svg("text", { x: 26, y: 31, class: "type" }, shorten(type, 24)),
  );
}

/**
 * @param {Place} from
 * @param {Place} to
 */
function curve(from, to) {
  const [x1, y1, x2, y2] = [from.x + NODE.width, from.y + NODE.height / 2, to.x, to.y + NODE.height / 2];
  return `M${x1} ${y1}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}`;
}
