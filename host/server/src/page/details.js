// The chosen resource, or else the stack's outputs.

import { byId, fill, html } from "./dom.js";
import { stateWords } from "./states.js";
import { plural } from "./words.js";

const MOST_KEYS = 2000;
const MOST_LETTERS = 4000;

/**
 * @param {string} stack
 * @param {import("./states.js").Shown | undefined} resource
 * @param {import("./api.js").Report} report
 */
export function describe(stack, resource, report) {
  const panel = byId("details");
  if (!resource) {
    const errors = Object.entries(report.output_errors ?? {});
    const warnings = errors.map(([name, why]) => html("pre", "warning", `output ${name} could not be evaluated: ${why}`));
    const parts = [...warnings, ...facts(report.outputs, `sinter outputs ${stack}`)];
    const none = report.outcome === "complete" ? "None." : "This traversal has given none.";
    if (parts.length === 0) parts.push(html("p", "quiet", none));
    const hint = html("p", "quiet", "Choose a resource to see its properties.");
    return fill(panel, html("header", "", html("h2", "", "Outputs")), html("div", "", ...parts, hint));
  }
  const { name, state, type, id, outgoing = [], operation, reason, dependencies, properties, attributes } = resource;
  const whole = `sinter show ${stack} ${name}`;
  const ids = outgoing.length > 0 ? { "id in use": id, "left to delete": outgoing.join("\n") } : { id };
  const about = Object.entries({ type, ...ids, operation, "depends on": dependencies.join(", ") });
  const body = html("div", "", ...facts(Object.fromEntries(about.filter(([, value]) => value)), whole));
  if (reason) body.prepend(html("pre", state === "running" ? "quiet" : "reason", reason));
  const log = new Map(Object.entries(report.logs ?? {})).get(name);
  if (log) body.append(html("h3", "", "Log of the failed call"), html("pre", "", log.join("\n")));
  for (const [title, value] of Object.entries({ Properties: properties, Attributes: attributes })) {
    const entries = facts(value, whole);
    if (entries.length > 0) body.append(html("h3", "", title), ...entries);
  }
  fill(panel, html("header", "", html("h2", "", name), html("span", `badge ${state}`, stateWords(state))), body);
}

/**
 * @param {unknown} object
 * @param {string} whole the command that shows what is left out
 */
function facts(object, whole) {
  const entries = Object.entries(typeof object === "string" ? { all: object } : (object ?? {}));
  /** @type {(count: number, noun: string) => HTMLElement} */
  const leftOut = (count, noun) => html("p", "quiet", `${plural(count, `more ${noun}`)}: see `, html("code", "", whole));
  const rows = entries.slice(0, MOST_KEYS).flatMap(([key, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
    const rest = text.length > MOST_LETTERS ? [leftOut(text.length - MOST_LETTERS, "character")] : [];
    return [html("dt", "", key), html("dd", "", text.slice(0, MOST_LETTERS), ...rest)];
  });
  if (rows.length === 0) return [];
  return [html("dl", "", ...rows), ...(entries.length > MOST_KEYS ? [leftOut(entries.length - MOST_KEYS, "key")] : [])];
}
