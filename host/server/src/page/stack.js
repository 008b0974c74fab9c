// One stack, kept up to date by following its events.

import { Refused, get, list, sleep } from "./api.js";
import { byId, html, plural } from "./dom.js";
import { Graph, stateOf } from "./graph.js";
import { Timeline } from "./timeline.js";

/** @import { Report, Resource } from "./api.js" */

const MOST_RESOURCES = 10000;
const STATES = ["ready", "running", "failed", "undecided", "waiting", "dying"];

/**
 * Shows the stack until `signal` is aborted.
 * @param {string} name
 * @param {AbortSignal} signal
 */
export async function follow(name, signal) {
  byId("stack").hidden = true;
  while (!signal.aborted) {
    const attempt = new AbortController();
    try {
      await show(name, AbortSignal.any([signal, attempt.signal]));
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Refused)) throw error;
      byId("stack").hidden = true;
      byId("notice").textContent = error.message;
      await sleep(1500);
    } finally {
      attempt.abort();
    }
  }
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
async function show(name, signal) {
  const path = `stacks/${encodeURIComponent(name)}`;
  /** @type {Report} */
  let report = await get(path, signal);
  let described = "";
  const describe = () => {
    const picture = JSON.stringify(graph.selected ?? report.outputs);
    if (picture !== described) byId("details").replaceChildren(...details(graph.selected, report));
    described = picture;
  };
  const graph = new Graph(describe, signal);
  const timeline = new Timeline((resource) => graph.select(resource), signal);

  for (let from = `traversal=${report.traversal}`; ; ) {
    const page = await get(`${path}/events?${from}&limit=20000`, signal);
    timeline.add(page.events);
    from = `after=${page.cursor}`;
    if (page.next !== null) continue;

    const began = performance.now();
    report = await get(path, signal);
    const { items, more } = await list(`${path}/resources`, "resources", MOST_RESOURCES, signal);
    byId("notice").textContent = "";
    byId("stack").hidden = false;
    summarise(name, report, items, more);
    graph.show(items);
    timeline.draw();
    describe();
    // A large stack is drawn less often, so that neither the page nor the server is kept busy.
    await sleep(Math.max(200, 3 * Math.min(performance.now() - began, 2000)));
    await get(`${path}/events?${from}&limit=1&wait=30s`, signal);
  }
}

/**
 * @param {string} name
 * @param {Report} report
 * @param {Resource[]} resources
 * @param {boolean} more
 */
function summarise(name, report, resources, more) {
  const outcome = report.outcome ?? "running";
  byId("name").textContent = name;
  byId("outcome").textContent = outcome;
  byId("outcome").className = `badge ${outcome}`;
  const size = `${more ? "the first " : ""}${plural(resources.length, "resource")}`;
  byId("traversal").textContent = `traversal ${report.traversal} · ${size}`;
  byId("reason").hidden = !report.reason;
  if (byId("reason").textContent !== report.reason) byId("reason").textContent = report.reason;

  const counts = STATES.map((state) => ({ state, count: resources.filter((it) => stateOf(it) === state).length }));
  const present = counts.filter(({ count }) => count > 0);
  const legend = present.map(({ state, count }) => html("span", state, html("span", "dot"), `${count.toLocaleString("en")} ${state}`));
  byId("counts").replaceChildren(...legend);
  const shares = present.map(({ state, count }) => {
    const share = html("span", state);
    share.style.flexGrow = String(count);
    return share;
  });
  byId("progress").replaceChildren(...shares);
}

/**
 * @param {Resource | undefined} resource
 * @param {Report} report
 */
function details(resource, report) {
  if (!resource) {
    const outputs = facts(report.outputs) ?? html("p", "quiet", "None.");
    const hint = html("p", "quiet", "Choose a resource to see its properties.");
    return [html("header", "", html("h2", "", "Outputs")), html("div", "", outputs, hint)];
  }
  const { name, type, id, operation, reason, dependencies } = resource;
  const state = stateOf(resource);
  const about = Object.entries({ type, id, operation, "depends on": dependencies.join(", ") });
  const body = html("div", "", facts(Object.fromEntries(about.filter(([, value]) => value))) ?? "");
  if (reason) body.prepend(html("pre", "reason", reason));
  for (const [title, value] of Object.entries({ Properties: resource.properties, Attributes: resource.attributes })) {
    const entries = facts(value);
    if (entries) body.append(html("h3", "", title), entries);
  }
  return [html("header", "", html("h2", "", name), html("span", `badge ${state}`, state)), body];
}

/** @param {unknown} object */
function facts(object) {
  const entries = Object.entries(typeof object === "string" ? { all: object } : (object ?? {}));
  const rows = entries.flatMap(([key, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
    return [html("dt", "", key), html("dd", "", text.length > 4000 ? `${text.slice(0, 4000)}…` : text)];
  });
  return rows.length > 0 ? html("dl", "", ...rows.slice(0, 1000)) : null;
}
