// Places resources from left to right in the order in which they converge.

/**
 * @import { Resource } from "./api.js"
 * @typedef {{name: string, x: number, y: number, rank: number, after: Place[], before: Place[]}} Place
 */

export const NODE = { width: 164, height: 40 };
const STEP = { x: NODE.width + 10, y: NODE.height + 10 };
const LAYER_GAP = 40;
const MARGIN = 20;

/**
 * A resource comes after its dependencies, and after the resources of its child stack.
 * @param {Resource[]} resources parents first
 */
export function layOut(resources) {
  /** @type {Map<string, Place>} */
  const places = new Map(resources.map(({ name }) => [name, { name, x: 0, y: 0, rank: 0, after: [], before: [] }]));
  /** @type {Map<string, string[]>} */
  const needs = new Map();
  const used = new Set(resources.flatMap(({ dependencies }) => dependencies));
  /** @type {(from: string, to: string) => void} */
  const link = (from, to) => {
    const [earlier, later] = [places.get(from), places.get(to)];
    if (!earlier || !later) return;
    earlier.before.push(later);
    later.after.push(earlier);
  };
  /** @param {string} name */
  const above = (name) => name.slice(0, Math.max(name.lastIndexOf("/"), 0));
  /** @param {string} name A loop's member has a slash in its own name. */
  const parentOf = (name) => (places.has(above(name)) ? above(name) : above(above(name)));
  for (const { name, dependencies } of resources) {
    const parent = parentOf(name);
    needs.set(name, dependencies.length > 0 ? dependencies : (needs.get(parent) ?? []));
    if (!used.has(name)) link(name, parent);
  }
  const parents = new Set(resources.map(({ name }) => parentOf(name)));
  for (const [name, needed] of needs) {
    if (!parents.has(name)) for (const dependency of needed) link(dependency, name);
  }
  return { places, ...arrange(layers([...places.values()])) };
}

/**
 * Groups by the longest path from a leaf. A cycle, which old and new versions can form, stays where
 * its other predecessors put it.
 * @param {Place[]} places
 */
function layers(places) {
  const missing = new Map(places.map((place) => [place, place.after.length]));
  const ready = places.filter((place) => place.after.length === 0);
  for (const place of ready) {
    for (const later of place.before) {
      later.rank = Math.max(later.rank, place.rank + 1);
      missing.set(later, (missing.get(later) ?? 0) - 1);
      if (missing.get(later) === 0) ready.push(later);
    }
  }
  /** @type {Place[][]} */
  const found = [];
  for (const place of places) (found[place.rank] ??= []).push(place);
  return found.filter(Boolean);
}

/**
 * A tall layer wraps into several columns, so that a wide stack makes a block and not a line.
 * @param {Place[][]} layers
 */
function arrange(layers) {
  const sizes = layers.map((layer) => layer.length);
  const total = sizes.reduce((sum, size) => sum + size, 0);
  const rows = Math.min(Math.max(12, Math.ceil(Math.sqrt(total * 1.6))), Math.max(1, ...sizes));
  const natural = new Intl.Collator("en", { numeric: true });
  /** @param {Place} place */
  const pull = (place) => place.after.reduce((sum, { y }) => sum + y, 0) / (place.after.length || 1);
  let left = MARGIN;
  for (const layer of layers) {
    const pulled = layer.map((place) => ({ place, pull: pull(place) }));
    pulled.sort((a, b) => a.pull - b.pull || natural.compare(a.place.name, b.place.name));
    const columns = Math.ceil(layer.length / rows);
    const top = MARGIN + ((rows - Math.ceil(layer.length / columns)) * STEP.y) / 2;
    pulled.forEach(({ place }, index) => {
      place.x = left + (index % columns) * STEP.x;
      place.y = top + Math.floor(index / columns) * STEP.y;
    });
    left += columns * STEP.x + LAYER_GAP;
  }
  const width = Math.max(left - LAYER_GAP - STEP.x + NODE.width, 0) + MARGIN;
  return { width, height: (rows - 1) * STEP.y + NODE.height + 2 * MARGIN };
}
