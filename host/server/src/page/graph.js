// Draws a stack's resources and their dependencies. Only a change of shape lays it out again.

import { byId, svg } from "./dom.js";
import { NODE, layOut } from "./layout.js";

/**
 * @import { Resource } from "./api.js"
 * @import { Place } from "./layout.js"
 */

/** More edges than this hide each other, so then only the chosen resource's are drawn. */
const MOST_EDGES = 1500;
const LABEL_LETTERS = 20;

/** @param {Resource} resource */
export function stateOf({ status, life }) {
  return life === "dying" && (status === "ready" || status === "waiting") ? "dying" : status;
}

export class Graph {
  /** @type {Map<string, Resource>} */
  #resources = new Map();
  /** @type {Map<string, SVGElement>} */
  #nodes = new Map();
  #layout = layOut([]);
  #shape = "";
  #chosen = "";
  /** @type {number | null} null while the graph follows the size of its frame */
  #zoom = null;
  #frame = byId("graph");
  #canvas = svg("svg", {});
  #chosenEdges = svg("path", { class: "edges chosen" });
  #onSelect;

  /**
   * @param {() => void} onSelect
   * @param {AbortSignal} signal
   */
  constructor(onSelect, signal) {
    this.#onSelect = onSelect;
    this.#frame.replaceChildren(this.#canvas);
    /** @param {Event} event */
    const choose = ({ target }) => this.select(/** @type {Element} */ (target).closest("g")?.dataset.name ?? "");
    this.#frame.addEventListener("click", choose, { signal });
    this.#frame.addEventListener("keydown", (event) => event.key === "Enter" && choose(event), { signal });
    byId("zoom-in").addEventListener("click", () => this.#scale(this.#currentZoom() * 1.5), { signal });
    byId("zoom-out").addEventListener("click", () => this.#scale(this.#currentZoom() / 1.5), { signal });
    byId("zoom-fit").addEventListener("click", () => this.#scale(null), { signal });
    addEventListener("resize", () => this.#scale(this.#zoom), { signal });
    byId("find-resource").value = "";
    byId("find-resource").addEventListener("input", () => this.#find(), { signal });
  }

  get selected() {
    return this.#resources.get(this.#chosen);
  }

  /** @param {Resource[]} resources */
  show(resources) {
    this.#resources = new Map(resources.map((resource) => [resource.name, resource]));
    const shape = JSON.stringify(resources.map(({ name, type, dependencies }) => [name, type, dependencies]));
    if (shape !== this.#shape) {
      this.#shape = shape;
      this.#layout = layOut(resources);
      const places = [...this.#layout.places.values()];
      const edges = places.flatMap((to) => to.after.map((from) => curve(from, to)));
      const lines = svg("path", { class: "edges", d: edges.length > MOST_EDGES ? "" : edges.join("") });
      this.#nodes = new Map(places.map((place) => [place.name, node(place, this.#resources.get(place.name)?.type)]));
      this.#canvas.replaceChildren(lines, this.#chosenEdges, ...this.#nodes.values());
    }
    this.#scale(this.#zoom);
    this.#paint();
  }

  /** @param {string} name */
  select(name) {
    this.#chosen = name;
    if (this.selected && this.#currentZoom() < 0.5) this.#scale(0.9);
    this.#paint();
    this.#nodes.get(name)?.scrollIntoView({ block: "center", inline: "center" });
    this.#onSelect();
  }

  #find() {
    const wanted = byId("find-resource").value.toLowerCase();
    const names = wanted ? [...this.#resources.keys()] : [];
    const exact = names.find((name) => name.toLowerCase() === wanted);
    this.select(exact ?? names.find((name) => name.toLowerCase().includes(wanted)) ?? "");
  }

  #paint() {
    const wanted = byId("find-resource").value.toLowerCase();
    for (const [name, resource] of this.#resources) {
      const dimmed = name.toLowerCase().includes(wanted) ? "" : " dimmed";
      const classes = `node ${stateOf(resource)}${name === this.#chosen ? " chosen" : ""}${dimmed}`;
      const element = this.#nodes.get(name);
      if (element?.getAttribute("class") !== classes) element?.setAttribute("class", classes);
    }
    const place = this.#layout.places.get(this.#chosen);
    const edges = place && [place.after.map((from) => curve(from, place)), place.before.map((to) => curve(place, to))];
    this.#chosenEdges.setAttribute("d", edges?.flat().join("") ?? "");
  }

  #currentZoom() {
    const { width, height } = this.#layout;
    const fit = Math.min(this.#frame.offsetWidth / width, this.#frame.offsetHeight / height, 1.1) * 0.99;
    return this.#zoom ?? Math.max(fit, 0.08);
  }

  /** @param {number | null} zoom */
  #scale(zoom) {
    const [frame, { width, height }] = [this.#frame, this.#layout];
    const middleX = (frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth;
    const middleY = (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight;
    this.#zoom = zoom && Math.min(Math.max(zoom, 0.05), 2);
    const scale = this.#currentZoom();
    this.#canvas.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.#canvas.setAttribute("width", String(width * scale));
    this.#canvas.setAttribute("height", String(height * scale));
    this.#canvas.classList.toggle("distant", scale < 0.35);
    frame.scrollTo(middleX * frame.scrollWidth - frame.clientWidth / 2, middleY * frame.scrollHeight - frame.clientHeight / 2);
  }
}

/**
 * @param {Place} place
 * @param {string} [type]
 */
function node({ name, x, y }, type = "") {
  const letters = [...name];
  const label = letters.length > LABEL_LETTERS ? `…${letters.slice(1 - LABEL_LETTERS).join("")}` : name;
  return svg(
    "g",
    { transform: `translate(${x} ${y})`, "data-name": name, tabindex: 0, role: "button" },
    svg("title", {}, name),
    svg("rect", { ...NODE, rx: 7 }),
    svg("circle", { cx: 14, cy: NODE.height / 2, r: 4 }),
    svg("text", { x: 26, y: 17 }, label),
    svg("text", { x: 26, y: 31, class: "type" }, type.slice(0, 24)),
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
