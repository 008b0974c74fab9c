// A stack's name, outcome and counts.

import { byId, fill, html } from "./dom.js";
import { STATES, standing, stateWords } from "./states.js";
import { digits, moment, plural } from "./words.js";

/**
 * @param {import("./api.js").Summary} summary
 * @param {import("./api.js").Report} report
 * @param {import("./states.js").Shown[]} resources
 */
export function summarise(summary, report, resources) {
  const { state, words } = standing(summary);
  fill(byId("name"), summary.stack);
  fill(byId("outcome"), words);
  byId("outcome").className = `badge ${state}`;
  const facts = [`traversal ${report.traversal}`, plural(summary.resources, "resource")];
  if (summary.next_try) facts.push(`next try ${moment(summary.next_try)}`);
  facts.push(...Object.entries(summary.labels ?? {}).map(([key, value]) => `${key}=${value}`));
  fill(byId("traversal"), facts.join(" · "));
  byId("reason").hidden = !report.reason;
  fill(byId("reason"), report.reason ?? "");

  const counts = STATES.map((state) => ({ state, count: resources.filter((it) => it.state === state).length }));
  counts.push({ state: "uncounted", count: summary.resources - resources.length });
  const present = counts.filter(({ count }) => count > 0);
  const legend = present.map(({ state, count }) => html("span", state, html("span", "dot"), `${digits(count)} ${stateWords(state)}`));
  fill(byId("counts"), ...legend);
  const shares = present.map(({ state, count }) => {
    const share = html("span", state);
    share.style.flexGrow = String(count);
    return share;
  });
  fill(byId("progress"), ...shares);
}
